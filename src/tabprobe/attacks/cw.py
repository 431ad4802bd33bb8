"""Carlini and Wagner's white-box L2 attack (2017), on valid rows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tabprobe.attacks.base import Attack, unmet_by_gradients
from tabprobe.base.progress import track
from tabprobe.base.settings import NonNegativeFloat, PositiveFloat, PositiveInt
from tabprobe.models.model import Traits
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Search

PUSHES = (0.0, 0.01, 0.03, 0.1, 0.3, 0.6, 1.0, 2.0)


@dataclass(frozen=True, kw_only=True)
class CarliniWagner(Attack):
    """Minimises the squared distance plus a weighted shortfall of the goal's margin, by Adam.

    It reads a network's gradients, and its queries only confirm the result.

    Carlini and Wagner, "Towards Evaluating the Robustness of Neural Networks", IEEE S&P 2017.

    Args:
        budget: Queries per row, when the caller gives none.
        searches: How many weights are tried for each row, by bisection.
        steps: Steps of Adam for each weight.
        learning_rate: Adam's first learning rate.
        first_weight: The first weight of the shortfall.
        confidence: The margin that the goal class must have, in logits.
    """

    searches: PositiveInt
    steps: PositiveInt
    learning_rate: PositiveFloat
    first_weight: PositiveFloat
    confidence: NonNegativeFloat
    norms: ClassVar[tuple[str, ...]] = ("l2",)

    def unmet_need(self, model: Traits) -> str | None:
        return unmet_by_gradients(model)

    def plan(self, problem: Problem) -> Search:
        from tabprobe.attacks.relaxation import in_parts

        crafted = np.concatenate([self._craft(part) for part in in_parts(problem)])

        def search(oracle: Oracle) -> None:
            # A defence round the network may need the row pushed farther in.
            row = crafted[oracle.index]
            direction = np.where(problem.schema.nominal, 0, row - oracle.region.origin)
            for push in PUSHES:
                if oracle.ask(row + push * direction):
                    break

        return search

    def _craft(self, problem: Problem) -> np.ndarray:
        """Minimises distance² + weight × shortfall, with a search for each row's weight."""
        import torch

        from tabprobe.attacks.relaxation import Relaxation

        relaxed = Relaxation(problem, problem.model.backend.network)
        count = len(problem.originals)
        best = problem.originals.copy()
        best_distance = np.full(count, np.inf)
        weight = np.full(count, float(self.first_weight))
        too_low = np.zeros(count)
        enough = np.full(count, np.inf)
        for _ in track(range(self.searches), "Crafting"):
            offset, fooled = relaxed.zero_offset(), np.zeros(count, bool)
            optimiser = torch.optim.Adam([offset], self.learning_rate)
            schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, self.steps)
            for _ in range(self.steps):
                rows, inputs = relaxed.forward(offset)
                shortfall = self.confidence - relaxed.margin(relaxed.network.logits(inputs))
                met = (shortfall <= 0).cpu().numpy()
                distance = problem.schema.distances(problem.originals, rows, "l2")
                closer = met & (distance < best_distance)
                best[closer], best_distance[closer] = rows[closer], distance[closer]
                fooled |= met
                size = (offset * relaxed.unit_change).square().sum()
                loss = size + (relaxed.tensor(weight) * shortfall.relu()).sum()
                (offset.grad,) = torch.autograd.grad(loss, offset)
                optimiser.step()
                schedule.step()
            too_low = np.where(fooled, too_low, weight)
            enough = np.where(fooled, weight, enough)
            between = np.sqrt(too_low * np.minimum(enough, 1e30))
            weight = np.select([np.isinf(enough), too_low > 0], [weight * 10, between], enough / 10)
        return best
