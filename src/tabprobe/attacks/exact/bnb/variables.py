"""The solver's variables: each is a column or a group, with the columns that follow from it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from tabprobe.schema.expressions import Expression
from tabprobe.schema.schema import Schema


@dataclass(frozen=True)
class Variables:
    """How a schema's columns fall into variables.

    Attributes:
        columns: Per variable, the column that it sets, or the columns of its group.
        ordered: Per variable, whether it is a number. Otherwise all its values are listed.
        owner: Per column, its variable.
        moving: Per column, whether any edit can change it.
        tied: The dependent columns that move with their one cause. The others are relaxed: each
            is a variable of its own, as if an attacker could set it.
    """

    columns: list[tuple[int, ...]]
    ordered: np.ndarray
    owner: np.ndarray
    moving: np.ndarray
    tied: list[int]

    @classmethod
    def of(cls, schema: Schema, off_formula: Collection[int]) -> Variables:
        """`off_formula` holds the columns whose original is blank or differs from its formula."""
        leader = np.arange(len(schema.features))
        listed = np.array([feature.levels is not None for feature in schema.features])
        for group in map(list, schema.groups):
            leader[group], listed[group] = group[0], True
        moving, tied = schema.free.copy(), []
        relaxed: set[int] = set()
        for dependent in schema.dependents:
            j, inputs = dependent.column, [k for k in dependent.inputs if moving[k]]
            moving[j] = bool(inputs)
            if not inputs:
                continue
            # Along a number, only a straight line is sure to cross each threshold just once.
            straight = (
                j not in off_formula
                and dependent.formula is not None
                and is_straight(dependent.formula, moving)
            )
            one_cause = len(set(leader[inputs])) == 1 and not relaxed.intersection(inputs)
            if one_cause and (listed[leader[inputs[0]]] or (straight and not listed[j])):
                leader[j] = leader[inputs[0]]
                tied.append(j)
            else:
                relaxed.add(j)
        leaders, owner = np.unique(leader, return_inverse=True)
        groups = {group[0]: group for group in schema.groups}
        columns = [groups.get(j, (j,)) for j in leaders.tolist()]
        return cls(columns, ~listed[leaders], owner, moving, tied)


def is_straight(expression: Expression, moving: np.ndarray) -> bool:
    """Whether an expression is linear in a single moving column."""
    return sum(moving[j] for j in expression.columns) <= 1 and _degree(expression, moving) <= 1


def _degree(expression: Expression, moving: np.ndarray) -> int:
    """0 for a constant, 1 for a straight line, and more for anything else."""
    if not expression.operands:
        return int(expression.operator == "column" and moving[int(expression.value)])
    left, right = (_degree(operand, moving) for operand in expression.operands)
    if expression.operator in ("+", "-"):
        return max(left, right)
    if expression.operator == "*":
        return left + right
    return left + 2 * right if expression.operator == "/" else 2 * (left + right)
