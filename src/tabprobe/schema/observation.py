"""One column's type, bounds, step and levels, from its values and what is declared of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from tabprobe.base.errors import InputError
from tabprobe.schema.decimals import read_decimals
from tabprobe.schema.edits import with_edits
from tabprobe.schema.features import Feature
from tabprobe.schema.grid import as_fraction, is_float32
from tabprobe.schema.levels import all_levels
from tabprobe.schema.precision import decimal_step, fine_step, usual_range

UNFIT_KEYS = {
    "categorical": ("direction", "formula", "min", "max", "step", "scale", "max_change"),
    "ordinal": ("min", "max", "step"),
    "integer": ("levels",),
    "numeric": ("levels",),
}
COPIED_KEYS = ("mutable", "direction", "cost", "formula", "scale", "fee")


def observe(
    column: pd.Series,
    own: dict[str, Any],
    others: list[pd.Series],
    known_to_model: Sequence[Any] = (),
) -> Feature:
    """A column's part of the threat model.

    Args:
        column: The column in the reference rows.
        own: What the user declares of it.
        others: The same column in further tables; the first gives the dtype.
        known_to_model: The levels that the model was trained on, if it shows them.
    """
    name = column.name
    dtype = (others[0] if others else column).dtype
    numbers = is_numeric_dtype(column) and is_numeric_dtype(dtype)
    kind = own.get("type") or _type(column, dtype, own, numbers)
    if wrong := own.keys() & UNFIT_KEYS.get(kind, ()):
        raise InputError(f"column {name!r} is {kind}, so it takes no `{min(wrong)}`")
    learned = own.get("learned", False)
    feature = Feature(
        name,
        kind,
        dtype,
        low=0.0,
        high=0.0,
        has_missing=any(table.array.isna().any() for table in (column, *others)),
        learned=tuple(learned) if isinstance(learned, list) else learned,
        **{key: own[key] for key in COPIED_KEYS if key in own},
    )
    if kind in ("categorical", "ordinal") or (kind == "boolean" and not numbers):
        levels, count = all_levels(
            column, others, own.get("levels"), known_to_model, kind == "ordinal"
        )
        complete = "levels" in own or bool(known_to_model)
        feature = replace(
            feature,
            dtype=_holding(dtype, levels),
            high=count - 1.0,
            levels=levels,
            fully_bounded=complete,
        )
    elif numbers:
        feature = _with_numbers(feature, _present(column), own, others)
    else:
        raise InputError(f"column {name!r} is declared {kind} but holds {dtype} values")
    if kind == "boolean" and (feature.low < 0 or feature.high > 1):
        raise InputError(f"column {name!r} is declared boolean but has other values than two")
    return with_edits(feature, own, column)


def _present(column: pd.Series) -> np.ndarray:
    values = np.asarray(column.array, float)
    return values[~np.isnan(values)]


def _type(column: pd.Series, dtype: Any, own: dict[str, Any], numbers: bool) -> str:
    if not numbers or own.keys() & {"levels", "transitions"}:
        return "ordinal" if getattr(dtype, "ordered", False) else "categorical"
    values = _present(column)
    fractional = "formula" in own or own.get("step", 1) % 1 or (values != np.rint(values)).any()
    if dtype.kind not in "iub" and fractional:
        return "numeric"
    declared = [own.get("min", 0), own.get("max", 1)]
    return "boolean" if ((values == 0) | (values == 1)).all() and declared == [0, 1] else "integer"


def _holding(dtype: Any, levels: Sequence[Any]) -> Any:
    """The dtype, with room for every level. New categories go last, so that codes stay."""
    if not isinstance(dtype, pd.CategoricalDtype):
        return dtype
    new = [level for level in levels if level not in dtype.categories]
    return pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered) if new else dtype


def _with_numbers(
    feature: Feature, values: np.ndarray, own: dict[str, Any], others: list[pd.Series]
) -> Feature:
    name, dtype = feature.name, feature.dtype
    if feature.type == "numeric" and dtype.kind in "iub":
        raise InputError(
            f"column {name!r} is declared numeric but stored as {dtype}; cast it to float"
        )
    if any(np.isinf(part).any() for part in (values, *map(_present, others))):
        raise InputError(f"column {name!r} holds an infinity; make it a number or missing")
    if own.get("min", -np.inf) > own.get("max", np.inf):
        raise InputError(f"column {name!r} has `min` above `max`")
    values = values if len(values) else np.zeros(1)
    low, high = _bounds(feature, own, values.min(), values.max())
    declared = own.keys() >= {"min", "max"}
    is_flag = feature.type == "boolean"
    if is_flag and low == high:  # A flag has two values, even if the reference rows show one.
        feature = replace(feature, observed_range=(low, high))
        low, high = _bounds(feature, own, min(low, 0), max(high, 1))
    feature = replace(feature, low=low, high=high, fully_bounded=declared or is_flag)
    if not (declared or is_flag or feature.scale):
        usual = _bounds(feature, own, *usual_range(values))
        if usual != (low, high) and usual[0] < usual[1]:
            feature = replace(feature, scale=usual[1] - usual[0])
    return replace(feature, step=_step(feature, values, own.get("step")))


def _bounds(
    feature: Feature, own: dict[str, Any], least: float, most: float
) -> tuple[float, float]:
    if feature.type == "numeric":  # The range is the unit of distance, so it must be a decimal.
        least, most = read_decimals([least, most], is_float32(feature))
    low = float(own.get("min", min(least, own.get("max", np.inf))))
    high = float(own.get("max", max(most, low)))
    if feature.type != "numeric":
        low, high = float(np.ceil(low)), float(np.floor(high))
    if feature.dtype.kind in "iu":
        storable = np.iinfo(feature.storage)
        low, high = max(low, storable.min), min(high, storable.max)
    return low, high


def _step(feature: Feature, values: np.ndarray, declared: float | None) -> float:
    if feature.type == "boolean":
        return 1.0
    if feature.type == "integer":  # Its smallest multiple that is an integer.
        return as_fraction(declared or 1)[0]
    magnitude = max(abs(feature.low), abs(feature.high))
    if declared and magnitude > declared * 2**50:
        raise InputError(
            f"the `step` of column {feature.name!r} is finer than its numbers can hold"
        )
    # Nobody types a computed column, so it is rounded only if the table's own values are.
    fine = fine_step(min(feature.span, feature.high - feature.low), magnitude)
    return float(declared or decimal_step(values) or (0.0 if feature.formula else fine))
