"""A small builder of mixed-integer programs for HiGHS."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import highspy
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from tabprobe.attacks.exact.task import GAP

Terms = dict[int, float]
"""A coefficient for each variable."""

# HiGHS drops smaller coefficients unasked, which can cut off valid rows.
SMALLEST_COEFFICIENT = 1e-8
OPTIONS = {
    "output_flag": False,
    "mip_rel_gap": GAP,
    "mip_abs_gap": 0.0,
    "mip_feasibility_tolerance": 1e-8,
}


@dataclass(frozen=True)
class Solution:
    values: np.ndarray | None
    bound: float
    """No solution has a lower objective; infinite when there is provably none."""


def as_matrix(rows: Sequence[Mapping[int, float]], variables: int) -> sparse.csr_array:
    """Terms as the rows of a sparse matrix."""
    values = np.fromiter(chain.from_iterable(row.values() for row in rows), float)
    columns = np.fromiter(chain.from_iterable(rows), np.int32)
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((values, columns, starts), (len(rows), variables))


class Milp:
    """Additions wait here until `solve`: HiGHS takes them one at a time in quadratic time."""

    def __init__(self) -> None:
        self.highs = highspy.Highs()
        for name, value in OPTIONS.items():
            self.highs.setOptionValue(name, value)
        self.size = 0
        self.accepted = True
        """Whether HiGHS took every part as it was given. If not, it proves nothing."""
        self._largest: list[float] = []
        self._variables: list[tuple[float, float, bool]] = []
        self._rows: list[tuple[Mapping[int, float], float, float]] = []

    def variables(
        self, count: int, low: float = 0.0, high: float = 1.0, whole: bool = False
    ) -> range:
        self._variables += [(low, high, whole)] * count
        self._largest += [max(-low, high)] * count
        self.size += count
        return range(self.size - count, self.size)

    def variable(self, low: float = 0.0, high: float = 1.0, whole: bool = False) -> int:
        return self.variables(1, low, high, whole)[0]

    def require(
        self, terms: Mapping[int, float], low: float = -np.inf, high: float = np.inf
    ) -> None:
        self._rows.append((terms, low, high))

    def require_all(
        self, matrix: sparse.sparray, low: ArrayLike = -np.inf, high: ArrayLike = np.inf
    ) -> None:
        self._pass_variables()
        matrix = sparse.csr_array(matrix)
        count = matrix.shape[0]
        tiny = np.abs(matrix.data) < SMALLEST_COEFFICIENT
        slack = np.zeros(count)
        if tiny.any():  # such a term is left out, and the limits widen by the most it could add
            lines = np.repeat(np.arange(count), np.diff(matrix.indptr))
            most = np.abs(matrix.data[tiny]) * np.array(self._largest)[matrix.indices[tiny]]
            slack = np.bincount(lines[tiny], np.nan_to_num(most), count)
            matrix.data[tiny] = 0
            matrix.eliminate_zeros()
        limits = np.asarray(low, float) - slack, np.asarray(high, float) + slack
        entries = matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        self._check(self.highs.addRows(count, *limits, *entries))

    def _check(self, status: highspy.HighsStatus) -> None:
        self.accepted &= status == highspy.HighsStatus.kOk

    def minimise(self, terms: Mapping[int, float]) -> None:
        self._pass_variables()
        costs = np.fromiter(terms.values(), float)
        self._check(self.highs.changeColsCost(len(terms), np.fromiter(terms, np.int32), costs))

    def _pass_variables(self) -> None:
        if count := len(self._variables):
            low, high, whole = np.array(self._variables, float).T.copy()
            new = np.arange(self.size - count, self.size, dtype=np.int32)
            self._check(self.highs.addVars(count, low, high))
            self._check(self.highs.changeColsIntegrality(count, new, whole.astype(np.uint8)))
            self._variables.clear()

    def _pass_rows(self) -> None:
        self._pass_variables()
        if self._rows:
            rows, low, high = zip(*self._rows, strict=True)
            self.require_all(as_matrix(rows, self.size), low, high)
            self._rows.clear()

    def solve(self, seconds: float, good_enough: float) -> Solution:
        """Stops early at a solution whose objective is at most `good_enough`."""
        self.highs.setOptionValue("objective_target", good_enough)
        self._pass_rows()
        self.highs.setOptionValue("time_limit", max(seconds, 0.0))
        if not self.accepted or self.highs.run() == highspy.HighsStatus.kError:
            return Solution(None, 0.0)
        status, info = self.highs.getModelStatus(), self.highs.getInfo()
        if status == highspy.HighsModelStatus.kInfeasible:
            return Solution(None, np.inf)
        feasible = info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible
        values = np.array(self.highs.getSolution().col_value) if feasible else None
        trusted = status.name in ("kOptimal", "kTimeLimit", "kObjectiveTarget")
        return Solution(values, max(0.0, info.mip_dual_bound) if trusted else 0.0)
