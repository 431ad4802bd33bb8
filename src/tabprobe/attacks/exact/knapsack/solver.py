"""One row's minimum on a linear model. Rules and dependent columns are left out."""

from dataclasses import dataclass

import numpy as np

from tabprobe.attacks.exact.knapsack.options import Options, helpful_options, row_with
from tabprobe.attacks.exact.knapsack.search import cheapest
from tabprobe.attacks.exact.task import GAP, Finding, Margin, Task
from tabprobe.models.backends.linear.scorecard import Scorecard

FIRST_NODES = 2_000


@dataclass(frozen=True)
class LinearSolver:
    """Solves for one margin at a time. Where several must hold, the hardest gives the bound.

    Args:
        scorecard: The model.
    """

    scorecard: Scorecard

    def solve(self, task: Task) -> Finding:
        """The finding for the easiest way to fool the model."""
        if task.is_over():
            return Finding(0.0)
        findings = (
            max((self._reach(task, margin) for margin in way), key=lambda found: found.bound)
            for way in task.ways
        )
        finding = min(findings, key=lambda found: found.bound)
        if finding.optimum is not None:
            task.oracle.ask(finding.optimum)
        return finding

    def reduced_box(self, task: Task) -> tuple[np.ndarray, np.ndarray]:
        """No column is ruled out here: HiGHS sees the same relaxation at once."""
        return task.bounds

    def _reach(self, task: Task, margin: Margin) -> Finding:
        (weights, offset), origin = margin, task.oracle.region.origin
        needed = -(weights @ self.scorecard.score(origin[:, None].copy())[:, 0] + offset)
        rounding = self.scorecard.min_margin
        if needed <= -rounding:
            return Finding(0.0, origin)
        options = helpful_options(task, self.scorecard, weights)
        # The bound allows for the library's rounding, and the row has to clear it.
        bound, _ = _cheapest(task, options, needed - rounding)
        _, taken = _cheapest(task, options, needed + 1.01 * rounding)
        return Finding(bound, row_with(task, options, taken) if bound < np.inf else None)


def _cheapest(task: Task, options: Options, needed: float) -> tuple[float, np.ndarray]:
    """A lower bound on the distance, and the best solution. The search grows while time lasts."""
    power, nodes, ended = task.metric.power, FIRST_NODES, False
    settings = task.problem.schema.free, needed, power, task.max_edits, 1 - GAP / 2, task.is_count
    while not ended:
        cost, taken, ended = cheapest(options, *settings, nodes)
        ended, nodes = ended or task.is_over(), 2 * nodes
    return task.metric.root(cost), taken
