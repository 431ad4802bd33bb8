"""Rounding a value to what its cell may hold, in compiled code."""

import numpy as np

from tabprobe.base.arithmetic import multiply_add
from tabprobe.base.compiled import compiled, internal
from tabprobe.base.struct import Floats
from tabprobe.schema.grid import Grid

Step = tuple[float, float, float, float, bool]
"""A step's numerator and denominator, one over the step, one over the denominator, and whether
the column is float32. A numerator of 0 allows any value."""


def step_parts(grid: Grid) -> np.ndarray:
    """Each column's Step, as a row of a matrix."""
    top, bottom = grid.numerator, grid.denominator
    per_step = bottom / np.where(top > 0, top, np.inf)
    return np.column_stack([top, bottom, per_step, 1 / bottom, grid.is_float32])


@compiled
def to_step(value: float, step: Step) -> float:
    """The nearest multiple of the step, to the same bits as `Grid.nearest`."""
    value = _nearest_multiple(value, step) if step[0] else value + 0.0  # Adding 0 removes a -0.
    return np.float64(np.float32(value)) if step[4] else value


@internal
def _nearest_multiple(value: float, step: Step) -> float:
    numerator, denominator, per_step, per_denominator, _ = step
    top = np.rint(value * per_step) * numerator
    value = top * per_denominator
    # One correction gives exactly top / denominator, several times faster than dividing.
    return multiply_add(multiply_add(-value, denominator, top), per_denominator, value)


@compiled
def snap(value: float, origin: float, low: float, high: float, step: Step) -> float:
    """The nearest of the original and the multiples between the bounds. NaN stays NaN.

    Each bound is itself a multiple or the original, so rounding cannot carry a value past it.
    """
    value = _clipped(value, low, high)
    rounded = to_step(value, step)
    return origin if abs(value - origin) <= abs(value - rounded) else rounded


@internal
def snap_many(values: Floats, origin: float, low: float, high: float, step: Step) -> None:
    """`snap` in place, except that NaN gives the original, which must be a number.

    Attacks spend much of their time here, so the usual steps have loops of their own.
    """
    numerator, denominator, _, _, is_float32 = step
    if numerator == denominator == 1 and not is_float32:
        for i in range(len(values)):
            value = _clipped(values[i], low, high)
            values[i] = _nearer(value, np.rint(value) + 0.0, origin)
    elif numerator and not is_float32:
        for i in range(len(values)):
            value = _clipped(values[i], low, high)
            values[i] = _nearer(value, _nearest_multiple(value, step), origin)
    else:
        for i in range(len(values)):
            value = _clipped(values[i], low, high)
            values[i] = _nearer(value, to_step(value, step), origin)


@internal
def _clipped(value: float, low: float, high: float) -> float:
    value = high if value > high else value
    return low if value < low else value


@internal
def _nearer(value: float, rounded: float, origin: float) -> float:
    return rounded if abs(value - rounded) < abs(value - origin) else origin
