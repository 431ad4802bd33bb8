"""The operators of rules and formulas, with the decimal semantics of `schema.decimals`.

They work in place on a stack with one array column per candidate. An operand takes two rows: its
values at `top`, and their errors at `top + 1`.
"""

import numpy as np

from tabprobe.base.compiled import inlined, internal
from tabprobe.schema.decimals import get_error, read_float32, round_to_decimal, subtract

OPERATORS = ("+", "-", "*", "/", "**", "<", "<=", "==", "!=", "and", "or")
ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, LESS, AT_MOST, EQUAL, UNEQUAL, AND, OR = range(11)
CONDITIONS = OPERATORS[LESS:]


@inlined
def load_operand(stack: np.ndarray, top: int, is_float32: bool) -> None:
    """Read the cells in row `top` of `stack` as decimals, and fill in their errors."""
    for i in range(stack.shape[1] if is_float32 else 0):
        stack[top, i] = read_float32(stack[top, i])
    for i in range(stack.shape[1]):
        stack[top + 1, i] = get_error(stack[top, i])


@inlined
def round_operand(stack: np.ndarray, top: int) -> None:
    """Round the values in row `top` of `stack`, so that 0.1 + 0.2 gives the float of 0.3."""
    for i in range(stack.shape[1]):
        stack[top, i] = round_to_decimal(stack[top, i], stack[top + 1, i])


@inlined
def apply_operator(stack: np.ndarray, top: int, code: int) -> None:
    """Replace the operand at `top` by the result of `OPERATORS[code]` on it and the next one.

    A condition gives 1 or 0, and every comparison with NaN gives 0. Each group of operators has
    its own loop, so that it vectorises.
    """
    count = stack.shape[1]
    if code <= SUBTRACT:
        sign = -1.0 if code == ADD else 1.0
        for i in range(count):
            error = stack[top + 1, i] + stack[top + 3, i]
            value = subtract(stack[top, i], sign * stack[top + 2, i], error)
            stack[top, i] = value
            stack[top + 1, i] = _add_rounding_error(value, error)
    elif code == MULTIPLY:
        for i in range(count):
            left, right = stack[top, i], stack[top + 2, i]
            error = abs(right) * stack[top + 1, i] + abs(left) * stack[top + 3, i]
            stack[top, i] = left * right
            stack[top + 1, i] = _add_rounding_error(left * right, error)
    elif code == DIVIDE:
        for i in range(count):
            value = stack[top, i] / stack[top + 2, i]
            error = (stack[top + 1, i] + abs(value) * stack[top + 3, i]) / abs(stack[top + 2, i])
            stack[top, i] = value
            stack[top + 1, i] = _add_rounding_error(value, error)
    elif code == POWER:
        for i in range(count):
            base, exponent = stack[top, i], stack[top + 2, i]
            relative_error = abs(exponent / base) * stack[top + 1, i]
            if stack[top + 3, i]:
                relative_error += abs(np.log(abs(base))) * stack[top + 3, i]
            value = base**exponent
            stack[top, i] = value
            stack[top + 1, i] = _add_rounding_error(value, abs(value) * relative_error)
    elif code <= UNEQUAL:
        if_less = 1.0 * (code != EQUAL)
        if_equal = 1.0 * (code == AT_MOST or code == EQUAL)  # noqa: SIM109
        if_greater = 1.0 * (code == UNEQUAL)
        for i in range(count):
            gap = subtract(stack[top, i], stack[top + 2, i], stack[top + 1, i] + stack[top + 3, i])
            stack[top, i] = if_less * (gap < 0) + if_equal * (gap == 0) + if_greater * (gap > 0)
            stack[top + 1, i] = 0.0
    else:
        min_true_count = 2.0 if code == AND else 1.0
        for i in range(count):
            true_count = 1.0 * (stack[top, i] != 0) + 1.0 * (stack[top + 2, i] != 0)
            stack[top, i] = 1.0 * (true_count >= min_true_count)
            stack[top + 1, i] = 0.0


@internal
def _add_rounding_error(value: float, error: float) -> float:
    """The total error of the result `value`, given the `error` that its operands propagate."""
    error += get_error(value)
    return error if error < np.inf else 0.0
