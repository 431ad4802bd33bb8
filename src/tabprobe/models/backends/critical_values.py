"""The values of each column at which a model is most likely to act unlike its compiled form."""

from dataclasses import replace

import numpy as np

from tabprobe.models.backends.base import NO_SPLITS, Splits
from tabprobe.models.backends.probing import LARGEST, get_storable_range
from tabprobe.schema.schema import Schema

# Numbers that pipelines and libraries commonly read as "missing" or "none".
SENTINELS = (0, 1, -1, 9, -9, 99, -99, 999, -999, 9_999, -9_999, 99_999, -99_999, 999_999, -999_999)


def widen_to_splits(schema: Schema, splits: Splits) -> Schema:
    """Return `schema` with bounds that include a value on either side of each of `splits`."""
    columns, thresholds = splits
    features = list(schema.features)
    is_outside = thresholds < schema.array("low")[columns]
    is_outside |= thresholds >= schema.array("high")[columns]
    # Libraries use a huge threshold to split the missing values from all numbers.
    is_outside &= np.abs(thresholds) < LARGEST / 2
    for index in np.unique(columns[is_outside]):
        feature = features[index]
        minimum, maximum = get_storable_range(feature)
        outside = thresholds[is_outside & (columns == index)]
        outside = outside[(minimum <= outside) & (outside < maximum)]
        indices = np.full(len(outside), index)
        low = schema.grid.last_at_or_below(indices, outside).clip(minimum).min(initial=feature.low)
        high = (
            schema.grid.first_above(indices, outside).clip(None, maximum).max(initial=feature.high)
        )
        features[index] = replace(feature, low=low, high=high)
    return replace(schema, features=tuple(features)) if is_outside.any() else schema


def critical_values(schema: Schema, splits: Splits = NO_SPLITS) -> list[np.ndarray]:
    """Per column, sorted encoded values that it can hold within its bounds.

    They are every level, the bounds, the sentinels and the values on either side of each split.

    Args:
        schema: The columns.
        splits: Those of the model's trees, if it has any.
    """
    low, high = schema.array("low").astype(float), schema.array("high").astype(float)
    every, special = np.arange(len(low)), np.array(SENTINELS, float)
    marked, marks = np.repeat(every, len(special)), np.tile(special, len(every))
    split, thresholds = splits
    inside = (low[split] <= thresholds) & (thresholds < high[split])
    split, thresholds = split[inside], thresholds[inside]
    columns = np.concatenate([every, every, marked, split, split])
    values = np.concatenate(
        [
            schema.grid.first_above(every, np.nextafter(low, -np.inf)),
            schema.grid.last_at_or_below(every, high),
            schema.grid.last_at_or_below(marked, marks),
            schema.grid.last_at_or_below(split, thresholds),
            schema.grid.first_above(split, thresholds),
        ]
    )
    kept = (low[columns] <= values) & (values <= high[columns])
    kept &= values != schema.missing_markers[columns]
    columns, values = columns[kept], values[kept] + 0.0  # Adding 0 turns -0.0 into 0.0.
    ends = np.cumsum(np.bincount(columns, minlength=len(every)))
    by_column = np.split(values[np.argsort(columns)], ends[:-1])
    return [
        np.unique(own) if feature.levels is None else np.arange(feature.low, feature.high + 1.0)
        for feature, own in zip(schema.features, by_column, strict=True)
    ]
