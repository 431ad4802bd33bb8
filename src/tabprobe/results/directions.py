"""The verdict in numbers: who can get from which decision to which, within a size of edit."""

from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tabprobe.base.statistics import wilson
from tabprobe.schema.decimals import is_beyond, is_within

if TYPE_CHECKING:
    from tabprobe.results.result import Result

# With more classes than this, the rows of each are too few, and a verdict on each too long.
MAX_SOURCES = 4
MAX_EXAMPLES = 6
COUNTS = ["rows", "evaded", "unconfirmed", "proven"]


def source_groups(labels: np.ndarray) -> list[tuple[Any, np.ndarray]]:
    """Each class with the positions of its rows or, if there are many, None with all positions.

    Args:
        labels: The class of each row.
    """
    codes, classes = pd.factorize(labels)
    if len(classes) > MAX_SOURCES:
        return [(None, np.arange(len(labels)))]
    return [(label, np.flatnonzero(codes == code)) for code, label in enumerate(classes)]


def round_sizes(size: float) -> list[float]:
    """1, 2, 5 and 10 times the power of ten at or below `size`."""
    return [float(f"{digit}e{int(np.floor(np.log10(size)))}") for digit in (1, 2, 5, 10)]


def round_size(distances: np.ndarray) -> float:
    """A round size near the median evasion; infinite without any.

    Args:
        distances: The size of each row's evasion, which is infinite where none was found.
    """
    if not len(found := distances[np.isfinite(distances)]):
        return np.inf
    if not (middle := float(np.quantile(found, 0.5, method="lower"))):
        return 0.0
    # Evasions come in clusters, and a size just short of the first would show none of them.
    enough = [size for size in round_sizes(middle) if is_within(found, size).mean() >= 1 / 4]
    return min(enough, key=lambda size: abs(np.log(size / middle)))


def direction_table(result: Result, size: float) -> pd.DataFrame:
    """A line for each class that was attacked, the most evaded first. `Result.directions` has more.

    Args:
        result: The evaluation.
        size: The largest edit that counts.
    """
    attacked, states, lines = np.flatnonzero(result.attacked), _states(result, size), []
    for source, own in source_groups(result.rows["label"].to_numpy(object)[attacked]):
        rows = attacked[own]
        targets = tuple(compress(result.model.classes, result.criterion.goals[rows].any(axis=0)))
        repeated = None if result.starts is None else result.rows.index[rows]
        counts = _counts(states[rows], repeated)
        share = counts[1] / counts[0]
        lines.append((source, targets, share, *wilson(share, counts[0]), *counts))
    table = pd.DataFrame(lines, columns=["source", "targets", "share", "low", "high", *COUNTS])
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _states(result: Result, size: float) -> np.ndarray:
    """Per row, whether it is evaded, unconfirmed, and proven to hold."""
    evaded, fooled = is_within(result.distances, size), is_within(result.accuracy.fooled_at, size)
    bounds = np.asarray(result.rows.get("lower_bound", 0.0))
    proven = ~fooled & is_beyond(bounds, size)
    is_unconfirmed = is_within(result.rows.get("unconfirmed_distance", np.nan), size)
    return np.column_stack([evaded, is_unconfirmed & ~evaded, proven])


def _counts(states: np.ndarray, repeated: pd.Index | None) -> tuple[int, ...]:
    """A row that was attacked from several starts is one row, and any of them may evade it."""
    if repeated is not None:
        by_row = pd.DataFrame(states).groupby(pd.factorize(repeated)[0])
        evaded, unconfirmed = by_row.any().to_numpy().T[:2]
        states = np.column_stack([evaded, unconfirmed & ~evaded, by_row.all()[2]])
    return len(states), *states.sum(axis=0).tolist()
