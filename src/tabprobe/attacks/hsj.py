"""HopSkipJump (Chen, Jordan and Wainwright, 2020)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tabprobe.attacks.chart import MAX_PROBES, Chart, length
from tabprobe.attacks.descent import Descent, Stall
from tabprobe.base.compiled import compiled
from tabprobe.base.settings import NonNegativeInt, PositiveFloat, PositiveFraction, PositiveInt

MAX_HALVINGS = 12


@dataclass(frozen=True, kw_only=True)
class HopSkipJump(Descent):
    """Estimates the boundary's normal from random probes, steps along it, and bisects back.

    Chen, Jordan and Wainwright, "HopSkipJumpAttack: A Query-Efficient Decision-Based Attack", IEEE
    S&P 2020.

    Args:
        budget: Queries per row, when the caller gives none.
        start: Where to start: at the `nearest` of the attacker's rows, at one `drawn` at random, or
            in `noise`.
        start_tries: The most random rows to try for a start.
        steps: The number of such steps.
        probes: Step t estimates the normal from `probes * sqrt(t)` queries.
        max_probes: The most probes in any step.
        warm_up: Step t takes at most `warm_up * t` probes, which helps small budgets. 0 turns that
            off.
        radius: How far the probes lie from the boundary point, as a share of its distance.
        tolerance: The precision of a bisection, as a share of the distance.
    """

    steps: NonNegativeInt
    probes: PositiveInt
    max_probes: PositiveInt
    warm_up: NonNegativeInt
    radius: PositiveFloat
    tolerance: PositiveFraction
    norms: ClassVar[tuple[str, ...]] = ("l2", "linf")

    def descend(self, chart: Chart, point: np.ndarray, stall: Stall) -> np.ndarray:
        step = np.arange(1, self.steps + 1)
        probes = np.minimum(self.probes * np.sqrt(step), min(self.max_probes, MAX_PROBES))
        probes = np.minimum(probes, self.warm_up * step) if self.warm_up else probes
        return _hop_skip_jump(chart, point, stall, probes.astype(int), self.numbers)


@compiled
def _hop_skip_jump(
    chart: Chart, point: np.ndarray, stall: Stall, probes: np.ndarray, settings: np.record
) -> np.ndarray:
    is_linf = chart.oracle.metric.power == np.inf
    best = point = _to_boundary(chart, point, is_linf, settings.tolerance)
    for step, count in enumerate(probes):
        if stall.reached(chart.oracle, _size(point, is_linf)):
            break
        normal = estimate_normal(chart, point, count, settings.radius * length(point))
        direction = np.sign(normal) if is_linf else normal
        stride = _size(point, is_linf) / np.sqrt(step + 1)
        for _ in range(MAX_HALVINGS):
            jumped = chart.clip(point + stride * direction)
            if chart.ask(jumped, 1.0):
                point = _to_boundary(chart, jumped, is_linf, settings.tolerance)
                break
            stride /= 2
        best = point if _size(point, is_linf) < _size(best, is_linf) else best
    return best


@compiled
def estimate_normal(chart: Chart, point: np.ndarray, count: int, radius: float) -> np.ndarray:
    """The unit vector that points into the fooling side of the boundary.

    Args:
        chart: The space round the row.
        point: A point on the boundary.
        count: How many probes to ask about.
        radius: About how far from `point` they lie.
    """
    chart.draw_noise()
    fooled = chart.ask_probes(point, np.ones(count), np.full(count, radius / np.sqrt(len(point))))
    share = fooled.sum() / count
    baseline = share if 0 < share < 1 else 0.5
    normal = chart.weigh_noise((fooled - baseline).astype(np.float32))
    return normal / max(length(normal), 1e-300)


@compiled
def _size(point: np.ndarray, is_linf: bool) -> float:
    return np.abs(point).max() if is_linf else length(point)


@compiled
def _to_boundary(chart: Chart, point: np.ndarray, is_linf: bool, tolerance: float) -> np.ndarray:
    if not is_linf:
        return point * chart.bisect(point, 0.0, 1.0, tolerance)
    inside, outside = 0.0, _size(point, is_linf)
    while outside - inside > tolerance * outside and outside > 1e-12 and chart.oracle.left():
        middle = (inside + outside) / 2
        clipped = np.minimum(np.maximum(point, -middle), middle)
        if chart.ask(clipped, 1.0):
            point, outside = clipped, middle
        else:
            inside = middle
    return point
