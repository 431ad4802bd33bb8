"""The rows on which compiled code is compared with the model that it was made from."""

from collections.abc import Callable

import numpy as np

from tabprobe.base.parallel import in_chunks
from tabprobe.models.backends.base import NO_SPLITS, Splits
from tabprobe.models.backends.critical_values import critical_values, widen_to_splits
from tabprobe.schema.schema import Schema

MIN_ROWS, MAX_ROWS, MAX_CELLS = 200, 1_000, 2**17
ROWS_PER_CALL = 2_500
EDITED_SHARE = 0.2


def trial_rows(schema: Schema, sample: np.ndarray, splits: Splits = NO_SPLITS) -> np.ndarray:
    """Encoded rows that hold every level, bound and sentinel, blanks, and both sides of splits.

    A row tries a value in every column at once, so a wide table needs no more rows than a narrow
    one. Where a column has more splits than there are rows, they are drawn at random.

    Args:
        schema: The columns.
        sample: Real rows. They are tried as they are, and with some cells replaced.
        splits: Those of the model's trees, if it has any. Those beyond the bounds are tried too.
    """
    random = np.random.default_rng(0)
    required = [
        np.append(values if f.levels is None else range(len(f.levels)), [np.nan] * f.has_missing)
        for f, values in zip(schema.features, critical_values(schema), strict=True)
    ]
    affordable = int(np.clip(MAX_CELLS // len(required), MIN_ROWS, MAX_ROWS))
    count = max(affordable, *map(len, required))
    columns = []
    for j, near_splits in enumerate(critical_values(widen_to_splits(schema, splits), splits)):
        values = np.concatenate([required[j], random.permutation(near_splits), sample[:1, j]])
        columns.append(np.resize(values, count))
    critical = random.permuted(columns, axis=1).T
    real = np.resize(sample, (affordable, len(required)))
    edited = np.where(random.random(real.shape) < EDITED_SHARE, critical[:affordable], real)
    return np.concatenate([sample, critical, edited])


def answers(function: Callable[..., np.ndarray], schema: Schema, rows: np.ndarray) -> np.ndarray:
    """What a function of a DataFrame gives for encoded rows, asked in parts that fit in memory."""
    return in_chunks(lambda part: function(schema.decode(part)), rows, ROWS_PER_CALL)
