"""Partitioning of rows into requests, such that no row's answer depends on the other rows."""

from collections.abc import Iterator
from itertools import batched

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype


def split_into_batches(frame: pd.DataFrame, max_rows: int) -> Iterator[list[int]]:
    """Yield the row indices of each request, with at most `max_rows` in each.

    A server infers a column's dtype from the whole request: pandas reads `null` as NaN beside text
    and as None on its own, and makes floats of the integers beside it. So within a request, a
    column other than floats is `null` in every row or in none, as it is for a single row.
    """
    is_missing = frame.isna().to_numpy()
    column_indices = [
        index
        for index in np.flatnonzero(is_missing.any(axis=0))
        if infer_dtype(frame.iloc[:, index]) not in ("floating", "decimal")
    ]
    indices_by_pattern: dict[bytes, list[int]] = {}
    for row_index, pattern in enumerate(is_missing[:, column_indices]):
        indices_by_pattern.setdefault(pattern.tobytes(), []).append(row_index)
    for indices in indices_by_pattern.values():
        yield from map(list, batched(indices, max_rows, strict=False))
