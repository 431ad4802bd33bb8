"""Classifiers whose `predict` returns margins or probabilities instead of labels."""

from functools import partial
from typing import Any

import numpy as np

from tabprobe.models.classifier import Function
from tabprobe.models.inspection.classes import get_pipeline_steps, has_library_behavior, is_instance
from tabprobe.models.inspection.inputs import booster_of
from tabprobe.models.loading.regressors import get_objective

MARGINS_NOTE = (
    "The model's predict returns margins, so its answer is the class with the highest margin or, "
    "if there is one margin, the second class above 0."
)


def predicts_margins(model: Any) -> bool:
    """Whether the `predict` of `model` is known to return margins, whatever their range.

    That holds for LightGBM with a custom objective, and for CatBoost's base class.
    """
    if not has_library_behavior(model):
        return False
    if steps := get_pipeline_steps(model):
        return predicts_margins(steps[-1])
    if is_instance(model, "catboost", "CatBoost"):
        return len(model.classes_) > 0 and not is_instance(model, "catboost", "CatBoostClassifier")
    booster = booster_of(model)
    return is_instance(booster, "lightgbm", "Booster") and get_objective(booster) == "custom"


def get_margin_function(model: Any) -> Function:
    """Return the `predict` of a `model` that `predicts_margins`, without LightGBM's warning."""
    estimator = (get_pipeline_steps(model) or [model])[-1]
    if is_instance(estimator, "lightgbm", "LGBMClassifier"):
        return partial(model.predict, raw_score=True)
    return model.predict


def are_scores(answer: np.ndarray, classes: np.ndarray) -> bool:
    """Whether the `answer` of a model that states its `classes` holds scores, not labels."""
    if answer.dtype.kind != "f":
        return False
    width = answer.size // len(answer)
    is_fraction = (answer % 1 != 0) & ~np.isin(answer, classes)
    return max(width, 2) == len(classes) and bool(is_fraction.any())
