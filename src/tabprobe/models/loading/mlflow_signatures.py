"""The signature in an MLmodel file, and pyfunc models that are called according to it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.models.signature import ColumnSpec, Signature

COLUMN_DTYPES = {
    "boolean": np.dtype(bool),
    "integer": np.dtype(np.int32),
    "long": np.dtype(np.int64),
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
    "string": np.dtype(str),
    "datetime": np.dtype("datetime64[ns]"),
}


@dataclass(frozen=True)
class TensorSpec:
    """One input of a tensor-based signature.

    Args:
        name: Its name, if it has one.
        dtype: Its element type.
        row_shape: The dimensions of one row, with -1 for a dynamic one.
    """

    name: str | None
    dtype: np.dtype
    row_shape: tuple[int, ...]

    @property
    def width(self) -> int | None:
        """The number of columns that it holds, or None if that is dynamic."""
        return None if -1 in self.row_shape else prod(self.row_shape)


def parse_section(metadata: Mapping[str, Any], section: str) -> list[dict[str, Any]]:
    """Return the entries of the signature's `inputs` or `params` in a parsed MLmodel file."""
    return json.loads((metadata.get("signature") or {}).get(section) or "[]")


def parse_tensor_specs(metadata: Mapping[str, Any]) -> tuple[TensorSpec, ...]:
    """Return the input tensors in a parsed MLmodel file; none for a column-based signature."""
    return tuple(
        TensorSpec(entry.get("name"), np.dtype(spec["dtype"]), tuple(spec["shape"][1:]))
        for entry in parse_section(metadata, "inputs")
        if (spec := entry.get("tensor-spec"))
    )


def parse_signature(metadata: Mapping[str, Any]) -> Signature | None:
    """Return the input columns in a parsed MLmodel file, or None if it does not declare them."""
    tensors = parse_tensor_specs(metadata)
    columns: list[ColumnSpec] = []
    if not tensors:
        for entry in parse_section(metadata, "inputs"):
            name = None if entry.get("name") is None else str(entry["name"])
            dtype = COLUMN_DTYPES.get(entry["type"])
            columns.append(ColumnSpec(name, dtype, entry.get("required", True)))
    elif all(tensor.width for tensor in tensors):
        has_column_names = len(tensors) > 1 and all(tensor.width == 1 for tensor in tensors)
        for tensor in tensors:
            dtype = None if tensor.dtype.kind == "O" else tensor.dtype
            spec = ColumnSpec(tensor.name if has_column_names else None, dtype)
            columns += [spec] * (tensor.width or 0)
    return Signature(tuple(columns)) if columns else None


class PyfuncModel:
    """An MLflow model as a function of a DataFrame, which is passed to MLflow's own `predict`.

    Args:
        pyfunc: The result of `mlflow.pyfunc.load_model`.
        metadata: Its parsed MLmodel file.
    """

    def __init__(self, pyfunc: Any, metadata: Mapping[str, Any]) -> None:
        self.pyfunc = pyfunc
        signature = parse_signature(metadata)
        self.input_signature = replace(signature, can_omit_optional=True) if signature else None
        self.n_features_in_ = len(self.input_signature.columns) if self.input_signature else None
        self._tensors = parse_tensor_specs(metadata)
        self._names = {
            str(entry["name"]): entry["name"]
            for entry in parse_section(metadata, "inputs")
            if "name" in entry
        }

    def __call__(self, frame: pd.DataFrame) -> Any:
        prediction = self.pyfunc.predict(
            self._build_tensors(frame) if self._tensors else self._build_frame(frame)
        )
        if isinstance(prediction, dict) and len(prediction) == 1:
            return next(iter(prediction.values()))
        return prediction

    def _build_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.input_signature is None or not self._names:
            return frame
        names = self.input_signature.drop_absent_columns(frame.columns).names
        return frame.set_axis([self._names[name] for name in names], axis=1)

    def _build_tensors(self, frame: pd.DataFrame) -> Any:
        tensors = {}
        start = 0
        for spec in self._tensors:
            columns = frame.iloc[:, start : start + spec.width if spec.width else None]
            tensors[spec.name] = columns.to_numpy(spec.dtype).reshape(len(frame), *spec.row_shape)
            start += columns.shape[1]
        return tensors.get(None, tensors)
