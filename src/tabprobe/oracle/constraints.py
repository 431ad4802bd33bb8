"""A schema compiled for the query loop."""

from collections.abc import Iterable

import numpy as np

from tabprobe.base.compiled import compiled
from tabprobe.base.struct import Flags, Floats, Ints, Matrix, Struct
from tabprobe.models.backends.scores import top_output
from tabprobe.models.backends.trees.batch_predict import batch_scores
from tabprobe.models.backends.trees.forest import Forest
from tabprobe.oracle.program import Program
from tabprobe.oracle.rounding import Step, step_parts
from tabprobe.schema.clauses import RuleClause, split_rules
from tabprobe.schema.distance import Distance
from tabprobe.schema.expressions import Expression
from tabprobe.schema.schema import Schema

ANY_NUMBER_OF_EDITS = 10**9


class Group(Struct):
    """Flags of which at most one is set.

    Attributes:
        columns: Their positions.
        may_be_empty: False for a one-hot group, in which exactly one is set.
    """

    columns: Ints
    may_be_empty: bool


class Clause(Struct):
    """One of the conditions that a rule joins by `and`.

    Attributes:
        program: Gives 1 where it holds.
        excess: For `<`, `<=` or `==`, the left side less the right. Otherwise nothing.
        causes: The free columns that bear on it. With all of them as they were, it holds as it did.
        reads_dependents: Whether it names a dependent column.
        number: Its row of `Region.slopes`.
    """

    program: Program
    excess: tuple[Program, ...]
    causes: Ints
    reads_dependents: bool
    number: int


class DependentFeature(Struct):
    """A column that follows others, by either a formula or a forest.

    Attributes:
        column: Its position.
        causes: The free columns that bear on it.
        formula: Its formula, or nothing.
        forest: Its learned model, or nothing.
        levels: For a learned nominal column, the level behind each output of the forest.
    """

    column: int
    causes: Ints
    formula: tuple[Program, ...]
    forest: tuple[Forest, ...]
    levels: Floats

    @compiled
    def predict(self, batch: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """The column's value for each candidate in a (features, count) array."""
        if len(self.formula):
            return self.formula[0].run(batch, origin)
        scores = batch_scores(self.forest[0], batch)
        for i in range(batch.shape[1] if len(self.levels) else 0):
            scores[0, i] = self.levels[top_output(scores, i)]
        return scores[0]


class Constraints(Struct):
    """What a schema allows, as far as it is the same for every row. Arrays are per column.

    Attributes:
        weights: What one unit of change counts.
        euclidean: L2, by which attacks tell near rows from far ones under any norm.
        nominal: Whether the column's levels have no order.
        is_integer: Whether it holds only integers or codes.
        steps: Its step, or 0 where it may take any value.
        rounding: The parts of its `Step`.
        last_level: For a nominal column, the highest code that may be chosen.
        group_of: The position of its group in `groups`, or -1.
        groups: The groups of flags.
        clauses: The clauses of the rules, in the order of `split_rules`.
        dependents: The dependent columns, each after those that it follows.
        max_edits: The most free columns that may change, or ANY_NUMBER_OF_EDITS.
        tied: The columns that can be clipped to a rule or to a formula's bounds.
        slope_count: The number of dependent columns and clauses.
    """

    weights: Floats
    euclidean: Distance
    nominal: Flags
    is_integer: Flags
    steps: Floats
    rounding: Matrix
    last_level: Floats
    group_of: Ints
    groups: tuple[Group, ...]
    clauses: tuple[Clause, ...]
    dependents: tuple[DependentFeature, ...]
    max_edits: int
    tied: Ints
    slope_count: int

    @compiled
    def step(self, j: int) -> Step:
        """How to round column `j`."""
        parts = self.rounding
        return parts[j, 0], parts[j, 1], parts[j, 2], parts[j, 3], parts[j, 4] != 0


def compile_constraints(
    schema: Schema, learned: dict[int, tuple[Forest, np.ndarray]]
) -> Constraints:
    """Turn a schema into arrays and programs.

    Args:
        schema: The threat model.
        learned: By position, what `Learner.fit` gives for each learned column.
    """
    inputs = {dependent.column: dependent.inputs for dependent in schema.dependents}
    group_of = np.full(len(schema.features), -1)
    for number, group in enumerate(schema.groups):
        group_of[list(group)] = number

    def causes(columns: Iterable[int]) -> np.ndarray:
        found: set[int] = set()
        for j in columns:
            if j in inputs:
                found.update(causes(inputs[j]))
            else:
                found.update(schema.groups[group_of[j]] if group_of[j] >= 0 else [j])
        return np.array(sorted(j for j in found if schema.free[j]), int)

    def compile_clause(number: int, clause: RuleClause) -> Clause:
        compares = clause.on_values.operator in ("<", "<=", "==")
        excess = Expression("-", operands=clause.on_values.operands)
        return Clause(
            program=Program.of(clause.condition),
            excess=(Program.of(excess),) if compares else (),
            causes=causes(clause.condition.columns),
            reads_dependents=not clause.condition.columns.isdisjoint(inputs),
            number=number,
        )

    clauses = [
        compile_clause(*pair) for pair in enumerate(split_rules(schema), len(schema.dependents))
    ]
    dependents = [
        DependentFeature(
            column=dependent.column,
            causes=causes(dependent.inputs),
            formula=(Program.of(dependent.formula),) if dependent.formula else (),
            forest=() if dependent.formula else (learned[dependent.column][0],),
            levels=np.zeros(0) if dependent.formula else learned[dependent.column][1],
        )
        for dependent in schema.dependents
    ]
    tied = {j for clause in clauses for j in clause.causes}
    tied.update(j for dependent in dependents if dependent.formula for j in dependent.causes)
    return Constraints(
        weights=schema.weights,
        euclidean=schema.metric("l2"),
        nominal=schema.nominal,
        is_integer=schema.is_integer,
        steps=schema.grid.steps,
        rounding=step_parts(schema.grid),
        last_level=np.where(schema.nominal, schema.array("high"), np.inf),
        group_of=group_of,
        groups=tuple(
            Group(columns=np.array(group), may_be_empty=number >= len(schema.one_hot))
            for number, group in enumerate(schema.groups)
        ),
        clauses=tuple(clauses),
        dependents=tuple(dependents),
        max_edits=schema.max_edits or ANY_NUMBER_OF_EDITS,
        tied=np.array([j for j in sorted(tied) if not schema.nominal[j] and group_of[j] < 0], int),
        slope_count=len(dependents) + len(clauses),
    )
