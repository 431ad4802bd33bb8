"""The smallest valid change that fools a tree ensemble or a linear model, with a proof."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tabprobe.attacks.base import Attack, as_attack
from tabprobe.attacks.exact.bnb.branching import explore
from tabprobe.attacks.exact.bnb.solver import TreeSolver
from tabprobe.attacks.exact.bnb.states import list_states
from tabprobe.attacks.exact.knapsack.solver import LinearSolver
from tabprobe.attacks.exact.task import Task
from tabprobe.base.ahead import compile_elsewhere
from tabprobe.base.clock import working_seconds
from tabprobe.base.presets import resolved_by
from tabprobe.base.settings import NonNegativeInt, UpperLimit
from tabprobe.models.model import Traits
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Certificate, Search

# Under a total time limit, a row may take this many times its even share.
SHARES = 10
# The warm start leaves this many queries for the solver's own rows.
RESERVE = 20


@dataclass(frozen=True, kw_only=True)
class Exact(Attack):
    """Finds each row's minimum by branch and bound, and proves that nothing smaller works.

    The problem is that of Kantchelian, Tygar and Joseph (2016), "Evasion and Hardening of Tree
    Ensemble Classifiers". Their mixed-integer program, on HiGHS, takes over for a row whose
    optimum breaks a rule or a formula that the branch and bound left out.

    Args:
        time_limit: Seconds for one row. After that its result is a pair of bounds.
        total_time: Seconds for all rows together, or None for no such limit.
        within: If given, a hard row only settles whether an evasion exists within this distance.
        stops_beyond: Whether every row stops once it is proven to have no evasion `within`.
        warm_start: The attack that finds an evasion for a row that is hard or stays unproven.
        warm_start_queries: The most queries that it may ask.
    """

    time_limit: UpperLimit
    total_time: UpperLimit | None = None
    within: UpperLimit | None = None
    stops_beyond: bool = False
    warm_start: Attack | None = resolved_by(as_attack)
    warm_start_queries: NonNegativeInt

    def unmet_need(self, model: Traits) -> str | None:
        if model.is_provable:
            return None
        return "a compiled tree ensemble or linear model, with no guard or vote"

    def compile_ahead(self, model: Traits, norm: str) -> None:
        if model.trees and model.is_provable:
            compile_elsewhere(list_states, explore)

    def for_gate(self, distance: float | None) -> Attack:
        return replace(self, within=distance) if self.within is None else self

    def up_to(self, distance: float) -> Attack:
        """It is run again up to three times, which together get the time of one run."""
        total_time = self.total_time and self.total_time / 3
        return replace(self, within=distance, stops_beyond=True, total_time=total_time)

    def plan(self, problem: Problem) -> Search:
        return _Proofs(self, problem)


@dataclass
class _Proofs:
    """The search for each row. What rows share is built when first needed, in each process."""

    settings: Exact
    problem: Problem

    def __reduce__(self) -> tuple[Any, ...]:
        return _Proofs, (self.settings, self.problem)

    def __call__(self, oracle: Oracle) -> dict[str, Any]:
        settings, solver = self.settings, self._solver
        share = SHARES * self._total_time / len(self.problem.originals)
        deadline = min(working_seconds() + min(settings.time_limit, share), self._end)
        warm_start = self._warm_start if settings.warm_start else None
        task = Task(
            self.problem, oracle, deadline, settings.within, warm_start, settings.stops_beyond
        )
        bound = min(_prove(solver, task), oracle.distance)
        proven = task.is_tight(bound)
        relaxed = () if proven else tuple(sorted(task.relaxed))
        return {"certificate": Certificate(bound, proven, relaxed)}

    @property
    def _total_time(self) -> float:
        return np.inf if self.settings.total_time is None else self.settings.total_time

    @cached_property
    def _end(self) -> float:
        return working_seconds() + self._total_time

    @cached_property
    def _solver(self) -> TreeSolver | LinearSolver:
        backend = self.problem.model.backend
        if backend.traits.trees:
            return TreeSolver(backend.forest)
        return LinearSolver(backend.scorecard)

    @cached_property
    def _warm_search(self) -> Search:
        assert self.settings.warm_start
        return self.settings.warm_start.prepare(self.problem)

    def _warm_start(self, oracle: Oracle) -> None:
        limit, spare = oracle.limit, oracle.left() - min(RESERVE, oracle.left() // 2)
        oracle.limit = oracle.queries + min(self.settings.warm_start_queries, spare)
        self._warm_search(oracle)
        oracle.limit = limit


def _prove(solver: TreeSolver | LinearSolver, task: Task) -> float:
    """The best lower bound. The oracle is left with the best evasion."""
    if not task.ways:  # No score at all lies in the wanted range.
        return np.inf
    finding = solver.solve(task)
    if task.is_tight(finding.bound) or task.is_beyond(finding.bound):
        return finding.bound
    task.find_evasion()
    if finding.optimum is None or task.is_tight(finding.bound) or task.is_decided(finding.bound):
        return finding.bound
    from tabprobe.attacks.exact.milp.proof import prove_with_highs

    return prove_with_highs(task, finding, solver.reduced_box)
