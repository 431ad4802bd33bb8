"""Setting dependent columns, and measuring how they and the rules respond to each free column."""

from typing import TYPE_CHECKING

import numpy as np

from tabprobe.base.compiled import internal
from tabprobe.base.struct import Floats, Matrix
from tabprobe.oracle.repair import is_edited
from tabprobe.oracle.rounding import to_step
from tabprobe.schema.distance import differs

if TYPE_CHECKING:
    from tabprobe.oracle.region import Region

# Slopes are measured over this share of a column's range, or over one step if that is more.
NUDGE = 1e-3


@internal
def follow(region: Region, k: int, batch: Matrix) -> Floats:
    """Set dependent column number `k` in a (features, count) array.

    Returns:
        Per candidate, how far its formula lies past the column's bounds. That is 0 within them,
        and NaN for a blank that the column may not hold.
    """
    dependent, baseline = region.constraints.dependents[k], region.baseline[k]
    j, excess = dependent.column, np.zeros(batch.shape[1])
    values, step = batch[j], region.constraints.step(j)
    origin, low, high = region.origin[j], region.low[j], region.high[j]
    if not region.follows[k] or not is_edited(region, dependent.causes, batch):
        values[:] = origin
        return excess
    predicted = dependent.predict(batch, region.origin)
    for i in range(len(values)):
        value = predicted[i]
        if not differs(value, baseline) or (len(dependent.levels) and value < 0):
            value = origin
        elif np.isnan(value):
            excess[i] = 0.0 if region.may_blank[j] else np.nan
        elif len(dependent.formula):
            rounded = to_step(value, step)
            excess[i] = 0.0 if low <= rounded <= high else value - min(max(rounded, low), high)
        elif not len(dependent.levels):
            value += origin - baseline
        values[i] = value
    region.snap_all(j, values)
    return excess


@internal
def measure_slopes(region: Region) -> None:
    """Fill in `region.slopes`, by nudging each column that a rule or a formula depends on."""
    constraints, origin = region.constraints, region.origin
    tied = constraints.tied
    # The last candidate is the original itself, with each missing value at the middle of its range.
    batch, nudges = np.empty((len(origin), len(tied) + 1)), np.empty(len(tied))
    for j in range(len(origin)):
        batch[j] = origin[j]
    for i, j in enumerate(tied):
        low, high = region.low[j], region.high[j]
        size = max(constraints.steps[j], NUDGE * (high - low))
        start = region.snap(j, (low + high) / 2) if np.isnan(origin[j]) else origin[j]
        side = 1 if high - start > start - low else -1
        batch[j] = start
        batch[j, i] = region.snap(j, start + side * size)
        nudges[i] = constraints.euclidean.get_shift(j, start, batch[j, i])
    for k, dependent in enumerate(constraints.dependents):
        if len(dependent.formula) and region.follows[k]:
            values = dependent.predict(batch, origin)
            _store(region, k, values, nudges)
            for i in range(len(values)):
                batch[dependent.column, i] = values[i]
    for clause in constraints.clauses:
        for excess in clause.excess:
            _store(region, clause.number, excess.run(batch, origin), nudges)


@internal
def _store(region: Region, number: int, values: Floats, nudges: Floats) -> None:
    for i, j in enumerate(region.constraints.tied):
        slope = (values[i] - values[-1]) / nudges[i]
        region.slopes[number, j] = slope if np.isfinite(slope) else 0.0
