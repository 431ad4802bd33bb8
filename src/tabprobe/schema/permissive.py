"""The schema without the limits that were inferred: only what the user declared still holds."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from tabprobe.schema.dependents import ordered_dependents
from tabprobe.schema.features import Feature
from tabprobe.schema.parsing import parse
from tabprobe.schema.precision import fine_step
from tabprobe.schema.schema import Schema

# An inferred bound is replaced by this, which is below 2**53, so that every integer is a float.
MAX_MAGNITUDE = 1e15


def build_permissive_schema(schema: Schema, numeric_indices: Collection[int] = ()) -> Schema:
    """Return `schema` without its inferred limits. The units of distance stay the same.

    An inferred `one_hot` group stays: exactly one flag set in every row is no sampling effect.

    Args:
        schema: The threat model.
        numeric_indices: Columns that were inferred to be categorical, and are to become numbers.
    """
    at_most_one = () if schema.inferred_at_most_one else schema.at_most_one
    grouped_indices = {index for group in schema.groups for index in group}
    features = []
    for index, feature in enumerate(schema.features):
        if index in numeric_indices:
            feature = _convert_to_number(feature)
        features.append(feature if index in grouped_indices else _remove_inferred_limits(feature))
    permissive = replace(schema, features=tuple(features), at_most_one=at_most_one)
    if not numeric_indices:
        return permissive
    # Expressions refer to level codes, which those columns no longer have.
    return replace(
        permissive,
        rules={text: parse(text, features, "rule") for text in schema.rules},
        dependents=ordered_dependents(permissive, {}),
    )


def _convert_to_number(feature: Feature) -> Feature:
    values = np.array(feature.levels, float)
    is_integer = bool((values == np.rint(values)).all())
    return replace(
        feature,
        type="integer" if is_integer else "numeric",
        dtype=np.dtype(float) if feature.dtype.kind not in "iuf" else feature.dtype,
        low=values.min(),
        high=values.max(),
        levels=None,
        step=1.0 if is_integer else fine_step(np.ptp(values), np.abs(values).max()),
        inferred_keys=(*feature.inferred_keys, "min", "max"),
    )


def _remove_inferred_limits(feature: Feature) -> Feature:
    inferred_keys = feature.inferred_keys
    mutable = feature.mutable or "mutable" in inferred_keys
    blank = feature.blank or "blank" in inferred_keys
    feature = replace(feature, mutable=mutable, blank=blank)
    if feature.levels is not None:
        if "levels" not in inferred_keys:
            return feature
        # A categorical dtype can list levels that no row has.
        categories = getattr(feature.dtype, "categories", ())
        levels = tuple(dict.fromkeys([*feature.levels, *categories]))
        return replace(feature, levels=levels, high=len(levels) - 1.0, scale=feature.span)
    low = -MAX_MAGNITUDE
    high = MAX_MAGNITUDE
    if feature.dtype.kind in "iu":
        storage = np.iinfo(feature.storage)
        low = max(low, storage.min)
        high = min(high, storage.max)
    has_unit = feature.scale or feature.low < feature.high
    return replace(
        feature,
        low=min(low, feature.low) if "min" in inferred_keys else feature.low,
        high=max(high, feature.high) if "max" in inferred_keys else feature.high,
        scale=feature.span if has_unit else max(1.0, abs(feature.low)),
    )
