"""A fitted model taken apart: the steps before its estimator, and the wrappers that follow it."""

from dataclasses import dataclass, replace
from typing import Any

from tabprobe.models.backends.probing import Unsupported
from tabprobe.models.inspection.classes import has_replaced_method, sklearn_name
from tabprobe.models.inspection.inputs import inner_estimators

__all__ = ["CALIBRATOR", "SEARCHES", "THRESHOLDS", "Layers", "sklearn_name"]

SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
THRESHOLDS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")
CALIBRATOR = "CalibratedClassifierCV"


@dataclass(frozen=True)
class Layers:
    """The parts of a model, in the order that a row meets them.

    Args:
        steps: The transformers before the estimator.
        estimator: What computes the margin.
        wrappers: The calibrators and thresholds that turn the margin into an answer.
    """

    steps: tuple[Any, ...]
    estimator: Any
    wrappers: tuple[Any, ...] = ()

    @classmethod
    def of(cls, model: Any) -> Layers:
        """Raises Unsupported where the parts would not add up to the model's own answer."""
        kind = sklearn_name(model)
        if has_replaced_method(model):
            raise Unsupported("its predict was replaced")
        if kind == "Pipeline":
            inner = cls.of(model[-1])
            return replace(inner, steps=(*(step for _, step in model.steps[:-1]), *inner.steps))
        if kind in (*SEARCHES, "FrozenEstimator"):
            return cls.of(next(inner_estimators(model)))
        if kind in (*THRESHOLDS, CALIBRATOR):
            inner = cls.of(_wrapped(model))
            return replace(inner, wrappers=(*inner.wrappers, model))
        return cls((), model)

    def transform(self, inputs: Any) -> Any:
        """What the estimator is handed when the model is handed `inputs`."""
        for step in self.steps:
            if step not in ("passthrough", None):
                inputs = step.transform(inputs)
        return inputs


def _wrapped(wrapper: Any) -> Any:
    inner = list(inner_estimators(wrapper))
    if (count := len(inner)) > 1:
        raise Unsupported(f"its {CALIBRATOR} averages {count} models (ensemble=False keeps one)")
    if len(wrapper.classes_) > 2:
        raise Unsupported(f"its {CALIBRATOR} calibrates each of several classes apart")
    return inner[0]
