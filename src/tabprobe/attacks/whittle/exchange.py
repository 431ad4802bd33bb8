"""Local search: give up part of a row's change, and try to buy the loss back for less."""

import numpy as np

from tabprobe.attacks.starts import random_value
from tabprobe.attacks.whittle.sparsifier import TOLERANCE, Sparsifier
from tabprobe.base.compiled import internal
from tabprobe.base.struct import Floats, Ints
from tabprobe.schema.distance import differs

MAX_ADDED = 12
OVERSPEND = 2.5
"""The additions cost this many times the saving; most are then reverted."""
BORROWING = 0.25
BLANKING = 0.3
MAX_SCANNED = 100
NEARLY = 1.05


@internal
def exchange(
    sparsifier: Sparsifier, current: Floats, nearest: Ints, rounds: float, settings: np.record
) -> None:
    """Improve a fooling row by local search.

    Args:
        sparsifier: Holds the oracle and the costs of moves.
        current: The row, which is changed in place.
        nearest: The donors' positions, nearest first.
        rounds: The most exchanges to try.
        settings: Whittle's `numbers`.
    """
    oracle = sparsifier.oracle
    stop = oracle.queries + int(settings.exchanging * rounds)
    for _ in range(int(rounds)):
        if oracle.queries >= stop or not oracle.left():
            return
        total, row = sparsifier.total(current), current.copy()
        if oracle.random() < settings.wander:
            found = _from_donor(sparsifier, row, nearest, total)
        else:
            found = _swap(sparsifier, row, total)
        if found and sparsifier.total(row) <= total:
            for j in range(len(row)):
                current[j] = row[j]


@internal
def _pick(sparsifier: Sparsifier, weights: np.ndarray) -> int:
    """A position drawn in proportion to its weight, or -1 if all are 0."""
    left = sparsifier.oracle.random() * weights.sum()
    for i in range(len(weights)):
        left -= weights[i]
        if left < 0:
            return i
    return -1


@internal
def _from_donor(sparsifier: Sparsifier, row: np.ndarray, nearest: np.ndarray, total: float) -> bool:
    """Mix a donor with part of `row`. If that fools the model, `row` becomes it, sparsified."""
    oracle, origin = sparsifier.oracle, sparsifier.region.origin
    trial, keep = origin.copy(), oracle.random() / 2
    for j in sparsifier.columns:
        trial[j] = random_value(oracle, sparsifier.region, j)
    if len(nearest) and oracle.random() < 0.8:
        trial = oracle.donors[nearest[int(oracle.random() ** 3 * len(nearest))]].copy()
    if sparsifier.power:
        trial = sparsifier.capped(trial, sparsifier.reach(total) * (0.25 + oracle.random()))
    for j in sparsifier.columns:
        if differs(row[j], origin[j]) and oracle.random() < keep:
            trial[j] = row[j]
    if not sparsifier.attempt(row, trial):
        return False
    sparsifier.cap(row, 2)
    sparsifier.sparsify(row, total, TOLERANCE)
    return True


@internal
def _swap(sparsifier: Sparsifier, row: np.ndarray, total: float) -> bool:
    """Trade part of the change in `row` for other moves, in place. False if that did not fool."""
    oracle, chances = sparsifier.oracle, _open_moves(sparsifier, row, total)
    base = _give_up(sparsifier, row, chances)
    saved = total - sparsifier.total(base)
    if saved <= 0:
        return False
    trial, added = _add_moves(sparsifier, base, chances, saved)
    if not sparsifier.attempt(row, trial):
        for j in added:
            sparsifier.promise[sparsifier.move(j, trial[j])] *= 0.97
        return False
    sparsifier.revert(row, base, added)
    for j in added:
        move = sparsifier.move(j, trial[j])
        reward = 2.0 if differs(row[j], base[j]) else 0.8
        sparsifier.promise[move] = min(sparsifier.promise[move] * reward, 10.0)
    sparsifier.shrink(row, base, added, total * NEARLY, 2 * TOLERANCE)
    chance = 0.1 if sparsifier.power else 0.5
    if sparsifier.total(row) < total * NEARLY and oracle.random() < chance:
        sparsifier.sparsify(row, total, TOLERANCE)
    return True


@internal
def _open_moves(sparsifier: Sparsifier, row: np.ndarray, total: float) -> np.ndarray:
    """Per move, its promise if the row can still make it for less than `total`, and else 0."""
    region = sparsifier.region
    chances = np.zeros(len(sparsifier.promise))
    for j in sparsifier.columns:
        origin, step = region.origin[j], region.constraints.steps[j]
        anywhere = region.constraints.nominal[j] or np.isnan(row[j] - origin)
        nearest = region.low[j] if np.isnan(origin) else origin
        can_fall = anywhere or region.low[j] < row[j] <= origin
        can_rise = anywhere or origin <= row[j] < region.high[j]
        can_fall = can_fall and sparsifier.cost(j, nearest - step) <= total
        can_rise = can_rise and sparsifier.cost(j, nearest + step) <= total
        can_fall = can_fall or (region.may_blank[j] and sparsifier.cost(j, np.nan) <= total)
        chances[2 * j] = sparsifier.promise[2 * j] * can_fall
        chances[2 * j + 1] = sparsifier.promise[2 * j + 1] * can_rise
        if differs(row[j], origin):
            chances[sparsifier.move(j, row[j])] *= 0.3
    return chances


@internal
def _give_up(sparsifier: Sparsifier, row: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """`row` with one or a few of its dearer changes undone or cut back."""
    oracle, region, base = sparsifier.oracle, sparsifier.region, row.copy()
    weights = np.zeros(len(row))
    for j in sparsifier.columns:
        if differs(row[j], region.origin[j]):
            weights[j] = sparsifier.cost(j, row[j]) ** 0.75
    j = _pick(sparsifier, weights)
    while j >= 0:
        weights[j], jumps = 0.0, sparsifier.jumps(j, row[j])
        kept = 0.0 if jumps or not sparsifier.power else max(0.0, 2 * oracle.random() - 1)
        move = sparsifier.move(j, row[j])
        # A column whose change is given up entirely may come back at another value.
        chances[move] = sparsifier.promise[move] * (kept == 0)
        base[j] = region.origin[j] + ((row[j] - region.origin[j]) * kept if kept else 0.0)
        j = _pick(sparsifier, weights) if oracle.random() < 0.3 else -1
    oracle.price(base)
    return base


@internal
def _add_moves(
    sparsifier: Sparsifier, base: np.ndarray, chances: np.ndarray, saved: float
) -> tuple[np.ndarray, np.ndarray]:
    """`base` with promising moves added, none dearer than `saved`, and their columns."""
    oracle, region, trial = sparsifier.oracle, sparsifier.region, base.copy()
    added = np.empty(1 + oracle.below(MAX_ADDED), np.int64)
    count, spare = 0, sparsifier.spare_edits(base)
    for _ in range(len(added)):
        move = _pick(sparsifier, chances)
        if move < 0:
            break
        j, is_new = move // 2, not differs(base[move // 2], region.origin[move // 2])
        chances[move] = chances[move ^ 1] = 0.0
        value = _value_for(sparsifier, move, base[j], saved, len(added))
        paid = sparsifier.cost(j, base[j])
        if oracle.random() < BORROWING:
            value = _borrowed(sparsifier, move, paid, saved, value)
        if sparsifier.cost(j, value) - paid <= saved * 1.0001 and is_new <= spare:
            trial[j], added[count] = value, j
            count, spare = count + 1, spare - is_new
    return trial, added[:count]


@internal
def _value_for(sparsifier: Sparsifier, move: int, held: float, saved: float, moves: int) -> float:
    """Where a move should take its column from `held`, if so many moves share the saving."""
    oracle, region = sparsifier.oracle, sparsifier.region
    j, side = move // 2, 2 * (move % 2) - 1
    origin, paid, known = region.origin[j], sparsifier.cost(j, held), sparsifier.known[move]
    may_blank = side < 0 and region.may_blank[j] and sparsifier.cost(j, np.nan) - paid <= saved
    if may_blank and oracle.random() < BLANKING:
        return np.nan
    if sparsifier.jumps(j, origin):
        return random_value(oracle, region, j)
    held, gap = origin if np.isnan(held) else held, np.inf
    if sparsifier.power:
        if not np.isnan(known) and sparsifier.cost(j, known) > paid and oracle.random() < 0.3:
            return known
        spend = saved * min(1.0, OVERSPEND / moves * np.exp(2 * oracle.random() - 1))
        gap = sparsifier.gap_for(j, side, sparsifier.reach(paid + spend))
    if gap > sparsifier.room(j, side):  # Any value is affordable, and models are not monotone.
        edge = region.high[j] if side > 0 else region.low[j]
        return held + (edge - held) * min(1.0, 1.5 * oracle.random())
    gap = max(gap, abs(held - origin) + region.constraints.steps[j])
    return origin + side * sparsifier.rounded_gap(j, side, gap)


@internal
def _borrowed(
    sparsifier: Sparsifier, move: int, paid: float, saved: float, otherwise: float
) -> float:
    """An affordable value that a donor holds. Models single out such values in narrow steps."""
    donors, j = sparsifier.oracle.donors, move // 2
    low, high = sparsifier.region.low[j], sparsifier.region.high[j]
    first = sparsifier.oracle.below(len(donors))
    for k in range(min(len(donors), MAX_SCANNED)):
        value = donors[(first + k) % len(donors), j]
        usable = low <= value <= high and sparsifier.move(j, value) == move
        if usable and 0 < sparsifier.cost(j, value) - paid <= saved:
            return value
    return otherwise
