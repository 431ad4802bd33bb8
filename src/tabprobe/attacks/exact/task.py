"""One row's proof as every solver sees it: what to show, by when, and what is known so far."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tabprobe.base.clock import working_seconds
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Search
from tabprobe.schema.criterion import Way
from tabprobe.schema.decimals import is_beyond, is_within
from tabprobe.schema.distance import Distance
from tabprobe.schema.expressions import Expression

GAP = 1e-4
"""A row counts as the minimum once no row can be closer by this share of its distance."""

Margin = tuple[np.ndarray, float]
"""Weights over the engine's outputs and an offset, which together must come to 0 or more."""


@dataclass
class Task:
    """The state that the solvers share while they work on one row.

    Args:
        problem: All rows.
        oracle: That of this row. It keeps the best valid evasion.
        deadline: When to stop, in `working_seconds`.
        within: A distance at which a yes or a no is enough, if there is one.
        warm_start: A search for a first evasion. It is run once, when a solver needs one.
        stops_beyond: Whether a bound above `within` is all that is wanted.
        relaxed: The rules and dependent columns that a solver had to leave free.
    """

    problem: Problem
    oracle: Oracle
    deadline: float
    within: float | None
    warm_start: Search | None
    stops_beyond: bool = False
    relaxed: set[str] = field(default_factory=set)

    @property
    def metric(self) -> Distance:
        return self.oracle.metric

    @property
    def power(self) -> int:
        """The solvers minimise the distance to this power, which under L2 is a plain sum."""
        return 2 if self.metric.power == 2 else 1

    @property
    def is_count(self) -> bool:
        """Whether distances are whole numbers, so that a better row is better by at least 1."""
        return self.problem.norm == "l0"

    @property
    def max_edits(self) -> int:
        return self.oracle.region.constraints.max_edits

    @cached_property
    def ways(self) -> list[Way]:
        """The ways to fool the model. Any one is enough."""
        return self.problem.ways(self.oracle.index)

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each column can become."""
        region = self.oracle.region
        low, high = (np.where(self._stays, region.origin, end) for end in (region.low, region.high))
        return low, high

    @cached_property
    def may_blank(self) -> np.ndarray:
        """Per column, whether its value can be emptied."""
        return self.oracle.region.may_blank & ~self._stays

    @cached_property
    def _stays(self) -> np.ndarray:
        """Marks the dependent columns that no edit of this row can change."""
        region, stays = self.oracle.region, np.zeros(len(self.oracle.best), bool)
        movable = set(region.movable.tolist())
        for dependent, follows in zip(region.constraints.dependents, region.follows, strict=True):
            stays[dependent.column] = not follows or movable.isdisjoint(dependent.causes.tolist())
        return stays

    def own(self, expression: Expression) -> Expression:
        """A rule or a formula with this row's values in the place of `old(...)`."""
        return expression.for_origin(self.oracle.region.origin)

    def is_over(self) -> bool:
        """Whether time has run out, or the run was stopped."""
        return not self.oracle.budget or working_seconds() >= self.deadline

    def is_tight(self, bound: float) -> bool:
        """Whether a lower bound shows that the oracle's row is the minimum, or that none exists."""
        return bool(bound >= self.oracle.distance * (1 - 2 * GAP))

    def is_decided(self, bound: float) -> bool:
        """Whether the question of `within` has its answer."""
        if self.within is None:
            return False
        return bool(is_beyond(bound, self.within) or is_within(self.oracle.distance, self.within))

    def is_beyond(self, bound: float) -> bool:
        """Whether a lower bound is past all edits that anything is asked about."""
        return self.stops_beyond and self.within is not None and bool(is_beyond(bound, self.within))

    def find_evasion(self) -> None:
        """Run the warm start, unless that was done."""
        search, self.warm_start = self.warm_start, None
        if search:
            search(self.oracle)

    def get_violated_clauses(self, row: np.ndarray) -> set[int]:
        """The indices in `Problem.clauses` of the enforced clauses that `row` violates."""
        region = self.oracle.region
        return {
            index
            for index, clause in enumerate(self.problem.clauses)
            if region.enforced[index] and clause.is_violated(row[None], region.origin)
        }


@dataclass(frozen=True)
class Finding:
    """What a solver learnt under the constraints that it covers.

    Args:
        bound: No valid edit smaller than this fools the model.
        optimum: The closest row that it found. It may break a constraint that was left out.
    """

    bound: float
    optimum: np.ndarray | None = None
