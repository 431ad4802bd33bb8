"""A whole threat model, and the passage between DataFrames and the float matrices inside."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from tabprobe.base.errors import InputError, blamed_on, listed, require_known
from tabprobe.schema.columns import positions_by_name
from tabprobe.schema.distance import POWERS, Distance
from tabprobe.schema.expressions import Expression
from tabprobe.schema.features import Feature
from tabprobe.schema.grid import Grid
from tabprobe.schema.limits import Limits


@dataclass(frozen=True)
class Dependent:
    """A column that follows others.

    Args:
        column: Its position.
        inputs: The positions of the columns that it follows.
        formula: Its formula, or None if a model has to learn it.
    """

    column: int
    inputs: tuple[int, ...]
    formula: Expression | None


@dataclass(frozen=True)
class Schema:
    """A complete threat model. Rows are encoded as floats in the order of `features`.

    Args:
        features: The columns.
        one_hot: Groups of flags, by position, of which exactly one is set.
        rules: The conditions that an edited row must meet, by their text.
        dependents: The columns that follow others, each after those that it follows.
        shape: Channels, height and width, when a row is an image.
        notes: What was inferred that a reader might not expect.
        at_most_one: Groups of flags of which at most one is set.
        unread: How many of the features, the last ones, the model does not read.
        max_edits: The most free columns that an edit may change, if there is a limit.
        currency: The name of the money in which prices and fees are given.
    """

    features: tuple[Feature, ...]
    one_hot: tuple[tuple[int, ...], ...] = ()
    rules: dict[str, Expression] = field(default_factory=dict)
    dependents: tuple[Dependent, ...] = ()
    shape: tuple[int, ...] | None = None
    notes: tuple[str, ...] = ()
    at_most_one: tuple[tuple[int, ...], ...] = ()
    unread: int = 0
    max_edits: int | None = None
    currency: str | None = None

    @cached_property
    def names(self) -> pd.Index:
        """The names of all columns."""
        return pd.Index([feature.name for feature in self.features])

    @cached_property
    def inputs(self) -> pd.Index:
        """The names of the columns that the model reads."""
        return self.names[: len(self.features) - self.unread]

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """The `one_hot` groups, and then the `at_most_one` groups."""
        return (*self.one_hot, *self.at_most_one)

    @property
    def inferred_at_most_one(self) -> tuple[tuple[int, ...], ...]:
        """The `at_most_one` groups that were found in the reference rows, and not declared."""
        return tuple(g for g in self.at_most_one if "group" in self.features[g[0]].inferred_keys)

    def array(self, attribute: str) -> np.ndarray:
        """One attribute of Feature for every column."""
        return np.array([getattr(feature, attribute) for feature in self.features])

    @cached_property
    def weights(self) -> np.ndarray:
        """Per column, what one unit of change counts."""
        return self.array("weight")

    @cached_property
    def nominal(self) -> np.ndarray:
        """Per column, whether its levels have no order."""
        return self.array("nominal")

    @cached_property
    def is_integer(self) -> np.ndarray:
        """Per column, whether it holds only integers or codes."""
        return self.array("type") != "numeric"

    @cached_property
    def grid(self) -> Grid:
        """The values that edited numbers may take."""
        return Grid.of(self.features)

    @cached_property
    def free(self) -> np.ndarray:
        """The columns that an attacker sets directly."""
        free = self.array("mutable")
        free[[dependent.column for dependent in self.dependents]] = False
        return free

    @cached_property
    def editable(self) -> np.ndarray:
        """The free columns that have more than one value, counting a blank as one."""
        return self.free & ((self.array("low") < self.array("high")) | self.may_blank)

    @cached_property
    def may_blank(self) -> np.ndarray:
        """Per column, whether a cell may be emptied or filled. Flags in a group may not."""
        allowed = self.array("blank")
        allowed[[j for group in self.groups for j in group]] = False
        return allowed

    @cached_property
    def transitions(self) -> dict[int, dict[int, tuple[int, ...]]]:
        """By column and then by code, the codes that it may become, where that is restricted."""
        return {j: dict(f.transitions) for j, f in enumerate(self.features) if f.transitions}

    @cached_property
    def limits(self) -> Limits:
        """The bounds, directions and largest changes of all columns."""
        return Limits.of(self.features, self.grid, self.may_blank)

    def bounds(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest value for each cell; NaN for a blank that must stay one."""
        return self.limits.around(rows)

    @property
    def is_priced(self) -> bool:
        """Whether any edit costs money."""
        return any(feature.is_priced for feature in self.features)

    @property
    def norms(self) -> list[str]:
        """The names of the distances that mean something here. `cost` needs a price or a fee."""
        return [name for name in POWERS if name != "cost" or self.is_priced]

    def metric(self, norm: str) -> Distance:
        """The distance that a norm's name stands for on these columns."""
        if norm not in self._metrics:
            if norm == "cost" and not self.is_priced:
                raise InputError("norm=cost needs a `price` or a `fee` on some mutable column")
            self._metrics[norm] = Distance.of(self.features, norm)
        return self._metrics[norm]

    @cached_property
    def _metrics(self) -> dict[str, Distance]:
        return {}

    def distances(self, before: np.ndarray, after: np.ndarray, norm: str) -> np.ndarray:
        """The distances between encoded rows, in the named norm."""
        return self.metric(norm)(before, after)

    def encode(self, frame: pd.DataFrame, unknown_as_missing: bool = False) -> np.ndarray:
        """A table as a matrix of floats, with levels as codes and blanks as NaN.

        Args:
            frame: Has at least the schema's columns, in any order.
            unknown_as_missing: Whether an unknown level becomes a blank, and not an InputError.
        """
        if len(missing := self.names.difference(frame.columns, sort=False)):
            raise InputError(f"the rows lack the columns {listed(missing)}")
        plain = [j for j, feature in enumerate(self.features) if feature.levels is None]
        with blamed_on("a numeric column holds something else"):
            numbers = _as_floats(frame[self.names[plain]])
        if not np.isnan(markers := self.missing_markers[plain]).all():
            numbers = np.where(numbers == markers, np.nan, numbers)
        if len(plain) == len(self.features):
            return np.array(numbers, order="C")
        rows = np.empty((len(frame), len(self.features)))
        rows[:, plain] = numbers
        for j, feature in enumerate(self.features):
            if feature.levels is not None:
                rows[:, j] = feature.codes(frame[feature.name], unknown_as_missing)
        return rows

    @cached_property
    def missing_markers(self) -> np.ndarray:
        """Per column, its `missing_marker`, or NaN if it has none."""
        return self.array("missing_marker").astype(float)

    @cached_property
    def _blocks(self) -> dict[Any, np.ndarray]:
        """The columns that decode by a cast alone, by dtype, and the others under `None`."""
        blocks = defaultdict(list)
        for j, feature in enumerate(self.features):
            plain = feature.levels is None and isinstance(feature.dtype, np.dtype)
            plain = plain and feature.missing_marker is None
            blocks[feature.dtype if plain else None].append(j)
        return {dtype: np.array(columns) for dtype, columns in blocks.items()}

    def decode(self, rows: np.ndarray) -> pd.DataFrame:
        """Encoded rows as a DataFrame, built by blocks as pandas' work per column is slow."""
        columns = rows.T
        blocks: list[tuple[Any, np.ndarray]] = [
            (columns[places].astype(dtype, copy=False), places)
            for dtype, places in self._blocks.items()
            if dtype is not None
        ]
        for j in self._blocks.get(None, ()):
            values = self.features[j].decode(columns[j])
            if isinstance(self.features[j].dtype, np.dtype):
                values = np.asarray(values)
            if isinstance(values, np.ndarray | pd.arrays.DatetimeArray):  # Their blocks are 2-D.
                values = values.reshape(1, -1)
            blocks.append((values, np.array([j])))
        return create_dataframe_from_blocks(blocks, pd.RangeIndex(len(rows)), self.names)

    def rewrite(self, frame: pd.DataFrame, before: np.ndarray, after: np.ndarray) -> pd.DataFrame:
        """`frame` with its edited cells replaced. The others stay exactly as they are."""
        edited = self.metric("l0").changes(before, after) > 0
        decoded = self.decode(after).set_axis(frame.index)
        # Floats hold most columns exactly, but not long integers or each kind of missing value.
        is_coded = self.is_integer | ~np.isnan(self.missing_markers)
        lossy = (np.isnan(before) & is_coded | (np.abs(before) >= 2**53)).any(axis=0)
        for j in np.flatnonzero(lossy):
            name = self.names[j]
            kept = frame[name].astype(decoded[name].dtype)
            decoded[name] = kept.mask(edited[:, j], decoded[name].array)
        for name in self.names[self.array("has_missing") & ~np.isnan(after).any(axis=0)]:
            if frame[name].dtype.kind in "iub":  # It was widened to hold blanks, but has none.
                decoded[name] = decoded[name].astype(frame[name].dtype)
        others = frame.columns.difference(self.names, sort=False)
        joined = pd.concat([decoded, frame[others]], axis=1) if len(others) else decoded
        return joined[frame.columns].set_axis(frame.columns, axis=1)

    def position(self, name: Any) -> int:
        """The position of a column, given its name or that name's text."""
        require_known(str(name), self._positions, "column")
        return self._positions[str(name)]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return positions_by_name(self.names)


def _as_floats(frame: pd.DataFrame) -> np.ndarray:
    """Looking for pandas' own marks of a blank is slow, and NumPy's numbers cannot hold one."""
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(frame.dtypes)):
        return frame.to_numpy(np.float64)
    return frame.to_numpy(np.float64, na_value=np.nan)
