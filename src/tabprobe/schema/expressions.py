"""Rules and formulas as small trees."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from tabprobe.schema.decimals import read_decimals
from tabprobe.schema.operators import (
    CONDITIONS,
    OPERATORS,
    apply_operator,
    load_operand,
    round_operand,
)

# A longer chain of one operator becomes a balanced tree, so that it does not count as nesting.
MAX_CHAIN = 16


@dataclass(frozen=True)
class Expression:
    """A node of a rule or formula.

    Args:
        operator: `number`, `column`, `old` for a column's original value, or one of OPERATORS.
        value: The number, or the column's position.
        operands: The two sides of an operator.
        is_float32: Whether the column is stored as float32.
    """

    operator: str
    value: float = 0.0
    operands: tuple[Expression, ...] = ()
    is_float32: bool = False

    @property
    def columns(self) -> set[int]:
        """The positions of the columns whose edited values it reads."""
        own = {int(self.value)} if self.operator == "column" else set()
        return own.union(*(operand.columns for operand in self.operands))

    @property
    def depth(self) -> int:
        """How many levels the tree has."""
        return 1 + max((operand.depth for operand in self.operands), default=0)

    @property
    def is_negation(self) -> bool:
        """Whether it is `not` of the condition in its first operand."""
        return (
            self.operator == "=="
            and self.operands[0].operator in CONDITIONS
            and self.operands[1] == ZERO
        )

    def evaluate(self, rows: np.ndarray, origin: np.ndarray | None = None) -> np.ndarray:
        """Its value in decimals for each encoded row. A condition gives 1 or 0.

        Args:
            rows: The rows.
            origin: Their original, or one for each. By default they count as unedited.
        """
        stack = self._compute_operand(rows, rows if origin is None else origin)
        round_operand(stack, 0)
        return stack[0]

    def _compute_operand(self, rows: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """The values and their errors, in the layout of `schema.operators`."""
        if self.operands:
            stack = np.concatenate([side._compute_operand(rows, origin) for side in self.operands])
            apply_operator(stack, 0, OPERATORS.index(self.operator))
            return stack[:2]
        stack = np.full((2, len(rows)), self.value, float)
        if self.operator != "number":
            stack[0] = (origin if self.operator == "old" else rows)[..., int(self.value)]
        load_operand(stack, 0, self.is_float32)
        return stack

    def for_origin(self, origin: np.ndarray) -> Expression:
        """The same expression for one original, with each `old` value as a plain number."""
        if self.operator == "old":
            decimal = read_decimals(origin[int(self.value)], self.is_float32)
            return Expression("number", float(decimal))
        return replace(self, operands=tuple(part.for_origin(origin) for part in self.operands))


ZERO = Expression("number", 0.0)


def join(operator: str, *operands: Expression) -> Expression:
    """The `operands`, combined from left to right by one of OPERATORS."""
    if len(operands) > MAX_CHAIN:
        half = len(operands) // 2
        operands = join(operator, *operands[:half]), join(operator, *operands[half:])
    return reduce(lambda left, right: Expression(operator, operands=(left, right)), operands)


def negate(condition: Expression) -> Expression:
    """The expression that gives 1 where `condition` gives 0."""
    return join("==", condition, ZERO)
