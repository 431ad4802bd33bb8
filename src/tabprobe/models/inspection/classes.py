"""Recognising a step or an estimator by its class, without importing its library.

A class name or an attribute proves nothing: other libraries and users reuse scikit-learn's.
"""

import inspect
import sys
from typing import Any

LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "tabprobe")
PREDICTION_METHODS = frozenset({"transform", "predict", "predict_proba", "decision_function"})
# A subclass can override these without changing what its base class computes.
NEUTRAL_METHODS = frozenset({"get_params", "set_params", "score", "get_feature_names_out"})


def is_instance(model: Any, module: str, name: str) -> bool:
    """`isinstance` without importing a library that the user has not."""
    return module in sys.modules and isinstance(model, getattr(sys.modules[module], name))


def is_onnx(model: Any) -> bool:
    """Whether `model` is an ONNX graph that `load_model` returned."""
    return is_instance(model, "tabprobe.models.loading.onnx_graph", "Onnx")


def library_of(model: Any) -> str:
    """The top-level package that defines the class of `model`, or "" if no module exports it."""
    return _get_package(type(model))


def sklearn_name(part: Any) -> str | None:
    """The name of a scikit-learn class. A subclass has none, as it may act in a way of its own."""
    return type(part).__name__ if library_of(part) == "sklearn" else None


def resolve_sklearn_name(step: Any) -> str | None:
    """Like `sklearn_name`, but a subclass that overrides no method has its base class's name."""
    base = _resolve_library_class(step)
    return base.__name__ if base and _get_package(base) == "sklearn" else None


def has_library_behavior(step: Any) -> bool:
    """Whether `step` is an instance of a class in LIBRARIES, with no method overridden."""
    return _resolve_library_class(step) is not None


def has_replaced_method(step: Any) -> bool:
    """Whether one of PREDICTION_METHODS was assigned on the instance `step`."""
    return not PREDICTION_METHODS.isdisjoint(getattr(step, "__dict__", ()))


def get_pipeline_steps(model: Any) -> list[Any]:
    """Return the steps of a scikit-learn Pipeline or a subclass, and [] for any other `model`."""
    is_pipeline = is_instance(model, "sklearn.pipeline", "Pipeline")
    return [step for _, step in model.steps] if is_pipeline else []


def _get_package(cls: type) -> str:
    is_exported = getattr(sys.modules.get(cls.__module__), cls.__name__, None) is cls
    return cls.__module__.partition(".")[0] if is_exported else ""


def _resolve_library_class(step: Any) -> type | None:
    """Return the nearest library class of `step`, or None if one of its methods is overridden."""
    if has_replaced_method(step):
        return None
    defined_names: set[str] = set()
    for cls in type(step).__mro__:
        if _get_package(cls) in LIBRARIES:
            overridden = (name for name in defined_names - NEUTRAL_METHODS if hasattr(cls, name))
            # A class that is built on a mixin defines these without overriding anything.
            is_custom = not PREDICTION_METHODS.isdisjoint(defined_names) or "fit" in defined_names
            return None if is_custom or any(overridden) else cls
        defined_names.update(name for name in vars(cls) if _is_method(cls, name))
    return None


def _is_method(cls: type, name: str) -> bool:
    """scikit-learn itself adds a `set_*_request` descriptor to each subclass."""
    is_generated = name.startswith("__") or name.endswith("_request")
    return not is_generated and inspect.isroutine(vars(cls)[name])
