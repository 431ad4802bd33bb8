"""Fitting a user's estimator afresh, with the settings that gave the fitted one."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tabprobe.base.errors import InputError, blamed_on
from tabprobe.models.inspection.classes import get_pipeline_steps
from tabprobe.models.inspection.inputs import inner_estimators, is_instance, library_of
from tabprobe.models.inspection.layers import CALIBRATOR, SEARCHES, THRESHOLDS, sklearn_name
from tabprobe.models.training import boosters

Fit = Callable[[Any, np.ndarray], Any]
"""Takes inputs in the form that the model was fitted on and their outcomes, and gives a model."""

FOLDS = 5


def require_refittable(model: Any) -> None:
    """Raise an InputError unless `fitter` takes the model."""
    is_booster = any(is_instance(model, name, "Booster") for name in ("xgboost", "lightgbm"))
    is_estimator = hasattr(model, "fit") and hasattr(model, "get_params")
    if not (is_booster or is_estimator or _is_our_network(model)):
        raise InputError(
            "retraining needs a model that can be fitted again: a scikit-learn estimator or "
            "Pipeline, a model of XGBoost, LightGBM or CatBoost, or a network trained here"
        )
    if is_instance(_last_step(model), "sklearn.base", "OutlierMixin"):
        raise InputError("retraining needs a model that learns from labels; this one does not")


def fitter(model: Any, seed: int) -> Fit:
    """What fits new models like this one.

    Args:
        model: A fitted estimator, a Booster of XGBoost or LightGBM, or a network trained here.
        seed: Takes the place of a `random_state` of None.
    """
    if is_instance(model, "xgboost", "Booster"):
        return partial(boosters.trained_like_xgboost, model)
    if is_instance(model, "lightgbm", "Booster"):
        return partial(boosters.trained_like_lightgbm, model)
    if _is_our_network(model):
        return partial(_trained_further, model, seed)

    def fit(inputs: Any, outcomes: np.ndarray) -> Any:
        with blamed_on(f"cannot copy the settings of the {type(model).__name__}"):
            fresh = _for_fresh_fit(_unfitted(model), seed)
        fresh.fit(inputs, outcomes, **_fit_arguments(model))
        return fresh

    return fit


def _is_our_network(model: Any) -> bool:
    return library_of(model) == "tabprobe" and hasattr(model, "recipe")


def _trained_further(model: Any, seed: int, inputs: Any, outcomes: np.ndarray) -> Any:
    from tabprobe.models.backends.torch.optimiser import seeded

    fresh = copy.deepcopy(model)
    rows = fresh.schema.encode(inputs, unknown_as_missing=True)
    with seeded(seed):
        fresh.recipe.train(fresh.network, rows, np.searchsorted(fresh.classes_, outcomes))
    return fresh


def _unfitted(model: Any) -> Any:
    """A copy with the settings that fitting chose: a search's best, and where boosting stopped."""
    from sklearn.base import clone

    kind = sklearn_name(model)
    if kind in (*SEARCHES, "FrozenEstimator"):
        return _unfitted(next(inner_estimators(model)))
    if kind in (*THRESHOLDS, CALIBRATOR):
        settings = model.get_params(deep=False) | _with_folds(model)
        return type(model)(**settings | {"estimator": _unfitted(next(inner_estimators(model)))})
    if get_pipeline_steps(model):
        *transformers, (name, last) = model.steps
        steps = [(own, clone(step, safe=False)) for own, step in transformers]
        settings = model.get_params(deep=False) | {"steps": [*steps, (name, _unfitted(last))]}
        return type(model)(**settings)
    return boosters.unfitted(model) if boosters.is_estimator(model) else clone(model)


def _with_folds(wrapper: Any) -> dict[str, Any]:
    """A wrapper round a frozen model had rows of its own, for which folds now stand in."""
    settings = wrapper.get_params(deep=False)
    is_prefit = isinstance(settings.get("cv"), str)
    if not (is_prefit or sklearn_name(wrapper.estimator) == "FrozenEstimator"):
        return {}
    changes = {"cv": FOLDS, "ensemble": False, "refit": True}
    return {name: value for name, value in changes.items() if name in settings}


def _for_fresh_fit(estimator: Any, seed: int) -> Any:
    changes: dict[str, Any] = {}
    for key, value in estimator.get_params().items():
        name = key.rpartition("__")[2]
        if name == "memory":  # It is a folder of pickles, which fitting would load.
            changes[key] = None
        elif name == "random_state" and value is None:
            changes[key] = seed
        elif name == "cv" and isinstance(value, str):  # Its members were fitted beforehand.
            changes[key] = FOLDS
        elif sklearn_name(value) == "FrozenEstimator" and hasattr(value, "predict"):
            changes[key] = _unfitted(value)
    return estimator.set_params(**changes) if changes else estimator


def _fit_arguments(model: Any) -> dict[str, Any]:
    """LightGBM is told of categories in `fit`, so its settings do not hold them."""
    if sklearn_name(model) in (*SEARCHES, *THRESHOLDS, CALIBRATOR, "FrozenEstimator"):
        is_passed_on = sklearn_name(model) not in THRESHOLDS
        return _fit_arguments(next(inner_estimators(model))) if is_passed_on else {}
    if get_pipeline_steps(model):
        name, last = model.steps[-1]
        return {f"{name}__{key}": value for key, value in _fit_arguments(last).items()}
    if is_instance(model, "lightgbm", "LGBMModel"):
        return boosters.lightgbm_categories(model.booster_)
    return {}


def _last_step(model: Any) -> Any:
    return _last_step(model.steps[-1][1]) if get_pipeline_steps(model) else model
