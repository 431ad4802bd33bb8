"""Valid edits of many training rows at once, each within the radius and with no jump."""

import numpy as np

from tabprobe.defenses.jumps import is_jump
from tabprobe.defenses.training import Training
from tabprobe.schema.decimals import is_beyond, is_within

SHRINKING_PASSES = 4
MAX_STRETCH = 100


def random_edits(training: Training, random: np.random.Generator) -> np.ndarray:
    """One edit of each row, drawn from `random`. Few columns change in most, and many in some."""
    schema, rows = training.schema, training.originals
    low, high = schema.bounds(rows)
    half_step = schema.grid.steps / 2
    values = low - half_step + (high - low + 2 * half_step) * random.random(rows.shape)
    allowed = schema.editable & ~is_jump(schema, rows, values)
    most = max(1, min(schema.editable.sum(), schema.max_edits or np.inf))
    counts = np.rint((most + 0.49) ** random.random((len(rows), 1)))
    order = (random.random(rows.shape) + ~allowed).argsort(axis=1).argsort(axis=1)
    return shortened(training, np.where(allowed & (order < counts), values, rows))


def stretched(training: Training, edited: np.ndarray) -> np.ndarray:
    """Edits that go the same way as the `edited` rows, but about as far as the radius allows."""
    rows = training.originals
    sizes = training.metric(rows, edited)[:, None]
    factors = np.divide(training.radius, sizes, out=np.ones_like(sizes), where=sizes > 0)
    return shortened(training, rows + (edited - rows) * np.minimum(factors, MAX_STRETCH))


def shortened(training: Training, edited: np.ndarray) -> np.ndarray:
    """The `edited` rows less their jumps, made valid and scaled down into the radius, or undone."""
    rows, metric, radius = training.originals, training.metric, training.radius
    edited = np.where(is_jump(training.schema, rows, edited), rows, edited)
    for attempt in range(SHRINKING_PASSES + 1):
        training.regions.project(edited)
        sizes = metric(rows, edited)[:, None]
        if attempt == SHRINKING_PASSES or not (too_large := is_beyond(sizes, radius)).any():
            break
        # Fees do not shrink with the rest, so later passes overshoot.
        shares = 0.99 * 0.7**attempt * radius / np.where(too_large, sizes, 1)
        scales = (metric.changes(rows, edited) > 0) & ~is_jump(training.schema, rows, edited)
        edited = np.where(too_large & scales, rows + (edited - rows) * shares, edited)
    return np.where(is_within(sizes, radius), edited, rows)
