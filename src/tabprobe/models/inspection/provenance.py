"""Following a table's columns through Pipelines and wrappers, to the steps that read them."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from tabprobe.models.inspection.classes import (
    get_pipeline_steps,
    has_library_behavior,
    is_instance,
    resolve_sklearn_name,
)
from tabprobe.models.inspection.inputs import inner_estimators

ENCODERS = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
IMPUTERS = ("SimpleImputer", "KNNImputer", "IterativeImputer")


@dataclass(frozen=True)
class Input:
    """One input of a step.

    Args:
        name: What the step before calls it.
        column: The table's column that it comes from, or None for a computed one.
        intact: Whether it is sure to hold that column's own values still.
        imputers: The imputers that it has been through.
    """

    name: Any = None
    column: Any = None
    intact: bool = True
    imputers: tuple[Any, ...] = ()


Inputs = list[Input]
Walk = Generator[tuple[Any, Inputs], None, Inputs]


def steps_with_inputs(model: Any, columns: Sequence[Any]) -> Iterator[tuple[Any, Inputs]]:
    """Each plain step and estimator in `model`, whose own inputs are `columns`, in its order."""
    names = _names_in(model) or columns
    return _walk(model, [Input(*pair) for pair in zip(names, columns, strict=False)])


def _walk(step: Any, inputs: Inputs) -> Walk:
    """Yields the plain steps inside `step`, and returns its outputs."""
    if step is None or isinstance(step, str):
        return [] if step == "drop" else inputs
    if pipeline_steps := get_pipeline_steps(step):
        inputs = inputs if has_library_behavior(step) else _mark_modified(inputs)
        for inner in pipeline_steps:
            inputs = yield from _walk(inner, inputs)
        return inputs
    if is_instance(step, "imblearn.base", "SamplerMixin"):  # It is skipped at predict time.
        return inputs
    inputs = _aligned(step, inputs)
    if members := list(inner_estimators(step)):
        subsets = getattr(step, "estimators_features_", [range(len(inputs))] * len(members))
        for member, subset in zip(members, subsets, strict=False):
            outputs = yield from _walk(member, [inputs[j] for j in subset])
        return outputs
    if resolve_sklearn_name(step) in ("ColumnTransformer", "FeatureUnion"):
        return _named(step, (yield from _side_by_side(step, inputs)))
    yield step, inputs
    return _outputs(step, inputs)


def _side_by_side(step: Any, inputs: Inputs) -> Walk:
    """The branches of a ColumnTransformer or a FeatureUnion."""
    outputs = []
    for name, inner, *selection in getattr(step, "transformers_", None) or step.transformer_list:
        places = step._transformer_to_input_indices[name] if selection else range(len(inputs))
        chosen = [inputs[j] for j in places]
        own = (yield from _walk(inner, chosen)) if chosen else []
        if place := getattr(step, "output_indices_", {}).get(name):
            width = place.stop - place.start
            own = own if len(own) == width else [Input()] * width
        outputs += own
    return outputs


def _outputs(step: Any, inputs: Inputs) -> Inputs:
    kind = resolve_sklearn_name(step)
    if kind in ENCODERS:
        return [Input()] * len(_names_out(step) or inputs)
    if kind in IMPUTERS:
        names = _names_in(step) or [f"x{j}" for j in range(len(inputs))]
        filled = {
            name: replace(own, imputers=(*own.imputers, step))
            for name, own in zip(names, inputs, strict=True)
        }
        return [filled.get(name, Input(name)) for name in _names_out(step) or names]
    if kind and hasattr(step, "get_support"):
        return [inputs[j] for j in step.get_support(indices=True)]
    if kind == "FunctionTransformer" and step.func is None:
        return inputs
    return _mark_modified(inputs)


def _mark_modified(inputs: Inputs) -> Inputs:
    return [replace(source, intact=False) for source in inputs]


def _aligned(step: Any, inputs: Inputs) -> Inputs:
    """A step that we cannot see into may have added, dropped or moved columns."""
    if names := _names_in(step):
        by_name = {own.name: own for own in inputs}
        return [by_name.get(name, Input(name)) for name in names]
    count = getattr(step, "n_features_in_", None) or len(inputs)
    return inputs if count == len(inputs) else [Input()] * count


def _named(step: Any, outputs: Inputs) -> Inputs:
    names = _names_out(step)
    if len(names) != len(outputs):
        return outputs
    return [replace(own, name=name) for own, name in zip(outputs, names, strict=True)]


def _names_in(step: Any) -> list[Any]:
    """Only scikit-learn's own are trusted: LightGBM respells them, and invents some."""
    has_lightgbm = any(is_instance(first, "lightgbm", "LGBMModel") for first in _first_steps(step))
    if has_lightgbm or not resolve_sklearn_name(step):
        return []
    return list(getattr(step, "feature_names_in_", ()))


def _first_steps(step: Any) -> Iterator[Any]:
    yield step
    members = get_pipeline_steps(step)[:1] or inner_estimators(step)
    for member in members:
        yield from _first_steps(member)


def _names_out(step: Any) -> list[Any]:
    with suppress(AttributeError, ValueError):
        return list(step.get_feature_names_out())
    return []
