"""The size of an edit, as the oracle, the attacks, the solver and the results all measure it."""

from collections.abc import Sequence

import numpy as np

from tabprobe.base.compiled import compiled, internal
from tabprobe.base.struct import Flags, Floats, Matrix, Struct
from tabprobe.schema.decimals import RELATIVE_ERROR, get_shift
from tabprobe.schema.features import Feature
from tabprobe.schema.grid import is_float32

NORM_NAMES = {"l0": "L0", "l1": "L1", "l2": "L2", "linf": "L∞", "cost": "cost"}
POWERS = {"l0": 1.0, "l1": 1.0, "l2": 2.0, "linf": np.inf, "l2_raw": 2.0, "cost": 1.0}
FLOAT32_ERROR = 2.0**-23
NEGLIGIBLE_ERROR = 1e-13

Amounts = tuple[float, float, float, float]
"""One column's `fee`, `down`, `up` and `blank`."""


class Distance(Struct):
    """Each cell's change is a fee plus a rate per unit, and the distance is a norm of those.

    A new level counts as one unit. Each array has an entry per column.

    `change` and `measure` run for every query, so they subtract binary floats. All other methods
    subtract decimals, and only their results are reported or compared with a bound or an epsilon.

    Attributes:
        power: The norm's exponent: 1, 2 or infinity.
        fee: What any change of the column counts.
        down: What each unit of decrease counts.
        up: What each unit of increase counts.
        blank: What it counts in all to empty a cell, or to fill an empty one.
        nominal: Whether the column's levels have no order.
        is_float32: Whether the column is stored as float32.
        max_error: The most that `measure` differs from `measure_decimal` within the bounds.
    """

    power: float
    fee: Floats
    down: Floats
    up: Floats
    blank: Floats
    nominal: Flags
    is_float32: Flags
    max_error: float

    @classmethod
    def of(cls, features: Sequence[Feature], norm: str) -> Distance:
        """The distance that a name in POWERS stands for."""
        fee, down, up, blank = np.transpose([_amounts(feature, norm) for feature in features])
        nominal = np.array([feature.nominal for feature in features], bool)
        float32_mask = np.array([is_float32(feature) for feature in features], bool)
        magnitudes = np.array([max(-feature.low, feature.high) for feature in features])
        errors = (
            np.maximum(down, up)
            * magnitudes
            * np.where(float32_mask, FLOAT32_ERROR, RELATIVE_ERROR)
        )
        return cls(
            power=POWERS[norm],
            fee=fee,
            down=down,
            up=up,
            blank=blank,
            nominal=nominal,
            is_float32=float32_mask,
            max_error=errors[errors > NEGLIGIBLE_ERROR].sum(),
        )

    @compiled
    def get_shift(self, j: int, origin: float, value: float) -> float:
        """`value - origin` in decimals, in the units of column `j`."""
        return get_shift(origin, value, self.is_float32[j])

    @compiled
    def change(self, j: int, origin: float, value: float) -> float:
        """What it counts to set column `j` from `origin` to `value`. Either may be blank."""
        return _change(origin, value, value - origin, _amounts_of(self, j), self.nominal[j])

    @compiled
    def get_decimal_change(self, j: int, origin: float, value: float) -> float:
        """`change` for the decimals that `origin` and `value` stand for."""
        shift = self.get_shift(j, origin, value)
        return _change(origin, value, shift, _amounts_of(self, j), self.nominal[j])

    @compiled
    def add(self, total: float, change: float) -> float:
        """A total with one more change in it. Totals are distances short of their final root."""
        return _add(total, change, self.power)

    @compiled
    def root(self, total: float) -> float:
        """The distance for a total."""
        return np.sqrt(total) if self.power == 2 else total

    @compiled
    def measure(self, origin: np.ndarray, batch: np.ndarray, distances: np.ndarray) -> None:
        """Fill in the distance of each candidate in a (features, count) array."""
        count = batch.shape[1]
        if count > 1:
            _add_up(self, origin, batch, distances[:count])
        for i in range(count):
            if count == 1 or np.isnan(distances[i]):
                distances[i] = _total(self, origin, batch, i)
        for i in range(count if self.power == 2 else 0):
            distances[i] = np.sqrt(distances[i])

    @compiled
    def measure_decimal(self, origin: np.ndarray, batch: np.ndarray, i: int) -> float:
        """The distance in decimals of candidate `i` in a (features, count) array."""
        total = 0.0
        for j in range(len(batch)):
            if batch[j, i] != origin[j]:
                total = self.add(total, self.get_decimal_change(j, origin[j], batch[j, i]))
        return self.root(total)

    @compiled
    def cell_changes(
        self, columns: np.ndarray, origin: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        """What it counts to set each of `columns` alone to its entry in `values`."""
        changes = np.empty(len(columns))
        for k, j in enumerate(columns):
            changes[k] = self.get_decimal_change(j, origin[j], values[k])
        return changes

    def changes(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Each cell's change, for rows or arrays of rows that broadcast together."""
        return self._between(before, after)[0]

    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The distances between rows, or arrays of rows that broadcast together."""
        return self._between(before, after)[1]

    def _between(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shape = np.broadcast_shapes(before.shape, after.shape)
        pair = (
            np.array(np.broadcast_to(rows, shape), float, order="C") for rows in (before, after)
        )
        changes, distances = _compare(self, *(rows.reshape(-1, shape[-1]) for rows in pair))
        return changes.reshape(shape), distances.reshape(shape[:-1])[()]


@compiled
def differs(a: float, b: float) -> bool:
    """Whether two encoded cells differ. A blank differs from every value, but not from a blank."""
    return (a != b) & ((a == a) | (b == b))


def _amounts(feature: Feature, norm: str) -> Amounts:
    if norm == "cost":
        return feature.fee, *feature.price, feature.blank_price
    if norm == "l0":
        return 1.0, 0.0, 0.0, 1.0
    rate, blank = (1.0, 1.0) if norm == "l2_raw" else (feature.weight, feature.cost)
    return 0.0, rate, rate, blank


@compiled
def _change(origin: float, value: float, gap: float, amounts: Amounts, nominal: bool) -> float:
    fee, down, up, blank = amounts
    amount = up if nominal else gap * up if gap > 0 else -gap * down
    otherwise = blank if (origin == origin) != (value == value) else 0.0
    return fee + amount if abs(gap) > 0 else otherwise


@compiled
def _add(total: float, change: float, power: float) -> float:
    if power == np.inf:
        return change if change > total else total
    return total + (change * change if power == 2 else change)


@internal
def _total(distance: Distance, origin: Floats, batch: Matrix, i: int) -> float:
    total = 0.0
    for j in range(len(batch)):
        if batch[j, i] != origin[j]:
            total = distance.add(total, distance.change(j, origin[j], batch[j, i]))
    return total


@internal
def _add_up(distance: Distance, origin: Floats, batch: Matrix, totals: Floats) -> None:
    """`_total` for all candidates at once. One with a new blank may get NaN instead."""
    totals[:], power = 0.0, distance.power
    for j in range(len(batch)):
        values, own, nominal = batch[j], origin[j], distance.nominal[j]
        amounts = fee, down, up, _ = _amounts_of(distance, j)
        if power == 2 and not (fee or nominal or np.isnan(own)) and down == up:
            for i in range(len(totals)):  # The usual case has this quicker form of the same sum.
                change = (values[i] - own) * up
                totals[i] += change * change
        else:
            for i in range(len(totals)):
                change = _change(own, values[i], values[i] - own, amounts, nominal)
                totals[i] = _add(totals[i], change, power)


@internal
def _amounts_of(distance: Distance, j: int) -> Amounts:
    return distance.fee[j], distance.down[j], distance.up[j], distance.blank[j]


@compiled
def _compare(
    distance: Distance, before: np.ndarray, after: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    changes, distances = np.empty(before.shape), np.empty(len(before))
    for i in range(len(before)):
        total = 0.0
        for j in range(before.shape[1]):
            changes[i, j] = distance.get_decimal_change(j, before[i, j], after[i, j])
            total = distance.add(total, changes[i, j])
        distances[i] = distance.root(total)
    return changes, distances
