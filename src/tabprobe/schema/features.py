"""One column of the threat model, and its values as numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError

TYPES = ("numeric", "integer", "boolean", "ordinal", "categorical")


@dataclass(frozen=True)
class Feature:
    """One column of the threat model.

    Args:
        name: Its name in the table.
        type: One of TYPES.
        dtype: The dtype in which rows come back.
        low: The lowest value that an edit may reach.
        high: The highest value, or the last code that may be chosen.
        levels: Values coded as 0, 1, ... Those past `high` are seen only in rows under attack.
        has_missing: Whether a table, or an edited row, can have a blank in it.
        mutable: Whether it can change at all.
        direction: `up` or `down`, if it can only move that way.
        cost: A factor on the size of its edits.
        formula: The text of the formula that it follows, if any.
        learned: True, or the names of the columns to learn it from.
        step: An edited number is a multiple of this. 0 allows any value that the type does.
        scale: The change that counts as 1, where that is not the range.
        fully_bounded: Whether its bounds or levels hold in general, and not only in the rows that
            were seen.
        blank: Whether a cell may be emptied, and an empty one filled.
        blank_declared: Whether the schema says so, and it is not only the default.
        max_change: The most that it may fall, and rise, in its own units.
        max_share: The same as shares of the row's own value. The stricter limit holds.
        transitions: Pairs of a code and the codes that it may become. Others may become any.
        price: The money for each unit of decrease, and of increase.
        fee: The money for changing it at all.
        missing_marker: The number that stands for a blank in the user's rows, such as -999.
        inferred_keys: The limits on an attacker that were inferred, and not declared: `min`,
            `max`, `step`, `levels`, `blank` (off), `mutable` (off), `type` (numbers read as
            categories) and `group`.
        observed_range: The bounds before they were widened beyond the reference rows, if they were.
    """

    name: Any
    type: str
    dtype: Any
    low: float
    high: float
    levels: tuple[Any, ...] | None = None
    has_missing: bool = False
    mutable: bool = True
    direction: str | None = None
    cost: float = 1.0
    formula: str | None = None
    learned: bool | tuple[Any, ...] = False
    step: float = 0.0
    scale: float | None = None
    fully_bounded: bool = False
    blank: bool = False
    blank_declared: bool = False
    max_change: tuple[float, float] = (np.inf, np.inf)
    max_share: tuple[float, float] = (np.inf, np.inf)
    transitions: tuple[tuple[int, tuple[int, ...]], ...] = ()
    price: tuple[float, float] = (0.0, 0.0)
    fee: float = 0.0
    missing_marker: float | None = None
    inferred_keys: tuple[str, ...] = ()
    observed_range: tuple[float, float] | None = None

    @property
    def has_inferred_bounds(self) -> bool:
        """Whether `low` or `high` comes from the reference rows."""
        return "min" in self.inferred_keys or "max" in self.inferred_keys

    @property
    def is_constant_in_reference(self) -> bool:
        """Whether the reference rows show one value only."""
        low, high = self.observed_range or (self.low, self.high)
        return low == high

    @property
    def nominal(self) -> bool:
        """Whether its levels have no order."""
        return self.type == "categorical"

    @property
    def storage(self) -> np.dtype:
        """The NumPy type of a column of numbers, also behind one of pandas' nullable types."""
        return getattr(self.dtype, "numpy_dtype", self.dtype)

    @property
    def follows(self) -> bool:
        """Whether it is a dependent column."""
        return bool(self.formula or self.learned)

    @property
    def is_priced(self) -> bool:
        """Whether some edit of it costs money."""
        return self.mutable and (self.fee > 0 or any(self.price))

    @property
    def blank_price(self) -> float:
        """The money for emptying or filling a cell, which is that of a new category."""
        return self.fee + self.nominal * self.price[1]

    @property
    def span(self) -> float:
        """The change that counts as 1."""
        span = self.scale or self.high - self.low
        return 1.0 if self.nominal or not span > 0 else span

    @property
    def weight(self) -> float:
        """What one unit of change costs."""
        return self.cost / self.span

    @cached_property
    def _level_index(self) -> pd.Index:
        return pd.Index(self.levels, dtype=object)

    @cached_property
    def _level_array(self) -> Any:
        return pd.Series(self.levels, dtype=self.dtype).array

    def codes(self, column: pd.Series, unknown_as_missing: bool) -> np.ndarray:
        """Each cell's position in `levels`, with NaN for a blank."""
        positions, distinct = pd.factorize(column)
        codes = self._level_index.get_indexer(distinct.astype(object))
        if (codes < 0).any() and not unknown_as_missing:
            raise InputError(
                f"column {self.name!r} has the unknown level {distinct[codes < 0][0]!r}"
            )
        return np.append(np.where(codes < 0, np.nan, codes), np.nan)[positions]

    def decode(self, values: np.ndarray) -> Any:
        """Encoded values as an array of the column's dtype."""
        if self.missing_marker is not None:
            values = np.where(np.isnan(values), self.missing_marker, values)
        if self.levels is None:
            return pd.Series(values).astype(self.dtype).array
        codes = np.nan_to_num(values, nan=-1).astype(np.intp)
        return self._level_array.take(codes, allow_fill=True)
