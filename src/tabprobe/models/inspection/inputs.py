"""Which columns a model reads, in what order, and what it hands them on to."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from tabprobe.base.errors import InputError, listed
from tabprobe.models.inspection.classes import (
    get_pipeline_steps,
    is_instance,
    library_of,
    resolve_sklearn_name,
)
from tabprobe.models.signature import get_signature

__all__ = [
    "booster_of",
    "expected_columns",
    "inner_estimators",
    "input_columns",
    "is_instance",
    "library_of",
]

ENSEMBLES = ("Voting", "Stacking", "Bagging", "AdaBoost", "OneVsRest", "OneVsOne", "OutputCode")


def expected_columns(model: Any, table_columns: Iterable[Any] | None = None) -> list[str]:
    """The column names in the model's signature, or else those that it was fitted on, if any.

    Args:
        model: Any model.
        table_columns: If given, optional columns that are not among these are omitted.
    """
    signature = get_signature(model, table_columns)
    return signature.names if signature and signature.names else get_fitted_columns(model)


def get_fitted_columns(model: Any) -> list[str]:
    """The names of the columns that a model was fitted on, or none if it does not know them."""
    if is_instance(model, "lightgbm", "Booster"):
        names = model.feature_name()
    else:
        attributes = ("feature_names_in_", "feature_names_", "feature_names")
        found: Iterator[Any] = (getattr(model, attribute, None) for attribute in attributes)
        names = next((list(names) for names in found if pd.api.types.is_list_like(names)), [])
    if not names and not hasattr(model, "estimators_features_"):  # Bagging hands on arrays.
        firsts = get_pipeline_steps(model)[:1]
        names = next(map(expected_columns, firsts or inner_estimators(model)), [])
    # Boosters number the columns of an array. For other models, "0" is a name like any other.
    is_booster = library_of(model) in ("xgboost", "lightgbm", "catboost")
    numbered = all(
        name == f"Column_{j}" or (is_booster and name == str(j)) for j, name in enumerate(names)
    )
    return [] if numbered else names


def input_columns(model: Any, frame: pd.DataFrame) -> list[Any]:
    """The columns of `frame` that the model reads, in the model's order."""
    expected = expected_columns(model, frame.columns)
    if not expected:
        count = _column_count(model) or frame.shape[1]
        if count != frame.shape[1]:
            advice = "Leave out any others, with dataset.drop for a file"
            if count > frame.shape[1]:
                advice = (
                    "Add the missing columns or, if the model was trained on encoded columns "
                    "(one-hot, for example), pass a Pipeline that includes the encoder"
                )
            raise InputError(
                f"the model expects {count} unnamed columns, but the table has {frame.shape[1]}: "
                f"{listed(frame.columns)}. {advice}"
            )
        return list(frame.columns)
    exact = {str(name): name for name in frame}
    loose = {_loosely(name): name for name in frame}
    exact = {text.replace(" ", "_"): name for text, name in exact.items()} | exact
    found = [exact.get(name, loose.get(_loosely(name))) for name in expected]
    uses = Counter(found)
    pairs = zip(expected, found, strict=True)
    if missing := [name for name, own in pairs if own is None or uses[own] > 1]:
        raise InputError(f"the model expects columns that the table lacks: {listed(missing)}")
    return found


def _column_count(model: Any) -> int | None:
    if is_instance(model, "xgboost", "Booster"):
        return model.num_features()
    if is_instance(model, "lightgbm", "Booster"):
        return model.num_feature()
    return getattr(model, "n_features_in_", None)


def _loosely(name: Any) -> str:
    """LightGBM stores names with underscores for spaces, and exports change case and padding."""
    return re.sub(r"\s", "_", str(name)).strip("_").casefold()


def booster_of(model: Any) -> Any:
    """The XGBoost or LightGBM Booster inside a wrapper, and any other model as it is."""
    if is_instance(model, "xgboost", "XGBModel"):
        return model.get_booster()
    return model.booster_ if is_instance(model, "lightgbm", "LGBMModel") else model


def inner_estimators(model: Any) -> Iterator[Any]:
    """The fitted estimators that a wrapper hands its rows to; none for any other model.

    Wrappers are scikit-learn's searches, calibrators, target transformers, threshold and frozen
    estimators, and its voting, stacking, bagging and multi-class ensembles.
    """
    if (kind := resolve_sklearn_name(model)) is None:
        return
    own = vars(model)
    if kind == "FrozenEstimator":
        yield model.estimator
    elif "best_estimator_" in own:
        yield model.best_estimator_
    elif kind == "TransformedTargetRegressor":
        yield model.regressor_
    elif "calibrated_classifiers_" in own:
        yield from (fold.estimator for fold in model.calibrated_classifiers_)
    elif kind.startswith(ENSEMBLES):
        yield from own.get("estimators_", ())
    elif kind.startswith(("FixedThreshold", "TunedThreshold", "SelfTraining")):
        yield own.get("estimator_", model.estimator)
