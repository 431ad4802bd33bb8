"""Noticing that an XGBoost model was trained with a number in place of missing cells.

Neither a Booster nor its file records that number, but two things show it. Read as missing, it
makes the model fit the labels better. And XGBoost learns a direction for missing cells only in
columns that had some in training, so these columns should have blanks in the table too.
"""

import json
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, listed
from tabprobe.models.backends.critical_values import SENTINELS
from tabprobe.models.classifier import Classifier
from tabprobe.models.inspection.inputs import booster_of
from tabprobe.models.loading.xgboost_models import xgboost_predict

# In standard errors of the gain in log-loss: enough alone, and enough beside the trees' evidence.
CLEAR_GAIN, NO_CLEAR_LOSS = 3, -1


def refuse_unstated_missing(
    classifier: Classifier, frame: pd.DataFrame, truth: np.ndarray | None
) -> None:
    """Raises an InputError if some number in `frame` seems to have meant "missing" in training.

    Args:
        classifier: An XGBoost model that does not know its `missing`.
        frame: Rows of the columns that it reads.
        truth: Their class positions. Without those, only the trees can show it.
    """
    model, inputs = classifier.original, pd.DataFrame(classifier.feed(frame))
    numbers = np.flatnonzero([pd.api.types.is_numeric_dtype(kind) for kind in inputs.dtypes])
    cells = inputs.iloc[:, numbers].to_numpy(float, na_value=np.nan)
    marks = [mark for mark in SENTINELS if (mark <= 0 or mark >= 99) and (cells == mark).any()]
    if not marks:
        return
    unexplained = np.isin(numbers, _learned_directions(model)) & ~np.isnan(cells).any(axis=0)
    for mark in marks:
        holds = (cells == mark).any(axis=0)
        explains = unexplained.any() and holds[unexplained].all()
        if truth is None:
            is_likely = explains
        else:
            gains = _losses(model, inputs, truth, np.nan) - _losses(model, inputs, truth, mark)
            least = NO_CLEAR_LOSS if explains else CLEAR_GAIN
            is_likely = gains.any() and gains.sum() / np.linalg.norm(gains) > least
        if is_likely:
            raise InputError(
                f"the model seems to have been trained with {mark} as a missing value (in "
                f"{listed(frame.columns[numbers[holds]], 3)}), which XGBoost does not record; set "
                f"model.missing={mark}, or model.missing=nan if it was not "
                "(in Python, tabprobe.trained_with(model, missing=...))"
            )


def _losses(model: Any, inputs: pd.DataFrame, truth: np.ndarray, missing: float) -> np.ndarray:
    margins = xgboost_predict(booster_of(model), inputs, margin=True, missing=missing)
    margins = margins.astype(float).reshape(len(inputs), -1)
    if margins.shape[1] == 1:
        margins = np.hstack([np.zeros_like(margins), margins])
    return np.logaddexp.reduce(margins, axis=1) - margins[np.arange(len(truth)), truth]


def _learned_directions(model: Any) -> np.ndarray:
    """The columns where some splits send missing cells left and others send them right."""
    learner = json.loads(booster_of(model).save_raw("json"))["learner"]["gradient_booster"]
    sides: tuple[set[int], set[int]] = set(), set()
    for tree in learner.get("gbtree", learner)["model"].get("trees", ()):
        nodes = zip(tree["split_indices"], tree["default_left"], tree["left_children"], strict=True)
        for column, goes_left, child in nodes:
            if child >= 0:
                sides[goes_left].add(column)
    return np.array(sorted(sides[0] & sides[1]), int)
