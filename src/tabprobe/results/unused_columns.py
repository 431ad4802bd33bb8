"""The columns that a model takes as input but then drops, such as a customer's id."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import ModelError
from tabprobe.models.inspection.inputs import is_instance
from tabprobe.models.inspection.kinds import is_from_library
from tabprobe.models.inspection.provenance import steps_with_inputs
from tabprobe.results.result import Result
from tabprobe.schema.features import Feature

MIN_IDENTIFIER_LEVELS = 50


def find_unused_columns(result: Result) -> list[Any]:
    """Return the schema's columns that no step of the model, rule, group or formula reads.

    Their values stay out of the report and of MLflow.
    """
    schema = result.schema
    used_indices = {index for group in schema.groups for index in group}
    for rule in schema.rules.values():
        used_indices.update(rule.columns)
    for dependent in schema.dependents:
        used_indices.add(dependent.column)
        if schema.features[dependent.column].learned is not True:  # True stands for all columns.
            used_indices.update(dependent.inputs)
    model = result.model.classifier.original
    read_columns, user_step_columns = _trace_columns(model, list(schema.inputs))
    return [
        name
        for index, name in enumerate(schema.inputs)
        if index not in used_indices
        and (name not in read_columns or (name in user_step_columns and _is_ignored(result, name)))
    ]


def find_black_box_identifiers(result: Result) -> list[Any]:
    """Return the identifier columns of a model that does not show which columns it reads."""
    if is_from_library(result.model.classifier.original):
        return []
    return [feature.name for feature in result.schema.features if _is_identifier(feature)]


def _trace_columns(model: Any, columns: list[Any]) -> tuple[set[Any], set[Any]]:
    """Return the columns that some step reads, and those that reach the user's own transformer."""
    read_columns: set[Any] = set()
    user_step_columns: set[Any] = set()
    for step, inputs in steps_with_inputs(model, columns):
        wraps_function = is_instance(step, "sklearn.preprocessing", "FunctionTransformer")
        if wraps_function and step.func is None:
            continue
        dropped_names = _get_dropped_names(step)
        step_columns = {source.column for source in inputs if source.name not in dropped_names}
        read_columns |= step_columns
        if wraps_function or (hasattr(step, "transform") and not is_from_library(step)):
            user_step_columns |= step_columns
    return read_columns, user_step_columns


def _get_dropped_names(step: Any) -> list[Any]:
    if is_instance(step, "feature_engine.selection", "DropFeatures"):
        return list(step.features_to_drop_)
    if is_instance(step, "skrub", "DropCols"):
        return list(step.dropped_cols_)
    return []


def _is_ignored(result: Result, name: Any) -> bool:
    """Return whether a column of text or of ids can be shuffled without changing any score.

    Where that cannot be tested, an identifier counts as ignored.
    """
    values = result.original[name]
    present_values = values.dropna()
    is_number = values.dtype.kind in "biuf"
    if is_number and not (
        present_values.is_unique and (present_values.astype(float) % 1 == 0).all()
    ):
        return False
    if present_values.nunique() > 1:
        classifier = result.model.classifier
        rows = pd.concat([result.original, result.adversarial], ignore_index=True)
        rows = rows[result.schema.inputs]
        shuffled_rows = rows.copy()
        permutation = np.random.default_rng(0).permutation(len(values))
        # Each row gets the value of the next row in `permutation`, so none keeps its own.
        donor_indices = np.roll(permutation, -1)[np.argsort(permutation)]
        shuffled_rows[name] = values.iloc[np.tile(donor_indices, 2)].array
        with suppress(ModelError), result.asking():
            return np.array_equal(classifier.scores(rows), classifier.scores(shuffled_rows))
    return _is_identifier(result.schema.features[result.schema.names.get_loc(name)])


def _is_identifier(feature: Feature) -> bool:
    """Return whether a column is frozen, either by inference or with very many levels."""
    has_many_levels = len(feature.levels or ()) >= MIN_IDENTIFIER_LEVELS
    return not feature.mutable and ("mutable" in feature.inferred_keys or has_many_levels)
