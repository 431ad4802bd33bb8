"""Finding the category levels that a model rejects, so that no edit chooses one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, listed
from tabprobe.data.labelled import Labelled
from tabprobe.models.classifier import Classifier
from tabprobe.models.inspection.kinds import is_function
from tabprobe.models.loading.blanks import get_failure_message
from tabprobe.models.loading.xgboost_models import get_xgboost_levels
from tabprobe.models.tally import RETRIES
from tabprobe.schema.declaration import Declaration, per_column, read_declaration
from tabprobe.schema.schema import Schema

# A function or an endpoint may charge for each row.
MAX_FUNCTION_TRIAL_ROWS = 200
MAX_ROWS_PER_CALL = 2_000

LevelsByColumn = Mapping[Any, Sequence[Any]]


def find_rejected_levels(
    schema: Schema,
    classifier: Classifier,
    frames: Sequence[pd.DataFrame],
    model_levels: LevelsByColumn,
) -> dict[Any, list[Any]]:
    """Return, by column, the levels of `schema` for which the model raises an error.

    The model is queried once, with a row for each level that it is not known to accept. If that
    call fails, the rows are bisected.

    Args:
        schema: The threat model.
        classifier: The model.
        frames: The test rows, which the model has answered already, and then the other tables.
        model_levels: The levels that the model was fitted on, where it stores them.
    """
    test_frame = frames[0][schema.inputs]
    xgboost_levels = get_xgboost_levels(classifier.original, test_frame)
    is_metered = is_function(classifier.original)
    rejected: dict[Any, list[Any]] = {}
    candidates: list[tuple[int, int]] = []
    for index, feature in enumerate(schema.features[: len(schema.inputs)]):
        if feature.levels is None:
            continue
        name = feature.name
        if name in xgboost_levels:
            rejected[name] = [v for v in feature.levels if not xgboost_levels[name].knows(v)]
            _validate_test_levels(test_frame[name], rejected[name])
        elif feature.mutable or not is_metered:
            accepted = {*test_frame[name].dropna().unique(), *model_levels.get(name, ())}
            codes = [code for code, level in enumerate(feature.levels) if level not in accepted]
            candidates += [(index, code) for code in codes]
    if is_metered:
        candidates = candidates[:MAX_FUNCTION_TRIAL_ROWS]
    base_row = schema.encode(frames[0].iloc[:1]) if candidates else np.zeros(0)
    for index, code in _bisect_failures(schema, classifier, base_row, candidates):
        feature = schema.features[index]
        level = (feature.levels or ())[code]
        # The level may be invalid only in combination with the other values of `base_row`.
        examples = pd.concat([frame[frame[feature.name] == level][:1] for frame in frames])
        if examples.empty or get_failure_message(classifier.predict, examples[schema.inputs][:1]):
            rejected.setdefault(feature.name, []).append(level)
    return {name: levels for name, levels in rejected.items() if levels}


def drop_rejected_rows(table: Labelled, rejected: LevelsByColumn) -> Labelled:
    """Return `table` without the rows and the pandas categories of the `rejected` levels."""
    if not rejected:
        return table
    is_rejected = np.any([table.frame[name].isin(rejected[name]) for name in rejected], axis=0)
    if is_rejected.all():
        raise InputError(
            f"every reference row has a level that the model rejects: {_format_levels(rejected)}"
        )
    table = table.take(np.flatnonzero(~is_rejected))
    frame = table.frame.copy(deep=False)
    for name, levels in rejected.items():
        if isinstance(dtype := frame[name].dtype, pd.CategoricalDtype):
            frame[name] = frame[name].cat.set_categories(
                [level for level in dtype.categories if level not in levels]
            )
    return replace(table, frame=frame)


def validate_declared_levels(
    schema: Schema, declaration: Declaration, rejected: LevelsByColumn
) -> None:
    """Raise an InputError if the user's `declaration` lists a `rejected` level of `schema`."""
    settings = per_column(read_declaration(declaration).get("features", {}), schema.names)
    for name, levels in rejected.items():
        feature = schema.features[schema.position(name)]
        allowed = (feature.levels or ())[: int(feature.high) + 1]
        declared = [level for level in levels if level in allowed]
        if declared and "levels" in settings[name]:
            raise InputError(
                f"the model rejects {_format_levels({name: declared})}; "
                "remove that from the column's `levels`"
            )


def add_rejection_note(schema: Schema, rejected: LevelsByColumn) -> Schema:
    """Return `schema` with a note that names the `rejected` levels."""
    note = (
        f"The model rejects {_format_levels(rejected)}. No edit chooses such a level, and "
        "reference rows that have one were left out."
    )
    return replace(schema, notes=(*schema.notes, note))


def _bisect_failures(
    schema: Schema, classifier: Classifier, base_row: np.ndarray, candidates: list[tuple[int, int]]
) -> list[tuple[int, int]]:
    """Return the (column index, level code) `candidates` that make the model fail on `base_row`."""
    if not candidates:
        return []
    if len(candidates) <= MAX_ROWS_PER_CALL:
        columns, codes = np.array(candidates).T
        rows = np.tile(base_row, (len(candidates), 1))
        rows[np.arange(len(rows)), columns] = codes
        if not get_failure_message(classifier.predict, schema.decode(rows)[schema.inputs]):
            return []
    with classifier.tally.during(RETRIES):
        return _split_failed_candidates(schema, classifier, base_row, candidates)


def _split_failed_candidates(
    schema: Schema, classifier: Classifier, base_row: np.ndarray, candidates: list[tuple[int, int]]
) -> list[tuple[int, int]]:
    if len(candidates) == 1:
        # A model that also fails on the row that it answered before is broken: let that raise.
        classifier.predict(schema.decode(base_row)[schema.inputs])
        return candidates
    middle = len(candidates) // 2
    failures = _bisect_failures(schema, classifier, base_row, candidates[:middle])
    return failures + _bisect_failures(schema, classifier, base_row, candidates[middle:])


def _validate_test_levels(column: pd.Series, rejected: list[Any]) -> None:
    if (is_rejected := column.isin(rejected)).any():
        levels = _format_levels({column.name: column[is_rejected].unique().tolist()})
        raise InputError(
            f"XGBoost rejects a level that it was not trained on, and {is_rejected.sum()} test "
            f"rows have {levels}; drop these rows, or replace the level with a missing value if "
            "the deployed model does"
        )


def _format_levels(levels: LevelsByColumn) -> str:
    return "; ".join(f"{listed(map(repr, levels[name]), 5)} in column {name!r}" for name in levels)
