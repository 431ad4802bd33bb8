"""The way from an encoded row to the numbers that a model's estimator computes with."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tabprobe.models.backends.probing import Probe
from tabprobe.models.backends.steps import find_flag_names, require_exact
from tabprobe.models.classifier import Classifier, Function
from tabprobe.models.inspection.categories import (
    get_internal_encoder,
    trained_categories,
    with_categories,
)
from tabprobe.models.inspection.classes import library_of
from tabprobe.models.inspection.layers import Layers
from tabprobe.schema.schema import Schema


def probe_inputs(
    classifier: Classifier, schema: Schema, absent_is_missing: bool = False, straight: bool = False
) -> Probe:
    """What the model's steps make of each column. Raises Unsupported unless that can be compiled.

    Args:
        classifier: The model.
        schema: Its columns.
        absent_is_missing: Whether the estimator takes what a sparse matrix leaves out as missing.
        straight: Whether the steps must keep numbers on a straight line.
    """
    layers = Layers.of(classifier.original)
    features = schema.features[: len(schema.inputs)]
    require_exact(layers.steps, features, straight)
    flag_names = find_flag_names(layers.steps, features, straight)
    numbers = behind_steps(partial(_as_numbers, layers.estimator, absent_is_missing), classifier)
    return Probe.of(lambda rows: numbers(schema.decode(rows)), schema.features, flag_names)


def behind_steps(function: Callable[[Any], Any], classifier: Classifier) -> Function:
    """A function of the table's rows, from one of what the model's estimator is handed."""
    layers = Layers.of(classifier.original)
    return lambda frame: function(layers.transform(classifier.feed(frame)))


def _as_numbers(estimator: Any, absent_is_missing: bool, inputs: Any) -> np.ndarray:
    """The matrix that the library computes with, given what the estimator is handed."""
    if get_internal_encoder(estimator) is not None:
        return np.asarray(estimator._preprocess_X(inputs, reset=False), float)
    is_integer_array = getattr(inputs, "dtype", np.dtype(float)).kind in "iu"
    if is_integer_array and library_of(estimator) == "lightgbm":
        inputs = inputs.astype(np.float32)
    if sparse.issparse(inputs):
        stored, dense = inputs.tocoo(), np.full(inputs.shape, np.nan if absent_is_missing else 0.0)
        dense[stored.row, stored.col] = stored.data
        return dense
    if not isinstance(inputs, pd.DataFrame):
        return np.asarray(inputs, float)
    if library_of(estimator) in ("xgboost", "lightgbm"):  # The others read a category's value.
        inputs = with_categories(inputs, trained_categories(estimator, inputs)).copy(deep=False)
        for name in inputs.select_dtypes("category"):
            inputs[name] = inputs[name].cat.codes.where(inputs[name].notna())
    return inputs.to_numpy(float, na_value=np.nan)
