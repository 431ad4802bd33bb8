"""Edits of one column that mean the same on every row, such as "leave EDUCATION blank"."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context

import numpy as np

from tabprobe.base.statistics import commonest
from tabprobe.models.backends.critical_values import critical_values
from tabprobe.oracle.problem import Problem
from tabprobe.oracle.region import Region
from tabprobe.schema.schema import Schema

CELLS_AT_ONCE = 2**21
EVIDENCE_ROWS = 2_000
COMMON_VALUES = 16
# Where not all edits can be tried, a favoured column gets this many times its even share. The
# first edits of any other, which are its largest moves, come sooner too.
FAVOUR = 8
FIRST_EDITS = 4


@dataclass(frozen=True)
class Edits:
    """A list of such edits. Each array has an entry per edit.

    Args:
        columns: The position of the column.
        values: The encoded value to set, which is NaN for a blank, or the amount of a shift.
        shifts: Whether the value is added to the row's own, as far as the row's limits allow.
    """

    columns: np.ndarray
    values: np.ndarray
    shifts: np.ndarray

    @classmethod
    def of(cls, problem: Problem, size: float, count: int, favoured: Collection[int] = ()) -> Edits:
        """The edits most worth trying: blanks, levels, shifts, common values and thresholds.

        Args:
            problem: Gives the columns and the model's thresholds. The model is not asked.
            size: The shifts are those of about this size, in the problem's norm.
            count: The most edits to give.
            favoured: The columns to try most closely, by position.
        """
        schema, backend = problem.schema, problem.model.backend
        splits, random = backend.splits(), np.random.default_rng(problem.seed)
        critical, columns = critical_values(schema, splits), np.flatnonzero(schema.editable)
        if backend.traits.trees and not (schema.dependents or schema.groups):
            has_levels = schema.nominal | schema.may_blank  # Splits on those have no threshold.
            columns = columns[np.isin(columns, splits[0]) | has_levels[columns]]
        lines = []
        for j in columns.tolist():
            own = _edits_of(problem, j, size, random.permutation(critical[j]))
            for rank, edit in enumerate(dict.fromkeys(own), 1):
                share = FAVOUR if j in favoured else 2 if rank <= FIRST_EDITS else 1
                lines.append((rank / share, j, *edit))
        table = np.array(lines, float).reshape(-1, 4)
        table = table[np.argsort(table[:, 0], kind="stable")[:count]]
        return cls(table[:, 1].astype(int), table[:, 2], table[:, 3] > 0)

    def __len__(self) -> int:
        return len(self.columns)

    def part(self, positions: np.ndarray) -> Edits:
        """The edits at these positions."""
        return Edits(self.columns[positions], self.values[positions], self.shifts[positions])

    def apply(self, schema: Schema, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the edits that one original allows, and the valid rows that they give.

        Args:
            schema: The threat model.
            region: That of the original.
        """
        origin, targets = region.origin, self._targets(schema, region)
        own, low, high = origin[self.columns], region.low[self.columns], region.high[self.columns]
        blanks = np.isnan(self.values) & region.may_blank[self.columns]
        usable = np.flatnonzero((low <= targets) & (targets <= high) & (targets != own) | blanks)
        columns, targets, each = self.columns[usable], targets[usable], np.arange(len(usable))
        rows = region.apply_single_edits(columns, targets)
        reached = rows[each, columns]
        is_set = (reached == targets) | (np.isnan(reached) & np.isnan(targets))
        kept = np.where(self.shifts[usable], reached != own[usable], is_set)
        return usable[kept], rows[kept]

    def _targets(self, schema: Schema, region: Region) -> np.ndarray:
        """A shift is rounded towards the original, so that it never exceeds its amount."""
        targets, columns = self.values.copy(), self.columns[self.shifts]
        amounts = self.values[self.shifts]
        moved = np.clip(region.origin[columns] + amounts, region.low[columns], region.high[columns])
        ways = np.sign(amounts)
        targets[self.shifts] = ways * schema.grid.last_at_or_below(columns, ways * moved)
        return targets


def fooling_sizes(problem: Problem, edits: Edits, regions: Sequence[Region] = ()) -> np.ndarray:
    """A (rows, edits) array of the size of each edit that fools the model, and infinity elsewhere.

    The answers come by the fastest route, so the user's own model has yet to confirm them.

    Args:
        problem: The rows to edit.
        edits: What to try on each.
        regions: Those of the rows, if the caller has them already.
    """
    region = regions.__getitem__ if regions else problem.region
    sizes = np.full((len(problem.originals), len(edits)), np.inf)
    at_once = max(1, CELLS_AT_ONCE // max(1, len(edits) * len(problem.schema.features)))
    for start in range(0, len(sizes), at_once):
        indices = range(start, min(start + at_once, len(sizes)))
        applied = [edits.apply(problem.schema, region(index)) for index in indices]
        which, rows = map(np.concatenate, zip(*applied, strict=True))
        owners = np.repeat(indices, [len(own) for own, _ in applied])
        if len(rows):
            answers = problem.model.labels(rows, cuts=problem.cuts[owners]).astype(np.int64)
            fooled = problem.criterion.are_met(owners, answers)
            owners, which = owners[fooled], which[fooled]
            sizes[owners, which] = problem.metric(problem.originals[owners], rows[fooled])
    return sizes


def _edits_of(
    problem: Problem, j: int, size: float, critical: np.ndarray
) -> Iterator[tuple[float, bool]]:
    """One column's pairs of a value and whether it is a shift, the most promising first."""
    schema, feature = problem.schema, problem.schema.features[j]
    if schema.may_blank[j]:
        yield np.nan, False
    if feature.levels is None and feature.type != "boolean" and not feature.nominal:
        yield from ((amount, True) for amount in _shifts(problem, j, size))
    seen = problem.attacker_rows[:EVIDENCE_ROWS, j]
    common = commonest(seen[~np.isnan(seen)], COMMON_VALUES)
    values = np.concatenate([schema.grid.nearest(np.full(len(common), j), common), critical])
    yield from ((value, False) for value in values.tolist())


def _shifts(problem: Problem, j: int, size: float) -> Iterator[float]:
    """Up and down by all that `size` allows, then without a limit, and then by less."""
    metric, feature = problem.metric, problem.schema.features[j]
    left, (falls, rises) = size - metric.fee[j], feature.max_change
    for share in (1, np.inf, 1 / 2, 1 / 4):
        for way, rate, most in ((1, metric.up[j], rises), (-1, metric.down[j], falls)):
            extent = min(feature.high - feature.low, most)
            reach = min(extent, left / rate) if rate and left > 0 else extent
            amount = reach * share if reach else np.inf
            if amount >= extent:
                yield way * np.inf
            elif amount := _rounded_down(amount, feature.type == "integer"):
                yield way * amount


def _rounded_down(amount: float, is_integer: bool) -> float:
    """To three digits, which people can read. 2,000 / 0.05 must not fall short of 40,000."""
    rounded = Context(3, ROUND_DOWN).create_decimal(f"{amount:.12g}")
    return float(int(rounded) if is_integer else rounded)
