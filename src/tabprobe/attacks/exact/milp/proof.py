"""Solving one row on HiGHS, until the bound meets the best row or time runs out."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tabprobe.attacks.exact.milp import scorecard, trees
from tabprobe.attacks.exact.milp.box import Box
from tabprobe.attacks.exact.milp.linear import is_linear
from tabprobe.attacks.exact.milp.moves import Moves
from tabprobe.attacks.exact.milp.program import Milp
from tabprobe.attacks.exact.milp.rules import RuleEncoder
from tabprobe.attacks.exact.task import GAP, Finding, Task
from tabprobe.base.clock import working_seconds
from tabprobe.schema.criterion import Way
from tabprobe.schema.distance import differs

MAX_ROUNDS = 30
# Tried in turn when the solver's rounding leaves its row just short of valid or fooling.
ROOMS = (0.0, 1e-6, 1e-4)

Bounds = tuple[np.ndarray, np.ndarray]


def prove_with_highs(task: Task, finding: Finding, reduced_box: Callable[[Task], Bounds]) -> float:
    """A lower bound under all linear rules and formulas, where that can improve on a finding.

    Args:
        task: The row.
        finding: The result of a solver that left some constraints out.
        reduced_box: Gives bounds on each column for rows that beat the oracle's.
    """
    assert finding.optimum is not None
    broken = _broken_constraints(task, finding.optimum)
    if task.is_over() or (broken and not any(broken.values())):
        task.relaxed.update(name for name, linear in broken.items() if not linear)
        return finding.bound
    proof = Proof(
        task, reduced_box(task), finding.bound, task.get_violated_clauses(finding.optimum)
    )
    return max(finding.bound, min(map(proof.bound, task.ways)))


def _broken_constraints(task: Task, row: np.ndarray) -> dict[str, bool]:
    """The rules and dependent columns that a row breaks, each with whether HiGHS can take it."""
    schema, box = task.problem.schema, Box(task, *task.bounds)
    broken = {task.problem.clauses[index].rule: True for index in task.get_violated_clauses(row)}
    followed = row[:, None].copy()
    out_of_bounds = task.oracle.region.set_dependents(followed)
    for dependent in schema.dependents:
        j, formula = dependent.column, dependent.formula
        if out_of_bounds[j, 0] or differs(followed[j, 0], row[j]):
            broken[str(schema.names[j])] = bool(formula and is_linear(task.own(formula), box))
    return broken


@dataclass
class Proof:
    """One row's programs.

    Args:
        task: The row.
        bounds: The least and the most that each column can become.
        known: A lower bound that is proven already. A row that meets it ends the work.
        clauses: The indices of those to encode. Others join once a solution violates them.
    """

    task: Task
    bounds: Bounds
    known: float = 0.0
    clauses: set[int] = field(default_factory=set)

    def bound(self, way: Way) -> float:
        """No valid row closer than this fools the model in that way."""
        lower = self.known
        for room in ROOMS:
            encoded = None
            while encoded != self.clauses:
                encoded = set(self.clauses)
                bound, settled = self._solve(way, room)
                # Extra room may cut off valid rows: it serves to find one, never to prove.
                lower = lower if room else max(lower, bound)
                if settled or self.task.is_tight(lower):
                    return lower
        return lower

    def _solve(self, way: Way, room: float) -> tuple[float, bool]:
        """A bound, and whether nothing more can be done."""
        task, oracle, bound = self.task, self.task.oracle, 0.0
        box = Box(task, *self.bounds, oracle.distance)
        moves = Moves(Milp(), box)
        leaves = self._encode(moves, way, room)
        for _ in range(MAX_ROUNDS):
            if task.is_over():
                return bound, True
            good_enough = 0 if task.is_count else (self.known * (1 + GAP) / box.scale) ** task.power
            solution = moves.milp.solve(task.deadline - working_seconds(), good_enough)
            searched_up_to = box.radius if task.is_count else box.radius * (1 - GAP)
            bound = max(bound, min(box.distance(solution.bound), searched_up_to))
            if solution.values is None:
                return bound, True
            row = moves.row(solution.values)
            fooled, refined = oracle.ask(row), moves.refine(solution.values)
            broken = task.get_violated_clauses(row)
            if not broken <= self.clauses:
                self.clauses |= broken
                return bound, False
            if refined:
                continue
            if fooled or task.relaxed or not oracle.left():
                return bound, task.is_tight(bound) or not broken
            if leaves is None or broken or not np.array_equal(oracle.asked(), row, equal_nan=True):
                break
            # These leaves tie, and the tie goes the other way.
            chosen = leaves.variables[solution.values[leaves.variables] > 0.5]
            moves.milp.require(dict.fromkeys(chosen, 1.0), high=len(chosen) - 1)
        return bound, False

    def _encode(self, moves: Moves, way: Way, room: float) -> trees.Leaves | None:
        model, schema, leaves = self.task.problem.model, moves.box.schema, None
        if model.traits.trees:
            leaves = trees.encode_trees(model.backend.forest, moves)
        for margin in way:
            if leaves:
                trees.require_margin(model.backend.forest, moves.milp, leaves, margin, room)
            else:
                scorecard.require_margin(model.backend.scorecard, moves, margin, room)
        encoder = RuleEncoder(moves, room, self.task.relaxed)
        for group in schema.groups:
            encoder.group(group, may_be_empty=group in schema.at_most_one)
        for index in sorted(self.clauses):
            clause = self.task.problem.clauses[index]
            encoder.rule(clause.rule, self.task.own(clause.condition))
        for dependent in schema.dependents:
            name = str(schema.names[dependent.column])
            if dependent.formula:
                encoder.formula(name, dependent.column, self.task.own(dependent.formula))
            elif moves.box.has_room(dependent.column) or moves.box.toggles(dependent.column):
                self.task.relaxed.add(name)
        moves.finish()
        moves.milp.require(moves.objective, high=moves.box.ceiling * (1 - GAP))
        moves.milp.variable(whole=True)  # With this, HiGHS reports a bound even if no move is left.
        return leaves
