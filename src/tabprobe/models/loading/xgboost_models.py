"""Calling XGBoost, and supplying what its Boosters and files do not record."""

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, blamed_on, listed, require_known
from tabprobe.data.levels import Levels
from tabprobe.models.inspection.categories import trained_categories
from tabprobe.models.inspection.inputs import booster_of, is_instance, library_of
from tabprobe.models.inspection.provenance import steps_with_inputs


def trained_with(
    model: Any, levels: Mapping[str, Sequence[Any]] | None = None, missing: float | None = None
) -> Any:
    """A copy of an XGBoost model that knows what its file or Booster did not record.

    Args:
        model: A Booster or an XGBClassifier.
        levels: For each categorical column, its pandas categories in training, in their order.
        missing: The number that stood for a missing cell in training; NaN if none did.
    """
    if library_of(model) != "xgboost":
        raise InputError("`levels` and `missing` are for XGBoost models; others record their own")
    model = copy.deepcopy(model)
    if levels is not None:
        model.supplied_levels = _checked_levels(booster_of(model), levels)
    if missing is not None:
        with blamed_on("`missing` must be a number or nan"):
            model.missing, model.missing_is_known = float(missing), True
    return model


def _checked_levels(booster: Any, levels: Any) -> dict[str, list[Any]]:
    if not isinstance(levels, Mapping):
        raise InputError("`levels` must map each categorical column to a list of its levels")
    checked = {}
    for name, own in levels.items():
        require_known(str(name), categorical_names(booster), "categorical column in `levels`")
        values = np.array(own, object)
        if values.ndim != 1 or not 0 < len(set(values)) == len(values):
            raise InputError(f"`levels` must list each level of {name!r} once")
        checked[str(name)] = [v.item() if isinstance(v, np.generic) else v for v in values]
    return checked


def categorical_names(booster: Any) -> list[str]:
    """The named columns that the booster takes as categories."""
    kinds = zip(booster.feature_names or (), booster.feature_types or (), strict=False)
    return [name for name, kind in kinds if kind == "c"]


def require_levels(model: Any, sample: pd.DataFrame) -> None:
    """Raises an InputError for categories whose codes neither XGBoost nor the table can give.

    A file from before XGBoost 3.1 stores no levels, and its model takes a pandas category's codes.
    """
    for step, inputs in steps_with_inputs(model, list(sample.columns)):
        if library_of(step) != "xgboost" or not categorical_names(booster := booster_of(step)):
            continue
        known = trained_categories(model, sample).keys() | set(sample.select_dtypes("category"))
        kinds = zip(inputs, booster.feature_types, strict=False)
        columns = [own.column for own, kind in kinds if kind == "c" and own.intact]
        if lacking := [name for name in columns if name is not None and name not in known]:
            raise InputError(
                f"the XGBoost model stores no levels for {listed(lacking)}; list each column's "
                f"pandas categories in their training order, as "
                f"model.levels={{{lacking[0]}:[...]}} "
                "(in Python, tabprobe.trained_with(model, levels=...))"
            )


def get_xgboost_levels(model: Any, sample: pd.DataFrame) -> dict[Any, Levels]:
    """Return the only levels that XGBoost accepts, for each column that it reads as a category.

    Args:
        model: Any fitted model. Only the XGBoost models in it count.
        sample: Rows of the columns that it reads, in its order.
    """
    columns = {
        source.column
        for step, inputs in steps_with_inputs(model, list(sample.columns))
        if is_instance(booster := booster_of(step), "xgboost", "Booster")
        for source, feature_type in zip(inputs, booster.feature_types or (), strict=False)
        if feature_type == "c"
    }
    dtypes = trained_categories(model, sample) if columns else {}
    return {name: Levels.of(dtypes[name].categories) for name in dtypes if name in columns}


def knows_missing(model: Any) -> bool:
    """Whether its `missing` is that of training. A Booster has none, and a file drops it."""
    return getattr(model, "missing_is_known", hasattr(model, "get_booster"))


def missing_value(model: Any) -> float:
    """The number that the model reads as missing, or NaN."""
    stated = getattr(model, "missing", None)
    return np.nan if stated is None else float(stated)


def objective(booster: Any) -> str:
    """The name of the loss that the booster was trained with."""
    return json.loads(booster.save_config())["learner"]["objective"]["name"]


def gives_raw_margins(model: Any) -> bool:
    """Whether it is an XGBoost model that gives out log-odds in place of a probability."""
    return library_of(model) == "xgboost" and objective(booster_of(model)) == "binary:logitraw"


def xgboost_predict(
    model: Any, inputs: Any, margin: bool = False, missing: float | None = None
) -> np.ndarray:
    """The `predict` of a Booster or its wrapper.

    Args:
        model: Either of them.
        inputs: Rows in the form that it was fitted on.
        margin: Whether to give the sums of the trees instead.
        missing: For a Booster, the number to read as missing; by default its own.
    """
    import xgboost

    if hasattr(model, "get_booster"):
        return model.predict(inputs, output_margin=margin)
    missing = missing_value(model) if missing is None else missing
    named = bool(model.feature_names)
    try:
        kind = "margin" if margin else "value"
        return model.inplace_predict(
            inputs, predict_type=kind, missing=missing, validate_features=named
        )
    except xgboost.core.XGBoostError:  # gblinear predicts only from a DMatrix.
        matrix = xgboost.DMatrix(inputs, missing=missing, enable_categorical=True)
        return model.predict(matrix, output_margin=margin, validate_features=named)
