"""The values that an edited number may take: multiples of its column's step."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from tabprobe.schema.decimals import RELATIVE_ERROR, read_decimals, round_to_decimals
from tabprobe.schema.features import Feature

# A step with a longer numerator, such as 1/3 written out, is not meant as a decimal.
MAX_NUMERATOR = 10**9


@dataclass(frozen=True)
class Grid:
    """Each column's step.

    A step is held as a fraction, because 3 / 10 is the float that a person gets by typing 0.3, and
    3 * 0.1 is not.

    Args:
        numerator: Per column, the step's numerator. 0 allows any value.
        denominator: Per column, the step's denominator.
        is_float32: Per column, whether its values are then rounded to float32.
    """

    numerator: np.ndarray
    denominator: np.ndarray
    is_float32: np.ndarray

    @classmethod
    def of(cls, features: Sequence[Feature]) -> Grid:
        """The grid of these columns."""
        steps = [
            feature.step if feature.type == "numeric" else feature.step or 1 for feature in features
        ]
        fractions = {step: as_fraction(step) for step in set(steps)}
        numerator, denominator = np.array([fractions[step] for step in steps]).reshape(-1, 2).T
        float32_mask = np.array([is_float32(feature) for feature in features], bool)
        return cls(numerator.copy(), denominator.copy(), float32_mask)

    @property
    def steps(self) -> np.ndarray:
        """Per column, its step as a float."""
        return self.numerator / self.denominator

    def nearest(self, columns: np.ndarray, values: np.ndarray, offset: int = 0) -> np.ndarray:
        """The multiple nearest to each value, or the one `offset` steps above that."""
        numerator, denominator = self.numerator[columns], self.denominator[columns]
        with np.errstate(all="ignore"):
            multiples = np.rint(values * (denominator / numerator)) + offset
            values = np.where(numerator > 0, multiples * numerator / denominator, values)
            return np.where(self.is_float32[columns], values.astype(np.float32), values)

    def last_at_or_below(self, columns: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """The largest value that each column can take without passing its limit."""
        with np.errstate(over="ignore"):
            near = limits.astype(np.float32)
        below = np.where(near > limits, np.nextafter(near, -np.inf), near)
        limits = np.where(self.is_float32[columns], below, limits)
        nearest = self.nearest(columns, limits)
        previous = np.minimum(self.nearest(columns, limits, -1), limits)
        return np.where(nearest > limits, previous, nearest)

    def first_at_or_above(self, columns: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """The smallest value that each column can take that is at least its limit."""
        return -self.last_at_or_below(columns, -limits) + 0.0  # Adding 0 removes a -0.

    def first_above(self, columns: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """The smallest value that each column can take that is more than its limit."""
        return self.first_at_or_above(columns, np.nextafter(limits, np.inf))

    def floor_decimal(self, columns: np.ndarray, limits: np.ndarray, errors: Any = 0) -> np.ndarray:
        """The largest value of each column whose decimal is at most its limit.

        `last_at_or_below` compares floats, as a model does with its thresholds. This compares
        decimals, as a schema does: the float32 of 0.3 is within a limit of 0.3.

        Args:
            columns: The column indices.
            limits: Per column, a decimal.
            errors: The absolute error that arithmetic has left in `limits`.
        """
        steps, float32_mask = self.steps[columns], self.is_float32[columns]
        with np.errstate(all="ignore"):
            errors = errors + RELATIVE_ERROR * np.abs(limits)
            limits = limits + np.minimum(errors, steps / 100)
            if not steps.all():
                decimals = round_to_decimals(limits.ravel(), errors.ravel()).reshape(limits.shape)
                limits = np.where(steps > 0, limits, decimals)
            if float32_mask.any():
                nearest = limits.astype(np.float32)
                is_above = read_decimals(nearest, True) > limits
                floats = np.where(is_above, np.nextafter(nearest, -np.inf), nearest)
                limits = np.where(float32_mask, floats, limits)
        return self.last_at_or_below(columns, limits)

    def ceil_decimal(self, columns: np.ndarray, limits: np.ndarray, errors: Any = 0) -> np.ndarray:
        """The smallest value whose decimal is at least its limit; see `floor_decimal`."""
        return -self.floor_decimal(columns, -limits, errors) + 0.0  # Adding 0 removes a -0.


def is_float32(feature: Feature) -> bool:
    """Whether the encoded values of `feature` are stored as float32."""
    return feature.levels is None and str(feature.storage) == "float32"


def as_fraction(step: float) -> tuple[float, float]:
    """The numerator and denominator of a step as it is written."""
    fraction = Fraction(repr(float(step)))
    if fraction.numerator > MAX_NUMERATOR:
        return float(step), 1.0
    return float(fraction.numerator), float(fraction.denominator)
