"""Rules as the clauses that the oracle, the solvers and the validity check enforce.

As in an SQL CHECK constraint, a comparison that reads a missing value is unknown, and only a
false clause is violated. Negations are moved down to the comparisons, and each of those is joined
by `or` to a test for its missing values, so that a clause needs only two-valued logic.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tabprobe.schema.expressions import Expression, join, negate
from tabprobe.schema.features import Feature
from tabprobe.schema.schema import Schema


@dataclass(frozen=True)
class RuleClause:
    """One of the conditions that a rule joins by `and`. It is waived if the original violates it.

    Args:
        rule: The text of the rule.
        condition: Gives 0 for a row that violates the clause.
        on_values: The same for a row without missing values.
    """

    rule: str
    condition: Expression
    on_values: Expression

    def is_violated(self, rows: np.ndarray, origin: np.ndarray | None = None) -> np.ndarray:
        """Per encoded row, whether it violates the clause as an edit of `origin`, or unedited."""
        return self.condition.evaluate(rows, origin) == 0


def split_rules(schema: Schema) -> tuple[RuleClause, ...]:
    """The clauses of all rules of `schema`. Compiled code and the solvers index this sequence."""
    clauses = []
    for text, rule in schema.rules.items():
        for on_values in _get_operands(_push_negation(rule, is_negated=False), "and"):
            clauses.append(RuleClause(text, _allow_missing(on_values, schema.features), on_values))
    return tuple(clauses)


def count_violated_rules(clauses: Sequence[RuleClause], rows: np.ndarray) -> np.ndarray:
    """Per unedited row of `rows`, the number of rules of which it violates one of the `clauses`."""
    violations: dict[str, np.ndarray] = {}
    for clause in clauses:
        violations[clause.rule] = clause.is_violated(rows) | violations.get(clause.rule, False)
    return sum(violations.values(), np.zeros(len(rows), int))


def _get_operands(condition: Expression, operator: str) -> Iterator[Expression]:
    """The operands of a chain of `operator`, however it is nested."""
    if condition.operator != operator:
        yield condition
        return
    for operand in condition.operands:
        yield from _get_operands(operand, operator)


def _push_negation(condition: Expression, is_negated: bool) -> Expression:
    """The negation normal form of `condition`, or of its negation if `is_negated`."""
    if condition.is_negation:
        return _push_negation(condition.operands[0], not is_negated)
    if condition.operator not in ("and", "or"):
        return negate(condition) if is_negated else condition
    operator = "and" if (condition.operator == "and") != is_negated else "or"
    return join(operator, *(_push_negation(side, is_negated) for side in condition.operands))


def _allow_missing(condition: Expression, features: Sequence[Feature]) -> Expression:
    """A `condition` in negation normal form, made true wherever its value is unknown."""
    if not _get_nullable_cells(condition, features):
        return condition
    if condition.operator == "and":
        return join("and", *(_allow_missing(side, features) for side in condition.operands))
    alternatives = []
    nullable_cells: dict[Expression, None] = {}
    for operand in _get_operands(condition, "or"):
        if operand.operator == "and":
            alternatives.append(_allow_missing(operand, features))
        elif _is_change_test(operand) and _get_nullable_cells(operand, features):
            alternatives.append(_expand_change_test(operand))
        else:
            alternatives.append(operand)
            nullable_cells |= dict.fromkeys(_get_nullable_cells(operand, features))
    return join("or", *alternatives, *(negate(_build_presence_test(c)) for c in nullable_cells))


def _get_nullable_cells(expression: Expression, features: Sequence[Feature]) -> list[Expression]:
    """The `column` and `old` leaves of `expression` that can hold a missing value."""
    if expression.operator in ("column", "old"):
        feature = features[int(expression.value)]
        return [expression] if feature.has_missing or feature.blank else []
    return [cell for side in expression.operands for cell in _get_nullable_cells(side, features)]


def _build_presence_test(cell: Expression) -> Expression:
    return join("<=", cell, cell)


def _is_change_test(literal: Expression) -> bool:
    """Whether `literal` is `x == old(x)` or `x != old(x)`, or the negation of one."""
    comparison = literal.operands[0] if literal.is_negation else literal
    if comparison.operator not in ("==", "!="):
        return False
    left, right = comparison.operands
    return {left.operator, right.operator} == {"column", "old"} and left.value == right.value


def _expand_change_test(literal: Expression) -> Expression:
    """Such a test is never unknown, because emptying or filling a cell changes it."""
    comparison = literal.operands[0] if literal.is_negation else literal
    are_missing = (negate(_build_presence_test(cell)) for cell in comparison.operands)
    is_unchanged = join("or", join("==", *comparison.operands), join("and", *are_missing))
    requires_change = (comparison.operator == "!=") != literal.is_negation
    return negate(is_unchanged) if requires_change else is_unchanged
