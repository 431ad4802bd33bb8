"""A network's loss over the balls round many rows, as projected gradient ascent sees it."""

import numpy as np
import torch

from tabprobe.attacks.bounded.ball import Ball, Balls
from tabprobe.attacks.relaxation import Relaxation
from tabprobe.oracle.problem import Problem


class Landscape:
    """A point is a (rows, inputs) array of changes to a network's inputs, in units of distance.

    Args:
        problem: The rows, their constraints and the network.
        radius: The largest edit.
    """

    def __init__(self, problem: Problem, radius: float) -> None:
        self.problem, self.radius = problem, radius
        self._relaxed = relaxed = Relaxation(problem, problem.model.backend.network)
        balls = tuple(Ball.of(region, problem.metric, radius) for region in relaxed.regions.items)
        self._balls, self._unit = Balls(items=balls), relaxed.unit_change.cpu().numpy()
        # A flag that costs more than the radius would soak up the step, and then be rounded back.
        can_move = np.array([ball.can_move for ball in balls])[
            :, relaxed.network.preprocessor.column
        ]
        self._low, self._high = (
            limit.cpu().numpy() * self._unit * can_move for limit in (relaxed.low, relaxed.high)
        )

    def start(self, number: int) -> np.ndarray:
        """The originals for number 0, and else a point on each ball from the row's own seed."""
        point = np.zeros(self._low.shape)
        for i in range(len(point) if number else 0):
            random = np.random.default_rng([self.problem.row_seed(i), number])
            point[i] = random.normal(size=point.shape[1])
        return self.project(self.radius * self._direction(point, np.zeros(point.shape)))

    def project(self, point: np.ndarray) -> np.ndarray:
        """A near point within the bounds and the radius."""
        point = point.clip(self._low, self._high)
        if self.problem.norm == "linf":
            return point.clip(-self.radius, self.radius)
        return point * np.minimum(1, self.radius / _lengths(point))

    def at(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The valid rows for a point, their loss, and the unit step that raises it most."""
        relaxed, network = self._relaxed, self._relaxed.network
        self._balls.project(rows := relaxed.rows(relaxed.tensor(point / self._unit)))
        logits = network.logits(inputs := network.inputs(rows).requires_grad_())
        # These log-odds of the goal classes rise with the cross-entropy, but do not saturate.
        goal = logits.masked_fill(~relaxed.goals, -torch.inf).logsumexp(dim=1)
        loss = goal - logits.masked_fill(relaxed.goals, -torch.inf).logsumexp(dim=1)
        slope = torch.autograd.grad(loss.sum(), inputs)[0].cpu().numpy() / self._unit
        return rows, loss.detach().cpu().numpy(), self._direction(np.nan_to_num(slope), point)

    def _direction(self, slope: np.ndarray, point: np.ndarray) -> np.ndarray:
        is_free = np.where(slope > 0, point < self._high, point > self._low)
        slope = slope.astype(float) * is_free
        return np.sign(slope) if self.problem.norm == "linf" else slope / _lengths(slope)


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
