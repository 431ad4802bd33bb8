"""scikit-learn's calibrators and thresholds, as functions of the margin of the estimator inside.

They are not imitated: copies of them are put round an estimator whose input is the margin itself,
and asked.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from tabprobe.models.inspection.layers import CALIBRATOR, Layers, sklearn_name

Curve = Callable[[np.ndarray], np.ndarray]


def on_margins(layers: Layers, probability: Curve, cut: float) -> tuple[Curve, Curve]:
    """A whole model's probability of its second class, and whether it answers that, by margin.

    Args:
        layers: The model.
        probability: Its estimator's probability of the second class, by margin.
        cut: The greatest margin for which the estimator answers its first class.
    """
    model = _OnMargin(layers.estimator, probability, cut)
    for wrapper in layers.wrappers:
        model = _put_round(model, wrapper)
    return (
        lambda margins: model.predict_proba(margins[:, None])[:, 1].astype(float),
        lambda margins: model.predict(margins[:, None]) == model.classes_[1],
    )


class _OnMargin(ClassifierMixin, BaseEstimator):
    """Answers as `source` does, for rows that hold nothing but the margin."""

    def __init__(self, source: Any, probability: Curve, cut: float) -> None:
        self.source, self.probability, self.cut = source, probability, cut
        self.classes_ = np.asarray(getattr(source, "classes_", (0, 1)))

    def fit(self, *_: Any) -> _OnMargin:
        """scikit-learn's wrappers take nothing that lacks this method."""
        return self

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.classes_[(rows[:, 0] > self.cut).astype(int)]

    # Wrappers choose their response by which methods there are.
    @available_if(lambda self: hasattr(self.source, "decision_function"))
    def decision_function(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, 0]

    @available_if(
        lambda self: hasattr(self.source, "predict_proba") or not hasattr(self.source, "fit")
    )
    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            second = self.probability(rows[:, 0])
        return np.column_stack([1 - second, second])


def _put_round(inner: Any, wrapper: Any) -> Any:
    wrapper = copy.copy(wrapper)
    if sklearn_name(wrapper) == CALIBRATOR:
        wrapper.calibrated_classifiers_ = [copy.copy(wrapper.calibrated_classifiers_[0])]
        wrapper.calibrated_classifiers_[0].estimator = inner
    else:
        wrapper.estimator = wrapper.estimator_ = inner
    return wrapper
