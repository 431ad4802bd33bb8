"""Gradients through a network for rows that must stay valid.

Attacks move an offset on the network's inputs freely. The network sees the nearest valid rows, and
their gradient is passed straight through to the offset.
"""

import numpy as np
import torch

from tabprobe.models.backends.torch.network import Network
from tabprobe.oracle.problem import Problem
from tabprobe.oracle.region import Regions


class Relaxation:
    """A problem's rows as a differentiable function of an offset on a network's inputs.

    Args:
        problem: The rows and their constraints.
        network: The network whose gradients are taken.
    """

    def __init__(self, problem: Problem, network: Network) -> None:
        self.problem = problem
        self.network = network
        preprocessor = network.preprocessor
        self.regions = Regions(items=tuple(map(problem.region, range(len(problem.originals)))))
        self.start = network.inputs(problem.originals)
        self.goals = self.tensor(problem.criterion.goals).bool()
        low, high = problem.schema.bounds(problem.originals)
        self.movable = problem.schema.free & (low < high) & ~np.isnan(problem.originals)
        self.low = self._limit(low, level_input=0)
        self.high = self._limit(high, level_input=1)
        self.unit_change = self.tensor(
            preprocessor.scale * problem.schema.weights[preprocessor.column]
        )
        """The change that one unit of each input stands for."""

    def _limit(self, bound: np.ndarray, level_input: int) -> torch.Tensor:
        """The offset that takes a number to its `bound`, and a level's input to `level_input`."""
        preprocessor = self.network.preprocessor
        of_numbers = (bound - self.problem.originals)[:, preprocessor.column] / preprocessor.scale
        limit = np.where(preprocessor.ordered, of_numbers, level_input - self.start.cpu().numpy())
        return self.tensor(np.where(self.movable[:, preprocessor.column], limit, 0))

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        """The values as float32 on the network's device."""
        return torch.tensor(values, dtype=torch.float32, device=self.network.device)

    def zero_offset(self) -> torch.Tensor:
        """The offset that leaves every row as it is, ready for an optimiser."""
        return torch.zeros_like(self.start, requires_grad=True)

    def rows(self, offset: torch.Tensor) -> np.ndarray:
        """The valid rows for `offset`, which is clamped to the bounds in passing."""
        preprocessor = self.network.preprocessor
        rows = self.problem.originals.copy()
        moved = offset.data.clamp_(self.low, self.high).cpu().numpy()
        ordered = preprocessor.ordered
        rows[:, preprocessor.column[ordered]] += (moved * preprocessor.scale)[:, ordered]
        strength = moved + self.start.cpu().numpy()
        for j in np.unique(preprocessor.column[~preprocessor.ordered]):
            inputs = np.flatnonzero((preprocessor.column == j) & (preprocessor.level >= 0))
            if len(inputs):
                own = strength[:, inputs]
                strongest = preprocessor.level[inputs[own.argmax(axis=1)]]
                rows[:, j] = np.where(own.max(axis=1) > 0.5, strongest, rows[:, j])
        self.regions.project(rows)
        return rows

    def forward(self, offset: torch.Tensor) -> tuple[np.ndarray, torch.Tensor]:
        """The valid rows, and the network's inputs for them with gradients to `offset`."""
        rows = self.rows(offset)
        return rows, self.network.inputs(rows) + (offset - offset.detach())

    def margin(self, logits: torch.Tensor) -> torch.Tensor:
        """By how much each row's best goal class beats every other."""
        best_goal = logits.masked_fill(~self.goals, -torch.inf).amax(dim=1)
        return best_goal - logits.masked_fill(self.goals, -torch.inf).amax(dim=1)


def in_parts(problem: Problem, cells: int = 2**20) -> list[Problem]:
    """The problem cut into parts of about so many cells, to bound the memory of gradients."""
    size = max(1, cells // problem.originals.shape[1])
    positions = np.arange(len(problem.originals))
    return [problem.part(positions[start : start + size]) for start in positions[::size]]
