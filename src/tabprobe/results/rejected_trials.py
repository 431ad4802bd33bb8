"""Querying a model that raises an error on some trial values."""

from collections.abc import Callable

import numpy as np

from tabprobe.base.errors import InputError, ModelError


def call_or_none(query: Callable[[], np.ndarray]) -> np.ndarray | None:
    try:
        return query()
    except InputError as error:
        if isinstance(error, ModelError) and error.is_outage:
            raise
        return None


def predict_accepted_prefix(
    predict: Callable[[np.ndarray], np.ndarray | None], indices: np.ndarray, values: np.ndarray
) -> list[int]:
    """Return the labels of the leading `indices`, up to the first value that the model rejects.

    A model that validates its inputs accepts an interval, whose end is found by bisection. Each
    trial is sent about twice at most.

    Args:
        predict: Returns the labels of some trials, or None if the model rejects any of them.
        indices: Trials that edit the same column in the same direction.
        values: Their sorted values of that column.
    """
    if (all_labels := predict(indices)) is not None:
        return list(all_labels)
    labels: list[int] = []
    end = len(indices) if len(np.unique(values)) > 1 else 0
    middle = 1  # If the first value is rejected, as all negative ones may be, so are the others.
    while len(labels) < middle < end:
        if (accepted_labels := predict(indices[len(labels) : middle])) is None:
            end = middle
        else:
            labels.extend(accepted_labels)
        middle = (len(labels) + end) // 2
    return labels
