"""The valid rows that one original can become, and the way back into them.

A batch is a (features, count) array, so that each step vectorises across candidates.
"""

import numpy as np

from tabprobe.base.compiled import compiled, internal
from tabprobe.base.struct import Flags, Floats, Ints, Matrix, Struct
from tabprobe.oracle.constraints import Clause, Constraints
from tabprobe.oracle.following import follow, measure_slopes
from tabprobe.oracle.repair import clip, is_edited, limit_edits, pick_one, undo
from tabprobe.oracle.rounding import snap, snap_many
from tabprobe.schema.schema import Schema

# Clipping to one rule can break another. After so many passes, edits are undone instead.
CLIPPING_PASSES = 5


class Region(Struct):
    """The valid rows that one original can become. A blank cell is NaN.

    Attributes:
        constraints: What the schema allows for every row.
        origin: The original.
        low: Per column, the lowest value that it may take. NaN for a blank that must stay one.
        high: Per column, the highest.
        may_blank: Per column, whether the original has a value there that may be emptied.
        movable: The columns that an attack can set, and that can change in some way.
        choices: The codes that `transitions` leave to each column, laid end to end.
        choice_start: Where each column's choices begin. One with none is not restricted.
        enforced: Per clause, whether it applies. One that the original breaks is waived.
        baseline: Per dependent column, its prediction for the original.
        follows: Per dependent column, False if a blank keeps it as it is.
        slopes: Per dependent column and then per clause, what a unit of each column adds to it.
    """

    constraints: Constraints
    origin: Floats
    low: Floats
    high: Floats
    may_blank: Flags
    movable: Ints
    choices: Floats
    choice_start: Ints
    enforced: Flags
    baseline: Floats
    follows: Flags
    slopes: Matrix

    @classmethod
    def around(cls, origin: np.ndarray, schema: Schema, constraints: Constraints) -> Region:
        """The region of an encoded row, under a schema and its compiled constraints."""
        low, high = schema.bounds(origin)
        for group in map(list, schema.groups):
            if not origin[group].sum() <= 1 or (low[group] == 1).any():
                low[group] = high[group] = origin[group]
        choices, counts = [], np.zeros(len(origin) + 1, int)
        for j, allowed in schema.transitions.items():
            if origin[j] in allowed:
                codes = sorted(
                    c for c in {origin[j], *allowed[origin[j]]} if low[j] <= c <= high[j]
                )
                low[j], high[j], counts[j + 1] = codes[0], codes[-1], len(codes)
                choices += codes
        is_blank = np.isnan(origin)
        may_blank = schema.may_blank & ~is_blank
        can_change = may_blank | np.where(is_blank, low <= high, low < high)
        region = cls(
            constraints=constraints,
            origin=origin.copy(),
            low=low,
            high=high,
            may_blank=may_blank,
            movable=np.flatnonzero(schema.free & can_change),
            choices=np.array(choices, float),
            choice_start=counts.cumsum(),
            enforced=np.zeros(len(constraints.clauses), bool),
            baseline=np.zeros(len(schema.dependents)),
            follows=np.zeros(len(schema.dependents), bool),
            slopes=np.zeros((constraints.slope_count, len(origin))),
        )
        if schema.rules or schema.dependents:
            _evaluate_origin(region, schema.may_blank)
        return region

    def apply_single_edits(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return a valid row for each edit that sets one of `columns` to its entry in `values`."""
        batch = np.tile(self.origin[:, None], len(columns))
        # A flag that is pushed past 1 wins its group from the one that the original has set.
        is_grouped = self.constraints.group_of[columns] >= 0
        batch[columns, np.arange(len(columns))] = np.where(is_grouped, 2 * values, values)
        if len(columns):
            self.project(batch)
        return batch.T

    @compiled
    def codes(self, j: int) -> np.ndarray:
        """The codes that `transitions` leave to column `j`, or none if they do not restrict it."""
        return self.choices[self.choice_start[j] : self.choice_start[j + 1]]

    @compiled
    def snap(self, j: int, value: float) -> float:
        """The value nearest to `value` that column `j` may take, rules aside.

        NaN blanks the cell where that is allowed. Elsewhere it gives the original, as does a
        category that may not be chosen.
        """
        origin, low, high = self.origin[j], self.low[j], self.high[j]
        if np.isnan(value) or np.isnan(low):
            return np.nan if self.may_blank[j] else origin
        if self.choice_start[j] < self.choice_start[j + 1]:
            return _nearest_choice(self, j, value)
        value = snap(value, origin, low, high, self.constraints.step(j))
        return origin if value > self.constraints.last_level[j] else value

    @compiled
    def snap_all(self, j: int, values: np.ndarray) -> None:
        """`snap` each of many values for column `j`, in place."""
        origin, low, high = self.origin[j], self.low[j], self.high[j]
        step, last_level = self.constraints.step(j), self.constraints.last_level[j]
        keeps_blanks = self.may_blank[j] or np.isnan(origin)
        if np.isnan(low) or (low == high == origin and not keeps_blanks):
            values[:] = origin
        elif high > last_level or self.choice_start[j] < self.choice_start[j + 1]:
            for i in range(len(values)):
                values[i] = self.snap(j, values[i])
        elif keeps_blanks:
            for i in range(len(values)):
                values[i] = snap(values[i], origin, low, high, step)
        else:
            snap_many(values, origin, low, high, step)

    @compiled
    def set_dependents(self, batch: np.ndarray) -> np.ndarray:
        """Set the dependent columns alone, and mark the cells whose formula is out of bounds."""
        broken = np.zeros(batch.shape, np.bool_)
        for k, dependent in enumerate(self.constraints.dependents):
            for i, excess in enumerate(follow(self, k, batch)):
                broken[dependent.column, i] = excess != 0
        return broken

    @compiled
    def project(self, batch: np.ndarray) -> None:
        """Make every candidate valid, in place. A valid one stays as it is.

        An edit that breaks a comparison, or takes a formula out of its bounds, is clipped. Where
        that cannot mend it, it is undone.
        """
        constraints = self.constraints
        for group in constraints.groups:
            pick_one(self, group, batch)
        if batch.shape[1] == 1:
            row = batch.reshape(-1)
            for j in range(len(row)):
                if row[j] != self.origin[j]:
                    row[j] = self.snap(j, row[j])
        else:
            for j in range(len(batch)):
                self.snap_all(j, batch[j])
        if constraints.max_edits < len(self.movable):
            limit_edits(self, batch)
        # Undoing an edit can break another rule too, but each such pass leaves fewer edits.
        changed, passes = True, 0
        while changed:
            changed, may_clip, passes = False, passes < CLIPPING_PASSES, passes + 1
            for k in range(len(constraints.dependents)):
                changed |= _obey_formula(self, k, batch, may_clip)
            for k, clause in enumerate(constraints.clauses):
                if self.enforced[k] and is_edited(self, clause.causes, batch):
                    changed |= _obey_clause(self, clause, batch, may_clip, changed)


@compiled
def _evaluate_origin(region: Region, takes_blanks: np.ndarray) -> None:
    """Fill in the fields that depend on the rules and the dependent columns."""
    origin, batch = region.origin, region.origin.reshape(-1, 1)
    for k, clause in enumerate(region.constraints.clauses):
        region.enforced[k] = clause.program.run(batch, origin)[0] != 0
    for k, dependent in enumerate(region.constraints.dependents):
        j, region.baseline[k] = dependent.column, dependent.predict(batch, origin)[0]
        # A formula that lacks an input gets a value once that is filled in.
        waits = np.isnan(region.baseline[k])
        region.follows[k] = takes_blanks[j] if waits else not np.isnan(origin[j])
        if not region.follows[k]:
            region.low[j] = region.high[j] = origin[j]
    measure_slopes(region)


@internal
def _nearest_choice(region: Region, j: int, value: float) -> float:
    nearest = region.origin[j]
    for code in region.codes(j):
        nearest = code if abs(code - value) < abs(nearest - value) else nearest
    is_another = region.constraints.nominal[j] and abs(nearest - value) > 0.5
    return region.origin[j] if is_another else nearest


@internal
def _obey_formula(region: Region, k: int, batch: Matrix, may_clip: bool) -> bool:
    """Set a dependent column, and take back the edits that it cannot follow. True if any."""
    causes, changed = region.constraints.dependents[k].causes, False
    for i, excess in enumerate(follow(region, k, batch)):
        if excess != 0:
            clipped = may_clip and clip(region, causes, region.slopes[k], batch, i, excess)
            changed |= clipped or undo(region, causes, batch, i) > 0
    return changed


@internal
def _obey_clause(
    region: Region, clause: Clause, batch: Matrix, may_clip: bool, stale: bool
) -> bool:
    """Take back the edits that violate a clause. True if there were any."""
    if clause.reads_dependents and stale:  # Earlier repairs left those columns out of date.
        for k in range(len(region.constraints.dependents)):
            follow(region, k, batch)
    holds = clause.program.run(batch, region.origin)
    if _all_hold(holds):
        return False
    can_clip = may_clip and len(clause.excess) > 0
    excess = clause.excess[0].run(batch, region.origin) if can_clip else holds
    causes, slopes, changed = clause.causes, region.slopes[clause.number], False
    for i in range(len(holds)):
        if not holds[i]:
            clipped = can_clip and clip(region, causes, slopes, batch, i, excess[i])
            changed |= clipped or undo(region, causes, batch, i) > 0
    return changed


@internal
def _all_hold(holds: Floats) -> bool:
    """`holds.all()`, without the early exit that would keep it from vectorising."""
    broken = 0
    for i in range(len(holds)):
        broken += holds[i] == 0
    return not broken


class Regions(Struct):
    """One region per row, for attacks that move many rows at once."""

    items: tuple[Region, ...]

    @compiled
    def project(self, rows: np.ndarray) -> None:
        """Make each row of a (count, features) array valid in its own region, in place."""
        for i, region in enumerate(self.items):
            region.project(rows[i].reshape(-1, 1))
