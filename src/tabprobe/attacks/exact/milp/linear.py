"""Expressions as linear functions of the columns' shifts from the original row."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from tabprobe.attacks.exact.milp.box import Box
from tabprobe.schema.expressions import ZERO, Expression
from tabprobe.schema.operators import CONDITIONS


class NotLinear(Exception):
    pass


@dataclass(frozen=True)
class Linear:
    slopes: dict[int, float]
    value: float
    """At the original row."""
    source: Expression = ZERO

    def __neg__(self) -> Linear:
        negated = Expression("-", operands=(ZERO, self.source))
        return Linear({j: -slope for j, slope in self.slopes.items()}, -self.value, negated)

    def at(self, row: np.ndarray) -> float:
        """Its value in the same floating-point steps as the oracle takes."""
        return float(self.source.evaluate(row[None])[0])

    def is_whole(self, box: Box) -> bool:
        """Whether it varies, and only ever in whole numbers."""
        steps = [box.schema.is_integer[j] and slope % 1 == 0 for j, slope in self.slopes.items()]
        return bool(steps) and all(steps) and self.value % 1 == 0

    def get_resolution(self, box: Box) -> float:
        """A number that divides all its values in `box`, or 0 if a column has no step.

        So `self < 0` is the same as `self + resolution <= 0`, which a solver can express.
        """
        steps = box.schema.grid.steps
        terms = [Fraction(repr(self.value))] if math.isfinite(self.value) else []
        for j, slope in self.slopes.items():
            if not (steps[j] and math.isfinite(slope)):
                return 0.0
            factors = map(float, (steps[j], box.decimal_origin[j]))
            terms += [Fraction(f"{slope:.15g}") * Fraction(repr(factor)) for factor in factors]
        denominator = math.lcm(*(term.denominator for term in terms))
        return math.gcd(*(int(term * denominator) for term in terms)) / denominator


def difference(left: Expression, right: Expression, box: Box) -> Linear:
    source = Expression("-", operands=(left, right))
    return replace(_linear(source, box), source=source)


def is_linear(expression: Expression, box: Box) -> bool:
    try:
        _linear(expression, box)
    except NotLinear:
        return False
    return True


def _has_missing_constant(expression: Expression) -> bool:
    """Whether its arithmetic includes `old` of a missing value, so that it is always NaN."""
    if expression.operator in CONDITIONS:
        return False
    return math.isnan(expression.value) or any(map(_has_missing_constant, expression.operands))


def _linear(expression: Expression, box: Box) -> Linear:
    kind, columns = expression.operator, list(expression.columns)
    value = float(expression.evaluate(box.origin[None])[0])
    reads_missing = np.isnan(box.origin[columns]).any() or _has_missing_constant(expression)
    if np.isnan(value) and not reads_missing:
        raise NotLinear
    if np.isnan(value) or not any(map(box.has_room, columns)):
        return Linear({}, value)
    if kind == "column" and not box.schema.nominal[columns[0]]:
        return Linear({columns[0]: 1.0}, value)
    if kind not in ("+", "-", "*", "/") or np.isinf(value):
        raise NotLinear
    left, right = (_linear(operand, box) for operand in expression.operands)
    if right.slopes and (kind == "/" or (kind == "*" and left.slopes)):
        raise NotLinear
    by_kind = {"+": (1, 1), "-": (1, -1), "*": (right.value, left.value)}
    scales = (1 / right.value, 0) if kind == "/" else by_kind[kind]
    slopes: Counter[int] = Counter()
    for side, scale in zip((left, right), scales, strict=True):
        slopes.update({j: scale * slope for j, slope in side.slopes.items()})
    return Linear({j: slope for j, slope in slopes.items() if slope}, value)
