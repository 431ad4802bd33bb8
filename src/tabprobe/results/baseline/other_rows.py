"""A sample of the test rows that a run's own rows do not stand for.

A run draws its rows from those that its model gets right. A later model also gets some of the
others right, and on the drawn rows alone it would look worse than it is. So each run keeps the ids
of some of the others, which a run that has it as its baseline attacks as well.
"""

import numpy as np
import pandas as pd

from tabprobe.oracle.problem import Problem
from tabprobe.results.robustness import WEIGHT
from tabprobe.results.selection import AttackSet

KEPT_COLUMNS = ("label", "status", "unconfirmed_distance", "out_of_schema_distance", "lower_bound")


def misclassified_sample(problem: Problem, chosen: AttackSet, ids: pd.Index) -> pd.DataFrame | None:
    """At most as many wrong rows as were chosen, each with the share that it stands for.

    Args:
        problem: That of all test rows.
        chosen: The run's own rows.
        ids: The index of the test rows.
    """
    wrong = np.flatnonzero((chosen.test_predicted != problem.labels) & problem.criterion.in_scope)
    is_sample = chosen.sampled and chosen.start_positions is None
    if not (is_sample and chosen.truth.has_classes and len(wrong) and ids.is_unique):
        return None
    drawn = np.random.default_rng(problem.seed).permutation(wrong)[: len(chosen.positions)]
    table = {
        "label": pd.Index(problem.model.classes)[problem.labels[drawn]],
        "status": "already_wrong",
        problem.norm: np.nan,
        WEIGHT: len(wrong) / len(drawn) / chosen.rows_in_scope,
    }
    return pd.DataFrame(table, ids[drawn])


def attacked_sample(rows: pd.DataFrame, weights: np.ndarray, norm: str) -> pd.DataFrame:
    """The same table for such rows after they were attacked.

    Args:
        rows: Their part of a result's table.
        weights: The share that each stands for.
        norm: The run's norm.
    """
    return rows.filter([*KEPT_COLUMNS, norm]).assign(**{WEIGHT: weights})
