"""Objects as JSON and arrays in one file, which runs no code when it is loaded."""

import datetime
import json
from collections.abc import Callable
from dataclasses import fields
from decimal import Decimal
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, ExtensionDtype

from tabprobe.base import plain_tables, skops_files
from tabprobe.base.errors import InputError
from tabprobe.base.struct import Struct

# 2 adds Explainer.linear. 3 adds tables, estimators, surrogates, and the schema's steps, scales and
# groups of at most one. 4 adds each feature's `inferred_keys`, `observed_range` and
# `missing_marker`. A field that an older file lacks keeps its default.
FORMAT = 4
# A saved name maps to a class here, so that files outlive moves and renames.
CLASSES = {
    "Agreement": "models.surrogate",
    "Dataset": "data.preparation",
    "Dependent": "schema.schema",
    "Preprocessor": "models.preprocessor",
    "Explainer": "models.explain",
    "Expression": "schema.expressions",
    "Feature": "schema.features",
    "Forest": "models.backends.trees.forest",
    "Isolation": "detectors.iforest",
    "Monitor": "detectors.monitor",
    "NearestLeaves": "detectors.ocscore",
    "NeuralClassifier": "models.training.neural_classifier",
    "Ranges": "detectors.shap_range",
    "Recipe": "models.training.neural",
    "Reconstruction": "detectors.autoencoder",
    "Schema": "schema.schema",
    "Surrogate": "models.surrogate",
}
# Files hold classes and fields under the names that they had when they were written.
FORMER_NAMES = {"Design": "Preprocessor", "design": "preprocessor"}
# Per kind: the types that it covers, how such a value comes apart, and how it is put together.
KINDS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "frame": (pd.DataFrame, plain_tables.split_frame, plain_tables.join_frame),
    "series": (pd.Series, plain_tables.split_series, plain_tables.join_series),
    "index": (pd.Index, plain_tables.split_index, plain_tables.join_index),
    "column": (np.ndarray | ExtensionArray, plain_tables.split_column, plain_tables.join_column),
    "categories": (
        pd.CategoricalDtype,
        lambda dtype: [dtype.categories, dtype.ordered],
        lambda pair: pd.CategoricalDtype(*pair),
    ),
    "dtype": (np.dtype | ExtensionDtype, str, pd.api.types.pandas_dtype),
    "missing": (type(pd.NA), str, lambda _: pd.NA),
    "time": (datetime.datetime, lambda time: time.isoformat(), pd.Timestamp),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "decimal": (Decimal, str, Decimal),
}
CONTAINERS = {"dict": dict, "list": list, "tuple": tuple}


class NotSavable(InputError):
    """The object holds something that only code could bring back."""


def save_plain(value: Any, path: Path, compressed: bool = True) -> None:
    """Write an object, or raise NotSavable and write nothing.

    Args:
        value: Made of containers, arrays, tables, CLASSES and estimators of trusted types.
        path: The file to write.
        compressed: Whether to trade time for size.
    """
    arrays: dict[str, Any] = {}
    layout = json.dumps(_layout(value, arrays)).encode()
    with path.open("wb") as file:
        save = np.savez_compressed if compressed else np.savez
        save(file, format=FORMAT, layout=np.bytes_(layout), **arrays)


def _layout(item: Any, arrays: dict[str, Any]) -> Any:
    """The item as JSON. Its arrays are added to `arrays`."""
    if isinstance(item, np.number | np.bool_):
        item = item.item()
    if isinstance(item, str | int | float | None):
        return item
    if isinstance(item, np.ndarray) and not item.dtype.hasobject:
        arrays[name := str(len(arrays))] = item
        return {"array": name}
    if isinstance(item, dict):
        return {"dict": [[_layout(part, arrays) for part in pair] for pair in item.items()]}
    if type(item) in (list, tuple):
        return {type(item).__name__: [_layout(part, arrays) for part in item]}
    kind, content = _taken_apart(item)
    return {kind: _layout(content, arrays)}


def _taken_apart(item: Any) -> tuple[str, Any]:
    for kind, (types, split, _) in KINDS.items():
        if isinstance(item, types):
            return kind, split(item)
    name = type(item).__name__
    if type(item).__module__ == f"tabprobe.{CLASSES.get(name)}":
        if hasattr(item, "to_plain"):
            return name, item.to_plain()
        names = item.fields if isinstance(item, Struct) else [field.name for field in fields(item)]
        return name, {key: getattr(item, key) for key in names}
    if hasattr(item, "get_params") and (contents := skops_files.dump_trusted(item)):
        return "estimator", np.frombuffer(contents, np.uint8)
    raise NotSavable(f"a {name} is not among tabprobe's own objects")


def with_present_names(saved: dict[str, Any]) -> dict[str, Any]:
    """An object's saved fields, under the names that they have now."""
    return {FORMER_NAMES.get(name, name): value for name, value in saved.items()}


def load_plain(path: Path) -> Any:
    """Read back what `save_plain` wrote, in this format or an earlier one.

    Args:
        path: The file to read.
    """

    def revive(entry: dict[str, Any]) -> Any:
        ((kind, content),) = entry.items()
        kind = FORMER_NAMES.get(kind, kind)
        if kind == "array":
            return arrays[content]
        if kind == "estimator":
            return skops_files.load_trusted(content.tobytes())
        if kind in CLASSES:
            cls = resolve_name(f"tabprobe.{CLASSES[kind]}:{kind}")
            return getattr(cls, "from_plain", cls)(**with_present_names(content))
        return CONTAINERS[kind](content) if kind in CONTAINERS else KINDS[kind][2](content)

    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        if arrays["format"] > FORMAT:
            raise InputError(f"{path} was saved by a newer tabprobe")
        return json.loads(arrays["layout"].item(), object_hook=revive)
