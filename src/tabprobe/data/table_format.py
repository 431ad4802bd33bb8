"""Conversion between the user's table type and the pandas frames that are used internally."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa

from tabprobe.data.object_columns import ObjectColumn

ARROW_LIBRARIES = ("polars", "pyarrow")


def get_arrow_library(table: Any) -> str | None:
    """Return the entry of ARROW_LIBRARIES that defines the class of `table`, if any does."""
    libraries = (base.__module__.partition(".")[0] for base in type(table).__mro__)
    return next((library for library in libraries if library in ARROW_LIBRARIES), None)


def convert_to_pandas(table: Any) -> tuple[pd.DataFrame, TableFormat]:
    """Return `table` as a DataFrame with its column names and types, and its original format."""
    library = get_arrow_library(table)
    if library is None:
        return pd.DataFrame(table), TableFormat()
    if hasattr(table, "collect"):  # polars.LazyFrame
        table = table.collect()
    if hasattr(table, "to_frame"):  # polars.Series
        table = table.to_frame()
    if isinstance(table, pa.Array | pa.ChunkedArray):
        return pd.DataFrame(table.to_pandas()), TableFormat()
    arrow_schema = table.head(0).to_arrow().schema if library == "polars" else table.schema
    serialized = arrow_schema.serialize().to_pybytes().hex()
    return table.to_pandas(), TableFormat(library, serialized)


@dataclass(frozen=True)
class TableFormat:
    """The type and the column types of a user's table, which the user's model may require.

    Args:
        library: One of ARROW_LIBRARIES, or None for pandas and NumPy.
        arrow_schema: The Arrow schema of such a table, serialized as hexadecimal text.
        object_columns: The original form of each column of numbers that had dtype `object`.
    """

    library: str | None = None
    arrow_schema: str = ""
    object_columns: dict[Any, ObjectColumn] = field(default_factory=dict)

    def __bool__(self) -> bool:
        """Whether it differs from the internal format."""
        return bool(self.library or self.object_columns)

    def serialize(self) -> dict[str, Any]:
        """Return the fields as values that JSON can hold."""
        columns = self.object_columns.items()
        forms = [[name, form.value_type, form.missing_value] for name, form in columns]
        return {"library": self.library, "arrow_schema": self.arrow_schema, "object_columns": forms}

    @classmethod
    def deserialize(cls, fields: dict[str, Any]) -> TableFormat:
        """Invert `serialize`. Empty `fields` give the internal format."""
        forms = {name: ObjectColumn(*form) for name, *form in fields.get("object_columns", ())}
        arguments: dict[str, Any] = fields | {"object_columns": forms}
        return cls(**arguments)

    def restore_objects(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return `frame` with dtype `object` in the columns of `object_columns`."""
        if self.library or not self.object_columns:
            return frame
        frame = frame.copy(deep=False)
        for name, form in self.object_columns.items():
            if name in frame:
                frame[name] = form.restore(frame[name])
        return frame

    def restore_library(self, frame: Any) -> Any:
        """Return a DataFrame as a table of `library`, and an array unchanged."""
        if self.library is None or not isinstance(frame, pd.DataFrame):
            return frame
        arrays = [pa.array(column, from_pandas=True) for _, column in frame.items()]
        fields = []
        for index, name in enumerate(map(str, frame.columns)):
            arrays[index], arrow_field = self._cast_array(name, arrays[index])
            fields.append(arrow_field)
        table = pa.Table.from_arrays(arrays, schema=pa.schema(fields))
        if self.library == "pyarrow":
            return table
        import polars

        return polars.from_arrow(table)

    def _cast_array(self, name: str, array: pa.Array) -> tuple[pa.Array, pa.Field]:
        """Cast to the column's original type, unless that type cannot hold the values."""
        if original := self._fields.get(name):
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                return array.cast(original.type), original.with_nullable(True)
        return array, pa.field(name, array.type)

    @cached_property
    def _fields(self) -> dict[str, pa.Field]:
        schema = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(self.arrow_schema)))
        return dict(zip(schema.names, schema, strict=True))
