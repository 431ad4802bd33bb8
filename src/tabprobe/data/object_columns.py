"""Conversion of numbers between dtype `object` and numeric dtypes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

MAX_EXACT_INTEGER = 2**53
MISSING_VALUES = {"None": None, "nan": np.nan, "<NA>": pd.NA}
_VALUE_TYPES_BY_KIND = {"b": "bool", "i": "int", "u": "int", "f": "float"}
# bool precedes Integral, and Integral precedes Real, because each is a subclass of the next.
_VALUE_TYPES: dict[str, Any] = {
    "bool": bool | np.bool_,
    "int": Integral,
    "decimal": Decimal,
    "float": Real,
}


@dataclass(frozen=True)
class ObjectColumn:
    """The Python objects that a column of numbers held before it got a numeric dtype.

    Args:
        value_type: `int`, `float`, `decimal` or `bool`.
        missing_value: The key in MISSING_VALUES of its missing value.
    """

    value_type: str
    missing_value: str

    def restore(self, column: pd.Series) -> pd.Series:
        """Return the numeric `column` with dtype `object`. No value is rounded."""
        values = column.to_numpy(object, copy=True)
        is_missing = column.isna().to_numpy()
        present = values[~is_missing]
        if self.value_type == "decimal":
            values[~is_missing] = [Decimal(str(value)) for value in present]
        elif self.value_type == "int" and column.dtype.kind == "f":
            values[~is_missing] = [int(value) if value % 1 == 0 else value for value in present]
        values[is_missing] = MISSING_VALUES[self.missing_value]
        return pd.Series(values, column.index, object)


def convert_object_columns(
    frames: Sequence[pd.DataFrame],
) -> tuple[list[pd.DataFrame], dict[Any, ObjectColumn]]:
    """Give a numeric dtype to each `object` column that holds only numbers in all `frames`.

    The dtype is selected from all frames together, because a few rows may hold only integers or
    only missing values. Booleans with missing values stay objects, as NumPy has no dtype for them.

    Args:
        frames: Tables that share columns. They are not modified.

    Returns:
        The converted frames, and the original form of the converted columns of the first.
    """
    converted = [frame.copy(deep=False) for frame in frames]
    original_forms = {}
    names = (name for frame in frames for name, dtype in frame.dtypes.items() if dtype.kind == "O")
    for name in dict.fromkeys(names):
        columns = {index: frame[name] for index, frame in enumerate(frames) if name in frame}
        value_types = set().union(*map(_get_value_types, columns.values()))
        if (dtype := _select_dtype(list(columns.values()), value_types)) is None:
            continue
        for index, column in columns.items():
            if column.dtype.kind == "O":
                converted[index][name] = _cast_column(column, dtype)
        if 0 in columns and columns[0].dtype == object:
            value_type = next(
                key for key in ("decimal", "float", "int", "bool") if key in value_types
            )
            original_forms[name] = ObjectColumn(value_type, _get_missing_value(columns.values()))
    return converted, original_forms


def get_flag_levels(frame: pd.DataFrame) -> dict[Any, list[bool]]:
    """Return both levels for each `object` column of booleans, even if `frame` has only one."""
    names = (name for name, dtype in frame.dtypes.items() if dtype == np.dtype(object))
    return {name: [False, True] for name in names if infer_dtype(frame[name]) == "boolean"}


def _get_value_types(column: pd.Series) -> set[str]:
    """Return the keys of _VALUE_TYPES that occur in `column`, and `other` for anything else."""
    if column.dtype.kind != "O":
        return {_VALUE_TYPES_BY_KIND.get(column.dtype.kind, "other")}
    if column.dtype != object:
        is_decimal = isinstance(column.dtype, pd.ArrowDtype) and column.dtype.type is Decimal
        return {"decimal" if is_decimal else "other"}
    if infer_dtype(column) == "string":
        return {"other"}
    return {
        next((key for key, base in _VALUE_TYPES.items() if issubclass(value_class, base)), "other")
        for value_class in set(map(type, column.dropna().to_numpy()))
    }


def _select_dtype(columns: list[pd.Series], value_types: set[str]) -> str | None:
    """Return the dtype that holds the values of all `columns`, or None to leave them as objects."""
    if not value_types or "other" in value_types:
        return None
    if value_types & {"float", "decimal"}:
        return "float64"
    has_missing = any(column.hasnans for column in columns)
    if value_types == {"bool"}:
        return None if has_missing else "bool"
    present = [column.dropna() for column in columns if column.count()]
    magnitude = max(max(int(column.max()), -int(column.min())) for column in present)
    if magnitude > np.iinfo(np.int64).max:
        return "float64"
    if not has_missing:
        return "int64"
    return "float64" if magnitude <= MAX_EXACT_INTEGER else "Int64"


def _cast_column(column: pd.Series, dtype: str) -> Any:
    values = column.to_numpy(object, na_value=np.nan)
    return pd.array(values, dtype) if dtype == "Int64" else values.astype(dtype)


def _get_missing_value(columns: Iterable[pd.Series]) -> str:
    names = (str(value) for column in columns for value in column[column.isna()].iloc[:1])
    return next((name for name in names if name in MISSING_VALUES), "nan")
