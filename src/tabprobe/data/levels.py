"""A model's own levels, and which of them a cell stands for."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
_FLAGS = {"true": Fraction(1), "false": Fraction(0)}
_UNKNOWN = object()


def number_in(value: Any) -> Fraction | None:
    """The number that a cell spells, exactly. True is 1."""
    text = str(value).strip()
    return Fraction(text) if _NUMBER.fullmatch(text) else _FLAGS.get(text.lower())


@dataclass(frozen=True)
class Levels:
    """What a model shows of a column that it takes as a category.

    Args:
        values: The levels, without missing ones. Empty if the model shows none.
        missing: The kinds of missing cell that are levels too, such as None or NaN.
        as_objects: Whether the model was fitted on the column with dtype `object`.
    """

    values: tuple[Any, ...] = ()
    missing: tuple[Any, ...] = ()
    as_objects: bool = False

    @classmethod
    def of(cls, levels: Iterable[Any], as_objects: bool = False) -> Levels:
        """From a model's own list, which may hold missing levels among the others."""
        plain = [
            level.item() if isinstance(level, np.integer | np.bool_) else level for level in levels
        ]
        values = tuple(dict.fromkeys(level for level in plain if not pd.isna(level)))
        return cls(values, tuple(level for level in plain if pd.isna(level)), as_objects)

    def __or__(self, other: Levels) -> Levels:
        levels = (*self.values, *other.values, *self.missing, *other.missing)
        return Levels.of(levels, self.as_objects or other.as_objects)

    @cached_property
    def are_flags(self) -> bool:
        return bool(self.values) and all(isinstance(level, bool) for level in self.values)

    @cached_property
    def are_numbers(self) -> bool:
        return bool(self.values) and all(isinstance(level, Number) for level in self.values)

    @cached_property
    def _by_spelling(self) -> dict[Any, Any]:
        """Each level under itself, its text and its number, unless two levels share one."""
        sharing = defaultdict(list)
        for level in self.values:
            for key in (str(level).strip(), number_in(level)):
                sharing[key].append(level)
        loose = {key: own[0] for key, own in sharing.items() if key is not None and len(own) == 1}
        return loose | {level: level for level in self.values}

    def match(self, cell: Any, default: Any = _UNKNOWN) -> Any:
        """The level that differs from `cell` at most by type, padding or leading zeros."""
        known = self._by_spelling
        if cell in known:
            return known[cell]
        if (text := str(cell).strip()) in known:
            return known[text]
        return known.get(number_in(cell), cell if default is _UNKNOWN else default)

    def knows(self, cell: Any) -> bool:
        """Whether `cell` spells one of the levels."""
        return self.match(cell, None) is not None

    def share_known(self, column: pd.Series) -> float:
        """The share of a column's filled cells that are levels."""
        counts = column.value_counts()
        counts = counts[[str(cell).strip() != "" for cell in counts.index]]
        known = sum(count for cell, count in counts.items() if self.knows(cell))
        return known / max(counts.sum(), 1)

    @cached_property
    def _blank(self) -> Any:
        """A missing cell as the model saw it. `astype(str)` used to turn one into "nan"."""
        if self.missing:
            return next((kind for kind in self.missing if isinstance(kind, float)), self.missing[0])
        return next((text for text in ("", "nan") if text in self.values), np.nan)

    def respell(self, column: pd.Series) -> pd.Series:
        """The column in the model's spelling; the very same object if it already is."""
        codes, distinct = pd.factorize(column)
        cells = distinct.tolist()
        matched = [self.match(cell) for cell in cells]
        retyped = self.as_objects and column.dtype.kind in "biuf"
        odd_blank = column.dtype == object or not isinstance(self._blank, float)
        if matched == cells and not retyped and not (odd_blank and (codes < 0).any()):
            return column
        spelt = pd.Series([*matched, self._blank], dtype=object).to_numpy()[codes]
        result = pd.Series(spelt, column.index, object)
        return result.infer_objects() if self.are_numbers and not self.as_objects else result

    def spelt_like(self, column: pd.Series) -> list[Any]:
        """The levels as `column` holds values, short of those that its type cannot hold."""
        cells = column.dropna().drop_duplicates().tolist()
        own = {self.match(cell): cell for cell in cells} | {c: c for c in cells if c in self._own}
        if not cells and column.dtype.kind != "f":
            return list(self.values)
        example = cells[0] if cells else 0.0
        spelt = (own[level] if level in own else _like(level, example) for level in self.values)
        return [cell for cell in spelt if cell is not None and self.knows(cell)]

    @cached_property
    def _own(self) -> frozenset[Any]:
        return frozenset(self.values)


def _like(level: Any, example: Any) -> Any:
    if isinstance(example, str):
        return str(level)
    if not isinstance(example, int | float):
        return level
    number = number_in(level)
    if number is None or (isinstance(example, int) and type(example)(number) != number):
        return None
    return type(example)(number)
