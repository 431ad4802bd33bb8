"""Which columns a model treats as categories, and with which levels."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tabprobe.data.levels import Levels
from tabprobe.models.inspection import lightgbm_levels
from tabprobe.models.inspection.classes import (
    has_library_behavior,
    is_instance,
    is_onnx,
    library_of,
    resolve_sklearn_name,
)
from tabprobe.models.inspection.inputs import booster_of
from tabprobe.models.inspection.library_encoders import read_encoder_levels
from tabprobe.models.inspection.provenance import ENCODERS, Input, steps_with_inputs

# Behind a step that we cannot see into, levels count only if this share of the cells are some.
MOSTLY = 0.9
CATEGORICAL_TREES = (
    ("sklearn.tree", "BaseDecisionTree"),
    ("sklearn.ensemble", "BaseEnsemble"),
    ("sklearn.ensemble", "HistGradientBoostingClassifier"),
    ("sklearn.ensemble", "HistGradientBoostingRegressor"),
)


def model_levels(model: Any, frame: pd.DataFrame, intact_only: bool = False) -> dict[Any, Levels]:
    """The columns that the model takes as categories, with its own levels for each.

    Args:
        model: Any fitted model.
        frame: The columns that it reads, in its order.
        intact_only: Whether to leave out the columns that pass through an unknown step first.
    """
    found: dict[Any, Levels] = {}
    for step, inputs in steps_with_inputs(model, list(frame.columns)):
        for j, levels in _levels_of_step(step, inputs, frame).items():
            if (inputs[j].intact or not intact_only) and _holds(step, inputs[j], levels, frame):
                name = inputs[j].column
                found[name] = found.get(name, Levels()) | _before_imputing(levels, inputs[j])
    return found


def category_levels(model: Any, frame: pd.DataFrame) -> dict[Any, list[Any]]:
    """The model's levels for each such column, spelt as `frame` holds values; [] if it shows none.

    Args:
        model: Any fitted model.
        frame: The columns that it reads, in its order.
    """
    levels = model_levels(model, frame)
    if not all(column_levels.values for column_levels in levels.values()):
        levels |= {
            name: codes
            for name, codes in _read_code_levels(model, frame).items()
            if name in levels and not levels[name].values
        }
    levels = _read_text_levels(model, frame) | levels
    return {name: own.spelt_like(frame[name]) for name, own in levels.items()}


def _read_text_levels(model: Any, frame: pd.DataFrame) -> dict[Any, Levels]:
    """Return the levels that other libraries' encoders store for text columns, never numbers."""
    levels = {}
    for step, inputs in steps_with_inputs(model, list(frame.columns)):
        stored = read_encoder_levels(step)
        for source in inputs if stored else ():
            name = source.column
            is_text = name is not None and source.intact and frame[name].dtype.kind == "O"
            if is_text and source.name in stored:
                levels[name] = Levels.of(stored[source.name])
    return levels


def _read_code_levels(model: Any, frame: pd.DataFrame) -> dict[Any, Levels]:
    """Return the levels of the numeric columns that LightGBM reads directly as category codes."""
    levels: dict[Any, Levels] = {}
    for step, inputs in steps_with_inputs(model, list(frame.columns)):
        if is_instance(booster := booster_of(step), "lightgbm", "Booster"):
            for index, codes in lightgbm_levels.read_category_codes(booster).items():
                name = inputs[index].column
                if name is not None and inputs[index].intact and frame[name].dtype.kind in "iuf":
                    levels[name] = levels.get(name, Levels()) | Levels.of(codes)
    return levels


def trained_categories(model: Any, frame: pd.DataFrame) -> dict[Any, pd.CategoricalDtype]:
    """The pandas categories that a booster was fitted on, and accepts in no other form."""
    found: dict[Any, pd.CategoricalDtype] = {}
    for step, inputs in steps_with_inputs(model, list(frame.columns)):
        for j, stored in _pandas_categories(step, inputs, frame).items():
            if inputs[j].intact and _holds(step, inputs[j], Levels.of(stored), frame):
                found.setdefault(inputs[j].column, pd.CategoricalDtype(stored))
    return found


def with_categories(
    frame: pd.DataFrame, categories: dict[Any, pd.CategoricalDtype]
) -> pd.DataFrame:
    """A level that training never saw, in any spelling, becomes missing."""
    frame = frame.copy(deep=False) if categories else frame
    for name, dtype in categories.items():
        codes = dtype.categories.get_indexer(frame[name])
        if (codes < 0).any():
            spelt = Levels.of(dtype.categories).respell(frame[name])
            codes = dtype.categories.astype(object).get_indexer(spelt.astype(object))
        frame[name] = pd.Categorical.from_codes(codes, dtype=dtype)
    return frame


def _holds(step: Any, source: Input, levels: Levels, frame: pd.DataFrame) -> bool:
    """Whether the `levels` that `step` stores for `source` are values of the table's column."""
    if source.column is None:
        return False
    if source.intact and has_library_behavior(step):
        return True
    column = frame[source.column]
    # One unknown number shows that the unknown code bins, clips or rounds the column.
    return levels.share_known(column) >= (1 if column.dtype.kind in "iuf" else MOSTLY)


def _before_imputing(levels: Levels, source: Input) -> Levels:
    """What an imputer takes as missing is a value of the table, and its filler is none."""
    values = list(levels.values)
    for imputer in source.imputers:
        if getattr(imputer, "strategy", None) == "constant" and not levels.are_numbers:
            values = [level for level in values if level not in imputer.statistics_.tolist()]
        values.append(imputer.missing_values)
    return Levels.of([*values, *levels.missing], levels.as_objects)


def _levels_of_step(step: Any, inputs: list[Input], frame: pd.DataFrame) -> dict[int, Levels]:
    if is_onnx(step):
        return step.get_input_levels(frame)
    if resolve_sklearn_name(step) in ENCODERS:
        return dict(enumerate(_encoder_levels(step)))
    if (encoder := get_internal_encoder(step)) is not None:
        indices = step.is_categorical_.nonzero()[0].tolist()
        return dict(zip(indices, _encoder_levels(encoder), strict=True))
    if is_instance(step, "catboost", "CatBoost"):
        return dict.fromkeys(step.get_cat_feature_indices(), Levels())
    if library_of(step) == "tabprobe" and hasattr(step, "schema"):
        features = enumerate(step.schema.features)
        return {j: Levels.of(own.levels) for j, own in features if own.levels is not None}
    stored = {j: Levels.of(own) for j, own in _pandas_categories(step, inputs, frame).items()}
    return dict.fromkeys(marked_as_categories(booster_of(step)), Levels()) | stored


def get_internal_encoder(estimator: Any) -> Any:
    """Return the OrdinalEncoder of a scikit-learn tree model with categorical features, or None."""
    if not any(is_instance(estimator, module, name) for module, name in CATEGORICAL_TREES):
        return None
    preprocessor = getattr(estimator, "_preprocessor", None)
    return None if preprocessor is None else preprocessor.transformers_[0][1]


def _encoder_levels(encoder: Any) -> Iterator[Levels]:
    return (Levels.of(levels, levels.dtype == object) for levels in encoder.categories_)


def marked_as_categories(booster: Any) -> list[int]:
    """The positions that a booster splits as categories, be they pandas categories or codes."""
    if is_instance(booster, "lightgbm", "Booster"):
        ranges = lightgbm_levels.value_ranges(booster)
        return [j for j, seen in enumerate(ranges) if lightgbm_levels.is_category(seen)]
    if is_instance(booster, "xgboost", "Booster"):
        return [j for j, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    return []


def _pandas_categories(step: Any, inputs: list[Input], frame: pd.DataFrame) -> dict[int, Any]:
    booster = booster_of(step)
    if is_instance(booster, "lightgbm", "Booster"):
        columns = (None if own.column is None else frame[own.column] for own in inputs)
        return lightgbm_levels.pandas_categories(booster, columns)
    if not marked_as_categories(booster):
        return {}
    stored = booster.get_categories(export_to_arrow=True)
    named = enumerate([] if stored.empty() else stored.to_arrow())
    found = {j: levels.to_pandas() for j, (_, levels) in named if levels is not None}
    names = booster.feature_names or []
    for key, levels in getattr(step, "supplied_levels", {}).items():
        found[names.index(key) if key in names else int(key)] = levels
    return found
