"""The moves that a row can make, each cut into the segments that a model of the margin rests on."""

import numpy as np

from tabprobe.attacks.whittle.sparsifier import Sparsifier
from tabprobe.base.compiled import compiled, internal
from tabprobe.base.searching import count_below
from tabprobe.base.struct import Floats, Ints, Matrix, SingleMatrix, Struct
from tabprobe.schema.distance import differs

SEGMENTS = 20
RECUT = 0.77
"""Segments are cut anew once the best row's distance is this share of what they reach."""
JUMP_SHARE = 0.3
RANGE_SHARE = 0.3
"""What a column's whole range counts, beside all of its data."""
MAX_JUMPS = 16
"""The most levels of a column, or values for its blank cell, that are moves."""
FILLS = 5
UNAFFORDABLE = 1e30


class Segments(Struct):
    """Matrices are (SEGMENTS + 2, moves), whose first line stands for the original value.

    A slide takes a number down or up. Its segments grow longer with each one, and a last one
    spans what lies out of reach. A jump to a level, a blank or a filled blank has one segment.

    Attributes:
        sparsifier: Holds the region and the costs of moves.
        sorted_columns: Each column's values in the attacker's rows, sorted.
        slopes: Per column, how much higher the goal classes lie in those rows.
        columns: The columns that have a move. A column's place is its position here.
        first_move: Per place, where its moves begin.
        column: Per move, its column.
        side: Per move, -1 for down, 1 for up and 0 for a jump.
        ends: The column's value at the end of the segment.
        costs: The cost of that value, as a share of `total`.
        shares: How much of the data and of the range the segment spans. Models bend there.
        relevance: What the answers suggest that the segment's prior variance be multiplied by.
        total: The cost to which the segments reach.
    """

    sparsifier: Sparsifier
    sorted_columns: Matrix
    slopes: Floats
    columns: Ints
    first_move: Ints
    column: Ints
    side: Ints
    ends: Matrix
    costs: SingleMatrix
    shares: SingleMatrix
    relevance: SingleMatrix
    total: float = np.inf

    @classmethod
    def of(cls, sparsifier: Sparsifier, sorted_columns: Matrix, slopes: Floats) -> Segments:
        """For the columns that can move. Call `cut` before anything else."""
        column, side, value = _list_moves(sparsifier, sorted_columns)
        columns, first_move = np.unique(column, return_index=True)
        shape = SEGMENTS + 2, len(side)
        ends = np.tile(value, (shape[0], 1))
        ends[0] = sparsifier.region.origin[column]
        return cls(
            sparsifier=sparsifier,
            sorted_columns=sorted_columns,
            slopes=slopes,
            columns=columns,
            first_move=np.append(first_move, len(side)),
            column=column,
            side=side,
            ends=ends,
            costs=np.full(shape, UNAFFORDABLE, np.float32),
            shares=np.zeros(shape, np.float32),
            relevance=np.ones(shape, np.float32),
        )

    @internal
    def cut(self, best: np.ndarray, total: float) -> None:
        """Make segments reach about as far as `total` pays for, and end at the values of `best`.

        If `best` jumps to a value that is no move, that takes the place of the column's last jump.
        """
        sparsifier = self.sparsifier
        anew = total < sparsifier.total_for(RECUT) * self.total
        self.total = total if anew else self.total
        reach = sparsifier.reach(self.total)
        for place, j in enumerate(self.columns):
            is_edited = differs(best[j], sparsifier.region.origin[j])
            first, stop = self.first_move[place], self.first_move[place + 1]
            if is_edited and not self.side[stop - 1] and self.move(place, best[j]) < 0:
                self.ends[1, stop - 1], self.relevance[1, stop - 1] = best[j], 1.0
            for move in range(first, stop):
                if self.side[move] == 0:
                    self.shares[1, move] = JUMP_SHARE
                    self.costs[1, move] = _share_of_total(self, j, self.ends[1, move])
                elif anew or is_edited:
                    _cut_slide(self, move, best[j], reach)

    @internal
    def move(self, place: int, value: float) -> int:
        """The move that takes the column at `place` to `value`, or -1 if none does."""
        for move in range(self.first_move[place], self.first_move[place + 1]):
            if self.side[move] == 0:
                if not differs(self.ends[1, move], value):
                    return move
            elif self.side[move] * (value - self.ends[0, move]) > 0:
                return move
        return -1

    @internal
    def locate(self, move: int, value: float) -> tuple[int, float]:
        """The segment of a move in which `value` lies, and the share of it that lies beyond."""
        side, k = self.side[move], 1
        if side == 0:
            return k, 0.0
        nearly = value - 1e-6 * (value - self.ends[0, move])
        while k < len(self.ends) - 1 and side * self.ends[k, move] < side * nearly:
            k += 1
        beyond = side * (self.ends[k, move] - value)
        return k, beyond / abs(self.ends[k, move] - self.ends[k - 1, move]) if beyond > 0 else 0.0


@internal
def _share_of_total(segments: Segments, j: int, value: float) -> float:
    return min(segments.sparsifier.cost(j, value) / segments.total, UNAFFORDABLE)


@compiled
def _list_moves(sparsifier: Sparsifier, sorted_columns: Matrix) -> tuple[Ints, Ints, Floats]:
    """Per move: its column, its side, and a jump's value.

    A move is left out if even its first step costs more than the best row does.
    """
    oracle, region, count = sparsifier.oracle, sparsifier.region, 0
    most_cost = sparsifier.total(oracle.best) if oracle.distance < np.inf else np.inf
    most = len(sparsifier.columns) * MAX_JUMPS
    columns, sides, values = np.empty(most, np.int64), np.zeros(most, np.int64), np.empty(most)
    for j in sparsifier.columns:
        first, origin = count, region.origin[j]
        if region.may_blank[j] and sparsifier.cost(j, np.nan) <= most_cost:
            values[count], count = np.nan, count + 1
        if sparsifier.jumps(j, origin):
            for value in _jump_values(sparsifier, j, sorted_columns[j]):
                is_new = 0 < sparsifier.cost(j, value) <= most_cost and count - first < MAX_JUMPS
                for earlier in values[first:count]:
                    is_new &= earlier != value
                if is_new:
                    values[count], count = value, count + 1
        else:
            for side in range(-1, 2, 2):
                first_step = origin + side * region.constraints.steps[j]
                if sparsifier.room(j, side) > 0 and sparsifier.cost(j, first_step) <= most_cost:
                    sides[count], values[count], count = side, origin, count + 1
        for move in range(first, count):
            columns[move] = j
    return columns[:count], sides[:count], values[:count]


@internal
def _jump_values(sparsifier: Sparsifier, j: int, ordered: Floats) -> Floats:
    """Quantiles for a number. For a category, the levels of some donors and then of any."""
    region, donors = sparsifier.region, sparsifier.oracle.donors
    is_nominal, present = region.constraints.nominal[j], count_below(ordered, np.inf)
    values = np.empty(4 * MAX_JUMPS if is_nominal else FILLS)
    for k in range(len(values)):
        value = region.low[j] + max(0, k - 2 * MAX_JUMPS)
        if not is_nominal and present:
            value = ordered[k * (present - 1) // (FILLS - 1)]
        elif k < min(len(donors), 2 * MAX_JUMPS) and not np.isnan(donors[k, j]):
            value = donors[k, j]
        values[k] = region.snap(j, value)
    return values


@internal
def _cut_slide(segments: Segments, move: int, held: float, reach: float) -> None:
    """Each new segment takes over the relevance of the old one in its place."""
    sparsifier, j, side = segments.sparsifier, segments.column[move], segments.side[move]
    origin, weight = sparsifier.region.origin[j], sparsifier.region.constraints.weights[j]
    old_ends, old_relevance = segments.ends[:, move].copy(), segments.relevance[:, move].copy()
    data, gaps = segments.sorted_columns[j], _gaps(sparsifier, j, side, held, reach)
    last, old, passed = 0.0, 1, count_below(data, origin + side * 1e-9 / weight)
    for k in range(1, SEGMENTS + 2):
        gap, end = gaps[k], origin + side * max(gaps[k], last)
        segments.ends[k, move], segments.shares[k, move] = end, 0.0
        segments.costs[k, move] = UNAFFORDABLE
        if gap > last + 1e-12 / weight:
            reached = count_below(data, end + side * 1e-9 / weight)
            share = (abs(reached - passed) + 1) / len(data) + RANGE_SHARE * (gap - last) * weight
            while old <= SEGMENTS and side * (old_ends[old] - origin) < 0.3 * last + 0.7 * gap:
                old += 1
            segments.shares[k, move], segments.relevance[k, move] = share, old_relevance[old]
            if k <= SEGMENTS:
                segments.costs[k, move] = _share_of_total(segments, j, end)
            last, passed = gap, reached


@internal
def _gaps(sparsifier: Sparsifier, j: int, side: int, held: float, reach: float) -> Floats:
    """How far each segment ends from the original.

    One ends at `held`, and the one before it a little short of that, so that round by round the
    draws close in on the step that `held` has to pass.
    """
    gaps, room = np.zeros(SEGMENTS + 2), sparsifier.room(j, side)
    top = min(room, sparsifier.gap_for(j, side, reach))
    for k in range(1, SEGMENTS + 1):
        gaps[k] = sparsifier.rounded_gap(j, side, top * (k / SEGMENTS) ** 2)
    gaps[-1], held_gap = room, side * (held - sparsifier.region.origin[j])
    if held_gap > 0:
        k = min(count_below(gaps, held_gap), SEGMENTS)
        short = sparsifier.rounded_gap(j, side, held_gap * (1 - 0.15 * sparsifier.oracle.random()))
        gaps[k - 1], gaps[k] = max(gaps[k - 1], short), held_gap
    return gaps
