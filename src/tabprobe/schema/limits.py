"""How far each cell of a row may move: its bounds, its direction and its `max_change`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabprobe.schema.decimals import RELATIVE_ERROR, read_decimals
from tabprobe.schema.features import Feature
from tabprobe.schema.grid import Grid


@dataclass(frozen=True)
class Limits:
    """The part of a schema that confines each column alone. Arrays are per column.

    Args:
        grid: The values that edited numbers may take.
        low: The lowest value on the grid within the bounds.
        high: The highest.
        amounts: The most that it may fall, and in a second row rise, in its own units.
        shares: The same, as shares of the row's own value.
        fillable: Whether a blank in it may be given a value.
    """

    grid: Grid
    low: np.ndarray
    high: np.ndarray
    amounts: np.ndarray
    shares: np.ndarray
    fillable: np.ndarray

    @classmethod
    def of(cls, features: Sequence[Feature], grid: Grid, fillable: np.ndarray) -> Limits:
        """The limits of these columns."""
        columns = np.arange(len(features))
        bounds = read_decimals(np.transpose([(f.low, f.high) for f in features]), grid.is_float32)
        low = grid.ceil_decimal(columns, bounds[0])
        high = grid.floor_decimal(columns, bounds[1])
        moves = [[f.mutable and f.direction != way for f in features] for way in ("up", "down")]
        amounts = np.where(moves, np.transpose([f.max_change for f in features]), 0.0)
        shares = np.transpose([f.max_share for f in features])
        return cls(grid, low, high, amounts, shares, fillable & (low <= high))

    def room(self, rows: np.ndarray, side: int) -> np.ndarray:
        """How far each cell may fall (side 0) or rise (side 1), bounds aside."""
        with np.errstate(invalid="ignore"):  # An infinite share of 0 is NaN, which fmin skips.
            return np.fmin(self.amounts[side], self.shares[side] * np.abs(rows))

    def around(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest value for each cell; NaN for a blank that must stay one."""
        low, high = self._bounds
        if self._has_max_change:
            decimals = read_decimals(rows, self.grid.is_float32)
            low = np.maximum(low, -self._farthest(-decimals, self.room(decimals, 0)) + 0.0)
            high = np.minimum(high, self._farthest(decimals, self.room(decimals, 1)))
        low, high = np.minimum(low, rows), np.maximum(high, rows)
        filled = self.fillable & np.isnan(rows)
        return np.where(filled, self.low, low), np.where(filled, self.high, high)

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The bounds, but infinitely strict on a side to which the column cannot move."""
        falls, rises = self.amounts > 0
        return np.where(falls, self.low, np.inf), np.where(rises, self.high, -np.inf)

    @cached_property
    def _has_max_change(self) -> bool:
        return bool(
            np.isfinite(self.shares).any() or np.isfinite(self.amounts[self.amounts > 0]).any()
        )

    def _farthest(self, decimals: np.ndarray, room: np.ndarray) -> np.ndarray:
        errors = RELATIVE_ERROR * np.where(room > 0, np.abs(decimals) + room, 0.0)
        return self.grid.floor_decimal(np.arange(len(self.low)), decimals + room, errors)
