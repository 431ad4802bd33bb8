"""Random rows: the last resort for a start, and a way out of a local minimum in few columns."""

import numpy as np

from tabprobe.attacks.starts import random_value
from tabprobe.attacks.whittle.priors import doubled_rank
from tabprobe.attacks.whittle.sparsifier import TOLERANCE, Sparsifier
from tabprobe.base.compiled import internal
from tabprobe.base.struct import Floats, Matrix
from tabprobe.schema.distance import differs

BINS = 12
MAX_LEVELS = 64
MAX_TRIES = 20_000
MAX_RIVALS = 24
BLANK_SHARE = 0.15


@internal
def random_start(sparsifier: Sparsifier, sorted_columns: Matrix) -> None:
    """Ask about random rows until one fools the model.

    Each column takes, of a few drawn values, the one where the goal class is densest. The more
    columns a row edits, the more values are drawn, since luck alone will not get them all right.

    Args:
        sparsifier: Holds the oracle and the region.
        sorted_columns: Each column's values in the attacker's rows, sorted.
    """
    oracle, lift = sparsifier.oracle, _lift(sparsifier, sorted_columns)
    columns = sparsifier.columns.copy()
    edits = min(len(columns), sparsifier.region.constraints.max_edits)
    for _ in range(MAX_TRIES if edits else 0):
        row, wild = sparsifier.region.origin.copy(), max(oracle.random(), 2 / edits)
        rivals = oracle.below(min(MAX_RIVALS, edits))
        oracle.shuffle(columns)
        for j in columns[: edits - (oracle.below(edits) if oracle.random() < 0.2 else 0)]:
            highest = -1.0
            # A number can just miss a narrow range, so its draws are kept more spread out.
            is_nominal = sparsifier.region.constraints.nominal[j]
            for _ in range(1 + (2 * rivals if is_nominal else oracle.below(rivals))):
                value = _drawn(sparsifier, j, sorted_columns[j], oracle.random() < wild)
                density = lift[j, _bin(sparsifier, j, sorted_columns[j], value)]
                if density > highest:
                    row[j], highest = value, density
        if (is_new(sparsifier, row) and sparsifier.ask(row)) or not oracle.left():
            return


@internal
def sample_cheaper(sparsifier: Sparsifier, sorted_columns: Matrix, queries: int) -> None:
    """Ask about random rows that cost less than the best, and sparsify those that fool.

    Args:
        sparsifier: Holds the oracle and the costs of moves.
        sorted_columns: Each column's values in the attacker's rows, sorted.
        queries: About how many queries to spend.
    """
    oracle, columns = sparsifier.oracle, sparsifier.columns.copy()
    edits = min(len(columns), sparsifier.region.constraints.max_edits)
    stop = oracle.queries + queries
    for _ in range(3 * queries):
        row, to_beat = sparsifier.region.origin.copy(), sparsifier.total(oracle.best)
        oracle.shuffle(columns)
        spare = to_beat
        for j in columns[: 1 + max(oracle.below(edits), oracle.below(edits))]:
            value = _drawn(sparsifier, j, sorted_columns[j], oracle.random() < 0.7)
            if sparsifier.cost(j, value) >= spare and sparsifier.power:
                side = 1 if value > row[j] else -1
                gap = sparsifier.gap_for(j, side, sparsifier.reach(spare))
                value = row[j] + side * sparsifier.rounded_gap(
                    j, side, gap * oracle.random() ** 0.6
                )
            if sparsifier.cost(j, value) < spare:
                row[j], spare = value, spare - sparsifier.cost(j, value)
        if spare < to_beat and is_new(sparsifier, row) and sparsifier.ask(row):
            sparsifier.sparsify(row, to_beat, TOLERANCE)
        if oracle.queries >= stop or not oracle.left():
            return


@internal
def is_new(sparsifier: Sparsifier, row: Floats) -> bool:
    """Make `row` valid, and remember it. False if it was remembered already."""
    sparsifier.oracle.price(row)
    key, asked = 1, sparsifier.transcript.hashes
    for bits in row.view(np.int64):
        key = (key ^ bits) * 0x5851F42D4C957F2D
        key ^= key >> 32
    is_unseen, asked[key % len(asked)] = asked[key % len(asked)] != key, key
    return is_unseen


@internal
def _drawn(sparsifier: Sparsifier, j: int, seen: Floats, wild: bool) -> float:
    """A new value for column `j`: a blank, one that was `seen`, or if `wild` any in its range."""
    oracle, region = sparsifier.oracle, sparsifier.region
    origin, low, high = region.origin[j], region.low[j], region.high[j]
    if (region.may_blank[j] or np.isnan(origin)) and oracle.random() < BLANK_SHARE:
        return np.nan
    value = seen[oracle.below(len(seen))]
    if wild or region.constraints.nominal[j] or not low <= value <= high:
        value = origin
    for _ in range(3):
        if differs(value, origin):
            break
        is_edge = region.constraints.nominal[j] or oracle.random() < 0.5
        value = random_value(oracle, region, j) if is_edge else low + (high - low) * oracle.random()
        value = region.snap(j, value)
    return value


@internal
def _bin(sparsifier: Sparsifier, j: int, ordered: Floats, value: float) -> int:
    """A level's code or a number's quantile. Blanks and levels past the limit share the last."""
    if np.isnan(value):
        return MAX_LEVELS
    if sparsifier.region.constraints.nominal[j]:
        return min(int(value), MAX_LEVELS)
    return min(BINS - 1, doubled_rank(ordered, value) * BINS // (2 * len(ordered)))


@internal
def _lift(sparsifier: Sparsifier, sorted_columns: Matrix) -> Matrix:
    """Per column and bin, how many donors lie in it over how many would by chance."""
    donors, shape = sparsifier.oracle.donors, (len(sorted_columns), MAX_LEVELS + 1)
    observed, expected = np.full(shape, 2.0), np.full(shape, 2.0)
    for j in sparsifier.columns:
        ordered = sorted_columns[j]
        for value in ordered:
            expected[j, _bin(sparsifier, j, ordered, value)] += len(donors) / len(ordered)
        for value in donors[:, j]:
            observed[j, _bin(sparsifier, j, ordered, value)] += 1
    return observed / expected
