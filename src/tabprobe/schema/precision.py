"""Reading a column's step and scale off its values."""

import math
from itertools import product

import numpy as np

MIN_ROWS = 30
# Past these many significant digits, rounding error could pass for a number of decimals.
MAX_DIGITS: dict[type, int] = {np.float64: 12, np.float32: 6}
# An extreme value lies this many times the range of the others away from them.
EXTREME_GAP = 10
MAX_EXTREMES = 3
RARE = 0.01
MANY_VALUES = 20


def decimal_step(values: np.ndarray) -> float | None:
    """The step of values that are kept to a number of decimals, if there are enough to tell."""
    if len(values) < MIN_ROWS or (values == np.rint(values)).all():
        return None
    integer_digits = math.floor(math.log10(np.abs(values).max())) + 1
    for precision, digits in MAX_DIGITS.items():
        most = min(digits - integer_digits, 22)
        if most < 1 or not all(_fits(part, most, precision) for part in (values[:20], values)):
            continue
        fewest = next(d for d in range(1, most + 1) if _fits(values[:20], d, precision))
        decimals = next(d for d in range(fewest, most + 1) if _fits(values, d, precision))
        return float(f"1e-{decimals}")
    return None


def _fits(values: np.ndarray, decimals: int, precision: type) -> bool:
    scaled = values * 10.0**decimals
    error = np.abs(scaled - np.rint(scaled))
    if precision is np.float32:
        close = error <= 2**-23 * np.abs(scaled)
        return bool((close & (values.astype(precision) == values)).all())
    # Sums and differences of decimals are off by a few bits of the largest value.
    return bool(error.max() <= 2**-50 * np.abs(scaled).max())


def fine_step(span: float, magnitude: float) -> float:
    """A power of ten near a millionth of `span`, which floats of that `magnitude` can resolve."""
    if not span > 0:
        return 0.0
    exponent = max(round(math.log10(span)) - 6, math.ceil(math.log10(magnitude)) - 14)
    return float(f"1e{exponent}")


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """The range without lone extreme values, such as 999999 for "unknown"."""
    ordered = np.sort(values)
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    distinct = ordered[starts[:-1]]
    best = 0, len(distinct) - 1
    for below, above in product(range(MAX_EXTREMES + 1), repeat=2):
        first, last = below, len(distinct) - 1 - above
        if len(values) < MIN_ROWS or not 2 <= last - first < best[1] - best[0]:
            continue
        far = EXTREME_GAP * (distinct[last] - distinct[first])
        apart = (not below or distinct[first] - distinct[first - 1] > far) and (
            not above or distinct[last + 1] - distinct[last] > far
        )
        # Among few values, a common one that lies far out is a real option and not a stray.
        if apart and (
            last - first >= MANY_VALUES
            or len(values) - (starts[last + 1] - starts[first]) <= max(1, RARE * len(values))
        ):
            best = first, last
    return float(distinct[best[0]]), float(distinct[best[1]])
