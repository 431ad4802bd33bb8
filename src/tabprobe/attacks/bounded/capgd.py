"""CAPGD: projected gradient ascent with momentum and an adaptive step, on valid rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tabprobe.attacks.base import unmet_by_gradients
from tabprobe.attacks.bounded.ball import Ball
from tabprobe.attacks.bounded.base import Bounded
from tabprobe.base.progress import track
from tabprobe.base.settings import Fraction, PositiveInt
from tabprobe.models.model import Traits
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Search

if TYPE_CHECKING:
    from tabprobe.attacks.bounded.landscape import Landscape

BISECTIONS = 12


@dataclass(frozen=True, kw_only=True)
class Capgd(Bounded):
    """Climbs a network's loss within each `epsilon`, and shortens the first evasion it finds.

    It reads the network's gradients, and its queries only confirm and shorten the result.

    Simonetto, Ghamizi and Cordy, "Constrained Adaptive Attack: Effective Adversarial Attack Against
    Deep Neural Networks for Tabular Data", NeurIPS 2024.

    Args:
        budget: Queries per row, when the caller gives none.
        steps: Gradient steps from each start.
        starts: The first is the row itself, and the others lie at random on the ball.
        momentum: The share of the last move that is repeated.
        rising: The step is halved unless the loss rose in more than this share of the last steps.
    """

    steps: PositiveInt
    starts: PositiveInt
    momentum: Fraction
    rising: Fraction

    def unmet_need(self, model: Traits) -> str | None:
        return unmet_by_gradients(model)

    def plan(self, problem: Problem) -> Search:
        from tabprobe.attacks.relaxation import in_parts

        parts = track(in_parts(problem), "Crafting")
        crafted = np.concatenate([self._craft(part) for part in parts])

        def search(oracle: Oracle) -> None:
            for row in crafted[oracle.index]:
                if oracle.ask(row):
                    _shorten(oracle, row)
                    break

        return search

    def _craft(self, problem: Problem) -> np.ndarray:
        """A (rows, candidates, features) array: the best row from each start, by rising size."""
        from tabprobe.attacks.bounded.landscape import Landscape

        landscapes = (Landscape(problem, size) for size in self.sizes(problem))
        found = [self._ascend(own, start) for own in landscapes for start in range(self.starts)]
        return np.stack(found, axis=1)

    def _ascend(self, landscape: Landscape, start: int) -> np.ndarray:
        """Each row's valid edit with the highest loss on the way up from one start."""
        point = previous = landscape.start(start)
        best, loss, direction = landscape.at(point)
        best_loss, step = loss, np.full((len(point), 1), 2 * landscape.radius)
        for window in self._windows():
            rises, best_before = np.zeros(len(point)), best_loss
            for _ in range(window):
                momentum = self.momentum * (previous is not point)
                ahead = landscape.project(point + step * direction)
                move = (1 - momentum) * (ahead - point) + momentum * (point - previous)
                previous, point, last_loss = point, landscape.project(point + move), loss
                rows, loss, direction = landscape.at(point)
                best[loss > best_loss] = rows[loss > best_loss]
                rises, best_loss = rises + (loss > last_loss), np.maximum(loss, best_loss)
            step[(rises <= self.rising * window) | (best_loss <= best_before)] /= 2
        return best

    def _windows(self) -> list[int]:
        """The steps from one check of the step size to the next, as in Auto-PGD."""
        first, fall, least = (max(1, int(share * self.steps)) for share in (0.22, 0.03, 0.06))
        windows: list[int] = []
        while left := self.steps - sum(windows):
            windows.append(min(left, max(least, first - fall * len(windows))))
        return windows


def _shorten(oracle: Oracle, row: np.ndarray) -> None:
    """Bisect for the smallest ball in which a row that fools the model still does."""
    low, high = 0.0, oracle.sizes[0]
    ball = Ball.of(oracle.region, oracle.metric, high)
    for _ in range(BISECTIONS):
        ball.resize(middle := (low + high) / 2)
        ball.project((nearer := row.copy()).reshape(-1, 1))
        low, high = (low, middle) if oracle.ask(nearer) else (middle, high)
