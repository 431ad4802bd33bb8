"""Recognising columns: by a pattern, or as ones that only name or date a row."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import Any

import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_integer_dtype, is_numeric_dtype

MIN_DISTINCT = 50
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index)$|^unnamed|^(id|row)[\W_])|[a-z]I[dD]$")
_DATE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}(\b|T)"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}"
    r"|[A-Za-z]{3,9} \d{1,2}, \d{4}"
)


def identifies_rows(column: pd.Series) -> bool:
    """An id or free text: mostly distinct values that are text, or integers under an id's name."""
    if is_numeric_dtype(column):
        named = is_integer_dtype(column) and bool(_ID_NAME.search(str(column.name)))
        return named and column.nunique() > max(MIN_DISTINCT, 0.9 * len(column))
    return bool(column.nunique() > max(MIN_DISTINCT, 0.5 * column.count()))


def looks_like_dates(column: pd.Series) -> bool:
    """Whether a column holds dates, as such or as text."""
    if is_datetime64_any_dtype(column):
        return True
    if is_numeric_dtype(column):
        return False
    sample = column.head(1_000).dropna()
    return len(sample) > 0 and bool(sample.astype(str).str.match(_DATE).all())


def unpadded(name: Any) -> str:
    """A name as a schema may write it, since the spaces round a header are easily overlooked."""
    return str(name).strip()


def _matches(name: Any, pattern: Any) -> bool:
    name, pattern = unpadded(name), unpadded(pattern)
    return name == pattern or fnmatchcase(name, pattern)


def positions_by_name(names: Iterable[Any]) -> dict[str, int]:
    """Each column's position, by its name's text with and without padding."""
    exact = {str(name): j for j, name in enumerate(names)}
    return {unpadded(name): j for name, j in exact.items()} | exact


def matching(columns: Collection[Any], patterns: Iterable[Any]) -> list[Any]:
    """The columns that the patterns name. A column's own name is never read as a pattern."""
    known, wanted = set(columns), set()
    for pattern in patterns:
        if pattern in known:
            wanted.add(pattern)
        else:
            wanted.update(name for name in columns if _matches(name, pattern))
    return [name for name in columns if name in wanted]
