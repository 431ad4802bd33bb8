"""The column names and dtypes that a deployed model declares for its input."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import ModelError

ATTRIBUTE = "input_signature"


@dataclass(frozen=True)
class ColumnSpec:
    """One input column of a model.

    Args:
        name: Its name, or None if it is identified by its index.
        dtype: The NumPy dtype that the model receives, or None if any dtype is accepted.
        is_required: If False, an integer or boolean column may have missing values.
    """

    name: str | None
    dtype: np.dtype | None
    is_required: bool = True

    @property
    def is_text(self) -> bool:
        """Whether the model receives strings."""
        return self.dtype is not None and self.dtype.kind == "U"

    def validate_values(self, column: pd.Series) -> None:
        """Raise a ModelError if an integer or boolean `dtype` cannot represent all of `column`."""
        if self.dtype is None or self.dtype.kind not in "biu" or column.dtype == self.dtype:
            return
        is_invalid = ~_is_representable(_convert_to_float(column), self.dtype)
        if not self.is_required:
            is_invalid &= column.notna().to_numpy()
        if is_invalid.any():
            value = column[is_invalid].tolist()[0]
            raise ModelError(
                f"the model takes column {column.name!r} as {self.dtype}, which cannot represent "
                + ("a missing value" if pd.isna(value) else repr(value))
            )

    def cast_values(self, column: pd.Series) -> pd.Series:
        """Return `column` in `dtype`, or unchanged if `validate_values` would reject it."""
        if self.dtype is None or column.dtype == self.dtype:
            return column
        if self.is_text:
            return _convert_to_text(column)
        if self.dtype.kind == "M":
            return pd.to_datetime(column).astype(self.dtype)
        if self.dtype.kind == "f":
            values = column.to_numpy(self.dtype, na_value=np.nan)
            return pd.Series(values, column.index, name=column.name)
        values = _convert_to_float(column)
        if not _is_representable(values, self.dtype).all():
            return column
        exact_values = column.to_numpy() if column.dtype.kind in "iu" else values
        return pd.Series(exact_values.astype(self.dtype), column.index, name=column.name)


@dataclass(frozen=True)
class Signature:
    """The input columns of a model. A DataFrame's columns are matched to them by index.

    Args:
        columns: In the order in which the model receives them.
        can_omit_optional: Whether the model accepts a table without the columns not required.
    """

    columns: tuple[ColumnSpec, ...]
    can_omit_optional: bool = False

    @property
    def names(self) -> list[str]:
        """The column names, or an empty list if the columns are unnamed."""
        return [spec.name for spec in self.columns if spec.name is not None]

    def drop_absent_columns(self, table_columns: Iterable[Any]) -> Signature:
        """Return the signature without the optional columns that `table_columns` omits."""
        if not self.can_omit_optional or all(spec.is_required for spec in self.columns):
            return self
        present_names = set(map(_normalize_name, table_columns))
        columns = (
            spec
            for spec in self.columns
            if spec.is_required or spec.name is None or _normalize_name(spec.name) in present_names
        )
        return replace(self, columns=tuple(columns))

    def validate_values(self, frame: pd.DataFrame) -> None:
        """Raise a ModelError that names a column of `frame` that its dtype cannot represent."""
        for dtype, indices in self._indices_by_dtype.items():
            if dtype.kind in "biu" and not _can_cast(frame.iloc[:, indices], dtype):
                for index in indices:
                    self.columns[index].validate_values(frame.iloc[:, index])

    def cast_values(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return `frame` with each column in its declared dtype."""
        dtypes = frame.dtypes.to_numpy()
        frame = frame.copy(deep=False)
        for dtype, indices in self._indices_by_dtype.items():
            if len(indices) == frame.shape[1] and _can_cast(frame, dtype):
                return pd.DataFrame(frame.to_numpy(dtype), frame.index, frame.columns)
            for index in indices:
                if dtypes[index] != dtype:
                    frame.isetitem(index, self.columns[index].cast_values(frame.iloc[:, index]))
        return frame

    @cached_property
    def _indices_by_dtype(self) -> dict[np.dtype, list[int]]:
        """Wide inputs, such as images, are checked and cast as one array."""
        indices: dict[np.dtype, list[int]] = {}
        for index, spec in enumerate(self.columns):
            if spec.dtype is not None:
                indices.setdefault(spec.dtype, []).append(index)
        return indices


def get_signature(model: Any, table_columns: Iterable[Any] | None = None) -> Signature | None:
    """Return the signature that was attached to a model when it was loaded, if any.

    Args:
        model: Any model.
        table_columns: If given, optional columns that are not among these are dropped.
    """
    signature = getattr(model, "__dict__", {}).get(ATTRIBUTE)
    if not isinstance(signature, Signature):
        return None
    return signature if table_columns is None else signature.drop_absent_columns(table_columns)


def set_signature(model: Any, signature: Signature | None) -> None:
    """Attach `signature` to `model`, which keeps its class so that it can still be compiled."""
    vars(model)[ATTRIBUTE] = signature


def _normalize_name(name: Any) -> str:
    return "_".join(str(name).split()).strip("_").casefold()


def _convert_to_float(column: pd.Series) -> np.ndarray:
    """Return the values as float64, with NaN for those that are not numbers."""
    if column.dtype.kind not in "biuf":
        column = pd.to_numeric(column.astype(object), errors="coerce")
    return column.to_numpy(float, na_value=np.nan)


def _can_cast(frame: pd.DataFrame, dtype: np.dtype) -> bool:
    """Whether `frame` holds only NumPy numbers, all of which the numeric `dtype` accepts."""
    is_numeric = all(
        isinstance(item, np.dtype) and item.kind in "biuf" for item in {dtype, *frame.dtypes}
    )
    if not is_numeric or dtype.kind == "f":
        return is_numeric
    return bool(_is_representable(frame.to_numpy(float), dtype).all())


def _is_representable(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return (values == np.floor(values)) & (values >= low) & (values <= high)


def _convert_to_text(column: pd.Series) -> pd.Series:
    """An integer code that a missing value turned into a float is formatted as an integer."""
    if pd.api.types.infer_dtype(column) == "string":
        return column
    codes, unique_values = pd.factorize(column)
    texts = [
        str(int(value) if isinstance(value, float) and value.is_integer() else value)
        for value in unique_values.tolist()
    ]
    return pd.Series(np.array([*texts, np.nan], object)[codes], column.index, object, column.name)
