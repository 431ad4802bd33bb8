"""The split thresholds of tree models that cannot be compiled."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tabprobe.models.inspection.classes import is_instance, is_onnx
from tabprobe.models.inspection.provenance import steps_with_inputs


def read_thresholds(model: Any, columns: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return the column index of each split, and the largest value on its lower side.

    Args:
        model: Any fitted model. Only the ONNX graphs and CatBoost models in it count.
        columns: The columns that it reads, in its order.
    """
    column_indices = {name: index for index, name in enumerate(columns)}
    splits = [
        (column_indices[inputs[index].column], threshold)
        for step, inputs in steps_with_inputs(model, columns)
        for index, threshold in _read_step_thresholds(step)
        if inputs[index].intact and inputs[index].column is not None
    ]
    indices, thresholds = np.array(splits, float).reshape(-1, 2).T
    return indices.astype(int), thresholds


def _read_step_thresholds(step: Any) -> Iterable[tuple[int, float]]:
    if is_onnx(step):
        return step.session.description.thresholds
    if is_instance(step, "catboost", "CatBoost"):
        return ((index, value) for index, values in step.get_borders().items() for value in values)
    return ()
