"""The numbers that a fitted model reads as missing values, by column."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import pandas as pd

from tabprobe.models.inspection.classes import is_instance, is_onnx, resolve_sklearn_name
from tabprobe.models.inspection.inputs import booster_of
from tabprobe.models.inspection.provenance import IMPUTERS, steps_with_inputs


def find_missing_markers(
    model: Any, columns: Sequence[Any], frames: Sequence[pd.DataFrame]
) -> dict[Any, float]:
    """Return the missing-value marker of each column that reaches a step which has one.

    Args:
        model: Any fitted model.
        columns: The columns that it reads, in its order.
        frames: The tables. A column is left out if it holds NaN and the model tells NaN from the
            marker, because both would be encoded as the same missing value.
    """
    markers: dict[Any, float] = {}
    for step, inputs in steps_with_inputs(model, columns):
        is_graph = is_onnx(step)
        if is_graph:
            step_markers = step.session.description.missing_markers
        elif (marker := _get_missing_marker(step)) is not None:
            step_markers = dict.fromkeys(range(len(inputs)), marker)
        else:
            continue
        is_imputer = is_graph or resolve_sklearn_name(step) is not None
        for index, marker in step_markers.items():
            source = inputs[index]
            if source.column is None or not source.intact:
                continue
            distinguishes_nan = is_imputer or source.imputers
            if not (distinguishes_nan and any(frame[source.column].hasnans for frame in frames)):
                markers.setdefault(source.column, marker)
    return markers


def _get_missing_marker(step: Any) -> float | None:
    booster = booster_of(step)
    marker = None
    if resolve_sklearn_name(step) in (*IMPUTERS, "MissingIndicator"):
        marker = step.missing_values
    elif is_instance(booster, "xgboost", "Booster"):
        marker = getattr(step, "missing", None)
    elif is_instance(booster, "lightgbm", "Booster") and reads_zero_as_missing(booster):
        marker = 0
    return float(marker) if isinstance(marker, Real) and not pd.isna(marker) else None


def reads_zero_as_missing(booster: Any) -> bool:
    """Whether a LightGBM `booster` was trained with `zero_as_missing`."""
    text = booster.model_to_string(num_iteration=1)
    return "[zero_as_missing: 1]" in text and "[use_missing: 0]" not in text
