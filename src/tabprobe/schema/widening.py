"""Widening inferred bounds until they cover every split threshold of a model."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from tabprobe.base.errors import listed
from tabprobe.schema.features import Feature
from tabprobe.schema.grid import Grid
from tabprobe.schema.precision import fine_step
from tabprobe.schema.schema import Schema

# Libraries separate missing values from all others with a threshold of a larger magnitude.
MAX_THRESHOLD = 2.0**52


def cover_thresholds(schema: Schema, columns: np.ndarray, thresholds: np.ndarray) -> Schema:
    """Return `schema` with a valid value on each side of every threshold, or `schema` itself.

    Declared bounds do not change. Neither does the unit of distance, unless the column is constant
    in the reference rows.

    Args:
        schema: The threat model.
        columns: The column index of each split.
        thresholds: The largest value that each split sends left.
    """
    is_finite = np.abs(thresholds) < MAX_THRESHOLD
    columns = columns[is_finite]
    thresholds = thresholds[is_finite]
    limits = schema.limits
    is_uncovered = (thresholds < limits.low[columns]) | (thresholds >= limits.high[columns])
    is_constant = np.array([feature.is_constant_in_reference for feature in schema.features])
    widened = {}
    for index in np.unique(columns[is_uncovered | is_constant[columns]]).tolist():
        feature = schema.features[index]
        if feature.mutable and feature.levels is None:
            wider = _widen_feature(feature, np.unique(thresholds[columns == index]))
            if (wider.low, wider.high, wider.step) != (feature.low, feature.high, feature.step):
                widened[index] = wider
    if not widened:
        return schema
    note = (
        f"The model has thresholds beyond the reference range of {listed(schema.names[[*widened]])}"
        ", so the bounds were widened to cover them."
    )
    non_flags = {index for index, feature in widened.items() if feature.type != "boolean"}
    return replace(
        schema,
        features=tuple(widened.get(index, item) for index, item in enumerate(schema.features)),
        one_hot=_drop_groups(schema.one_hot, non_flags),
        at_most_one=_drop_groups(schema.at_most_one, non_flags),
        notes=(*schema.notes, note),
    )


def _drop_groups(
    groups: tuple[tuple[int, ...], ...], indices: Collection[int]
) -> tuple[tuple[int, ...], ...]:
    return tuple(group for group in groups if not any(index in indices for index in group))


def _widen_feature(feature: Feature, thresholds: np.ndarray) -> Feature:
    """Return `feature` with its inferred bounds extended around the sorted `thresholds`."""
    if feature.is_constant_in_reference and "step" in feature.inferred_keys:
        feature = _refine_step(feature, thresholds)
    grid = Grid.of([feature])
    column = np.zeros(1, int)
    low = feature.low
    high = feature.high
    if "min" in feature.inferred_keys:
        low = min(low, float(grid.last_at_or_below(column, thresholds[:1])[0]))
    if "max" in feature.inferred_keys:
        high = max(high, float(grid.first_above(column, thresholds[-1:])[0]))
    dtype = feature.dtype
    if dtype.kind in "iu" and not _can_store(feature, low, high):
        dtype = np.dtype(np.int64) if isinstance(dtype, np.dtype) else pd.Int64Dtype()
    is_flag = feature.type == "boolean"
    return replace(
        feature,
        type="integer" if is_flag and (low, high) != (0, 1) else feature.type,
        dtype=dtype,
        low=low,
        high=high,
        scale=feature.scale if feature.is_constant_in_reference else feature.span,
        observed_range=feature.observed_range or (feature.low, feature.high),
    )


def _can_store(feature: Feature, low: float, high: float) -> bool:
    storage = np.iinfo(feature.storage)
    return bool(storage.min <= low and high <= storage.max)


def _refine_step(feature: Feature, thresholds: np.ndarray) -> Feature:
    """A constant is no evidence of a step, so use one that separates all `thresholds`."""
    if feature.dtype.kind != "f":
        return feature
    next_values = Grid.of([feature]).first_above(np.zeros(len(thresholds), int), thresholds)
    if feature.step and len(np.unique(next_values)) == len(thresholds):
        return feature
    values = np.array([*thresholds, feature.low, feature.high])
    magnitude = float(np.abs(values).max())
    step = fine_step(float(np.ptp(values)) or magnitude, magnitude)
    return replace(feature, type="numeric", step=step)
