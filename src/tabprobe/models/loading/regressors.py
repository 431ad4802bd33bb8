"""Telling regressors from classifiers, and refusing settings that do not fit the kind."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, ModelError
from tabprobe.models.classifier import CLASSES_SETTING, Classifier, checked_answer
from tabprobe.models.inspection.inputs import booster_of, inner_estimators, is_instance, library_of
from tabprobe.models.inspection.layers import SEARCHES, sklearn_name
from tabprobe.models.loading.labelling import clearly_better
from tabprobe.models.loading.onnx_graph import Onnx
from tabprobe.models.loading.xgboost_models import gives_raw_margins, objective
from tabprobe.schema.bands import BANDS_SETTING, GOAL_FORMS, Bands

# More distinct whole numbers than this are a quantity, unless the labels account for them.
MAX_CLASSES = 20
ASK_FOR_GOAL = f"say what its prediction must do with `goal`, as in {GOAL_FORMS}"
CLASSIFYING = (
    *("binary", "multi:", "reg:logistic"),  # XGBoost
    *("multiclass", "cross_entropy", "custom"),  # LightGBM, besides "binary"
    *("Logloss", "CrossEntropy", "MultiClass", "Focal"),  # CatBoost
)


def refuse_regressor(model: Any) -> None:
    """Raises an InputError if the model was trained to predict a quantity or a rank."""
    if sign := _sign_of_regression(model):
        raise InputError(f"the model is a regressor ({sign}); {ASK_FOR_GOAL}")


def refuse_quantities(model: Any, answer: np.ndarray, labels: Collection[Any]) -> None:
    """Raises an InputError if a model that states no classes seems to predict a quantity.

    Args:
        model: A function, a torch module or a Booster.
        answer: What it gave for some rows.
        labels: The distinct labels of the tables.
    """
    if hasattr(model, "as_score"):  # A torch module's single output is read as a logit.
        is_single = model.outputs == 1 and not model.gives_labels
        may_be_binary = model.may_be_logits or model.network.gives_probabilities
    elif answer.size == len(answer) and answer.dtype.kind in "iuf":
        found = set(answer.ravel().tolist())
        are_classes = len(found) <= MAX_CLASSES or found <= {*labels, *range(len(labels))}
        is_single = (answer % 1 != 0).any() or not (are_classes or len(found) == len(labels))
        may_be_binary = gives_raw_margins(model) or ((answer >= 0) & (answer <= 1)).all()
        if isinstance(model, Onnx) and model.has_linear_output:
            may_be_binary = False
    else:
        return
    if is_single and (len(labels) > 2 or not (labels or may_be_binary)):
        raise InputError(
            f"the model gives one number for each row, like a regressor; {ASK_FOR_GOAL}. "
            f"If it is a classifier, list its classes in {CLASSES_SETTING}"
        )


def validate_logits(classifier: Classifier, frame: pd.DataFrame, truth: np.ndarray) -> None:
    """Raise an InputError if a network's single output estimates the 0/1 label, not its log-odds.

    Args:
        classifier: The model. Only ONNX graphs and torch modules are tested.
        frame: Rows of the columns that it reads.
        truth: Their class indices.
    """
    model = classifier.original
    if isinstance(model, Onnx):
        is_logit = not classifier.probabilities
    else:
        is_logit = hasattr(model, "as_score") and not model.network.gives_probabilities
    if not is_logit or classifier.answers_labels or len(classifier.classes) != 2:
        return
    function = classifier.decide if isinstance(model, Onnx) else model.as_score(False)
    try:
        outputs = checked_answer(function, frame)
    except ModelError:  # Reference rows may have missing values that the model does not accept.
        return
    if outputs.size != len(frame):
        return
    outputs = outputs.ravel().astype(float)
    if np.mean((outputs - truth) ** 2) < truth.var() and clearly_better(
        outputs > 0.5, outputs > 0, truth
    ):
        raise InputError(
            "the model's output estimates the label itself, like a regressor, and fits it "
            f"clearly better above 0.5 than above 0, as a logit would; {ASK_FOR_GOAL}. "
            f"If it is a logit, list its classes in {CLASSES_SETTING}"
        )


def require_one_score(
    model: Any, answer: np.ndarray, are_probabilities: bool, bands: Bands
) -> None:
    """Raises an InputError unless the model gives one score, which the bands can divide.

    Args:
        model: Any model.
        answer: A (rows, outputs) array of its probabilities if it has any, or else of its answers.
        are_probabilities: Which of the two that is.
        bands: The ranges that the user's `bands` or `goal` describe.
    """
    classes, width = len(getattr(model, "classes_", ())), answer.shape[1]
    setting = "`goal`" if bands.goals else BANDS_SETTING
    if classes and bands.goals:
        raise InputError(f"`goal` is for a regressor; for a classifier, use {BANDS_SETTING}")
    if answer.dtype.kind not in "iuf" or (classes and not are_probabilities):
        raise InputError(f"{setting} needs a score, but the model gives only labels")
    if width > 1 and (width > 2 or bands.goals or not np.allclose(answer.sum(axis=1), 1, 1e-3)):
        raise InputError(
            f"{setting} needs one score for each row, but the model gives {width}; "
            "pass a function that picks one"
        )
    if width == 2 and not bands.is_of_probability:
        raise InputError(
            f"{setting} must divide a probability, so its edges lie between 0 and 1 and end at 1"
        )
    if (highest := answer[:, -1].max()) > bands.top + 1e-6 * abs(bands.top):
        raise InputError(
            f"{setting} ends at {bands.top:g}, but the model gives a score of {highest:g}; "
            "the last edge may be inf"
        )


def _sign_of_regression(model: Any) -> str | None:
    if is_instance(model, "sklearn.pipeline", "Pipeline"):
        return _sign_of_regression(model[-1])
    if sklearn_name(model) in (*SEARCHES, "FrozenEstimator"):
        return _sign_of_regression(next(inner_estimators(model)))
    if isinstance(model, Onnx):
        return "its graph predicts a quantity and no label" if model.is_regressor else None
    if len(getattr(model, "classes_", ())):
        return None
    if loss := get_objective(booster_of(model)):
        return None if loss.startswith(CLASSIFYING) else f"its objective is {loss}"
    return type(model).__name__ if is_instance(model, "sklearn.base", "RegressorMixin") else None


def get_objective(booster: Any) -> str | None:
    """Return the objective of an XGBoost, LightGBM or CatBoost `booster`, or else None."""
    if is_instance(booster, "xgboost", "Booster"):
        return objective(booster)
    if is_instance(booster, "lightgbm", "Booster"):
        return booster.dump_model(num_iteration=1).get("objective", "custom")
    if library_of(booster) == "catboost":
        return booster.get_all_params().get("loss_function")
    return None
