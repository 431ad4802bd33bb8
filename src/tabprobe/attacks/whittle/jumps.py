"""Trying the edits that have no halfway point: a blank, a filled blank and a new category."""

import numpy as np

from tabprobe.attacks.whittle.sparsifier import Sparsifier
from tabprobe.base.compiled import internal

MAX_QUERIES = 60
FILLS = 5


@internal
def try_single_jumps(sparsifier: Sparsifier) -> None:
    """Ask about such edits one at a time, blanks first, where they would beat the best row."""
    oracle, region = sparsifier.oracle, sparsifier.region
    columns = sparsifier.columns.copy()
    oracle.shuffle(columns)
    for j in columns:
        if region.may_blank[j]:
            _try(sparsifier, j, np.nan)
    stop = oracle.queries + MAX_QUERIES
    for j in columns:
        low, high = region.low[j], region.high[j]
        count = int(high - low) + 1 if region.constraints.nominal[j] else FILLS
        for k in range(count if sparsifier.jumps(j, low) else 0):
            value = region.snap(j, low + (high - low) * k / max(1, count - 1))
            if oracle.queries < stop:
                _try(sparsifier, j, value)


@internal
def _try(sparsifier: Sparsifier, j: int, value: float) -> None:
    oracle = sparsifier.oracle
    to_beat = sparsifier.total(oracle.best) if oracle.distance < np.inf else np.inf
    if 0 < sparsifier.cost(j, value) < to_beat:
        row = sparsifier.region.origin.copy()
        row[j] = value
        sparsifier.ask(row)
