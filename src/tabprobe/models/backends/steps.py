"""Which preprocessing steps can be compiled exactly.

A column of levels may go through any step that treats columns apart, because every level is tried.
A column of numbers may go only through steps whose output never falls as the number rises.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any

from tabprobe.models.backends.probing import Unsupported
from tabprobe.models.inspection.classes import has_replaced_method, sklearn_name
from tabprobe.models.inspection.provenance import ENCODERS
from tabprobe.schema.features import Feature

SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Binarizer")
IMPUTERS = ("SimpleImputer", "MissingIndicator")
SELECTORS = (
    *("VarianceThreshold", "SelectKBest", "SelectPercentile", "SelectFromModel"),
    *("RFE", "RFECV", "SequentialFeatureSelector"),
)

Sources = list[Feature | None]
"""For each input of a step, the column of numbers that it varies with, if there is one."""
Faults = dict[Any, str]
"""By column of numbers, why the steps cannot be modelled exactly for it."""


def require_exact(steps: Sequence[Any], features: Sequence[Feature], straight: bool) -> None:
    """Raises Unsupported, naming the first step that cannot be compiled.

    Args:
        steps: The transformers, in order.
        features: The columns that enter the first.
        straight: Whether numbers must also stay on a straight line, as a scorecard needs.
    """
    sources = [f if f.levels is None and f.type != "boolean" else None for f in features]
    faults: Faults = {}
    _through_all(steps, sources, straight, faults)
    for reason in faults.values():
        raise Unsupported(reason)


def find_flag_names(steps: Sequence[Any], features: Sequence[Feature], straight: bool) -> set[Any]:
    """Return the boolean columns for which `steps` are modelled only at 0 and 1, as by an encoder.

    Args:
        steps: The transformers, in order.
        features: The columns that enter the first.
        straight: Whether numbers must also stay on a straight line, as a scorecard needs.
    """
    sources = [f if f.type == "boolean" else None for f in features]
    faults: Faults = {}
    _through_all(steps, sources, straight, faults)
    return set(faults)


def _through_all(steps: Sequence[Any], sources: Sources, straight: bool, faults: Faults) -> Sources:
    for step in steps:
        sources = _through(step, sources, straight, faults)
    return sources


def _through(step: Any, sources: Sources, straight: bool, faults: Faults) -> Sources:
    """The sources of the step's outputs. A column that it cannot take is added to `faults`."""
    if isinstance(step, str) or step is None:
        return [] if step == "drop" else sources
    kind = sklearn_name(step)
    if has_replaced_method(step):
        raise Unsupported(f"the transform of its {type(step).__name__} was replaced")
    if kind == "FunctionTransformer" and step.func is None:
        return sources
    if kind == "FrozenEstimator":
        return _through(step.estimator, sources, straight, faults)
    if kind == "Pipeline":
        return _through_all([inner for _, inner in step.steps], sources, straight, faults)
    if kind == "ColumnTransformer":
        return _through_branches(step, sources, straight, faults)
    if kind not in (*SCALERS, *ENCODERS, *IMPUTERS, *SELECTORS):
        origin = "" if kind else f" from {type(step).__module__}"
        raise Unsupported(f"its Pipeline holds a {type(step).__name__}{origin}")
    if fault := _fault(step, straight):
        for number in filter(None, sources):
            faults.setdefault(number.name, f"its {kind} {fault} in {number.name!r}")
    if kind in SCALERS:
        return sources
    names = getattr(step, "feature_names_in_", [f"x{j}" for j in range(len(sources))])
    by_name = dict(zip(names, sources, strict=True))
    return [by_name.get(name) for name in step.get_feature_names_out()]


def _through_branches(step: Any, sources: Sources, straight: bool, faults: Faults) -> Sources:
    if any(weight < 0 for weight in (step.transformer_weights or {}).values()):
        raise Unsupported("its ColumnTransformer has a negative weight")
    outputs: Sources = []
    for name, inner, _ in step.transformers_:
        if chosen := [sources[j] for j in step._transformer_to_input_indices[name]]:
            outputs += _through(inner, chosen, straight, faults)
    return outputs


def _fault(step: Any, straight: bool) -> str | None:
    """What the step does to numbers that compiled code would not."""
    kind = sklearn_name(step)
    if kind in ENCODERS:
        return "finds categories among the numbers"
    if kind in IMPUTERS:
        blank = step.missing_values
        return f"reads {blank} as missing" if isinstance(blank, Real) and blank == blank else None
    if (scale := getattr(step, "scale_", None)) is not None and (scale < 0).any():
        return "reverses the order of the numbers"
    if straight and (kind == "Binarizer" or getattr(step, "clip", False)):
        return "cuts off the numbers"
    return None
