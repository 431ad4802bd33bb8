"""Restoring the constraints that tie columns together, by taking edits back.

A batch is a (features, count) array whose cells are each valid alone. No repair adds an edit or
makes one larger, and none touches a valid candidate.
"""

from typing import TYPE_CHECKING

import numpy as np

from tabprobe.base.compiled import internal
from tabprobe.base.struct import Floats, Ints, Matrix
from tabprobe.oracle.constraints import Group
from tabprobe.schema.decimals import read_float32
from tabprobe.schema.distance import differs

if TYPE_CHECKING:
    from tabprobe.oracle.region import Region

# As a share of a step, the rounding error that is forgiven when a clipped value is rounded.
SLACK = 1e-6


@internal
def pick_one(region: Region, group: Group, batch: Matrix) -> None:
    """The flag pushed highest past one half wins. With none, the original's stays if it must."""
    for i in range(batch.shape[1]):
        winner, strongest = -1, 0.5
        for j in group.columns:
            if region.origin[j] == 1 and not (group.may_be_empty and batch[j, i] < 0.5):
                winner, strongest = j, batch[j, i]
        for j in group.columns:
            if batch[j, i] >= strongest and batch[j, i] > 0.5 and region.high[j] == 1:
                winner, strongest = j, batch[j, i]
        for j in group.columns:
            batch[j, i] = j == winner


@internal
def limit_edits(region: Region, batch: Matrix) -> None:
    """Undo each candidate's smallest edits, a group of flags as one, down to `max_edits`."""
    constraints, movable = region.constraints, region.movable
    sizes = np.empty(len(movable))
    for i in range(batch.shape[1]):
        edits = 0
        for k, j in enumerate(movable):
            sizes[k] = constraints.euclidean.change(j, region.origin[j], batch[j, i])
            edits += sizes[k] > 0
        if edits <= constraints.max_edits:
            continue
        for smallest in np.argsort(sizes, kind="mergesort"):
            k = int(smallest)
            group = constraints.group_of[movable[k]]
            if edits > constraints.max_edits and sizes[k] > 0:
                columns = constraints.groups[group].columns if group >= 0 else movable[k : k + 1]
                edits -= undo(region, columns, batch, i)


@internal
def is_edited(region: Region, columns: Ints, batch: Matrix) -> bool:
    """Whether any candidate changes any of these columns."""
    for j in columns:
        edited, origin = False, region.origin[j]
        for i in range(batch.shape[1]):
            edited |= differs(batch[j, i], origin)
        if edited:
            return True
    return False


@internal
def undo(region: Region, columns: Ints, batch: Matrix, i: int) -> int:
    """Put these columns of candidate `i` back, and count the cells that change."""
    undone = 0
    for j in columns:
        undone += differs(batch[j, i], region.origin[j])
        batch[j, i] = region.origin[j]
    return undone


@internal
def clip(
    region: Region, columns: Ints, slopes: Floats, batch: Matrix, i: int, excess: float
) -> bool:
    """Shorten the edits of candidate `i` that push a quantity past its limit, all by one share.

    Edits that pull the other way stay. For a linear quantity the result is the last valid point.
    A filled cell counts as an edit from the bound that adds least to the quantity.

    Args:
        region: The row's region.
        columns: The free columns that bear on the quantity.
        slopes: Per column, how much a unit of it adds to the quantity.
        batch: The candidates.
        i: Which of them to clip.
        excess: How far the quantity lies above its limit; negative if it lies below a lower one.

    Returns:
        Whether any cell changed. None does if the slopes cannot account for the excess.
    """
    side, push, clipped = -1.0 if excess < 0 else 1.0, 0.0, False
    metric = region.constraints.euclidean
    for j in columns:
        start = _get_start(region, j, side * slopes[j])
        own = side * slopes[j] * metric.get_shift(j, start, batch[j, i])
        push += own if own > 0 else 0.0
    excess, negligible = abs(excess), 1e-9 * push
    if not excess <= push + negligible:
        return False
    for j in columns:
        value = batch[j, i]
        start = _get_start(region, j, side * slopes[j])
        own = side * slopes[j] * metric.get_shift(j, start, value)
        if own > 0 and (excess > negligible or not clipped):
            batch[j, i] = _shortened(region, j, start, value, excess / push)
            # Rounding cuts more than this column's share, which spares the next ones.
            excess -= side * slopes[j] * metric.get_shift(j, batch[j, i], value)
            push -= own
            clipped |= batch[j, i] != value
    return clipped


@internal
def _get_start(region: Region, j: int, slope: float) -> float:
    """The original value of column `j`, or if that is missing the bound that minimises `slope`."""
    if not np.isnan(region.origin[j]):
        return region.origin[j]
    return region.low[j] if slope > 0 else region.high[j]


@internal
def _shortened(region: Region, j: int, start: float, value: float, share: float) -> float:
    """The value with at least this share of its edit from `start`, and one step, taken back."""
    origin, step = start, region.constraints.steps[j]
    if region.constraints.euclidean.is_float32[j]:
        origin, value = read_float32(start), read_float32(value)
    side = 1.0 if value > origin else -1.0
    kept = side * (value - (value - origin) * share)
    if step:
        kept = min(np.floor(kept / step + SLACK), np.rint(side * value / step) - 1) * step
    return region.snap(j, side * kept) if kept > side * origin else start
