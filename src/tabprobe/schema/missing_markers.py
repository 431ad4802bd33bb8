"""Numeric columns in which a marker, such as -999, stands for a missing value."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.schema.features import Feature
from tabprobe.schema.observation import observe


def apply_missing_marker(
    feature: Feature, marker: float, columns: list[pd.Series], settings: dict[str, Any]
) -> Feature:
    """Return `feature` inferred again, with the cells that equal `marker` counted as missing.

    A marker that is a valid number of the column stays a number, so that an edit can reach it at
    its numeric distance: one inside the bounds, or 0 next to them in an integer column.

    Args:
        feature: The column, inferred with `marker` as a number.
        marker: The number that the model reads as missing.
        columns: The column in the reference rows, then in the other tables.
        settings: What the user declares of the column.
    """
    if feature.levels is not None or feature.dtype.kind not in "iuf":
        return feature
    storage = (columns[1:] or columns)[0].dtype
    with np.errstate(all="ignore"):
        stored_marker = float(np.array(marker).astype(getattr(storage, "numpy_dtype", storage)))
    if storage.kind != "f" and stored_marker != marker:
        return feature
    masked = [_mask_values(column, [marker, stored_marker]) for column in columns]
    has_marker = sum(map(pd.Series.count, masked)) < sum(map(pd.Series.count, columns))
    if not has_marker and any(column.hasnans for column in columns):
        return feature
    unmarked = observe(masked[0], settings, masked[1:])
    values = pd.concat([column.dropna().astype(float) for column in masked])
    margin = 1 if marker == 0 and unmarked.type != "numeric" else 0
    low = np.fmin(unmarked.low, values.min()) - margin
    high = np.fmax(unmarked.high, values.max()) + margin
    if low <= stored_marker <= high:
        return feature
    return replace(unmarked, dtype=storage, missing_marker=stored_marker)


def _mask_values(column: pd.Series, values: list[float]) -> pd.Series:
    """Replace `values` with missing values. Integers become nullable, so that none is rounded."""
    nullable = column.convert_dtypes() if column.dtype.kind in "iu" else column
    return nullable.mask(column.astype(float).isin(values))
