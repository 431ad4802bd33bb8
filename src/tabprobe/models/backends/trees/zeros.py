"""XGBoost behind a sparse matrix, where an input of 0 is missing and may go the other way."""

import numpy as np

from tabprobe.models.backends.probing import Probe, Unsupported
from tabprobe.models.backends.trees.ensemble import Ensemble
from tabprobe.schema.schema import Schema


def require_no_stray_zero(
    ensemble: Ensemble, probe: Probe, schema: Schema, rows: np.ndarray
) -> None:
    """Raises Unsupported if a number within reach becomes a 0 that leaves its neighbours' path.

    Args:
        ensemble: The trees.
        probe: Of the steps before them.
        schema: The columns, with their bounds and grids.
        rows: Encoded rows, whose own values are within reach too.
    """
    zero_goes_right = ensemble.goes_right(ensemble.threshold, np.zeros(1))
    inputs = np.unique(
        ensemble.feature[~ensemble.leaf & (zero_goes_right != ensemble.missing_right)]
    )
    numbers = np.array([f.levels is None and f.type != "boolean" for f in schema.features])
    inputs = inputs[numbers[probe.source[inputs]] & ~probe.never_a_number[inputs]]
    if not len(inputs):
        return
    columns, limits = probe.source[inputs], np.repeat([-5e-324, 0], len(inputs))
    edges = probe.last_values(schema.features, np.tile(inputs, 2), lambda seen: seen > limits)
    before, last = edges.reshape(2, -1)  # The numbers between these two become 0.
    cells = rows[:, columns]
    low = np.fmin(schema.array("low")[columns], np.fmin.reduce(cells))
    high = np.fmax(schema.array("high")[columns], np.fmax.reduce(cells))
    first = schema.grid.first_above(columns, np.maximum(before, np.nextafter(low, -np.inf)))
    reached = (first <= np.minimum(last, high)) | ((before < cells) & (cells <= last)).any(axis=0)
    if reached.any():
        name = schema.names[columns[reached][0]]
        raise Unsupported(f"its Pipeline's sparse output makes a value of {name!r} missing")
