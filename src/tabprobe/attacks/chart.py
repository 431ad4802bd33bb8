"""A Euclidean space round one row, for attacks that think in directions and distances.

The original is the zero vector and one unit is one unit of change. An ordered column is one axis.
A nominal column has an axis for each other level, so that no level lies between two others; the
one pushed farthest past halfway wins. Blanks have no axis: they are neither made nor filled.
"""

from functools import cache

import numpy as np

from tabprobe.base.arithmetic import multiply_add
from tabprobe.base.compiled import compiled, vectorised
from tabprobe.base.struct import Floats, Ints, Matrix, Singles, Struct
from tabprobe.oracle.oracle import Oracle

MAX_PROBES = 2**14
BANK_SIZE = 2**16


@cache
def noise_bank() -> np.ndarray:
    """Drawing Gaussians would cost more than a query, so noise is sliced from these at random."""
    return np.random.default_rng(0).standard_normal(BANK_SIZE + MAX_PROBES, np.float32)


class Chart(Struct):
    """The space round one row. A point has a coordinate per axis.

    Attributes:
        oracle: The row's oracle.
        column: Per axis, its column.
        level: Per axis, the nominal level that it stands for, or -1.
        unit: Per axis, one unit of change in the column's own terms.
        low: Per axis, the lowest coordinate.
        high: Per axis, the highest coordinate.
        bank: The Gaussian numbers of `noise_bank`.
        offsets: Per axis, where the current probes' noise starts in the bank.
        fixed: The columns without an ordered axis, which start from the original's value.
    """

    oracle: Oracle
    column: Ints
    level: Ints
    unit: Floats
    low: Floats
    high: Floats
    bank: Singles
    offsets: Ints
    fixed: Ints

    @classmethod
    def of(cls, oracle: Oracle) -> Chart:
        """The space round an oracle's row."""
        region, constraints = oracle.region, oracle.region.constraints
        counts = np.where(constraints.nominal, constraints.last_level + 1, 1).astype(int)
        has_room = (region.low < region.high) & ~np.isnan(region.origin)
        movable = region.movable[has_room[region.movable]]
        column = np.repeat(movable, counts[movable])
        rank_in_column = np.arange(len(column)) - np.searchsorted(column, column)
        level = np.where(constraints.nominal[column], rank_in_column, -1)
        other = (level < 0) | (level != region.origin[column])
        column, level = column[other], level[other]
        weight, origin = constraints.weights[column], region.origin[column]
        return cls(
            oracle=oracle,
            column=column,
            level=level,
            unit=1 / weight,
            low=np.where(level < 0, region.low[column] - origin, 0) * weight,
            high=np.where(level < 0, region.high[column] - origin, 1) * weight,
            bank=noise_bank(),
            offsets=np.zeros(len(column), int),
            fixed=np.delete(np.arange(len(region.origin)), column[level < 0]),
        )

    @compiled
    def locate(self, row: np.ndarray) -> np.ndarray:
        """The point that stands for a row. A blanked cell counts as unchanged."""
        point = np.empty(len(self.column))
        origin = self.oracle.region.origin
        for axis, j in enumerate(self.column):
            gap = row[j] - origin[j] if self.level[axis] < 0 else 1.0 * (row[j] == self.level[axis])
            point[axis] = 0.0 if np.isnan(gap) else gap / self.unit[axis]
        return point

    @compiled
    def clip(self, point: np.ndarray) -> np.ndarray:
        """Move a point inside the bounds, in place, and give it back."""
        for axis in range(len(point)):
            point[axis] = min(max(point[axis], self.low[axis]), self.high[axis])
        return point

    @compiled
    def ask(self, point: np.ndarray, scale: float) -> bool:
        """Whether `scale * point` fools the model."""
        row = self.oracle.candidate()
        origin = self.oracle.region.origin
        strongest = 0.5
        column, level, unit = self.column, self.level, self.unit
        for j in self.fixed:
            row[j] = origin[j]
        for axis in range(len(column)):
            j, step = column[axis], scale * point[axis] * unit[axis]
            if level[axis] < 0:
                row[j] = origin[j] + step
                continue
            if axis == 0 or column[axis - 1] != j:
                strongest = 0.5
            if step > strongest:
                row[j], strongest = level[axis], step
        self.oracle.submit(1)
        return self.oracle.fooled[0]

    @compiled
    def draw_noise(self) -> None:
        """Choose fresh noise for the next probes."""
        for axis in range(len(self.offsets)):
            self.offsets[axis] = self.oracle.below(BANK_SIZE)

    @compiled
    def noise(self, axis: int, start: int, stop: int) -> np.ndarray:
        """The noise along one axis of the probes from `start` up to `stop`."""
        return self.bank[self.offsets[axis] + start : self.offsets[axis] + stop]

    @compiled
    def ask_probes(self, point: np.ndarray, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        """For each i, whether `along[i] * point + across[i] * noise i` fools the model."""
        oracle = self.oracle
        answers = np.zeros(len(along), np.bool_)
        start = 0
        while start < len(along) and oracle.left():
            stop = start + min(len(along) - start, oracle.capacity, oracle.left())
            batch = oracle.batch(stop - start)
            _fill(self, batch, point, along[start:stop], across[start:stop], start)
            oracle.submit(stop - start)
            for i in range(stop - start):
                answers[start + i] = oracle.fooled[i]
            start = stop
        return answers

    @compiled
    def weigh_noise(self, weights: np.ndarray) -> np.ndarray:
        """The sum over probes of `weights[i] * noise i`."""
        total = np.empty(len(self.offsets))
        for axis in range(len(total)):
            total[axis] = dot(self.noise(axis, 0, len(weights)), weights)
        return total

    @compiled
    def noise_moments(self, point: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each probe's noise times `point`, and times itself."""
        with_point, squared = np.zeros(count), np.zeros(count)
        for axis in range(len(point)):
            noise, coordinate = self.noise(axis, 0, count), point[axis]
            for i in range(count):
                with_point[i] += coordinate * noise[i]
                squared[i] += noise[i] * noise[i]
        return with_point, squared

    @compiled
    def bisect(self, point: np.ndarray, inside: float, outside: float, tolerance: float) -> float:
        """The scale of `point` at which it starts to fool the model, as it does at `outside`."""
        while outside - inside > tolerance * outside and outside > 1e-12 and self.oracle.left():
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if self.ask(point, middle) else (middle, outside)
        return outside


@compiled
def _fill(
    chart: Chart, batch: Matrix, point: Floats, along: Floats, across: Floats, start: int
) -> None:
    """Write into `batch` the rows of the probes from number `start` on."""
    origin, count = chart.oracle.region.origin, batch.shape[1]
    strongest = np.empty(count)
    for j in chart.fixed:
        batch[j] = origin[j]
    for axis, j in enumerate(chart.column):
        values = batch[j]
        noise = chart.noise(axis, start, start + count)
        unit, level = chart.unit[axis], chart.level[axis]
        own, coordinate = origin[j], point[axis]
        if level < 0:
            for i in range(count):
                step = multiply_add(along[i], coordinate, across[i] * noise[i])
                values[i] = multiply_add(step, unit, own)
            continue
        if axis == 0 or chart.column[axis - 1] != j:
            strongest[:] = 0.5
        for i in range(count):
            step = (along[i] * coordinate + across[i] * noise[i]) * unit
            values[i] = level if step > strongest[i] else values[i]
            strongest[i] = step if step > strongest[i] else strongest[i]


@vectorised
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """The inner product, without a call to BLAS."""
    total = a.dtype.type(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def length(point: np.ndarray) -> float:
    """The Euclidean length."""
    return np.sqrt(dot(point, point))
