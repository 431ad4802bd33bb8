"""Reading a column's true range off the rules that confine it alone, such as `x <= old(x) + 3`."""

import numpy as np

from tabprobe.base.compiled import compiled, internal
from tabprobe.oracle.constraints import Clause
from tabprobe.oracle.region import Region

HALVINGS = 60


def narrowed(region: Region) -> Region:
    """The region to draw values from. It guides a search, and is no basis for a proof."""
    if not region.constraints.clauses:
        return region
    inner = region.replace(low=region.low.copy(), high=region.high.copy())
    _narrow(inner)
    return inner


@compiled
def _narrow(region: Region) -> None:
    can_move = np.zeros(len(region.origin), np.bool_)
    for j in region.movable:
        can_move[j] = True
    for k, clause in enumerate(region.constraints.clauses):
        moving = [j for j in clause.causes if can_move[j]]
        if region.enforced[k] and len(moving) == 1 and region.slopes[clause.number, moving[0]]:
            j = moving[0]
            region.low[j] = _last_valid(region, clause, j, region.low[j], region.high[j])
            region.high[j] = _last_valid(region, clause, j, region.high[j], region.low[j])


@internal
def _last_valid(region: Region, clause: Clause, j: int, edge: float, opposite: float) -> float:
    """By bisection, the value farthest towards `edge` at which the clause still holds.

    The search starts from the original or, if that is missing, from the `opposite` edge. If the
    clause fails there too, the result is `edge`.
    """
    batch = region.origin.copy().reshape(-1, 1)
    inside, trial = region.origin[j], edge
    if np.isnan(inside):
        if not _holds_at(region, clause, batch, j, opposite):
            return edge
        inside = opposite
    for _ in range(HALVINGS):
        holds = _holds_at(region, clause, batch, j, trial)
        inside, edge = (trial, edge) if holds else (inside, trial)
        trial = region.snap(j, (inside + edge) / 2)
        if trial in (inside, edge):
            break
    return inside


@internal
def _holds_at(region: Region, clause: Clause, batch: np.ndarray, j: int, value: float) -> bool:
    """Set column `j` of the one-candidate `batch` to `value`, and evaluate `clause` on it."""
    batch[j, 0] = value
    if clause.reads_dependents:
        region.set_dependents(batch)
    return clause.program.run(batch, region.origin)[0] != 0
