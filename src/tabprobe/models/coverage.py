"""Compiling a model with a schema whose inferred bounds cover all of its split thresholds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tabprobe.models.backends.base import Splits
from tabprobe.models.backends.probing import LARGEST
from tabprobe.models.inspection.thresholds import read_thresholds
from tabprobe.models.model import Model
from tabprobe.schema.schema import Schema
from tabprobe.schema.widening import cover_thresholds

# A wider dtype can reveal a threshold that the narrower one could not hold.
MAX_WIDENING_PASSES = 3


def compile_with_covering_bounds(
    compile_for_schema: Callable[[Schema], Model], schema: Schema
) -> Model:
    """Compile a model, and again whenever its thresholds widen the schema.

    Args:
        compile_for_schema: Compiles the model, and compares it with its library within the bounds.
        schema: The threat model as inferred from the reference rows.
    """
    model = compile_for_schema(schema)
    for _ in range(MAX_WIDENING_PASSES):
        widened = cover_thresholds(model.schema, *_read_raw_splits(model, compile_for_schema))
        if widened is model.schema:
            break
        model = compile_for_schema(widened)
    return model


def _read_raw_splits(model: Model, compile_for_schema: Callable[[Schema], Model]) -> Splits:
    """Return the splits of `model`, including the thresholds that compiling a flag discards.

    Every split between 0 and 1 is stored with threshold 0.5. But a float column that is 0 in all
    reference rows may be a rate, for which the model has several such thresholds.
    """
    if model.opaque:
        return read_thresholds(model.classifier.original, model.schema.inputs)
    splits = model.backend.splits()
    features = list(model.schema.features)
    suspect_indices = [
        index
        for index, feature in enumerate(features)
        if feature.type == "boolean"
        and feature.has_inferred_bounds
        and feature.is_constant_in_reference
        and feature.dtype.kind == "f"
        and (splits[0] == index).any()
    ]
    if not suspect_indices:
        return splits
    for index in suspect_indices:
        features[index] = replace(features[index], type="numeric")
    retyped = compile_for_schema(replace(model.schema, features=tuple(features)))
    return retyped.backend.splits() if retyped.traits.trees else splits


def find_open_bounds(model: Model) -> np.ndarray:
    """Return a (2, columns) mask of the inferred bounds beyond which the prediction may change.

    Row 0 is for lower bounds. Row 1 is for upper bounds, and for levels that may be incomplete.

    Args:
        model: The model, with its schema.
    """
    schema = model.schema
    is_open = np.array(
        [
            [
                feature.mutable and not set(keys).isdisjoint(feature.inferred_keys)
                for feature in schema.features
            ]
            for keys in (("min",), ("max", "levels"))
        ]
    )
    is_open[:, [index for group in schema.groups for index in group]] = False
    if not model.traits.on_engine:
        return is_open
    columns, thresholds = model.backend.splits()
    # Libraries separate missing values from all numbers with a huge threshold.
    is_finite = np.abs(thresholds) < LARGEST / 2
    is_needed = np.zeros_like(is_open)
    is_needed[0, columns[is_finite & (thresholds < schema.limits.low[columns])]] = True
    is_needed[1, columns[is_finite & (thresholds >= schema.limits.high[columns])]] = True
    # Beyond its own thresholds, a column can still satisfy a rule or move a dependent column.
    linked_indices = {index for rule in schema.rules.values() for index in rule.columns}
    for dependent in schema.dependents:
        linked_indices.update((dependent.column, *dependent.inputs))
    is_needed[:, list(linked_indices)] = True
    is_needed[:, [feature.levels is not None for feature in schema.features]] = True
    return is_open & is_needed
