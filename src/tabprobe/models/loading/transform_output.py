"""Restoring `sklearn.set_config(transform_output="pandas")`, which a model file does not store."""

from contextlib import suppress
from itertools import pairwise
from typing import Any

from tabprobe.base.sklearn_upgrade import iterate_objects
from tabprobe.models.inspection.classes import get_pipeline_steps, is_instance, sklearn_name
from tabprobe.models.inspection.inputs import get_fitted_columns


def restore_transform_output(model: Any) -> Any:
    """Return `model`, with its transformers set to give DataFrames if they did so in training."""
    parts = list(iterate_objects(model))
    has_sparse_output = any(vars(part).get("sparse_output") is True for part in parts)
    if not has_sparse_output and any(map(_was_fitted_on_frames, parts)):
        for part in filter(_follows_global_output, parts):
            part._sklearn_output_config = {"transform": "pandas"}
    return model


def _follows_global_output(step: Any) -> bool:
    is_configurable = is_instance(step, "sklearn.base", "TransformerMixin")
    return is_configurable and not vars(step).get("_sklearn_output_config")


def _was_fitted_on_frames(pipeline: Any) -> bool:
    """Whether a step stores the output names of a transformer that by default gives an array."""
    steps = [step for step in get_pipeline_steps(pipeline) if step not in (None, "passthrough")]
    for step, next_step in pairwise(steps):
        while inner_steps := get_pipeline_steps(step):
            step = inner_steps[-1]
        if sklearn_name(step) in (None, "FunctionTransformer") or not _follows_global_output(step):
            continue
        with suppress(AttributeError, ValueError):
            expected = [name.replace(" ", "_") for name in step.get_feature_names_out()]
            if expected == [name.replace(" ", "_") for name in get_fitted_columns(next_step)]:
                return True
    return False
