"""An expression as a stack program that runs over a (features, count) array."""

from collections.abc import Iterator

import numpy as np

from tabprobe.base.compiled import compiled
from tabprobe.base.struct import Flags, Floats, Ints, Struct
from tabprobe.schema.expressions import Expression
from tabprobe.schema.operators import LESS, OPERATORS, apply_operator, load_operand, round_operand

# An operator's code is its index in OPERATORS, and a leaf's code is negative.
_LEAVES = ("number", "column", "old")
_CODES = {name: code for code, name in enumerate((*_LEAVES, *OPERATORS), -len(_LEAVES))}
NUMBER, COLUMN, OLD = range(-len(_LEAVES), 0)


def _postfix(expression: Expression) -> Iterator[Expression]:
    for operand in expression.operands:
        yield from _postfix(operand)
    yield expression


class Program(Struct):
    """An expression in postfix order.

    Attributes:
        codes: Per step, its operator.
        values: Per step, its number or its column's position.
        is_float32: Per step, whether it reads a float32 column.
        depth: The most values that are on the stack at once.
    """

    codes: Ints
    values: Floats
    is_float32: Flags
    depth: int

    @classmethod
    def of(cls, expression: Expression) -> Program:
        """Compile an expression."""
        steps = list(_postfix(expression))
        codes = np.array([_CODES[step.operator] for step in steps])
        depth = np.cumsum(np.where(codes <= OLD, 1, -1)).max()
        return cls(
            codes=codes,
            values=np.array([step.value for step in steps], float),
            is_float32=np.array([step.is_float32 for step in steps], bool),
            depth=depth,
        )

    @compiled
    def run(self, batch: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """The value for each candidate, as an edit of `origin`. A condition gives 1 or 0."""
        count, top = batch.shape[1], -2
        stack = np.empty((2 * self.depth, count))
        for step, code in enumerate(self.codes):
            top += 2 if code <= OLD else -2
            if code > OLD:
                apply_operator(stack, top, code)
                continue
            value = self.values[step]
            fixed = origin[int(value)] if code == OLD else value
            for i in range(count):
                stack[top, i] = batch[int(value), i] if code == COLUMN else fixed
            load_operand(stack, top, self.is_float32[step])
        if self.codes[-1] < LESS:
            round_operand(stack, top)
        return stack[0]
