"""What the attacker's own labelled rows suggest before the first query."""

from dataclasses import dataclass

import numpy as np

from tabprobe.base.compiled import compiled
from tabprobe.base.searching import count_below
from tabprobe.oracle.problem import Problem

MAX_ROWS = 4_000
MAX_CELLS = 2**21


@dataclass(frozen=True)
class Priors:
    """Statistics of the attacker's rows.

    Args:
        sorted_columns: Each column's values, sorted. Models split, and bend, where the data lies.
        rank_sums: Per class and column, the sum of the ranks, centred and scaled to unit variance.
        counts: Per class, its number of rows.
    """

    sorted_columns: np.ndarray
    rank_sums: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> Priors:
        """From the first of a problem's attacker's rows."""
        count = min(MAX_ROWS, max(100, MAX_CELLS // problem.originals.shape[1]))
        columns = np.ascontiguousarray(problem.attacker_rows[:count].T)
        labels = problem.attacker_labels[:count]
        ordered = np.sort(columns, axis=1)
        ranks = _centred_ranks(columns, ordered)
        members = labels[:, None] == np.arange(len(problem.model.classes))
        return cls(ordered, (ranks @ members).T, members.sum(axis=0))

    def slopes(self, label: int, goal: np.ndarray) -> np.ndarray:
        """Per column, how much higher the goal classes rank than the true one; about 1 in size."""
        gap = self.rank_sums[goal].sum(axis=0) / max(1, self.counts[goal].sum())
        gap = (gap - self.rank_sums[label] / max(1, self.counts[label])).round(9)
        return gap / max(np.sqrt(np.mean(gap**2)), 1e-9)


@compiled
def _centred_ranks(columns: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    ranks = np.zeros(columns.shape)
    for j in range(len(columns)):
        present = count_below(ordered[j], np.inf)
        for i, value in enumerate(columns[j]):
            if not np.isnan(value):
                ranks[j, i] = doubled_rank(ordered[j], value) - present
        ranks[j] /= max(ranks[j].std(), 1e-9)
    return ranks


@compiled
def doubled_rank(ordered: np.ndarray, value: float) -> int:
    """Twice the middle rank among ties, which is always an integer."""
    return count_below(ordered, value) + count_below(ordered, np.nextafter(value, np.inf))
