"""A linear model and its preprocessing as points per column, compiled for the query loop."""

from collections.abc import Sequence

import numpy as np

from tabprobe.base.compiled import compiled
from tabprobe.base.struct import Floats, Ints, Matrix, Struct
from tabprobe.models.backends.probing import Probe
from tabprobe.schema.features import Feature


class Scorecard(Struct):
    """A linear model as points per column. The label is the class with the most points.

    Attributes:
        base: Per class, the points of the row `zero`.
        zero: The row from which numbers are measured.
        slopes: Per class and column of numbers, the points for each unit above its entry in `zero`.
        if_missing: Per class and column, the points for a missing cell.
        by_level: Per class, the points for each level of each column, laid end to end.
        level_start: Where each column's levels begin in `by_level`.
        min_margin: The library rounds differently, so a smaller margin might go either way.
    """

    base: Floats
    zero: Floats
    slopes: Matrix
    if_missing: Matrix
    by_level: Matrix
    level_start: Ints
    min_margin: float = 0.0

    @classmethod
    def of(
        cls, weights: np.ndarray, bias: np.ndarray, probe: Probe, features: Sequence[Feature]
    ) -> Scorecard:
        """The points of a linear estimator behind its preprocessing.

        Args:
            weights: A (classes, inputs) array of its coefficients.
            bias: Its intercept for each class.
            probe: What the preprocessing makes of each column.
            features: The columns.
        """
        slopes, if_missing = np.zeros((2, len(features), len(bias)))
        by_level = []
        for j, (feature, values) in enumerate(zip(features, probe.tried, strict=True)):
            own = np.flatnonzero(probe.source == j)
            points = (probe.seen[: len(values), own] - probe.seen[0, own]) @ weights[:, own].T
            by_level.append(points[: len(feature.levels or ())])
            farthest = np.nanargmax(np.abs(values - values[0]))
            if feature.levels is None and farthest:
                slopes[j] = points[farthest] / (values[farthest] - values[0])
            if feature.has_missing:
                if_missing[j] = points[-1]
        return cls(
            base=weights @ probe.seen[0] + bias,
            zero=probe.first_row,
            slopes=slopes.T,
            if_missing=if_missing.T,
            by_level=np.concatenate(by_level).T,
            level_start=np.cumsum([0, *map(len, by_level)]),
        )

    @compiled
    def points(self, output: int, column: int, value: float) -> float:
        """The points that one cell's `value` in `column` gives to the class `output`."""
        first = self.level_start[column]
        if np.isnan(value):
            return self.if_missing[output, column]
        if first < self.level_start[column + 1]:
            return self.by_level[output, first + int(value)]
        return self.slopes[output, column] * (value - self.zero[column])

    @compiled
    def score(self, batch: np.ndarray) -> np.ndarray:
        """A (classes, count) array of points for a (features, count) batch."""
        scores = np.empty((len(self.base), batch.shape[1]))
        for output, totals in enumerate(scores):
            totals[:] = self.base[output]
            for column, values in enumerate(batch):
                for i in range(len(values)):
                    totals[i] += self.points(output, column, values[i])
        return scores

    @compiled
    def cell_points(self, columns: np.ndarray, values: np.ndarray, mix: np.ndarray) -> np.ndarray:
        """The points of each column at its value, summed over the classes with weights `mix`."""
        points = np.zeros(len(columns))
        for k, column in enumerate(columns):
            for output, weight in enumerate(mix):
                points[k] += weight * self.points(output, column, values[k])
        return points

    @compiled
    def points_by_column(self, rows: np.ndarray, mix: np.ndarray) -> np.ndarray:
        """Each cell's points, summed over the classes with the weights `mix`."""
        points = np.zeros(rows.shape)
        for i, row in enumerate(rows):
            for column, value in enumerate(row):
                for output, weight in enumerate(mix):
                    points[i, column] += weight * self.points(output, column, value)
        return points
