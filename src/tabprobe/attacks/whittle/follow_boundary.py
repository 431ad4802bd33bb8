"""For smooth models, whose closest row moves every number a little: turn towards the normal.

Only axes of continuous columns take part. Integers and levels stay as they are in the point.
"""

import numpy as np

from tabprobe.attacks.chart import Chart, length
from tabprobe.attacks.hsj import estimate_normal
from tabprobe.base.compiled import internal

RADIUS = 0.2
NUDGE = 0.001
MIN_AXES = 3
# A column with coarser steps, as a share of its scale, does not count as continuous.
MAX_STEP = 0.002


@internal
def _continuous(chart: Chart) -> np.ndarray:
    constraints = chart.oracle.region.constraints
    fine = constraints.steps * constraints.weights < MAX_STEP
    return 1.0 * (fine & ~constraints.is_integer)[chart.column]


@internal
def _to_boundary(
    chart: Chart, held: np.ndarray, moving: np.ndarray, inside: float, outside: float, queries: int
) -> np.ndarray:
    for _ in range(queries):
        middle = (inside + outside) / 2
        fooled = chart.ask(held + middle * moving, 1.0)
        inside, outside = (inside, middle) if fooled else (middle, outside)
    return outside * moving


@internal
def is_smooth(chart: Chart) -> bool:
    """Whether the boundary at the best row is a slope, and not the corner of a box.

    On a slope, a nudge forward on half of the axes makes up for a nudge back on the rest.
    """
    point = chart.locate(chart.oracle.best)
    moving = point * _continuous(chart)
    # A nudge must not be lost when the value is rounded to its step.
    steps = chart.oracle.region.constraints.steps[chart.column] / chart.unit
    held, axes = point - moving, np.flatnonzero(np.abs(moving) * NUDGE > steps)
    if len(axes) < MIN_AXES:
        return False
    moving = _to_boundary(chart, held, moving, 0.75, 1.0, 9)
    if chart.ask(held + moving * (1 - NUDGE), 1.0):  # These axes are not what holds the row.
        return False
    for half in (axes[::2], axes[1::2]):
        trial = moving * (1 + 8 * NUDGE)
        trial[half] = moving[half] * (1 - NUDGE)
        if not chart.ask(held + trial, 1.0):
            return False
    return True


@internal
def follow_boundary(chart: Chart, steps: int, evidence: float) -> float:
    """Turn the best row's direction towards the normal, and give the new `evidence`.

    Args:
        chart: The space round the row.
        steps: How many estimates of the normal to average in.
        evidence: How many such estimates the best row's direction is already worth.
    """
    continuous = _continuous(chart)
    point = chart.locate(chart.oracle.best)
    held, moving = point * (1 - continuous), point * continuous
    probes = max(16, int(continuous.sum()))
    for _ in range(steps):
        size = length(moving)
        if not size > 0 or not chart.oracle.left():
            break
        normal = estimate_normal(chart, held + moving, probes, RADIUS * size) * continuous
        turned = moving / size * evidence + normal / max(length(normal), 1e-300)
        turned = chart.clip(turned * size / length(turned))
        moving = _to_boundary(chart, held, turned, 1 - 0.5 / evidence, 1 + 0.3 / evidence, 7)
        evidence += 0.4
    return evidence
