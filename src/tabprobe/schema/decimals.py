"""Decimal semantics for binary floats: the comparisons of bounds, rules and distances.

A float32 cell stands for the shortest decimal that rounds to it, which is the one that NumPy
prints. Arithmetic then runs in float64, where each value carries an `error`: a bound on its
absolute difference from the result in exact decimals. Two values are equal if they differ by no
more than the sum of their errors.
"""

import math
from typing import Any

import numpy as np

from tabprobe.base.compiled import compiled, internal

RELATIVE_ERROR = 2.0**-51
"""The error of one float64 value. It also covers a cell that a few operations have produced."""
EPSILON_TOLERANCE = 1e-9
"""The relative error of a distance, which sums the weighted changes of any number of columns."""
# A difference below this fraction of its operands has lost enough bits to need rounding.
MAX_CANCELLATION = 2.0**-18
# Rounding is to a decimal unit of at least 2 ** GUARD_BITS errors, so that 1 / 3 is left as it is.
GUARD_BITS = 9
MAX_EXACT_SCALE = 1e22
MAX_EXPONENT = 160
_SCALES = np.array(
    [
        float(f"1e{-1 - math.floor(exponent * math.log10(2))}")
        for exponent in range(-MAX_EXPONENT, MAX_EXPONENT + 1)
    ]
)


def widen_epsilon[T: (float, np.ndarray)](epsilon: T) -> T:
    """The largest computed distance that counts as at most `epsilon`."""
    return epsilon * (1 + EPSILON_TOLERANCE)


def is_within(distances: Any, epsilon: Any) -> np.ndarray:
    """Which of the `distances` are finite and at most `epsilon`."""
    distances = np.asarray(distances, float)
    return np.isfinite(distances) & (distances <= widen_epsilon(epsilon))


def is_beyond(distances: Any, epsilon: float) -> np.ndarray:
    """Which of the `distances` or lower bounds are infinite or above `epsilon`. NaN is neither."""
    distances = np.asarray(distances, float)
    return np.isposinf(distances) | (distances > widen_epsilon(epsilon))


def read_decimals(values: Any, is_float32: Any) -> np.ndarray:
    """The `values`, with `read_float32` applied where `is_float32`, which broadcasts to them."""
    decimals = np.array(values, float, order="C")
    if np.any(is_float32):
        _read_all_float32(decimals.reshape(-1))
        return np.where(is_float32, decimals, values)
    return decimals


@compiled
def round_to_decimals(values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """`round_to_decimal` for the vectors `values` and `errors`."""
    decimals = np.empty(len(values))
    for i in range(len(values)):
        decimals[i] = round_to_decimal(values[i], errors[i])
    return decimals


@compiled
def _read_all_float32(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = read_float32(values[i])


@internal
def read_float32(value: float) -> float:
    """The shortest decimal that rounds to `value` in float32, or `value` if it is no float32.

    At most one multiple of the first decimal unit above the float32 spacing rounds to `value`.
    If none does, the nearest multiple of the next smaller unit is the shortest.
    """
    scale = _get_scale(max(_get_exponent(value), -126) - 23)
    decimal = _round_to_scale(value, scale)
    if np.float32(decimal) == value:
        return decimal
    decimal = _round_to_scale(value, 10 * scale)
    return decimal if np.float32(decimal) == value else value


@internal
def get_error(value: float) -> float:
    """The error from storing `value` in float64. An integer has none."""
    return 0.0 if value == np.rint(value) else abs(value) * RELATIVE_ERROR


@internal
def subtract(left: float, right: float, error: float) -> float:
    """`left - right`, or 0 if they are equal to within `error`. Its sign decides comparisons."""
    difference = left - right
    return 0.0 if (abs(difference) <= error) | (left == right) else difference


@internal
def round_to_decimal(value: float, error: float) -> float:
    """The short decimal within `error` of `value`, or `value` if there is none."""
    scale = _get_scale(_get_exponent(error) + GUARD_BITS)
    decimal = _round_to_scale(value, scale)
    return decimal if abs(decimal - value) <= error and scale <= MAX_EXACT_SCALE else value


@internal
def get_shift(origin: float, value: float, is_float32: bool) -> float:
    """`value - origin` in decimals. It is 0 only if the two floats are equal."""
    if is_float32:
        return read_float32(value) - read_float32(origin)
    shift = value - origin
    if 0 < abs(shift) < MAX_CANCELLATION * abs(origin):
        return round_to_decimal(shift, RELATIVE_ERROR * abs(origin)) or shift
    return shift


@internal
def _get_exponent(value: float) -> int:
    """`floor(log2(abs(value)))`, from the bits of a float64."""
    return int((np.float64(value).view(np.int64) >> 52) & 0x7FF) - 1023


@internal
def _get_scale(exponent: int) -> float:
    """The reciprocal of the smallest power of ten above `2 ** exponent`."""
    return _SCALES[min(max(exponent, -MAX_EXPONENT), MAX_EXPONENT) + MAX_EXPONENT]


@internal
def _round_to_scale(value: float, scale: float) -> float:
    """The nearest multiple of `1 / scale`. Only powers of ten from 1 up are exact in float64."""
    count = np.rint(value * scale)
    return count / scale if scale >= 1 else count * np.rint(1 / scale)
