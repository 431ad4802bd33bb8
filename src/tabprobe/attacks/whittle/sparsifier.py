"""Taking a fooling row back towards the original for as long as it still fools."""

import numpy as np

from tabprobe.attacks.whittle.transcript import Transcript
from tabprobe.base.compiled import internal
from tabprobe.base.struct import Floats, Ints, Struct
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.region import Region
from tabprobe.schema.distance import Distance, differs
from tabprobe.schema.schema import Schema

# L∞ is searched as this finite norm, so that every change has some cost to give up.
LARGE_POWER = 12
# Shrinking stops when no column can save this share of the distance.
TOLERANCE = 0.005
# In money, a column's whole range adds this share of the least price or fee, so nothing is free.
TIE_BREAK = 1e-4


def search_distance(schema: Schema, norm: str) -> Distance:
    """The run's distance, made to tell small changes from large ones where it does not."""
    metric, sizes = schema.metric(norm), schema.metric("l1")
    if norm != "cost":
        return sizes if norm == "l0" else metric
    amounts = np.concatenate([metric.fee, metric.down / sizes.down, metric.up / sizes.up])
    share = TIE_BREAK * amounts[amounts > 0].min()
    parts = ("down", "up", "blank")
    return metric.replace(**{k: getattr(metric, k) + share * getattr(sizes, k) for k in parts})


class Sparsifier(Struct):
    """Prices moves, and removes from a fooling row the changes that it does not need.

    A move is a column and a side, numbered 2 j for down and 2 j + 1 for up. Blanking or
    filling a cell counts as the move down.

    Attributes:
        oracle: The row's oracle.
        region: That oracle's region, `narrowed`.
        changes: From `search_distance`.
        power: Costs are changes to this power, so that they add up.
        columns: The columns that can move.
        promise: Per move, how likely it is to help.
        known: Per move, the last value that turned out to be just far enough.
        transcript: The latest queries.
    """

    oracle: Oracle
    region: Region
    changes: Distance
    power: int
    columns: Ints
    promise: Floats
    known: Floats
    transcript: Transcript

    @internal
    def change(self, j: int, value: float) -> float:
        """The size of setting column `j` to `value`."""
        return self.changes.change(j, self.region.origin[j], value)

    @internal
    def cost(self, j: int, value: float) -> float:
        """What setting column `j` to `value` adds to a row's `total`."""
        amount = self.change(j, value)
        return amount**self.power if amount > 0 else 0.0

    @internal
    def total(self, row: np.ndarray) -> float:
        """The sum of the costs of a row's changes."""
        total = 0.0
        for j in range(len(row)):
            if row[j] != self.region.origin[j]:
                total += self.cost(j, row[j])
        return total

    @internal
    def total_for(self, multiple: float) -> float:
        """What a row's `total` is multiplied by when its distance is."""
        return multiple ** max(1, self.power)

    @internal
    def reach(self, total: float) -> float:
        """The largest change that a row of this `total` can make in one column."""
        return total ** (1 / self.power) if self.power else np.inf

    @internal
    def move(self, j: int, value: float) -> int:
        """The move that takes column `j` to `value`."""
        return 2 * j + (value > self.region.origin[j])

    @internal
    def jumps(self, j: int, value: float) -> bool:
        """Whether nothing lies between the original and `value`, as for a category or a blank."""
        return self.region.constraints.nominal[j] or np.isnan(value - self.region.origin[j])

    @internal
    def gap_for(self, j: int, side: int, size: float) -> float:
        """How far column `j` can move down (side -1) or up (side 1) for a change of this size."""
        rate = self.changes.up[j] if side > 0 else self.changes.down[j]
        return max(0.0, size - self.changes.fee[j]) / rate

    @internal
    def room(self, j: int, side: int) -> float:
        """How far column `j` may move on that side."""
        edge = self.region.high[j] if side > 0 else self.region.low[j]
        return abs(edge - self.region.origin[j])

    @internal
    def spare_edits(self, row: np.ndarray) -> int:
        """How many more columns than those of `row` may change under `max_edits`."""
        spare = self.region.constraints.max_edits
        for j in self.columns if spare < len(self.columns) else self.columns[:0]:
            spare -= differs(row[j], self.region.origin[j])
        return spare

    @internal
    def rounded_gap(self, j: int, side: int, gap: float) -> float:
        """The largest move of at most `gap` that ends on the column's step."""
        origin, step = side * self.region.origin[j], self.region.constraints.steps[j]
        return max(0.0, np.floor((origin + gap) / step + 1e-6) * step - origin) if step else gap

    @internal
    def ask(self, row: np.ndarray) -> bool:
        """`Oracle.ask`, which the transcript keeps."""
        oracle, before = self.oracle, self.oracle.queries
        fooled = oracle.ask(row)
        if oracle.queries > before:
            self.transcript.add(oracle.candidate(), self.answer(), self.total(oracle.candidate()))
        return fooled

    @internal
    def answer(self) -> float:
        """The last query's margin; or without scores, 1 if it fooled the model and else -1."""
        oracle = self.oracle
        return oracle.margins[0] if len(oracle.margins) else 1.0 if oracle.fooled[0] else -1.0

    @internal
    def attempt(self, row: np.ndarray, trial: np.ndarray) -> bool:
        """If `trial` fools the model, `row` becomes its valid form."""
        fooled, asked = self.ask(trial), self.oracle.candidate()
        for j in range(len(row) if fooled else 0):
            row[j] = asked[j]
        return fooled

    @internal
    def capped(self, row: np.ndarray, most: float) -> np.ndarray:
        """`row` with no change larger than `most`."""
        capped = row.copy()
        for j in self.columns:
            if self.change(j, row[j]) > most:
                origin = self.region.origin[j]
                side = 1 if row[j] > origin else -1
                jumps = self.jumps(j, row[j])
                capped[j] = origin if jumps else origin + side * self.gap_for(j, side, most)
        return capped

    @internal
    def cap(self, row: np.ndarray, queries: int) -> None:
        """Bisect for the lowest cap on all changes at once."""
        high = 0.0
        for j in self.columns:
            high = max(high, self.change(j, row[j]))
        low = high / 64
        for _ in range(queries if self.power else 0):
            middle = np.sqrt(low * high)
            fooled = self.attempt(row, self.capped(row, middle))
            low, high = (low, middle) if fooled else (middle, high)

    @internal
    def revert(self, row: np.ndarray, base: np.ndarray, columns: np.ndarray) -> None:
        """Put columns back to `base` in groups, which grow on success and halve on failure."""
        queue = np.empty(len(columns), np.int64)
        keys = np.empty(len(columns))
        count = 0
        for j in columns:
            if differs(row[j], base[j]):  # Dear and unpromising changes tend to go first.
                saving = np.sqrt(abs(self.cost(j, row[j]) - self.cost(j, base[j])) + 1e-300)
                promise = self.promise[self.move(j, row[j])]
                queue[count] = j
                keys[count] = promise / saving * np.exp(self.oracle.random())
                count += 1
        queue = queue[np.argsort(keys[:count], kind="mergesort")]
        start, size = 0, max(1, count // 4)
        while start < count and self.oracle.left():
            group, trial = queue[start : start + size], row.copy()
            for j in group:
                trial[j] = base[j]
            if self.attempt(row, trial):
                start, size = start + len(group), size + (size + 1) // 2
            else:
                start, size = start + (len(group) == 1), max(1, len(group) // 2)

    @internal
    def shrink(
        self, row: Floats, base: Floats, columns: Ints, to_beat: float, tolerance: float
    ) -> None:
        """Bisect towards `base`, always where most could be saved, while `to_beat` is in reach."""
        steps, nominal = self.region.constraints.steps, self.region.constraints.nominal
        floor = base.copy()
        while self.power and self.oracle.left():
            chosen, most, possible = -1, 0.0, 0.0
            for j in columns:
                if abs(row[j] - floor[j]) > 1.001 * steps[j] and not nominal[j]:
                    saving = max(0.0, self.cost(j, row[j]) - self.cost(j, floor[j]))
                    possible += saving
                    if saving > most:
                        chosen, most = j, saving
            total = self.total(row)
            if chosen < 0 or most < tolerance * self.power * total or total - possible > to_beat:
                break
            trial, middle = row.copy(), (row[chosen] + floor[chosen]) / 2
            trial[chosen] = self.region.snap(chosen, middle)
            before = row[chosen]
            between = trial[chosen] != before and trial[chosen] != floor[chosen]
            if between and not self.attempt(row, trial):
                floor[chosen] = trial[chosen]
            elif row[chosen] == before:  # No value lies between, or a rule undid the step.
                floor[chosen] = before
        for j in columns:
            if abs(row[j] - self.region.origin[j]) > 0:
                self.known[self.move(j, row[j])] = row[j]

    @internal
    def sparsify(self, row: np.ndarray, to_beat: float, tolerance: float) -> None:
        """`revert` and then `shrink` every column of a fooling row, in place."""
        self.revert(row, self.region.origin, self.columns)
        self.shrink(row, self.region.origin, self.columns, to_beat, tolerance)
