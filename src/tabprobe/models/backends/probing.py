"""Learning what a model's preprocessing does to each column, by asking it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.parallel import in_chunks
from tabprobe.models.backends.trees.simd import ordered_bits
from tabprobe.schema.features import Feature

# Of the inputs for all levels of one column, which one-hot encoding makes a square.
MAX_CELLS = 2**26
FEW_LEVELS = 100
LARGEST = 1e30
# Exact in float64 and not in float32, so that probing shows a cast to float32.
LARGEST_INTEGER = 2**53 - 1

Transform = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Probe:
    """What a model's preprocessing does to each column. Each input must come from one column.

    Args:
        transform: Turns encoded rows into the model's inputs.
        tried: Per column, every level or a few numbers, and last NaN if it has missing cells. The
            numbers include the extremes of its dtype, so nothing learned depends on its bounds.
        seen: Row k holds the inputs when each column has the k-th of its tried values.
        source: Per input, its column.
    """

    transform: Transform
    tried: list[np.ndarray]
    seen: np.ndarray
    source: np.ndarray

    @classmethod
    def of(
        cls, transform: Transform, features: Sequence[Feature], flag_names: Collection[Any] = ()
    ) -> Probe:
        """Probe `transform`.

        Args:
            transform: Turns encoded rows into the model's inputs.
            features: The columns of those rows.
            flag_names: The boolean columns that `transform` takes only as 0 or 1. It must be
                monotone over all numbers in the other columns without levels.
        """
        tried = [_values_to_try(feature, feature.name in flag_names) for feature in features]
        trial_count = max(map(len, tried))
        trials = np.column_stack([np.resize(values, trial_count) for values in tried])
        if trial_count > FEW_LEVELS and trial_count * transform(trials[:1]).size > MAX_CELLS:
            raise Unsupported(f"a column of {trial_count:,} levels is too large to compile")
        seen = transform(trials)
        return cls(transform, tried, seen, _source_columns(transform, trials, seen))

    @property
    def first_row(self) -> np.ndarray:
        """The row in which each column has the first of its tried values."""
        return np.array([values[0] for values in self.tried])

    @cached_property
    def never_a_number(self) -> np.ndarray:
        """The inputs that are missing whenever their column is not, as a sparse indicator is."""
        given = np.column_stack([np.resize(values, len(self.seen)) for values in self.tried])
        return (np.isnan(self.seen) | np.isnan(given)[:, self.source]).all(axis=0)

    def last_values(
        self, features: Sequence[Feature], inputs: np.ndarray, passes: Transform
    ) -> np.ndarray:
        """For each of `inputs`, the greatest value of its column at which it does not pass.

        That is -inf if it passes at every value, and inf if at none. All are bisected at once: each
        trial row carries one guess for every column.
        """
        columns = self.source[inputs]
        trial = pd.Series(columns).groupby(columns).cumcount().to_numpy()
        is_integer = np.array([feature.dtype.kind in "iub" for feature in features])[columns]
        trials = np.tile(self.first_row, (trial.max() + 1, 1))

        def passes_at(guesses: np.ndarray) -> np.ndarray:
            trials[trial, columns] = np.where(is_integer, np.floor(guesses), guesses)
            return passes(np.nan_to_num(self.transform(trials)[trial, inputs]))

        spans = np.array([get_storable_range(features[j]) for j in columns])
        always, never = passes_at(spans[:, 0]), ~passes_at(spans[:, 1])
        return np.select([always, never], [-np.inf, np.inf], last_false(passes_at, spans))


def last_false(test: Transform, spans: np.ndarray) -> np.ndarray:
    """Within each (low, high) of `spans`, the last float before a rising `test` turns true."""
    low, high = ordered_bits(spans.astype(float).view(np.int64)).T
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        passed = test(ordered_bits(middle).view(np.float64))
        low, high = np.where(passed, low, middle), np.where(passed, middle, high)
    return ordered_bits(low).view(np.float64)


def get_storable_range(feature: Feature) -> tuple[float, float]:
    """Return the extremes of the dtype of `feature`, limited to LARGEST or LARGEST_INTEGER."""
    if feature.dtype.kind == "b":
        return 0.0, 1.0
    if feature.dtype.kind in "iu":
        limits = np.iinfo(feature.storage)
        return float(max(limits.min, -LARGEST_INTEGER)), float(min(limits.max, LARGEST_INTEGER))
    largest = float(np.finfo(np.float16).max) if feature.storage == np.float16 else LARGEST
    return -largest, largest


def _source_columns(transform: Transform, trials: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The column behind each input, spelt out in binary so that wide tables cost few rows.

    An input changes between the first trial and some other. It still does when only the columns
    with a certain bit in their number change, if its own column has that bit.
    """
    width, inputs = trials.shape[1], np.arange(seen.shape[1])
    distinct, trial = np.unique(_differs(seen, seen[0]).argmax(axis=0), return_inverse=True)
    bits = 2 ** np.arange(width.bit_length())[:, None]
    changing = (np.arange(width) & bits)[:, None] > 0
    partly = np.where(changing, trials[distinct], trials[0]).reshape(-1, width)
    size = max(1, MAX_CELLS // 16 // len(inputs))
    changed = in_chunks(lambda rows: _differs(transform(rows), seen[0]), partly, size)
    return (bits * changed.reshape(len(bits), len(distinct), -1)[:, trial, inputs]).sum(axis=0)


def _differs(inputs: np.ndarray, usual: np.ndarray) -> np.ndarray:
    return (inputs != usual) & ~(np.isnan(inputs) & np.isnan(usual))


def _values_to_try(feature: Feature, is_flag: bool) -> np.ndarray:
    if feature.levels is not None:
        values = np.arange(len(feature.levels), dtype=float)
    elif is_flag or feature.dtype.kind == "b":
        values = np.array([0.0, 1.0])
    else:
        extremes = get_storable_range(feature)
        values = np.array([0, 1, *extremes], float)
        if feature.type != "boolean":
            values = np.append(np.clip([feature.low, feature.high], *extremes), values)
        values = values.astype(feature.storage).astype(float)
    return np.append(values, np.nan) if feature.has_missing else values


class Unsupported(Exception):
    """This model cannot be compiled. The message says why."""


@contextmanager
def probing() -> Iterator[None]:
    """Turns an error that a model raises when it is probed into Unsupported."""
    try:
        with np.errstate(over="ignore"):  # A scaler may take LARGEST beyond float32.
            yield
    except (ValueError, TypeError, AttributeError, LookupError) as error:
        first_line = str(error).partition("\n")[0]
        raise Unsupported(f"it could not be probed ({first_line})") from error
