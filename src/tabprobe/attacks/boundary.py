"""The Boundary attack (Brendel, Rauber and Bethge, 2018): a random walk along the boundary."""

from dataclasses import dataclass

import numpy as np

from tabprobe.attacks.chart import MAX_PROBES, Chart, length
from tabprobe.attacks.descent import Descent, Stall
from tabprobe.base.compiled import compiled
from tabprobe.base.settings import NonNegativeInt, PositiveFloat, PositiveFraction, PositiveInt

SMALLEST_STEP = 1e-4


@dataclass(frozen=True, kw_only=True)
class Boundary(Descent):
    """A random walk along the decision boundary that drifts towards the original.

    Each step tries moves sideways, on the sphere round the original, and inwards. Both step sizes
    adapt to how often their moves still fool the model.

    Brendel, Rauber and Bethge, "Decision-Based Adversarial Attacks: Reliable Attacks Against Black-
    Box Machine Learning Models", ICLR 2018.

    Args:
        budget: Queries per row, when the caller gives none.
        start: Where to start: at the `nearest` of the attacker's rows, at one `drawn` at random, or
            in `noise`.
        start_tries: The most random rows to try for a start.
        steps: The most steps of the walk.
        trials: Queries per step.
        delta: The first sideways step, as a share of the distance.
        epsilon: The first inward step, as a share of the distance.
        adaptation: A step size is multiplied or divided by this to adapt it.
    """

    steps: NonNegativeInt
    trials: PositiveInt
    delta: PositiveFloat
    epsilon: PositiveFloat
    adaptation: PositiveFraction

    def descend(self, chart: Chart, point: np.ndarray, stall: Stall) -> np.ndarray:
        return _walk(chart, point, stall, self.numbers)


@compiled
def _walk(chart: Chart, point: np.ndarray, stall: Stall, settings: np.record) -> np.ndarray:
    """Every trial steps sideways by delta, and most also step inwards by about epsilon."""
    point = point * chart.bisect(point, 0.0, 1.0, SMALLEST_STEP)
    delta, epsilon = settings.delta, settings.epsilon
    trials = min(max(2, settings.trials), MAX_PROBES)
    sideways = max(1, trials // 3)
    along, across = np.empty(trials), np.empty(trials)
    # The longest inward steps come first, so that the first trial to succeed is the closest.
    inwards = np.concatenate((np.zeros(sideways), 2 ** np.linspace(2, -2, trials - sideways)))
    for _ in range(settings.steps):
        distance = length(point)
        if stall.reached(chart.oracle, distance):
            break
        chart.draw_noise()
        with_point, squared = chart.noise_moments(point, trials)
        for i in range(trials):
            # Take the part of the noise at right angles to the point, and return to the sphere.
            shrink = (1 - min(1.0, epsilon * inwards[i])) / np.sqrt(1 + delta**2)
            orthogonal = np.sqrt(max(squared[i] - (with_point[i] / distance) ** 2, 0.0))
            across[i] = shrink * delta * distance / orthogonal if orthogonal > 1e-3 else 0.0
            along[i] = shrink - across[i] * with_point[i] / distance**2
        fooled = chart.ask_probes(point, along, across)
        stayed = fooled[:sideways].mean()
        advanced = fooled[sideways:].mean()
        if stayed or advanced:
            chosen = int(sideways + fooled[sideways:].argmax() if advanced else fooled.argmax())
            for axis in range(len(point)):
                noise = chart.noise(axis, chosen, chosen + 1)[0]
                point[axis] = along[chosen] * point[axis] + across[chosen] * noise
            chart.clip(point)
        delta = min(1.0, _adapted(delta, stayed, settings.adaptation))
        if stayed:
            epsilon = _adapted(epsilon, advanced / stayed / 2, settings.adaptation)
            epsilon = min(epsilon, max(0.5, settings.epsilon))
        if min(delta, epsilon) < SMALLEST_STEP:  # The walk is stuck in a corner.
            delta, epsilon = settings.delta, settings.epsilon
    return point


@compiled
def _adapted(size: float, success: float, adaptation: float) -> float:
    if success < 0.15:
        return size * adaptation
    return size / adaptation if success > 0.3 else size
