"""Sign-OPT (Cheng and others, 2020): gradient descent on g, the distance along a direction."""

from dataclasses import dataclass

import numpy as np

from tabprobe.attacks.chart import MAX_PROBES, Chart, length
from tabprobe.attacks.descent import Descent, Stall
from tabprobe.base.compiled import compiled
from tabprobe.base.settings import PositiveFloat, PositiveInt

MAX_RESIZES = 15
SMALLEST_ALPHA = 1e-4
SMALLEST_BETA = 1e-6


@dataclass(frozen=True, kw_only=True)
class SignOpt(Descent):
    """Gradient descent on g, the distance to the boundary along a direction.

    One query gives the sign of g's change along a random probe, and the mean of many such signs
    stands in for the gradient.

    Cheng and others, "Sign-OPT: A Query-Efficient Hard-label Adversarial Attack", ICLR 2020.

    Args:
        budget: Queries per row, when the caller gives none.
        start: Where to start: at the `nearest` of the attacker's rows, at one `drawn` at random, or
            in `noise`.
        start_tries: The most random rows to try for a start.
        probes: Queries per estimate of the gradient.
        alpha: The first step size.
        beta: The first radius of the probes.
    """

    probes: PositiveInt
    alpha: PositiveFloat
    beta: PositiveFloat

    def descend(self, chart: Chart, point: np.ndarray, stall: Stall) -> np.ndarray:
        return _sign_opt(chart, point, stall, self.numbers)


@compiled
def _sign_opt(chart: Chart, point: np.ndarray, stall: Stall, settings: np.record) -> np.ndarray:
    theta, alpha, beta = point / length(point), settings.alpha, settings.beta
    g = chart.bisect(theta, 0.0, length(point), _tolerance(theta, beta))
    while not stall.reached(chart.oracle, g):
        gradient = _sign_gradient(chart, theta, g, min(settings.probes, MAX_PROBES), beta)
        start, improved = theta, False
        for _ in range(MAX_RESIZES):
            trial, reach = _try_direction(chart, start - alpha * gradient, g, beta)
            if reach >= g:
                break
            theta, g, alpha, improved = trial, reach, 2 * alpha, True
        for _ in range(0 if improved else MAX_RESIZES):
            alpha /= 4
            trial, reach = _try_direction(chart, start - alpha * gradient, g, beta)
            if reach < g:
                theta, g = trial, reach
            if reach < np.inf or alpha < SMALLEST_ALPHA:
                break
        if alpha < SMALLEST_ALPHA:
            alpha = 1.0
            beta = beta / 10 if beta / 10 >= SMALLEST_BETA else settings.beta
    return g * theta


@compiled
def _tolerance(theta: np.ndarray, beta: float) -> float:
    """Probes move about beta / sqrt(d) across the boundary, so g must be known more finely."""
    return beta / (10 * np.sqrt(len(theta)))


@compiled
def _sign_gradient(
    chart: Chart, theta: np.ndarray, g: float, count: int, beta: float
) -> np.ndarray:
    chart.draw_noise()
    with_theta, squared = chart.noise_moments(theta, count)
    to_unit = 1 / np.sqrt(squared)
    along = g / np.sqrt(1 + 2 * beta * with_theta * to_unit + beta**2)
    fooled = chart.ask_probes(theta, along, along * beta * to_unit)
    return chart.weigh_noise(((1 - 2.0 * fooled) * to_unit / count).astype(np.float32))


@compiled
def _try_direction(
    chart: Chart, direction: np.ndarray, g: float, beta: float
) -> tuple[np.ndarray, float]:
    """The unit direction and its own g, or infinity where that is no less than `g`."""
    theta = direction / length(direction)
    if not chart.ask(theta, g):
        return theta, np.inf
    drop = 0.01
    while drop < 1 and chart.ask(theta, g * (1 - drop)):
        g, drop = g * (1 - drop), 2 * drop
    return theta, chart.bisect(theta, g * max(0.0, 1 - drop), g, _tolerance(theta, beta))
