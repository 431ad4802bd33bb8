"""Columns that follow others, in the order in which they can be set."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError
from tabprobe.schema.declaration import located
from tabprobe.schema.edits import with_edits
from tabprobe.schema.parsing import parse
from tabprobe.schema.schema import Dependent, Schema


def ordered_dependents(schema: Schema, declared: Mapping[str, Any]) -> tuple[Dependent, ...]:
    """The schema's dependent columns, each after those that it follows.

    Args:
        schema: The features.
        declared: The user's declaration, for the lines of mistakes.
    """
    following = {j for j, feature in enumerate(schema.features) if feature.follows}
    found = {}
    for j in sorted(following):
        with located(declared, "features", schema.names[j]):
            found[j] = _dependent(schema, j, following)
    waits_for = {j: following.intersection(found[j].inputs) for j in found}
    try:
        return tuple(found[j] for j in TopologicalSorter(waits_for).static_order())
    except CycleError as error:
        cycle = " -> ".join(str(schema.names[j]) for j in error.args[1])
        with located(declared, "features", schema.names[error.args[1][0]]):
            raise InputError(f"dependent columns form a cycle: {cycle}") from None


def propagate_declared_blanks(
    schema: Schema, settings: Mapping[Any, Mapping[str, Any]], reference: pd.DataFrame
) -> Schema:
    """Let a formula column be blank if an input with `blank: true` makes its formula NaN.

    Args:
        schema: The schema, with its dependents.
        settings: By column name, what the user declares. A formula's own `blank` is kept.
        reference: The reference rows.
    """
    features = list(schema.features)
    origin = np.ones(len(features))
    row = np.where(schema.array("blank_declared"), np.nan, origin)
    for dependent in schema.dependents:
        index, feature = dependent.column, features[dependent.column]
        if not dependent.formula or "blank" in settings[feature.name]:
            continue
        has_blank_input = np.isnan(row[list(dependent.inputs)]).any()
        if has_blank_input and np.isnan(dependent.formula.evaluate(row[None], origin)[0]):
            row[index] = np.nan
            feature = with_edits(feature, {"blank": True}, reference[feature.name])
            features[index] = replace(feature, blank_declared=False)
    return replace(schema, features=tuple(features)) if schema.dependents else schema


def _dependent(schema: Schema, column: int, following: set[int]) -> Dependent:
    feature = schema.features[column]
    formula = parse(feature.formula, schema.features, "formula") if feature.formula else None
    if formula:
        inputs = formula.columns
    elif isinstance(feature.learned, tuple):
        inputs = set(map(schema.position, feature.learned))
    else:
        inputs = set(range(len(schema.features))) - following
    return Dependent(column, tuple(sorted(inputs)), formula)
