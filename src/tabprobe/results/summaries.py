"""A result's evasions summed up: by the queries that they took, and by the columns they change."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tabprobe.base.statistics import median
from tabprobe.oracle.history import CHECKPOINTS

if TYPE_CHECKING:
    from tabprobe.results.result import Result


def convergence_table(result: Result) -> pd.DataFrame:
    """The table behind `result.convergence`."""
    count = np.searchsorted(CHECKPOINTS, result.rows["queries"].to_numpy().max(initial=0)) + 1
    curves = result.progress[result.attacked, :count]
    confirmed = np.isfinite(curves) & np.isfinite(result.distances[result.attacked, None])
    if not len(curves):
        curves, confirmed = np.full((1, count), np.inf), np.zeros((1, count), bool)
    summary = {
        "median_distance": np.median(curves, axis=0),
        "success_rate": confirmed.mean(axis=0),
    }
    queries = np.minimum(CHECKPOINTS[:count], result.setup.budget or CHECKPOINTS[-1])
    return pd.DataFrame({"queries": queries, **summary})


def feature_table(result: Result) -> pd.DataFrame:
    """The table behind `result.features`."""
    cheap = result.distances <= median(result.distances[result.rows["success"]])
    changes, count = result.changes[cheap], max(1, int(cheap.sum()))
    sizes = changes
    if result.norm == "cost":  # An evasion that costs nothing still goes through some columns.
        costs = result.schema.metric("cost").changes(*result.encoded)[cheap]
        sizes = np.where(costs.any(axis=1, keepdims=True), costs, changes)
    shares = sizes / sizes.sum(axis=1, keepdims=True)
    table = {
        "share_of_change": shares.sum(axis=0) / count,
        "share_of_rows": (changes > 0).sum(axis=0) / count,
    }
    used = pd.DataFrame(table, result.schema.names)[sizes.any(axis=0)]
    return used.sort_values("share_of_change", ascending=False, kind="stable")
