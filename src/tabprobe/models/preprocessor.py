"""Encoded rows as inputs for networks and detectors: standardised, with levels spread one-hot."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from tabprobe.base.compiled import compiled
from tabprobe.base.statistics import commonest
from tabprobe.schema.schema import Schema

MAX_LEVELS = 64


@dataclass(frozen=True)
class Preprocessor:
    """Turns encoded rows into inputs. A missing number becomes the mean.

    Args:
        column: Per input, the column that it comes from.
        level: Per input, the code that sets it, or NaN where it is the column's own value.
        mean: What is subtracted from each input.
        scale: What each input is then divided by.
    """

    column: np.ndarray
    level: np.ndarray
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def identity(cls, width: int) -> Preprocessor:
        """One that hands on `width` columns as they are."""
        return cls(np.arange(width), np.full(width, np.nan), np.zeros(width), np.ones(width))

    @classmethod
    def fit(cls, schema: Schema, rows: np.ndarray) -> Preprocessor:
        """One that standardises `rows` of a schema. Images are left as they are."""
        if schema.shape:
            return cls.identity(rows.shape[1])
        inputs: list[tuple[int, float, float, float]] = []
        for j, feature in enumerate(schema.features):
            present = rows[~np.isnan(rows[:, j]), j]
            if feature.nominal:
                inputs += [(j, code, 0.0, 1.0) for code in commonest(present, MAX_LEVELS)]
            elif len(present):
                scale = present.std() if np.ptp(present) else 1 / feature.weight
                inputs.append((j, np.nan, present.mean(), scale))
        return cls(*map(np.array, zip(*inputs, strict=True)))

    @cached_property
    def ordered(self) -> np.ndarray:
        """Which inputs are numbers, not one-hot levels."""
        return np.isnan(self.level)

    @cached_property
    def _is_identity(self) -> bool:
        in_place = (self.column == np.arange(len(self.column))).all()
        unscaled = not self.mean.any() and (self.scale == 1).all()
        return bool(in_place and unscaled and self.ordered.all())

    def __call__(self, rows: np.ndarray, order: Literal["C", "K"] = "C") -> np.ndarray:
        """With `order` "K", they may be stored input by input, which spares queries a copy."""
        if self._is_identity and rows.shape[1] == len(self.column):
            return rows.astype(np.float32, order=order)
        columns = np.require(rows.T, float, ["C", "W"])
        inputs = _inputs(columns, self.column, self.level, self.mean, self.scale)
        return np.asarray(inputs.T, order=order)

    def rebased(self, fitted_on: Schema, schema: Schema) -> Preprocessor | None:
        """The same inputs from rows of another schema, if its coding allows that."""
        level = self.level.copy()
        for i, j in enumerate(self.column):
            own = fitted_on.features[j].levels
            other = schema.features[j].levels
            if self.ordered[i] or own is None or other is None:
                if own != other:
                    return None
            else:
                value = own[int(level[i])]
                level[i] = other.index(value) if value in other else -1
        return replace(self, level=level)


@compiled
def _inputs(
    columns: np.ndarray, source: np.ndarray, level: np.ndarray, mean: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    inputs = np.empty((len(source), columns.shape[1]), np.float32)
    for k, filled in enumerate(inputs):
        values, code, centre, factor = columns[source[k]], level[k], mean[k], 1 / scale[k]
        for i in range(len(filled)):
            number = 0.0 if np.isnan(values[i]) else (values[i] - centre) * factor
            filled[i] = number if np.isnan(code) else 1.0 * (values[i] == code)
    return inputs


def correlations(schema: Schema, rows: np.ndarray) -> np.ndarray:
    """Absolute Pearson correlations between columns; a nominal one counts by its closest level."""
    preprocessor = Preprocessor.fit(schema, rows)
    inputs = preprocessor(rows).astype(float)
    inputs -= inputs.mean(axis=0)
    inputs /= np.maximum(np.linalg.norm(inputs, axis=0), 1e-12)
    between_inputs = np.abs(inputs.T @ inputs).round(6)
    strength = np.zeros((rows.shape[1], rows.shape[1]))
    np.maximum.at(strength, (preprocessor.column[:, None], preprocessor.column), between_inputs)
    return strength
