"""Rules as decision trees, in which breaking the rule leads to a forbidden leaf.

A comparison that involves several variables is no question of this kind. It is taken to come out
whichever way suits the rule, which only admits more rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tabprobe.attacks.exact.bnb.variables import Variables, is_straight
from tabprobe.schema.expressions import Expression

MAX_LEAVES = 128


@dataclass(frozen=True, eq=False)
class Branch:
    """A question about one variable. Each side is a Branch, or whether the rule holds there."""

    condition: Expression
    variable: int
    sides: tuple[Branch | bool, Branch | bool]
    leaves: int


Tree = Branch | bool


def rule_trees(rule: Expression, variables: Variables) -> Iterator[Branch]:
    """The trees that stand for a rule. A part that is too large to write out has none."""
    if rule.operator == "and":
        for part in rule.operands:
            yield from rule_trees(part, variables)
        return
    tree = _tree(rule, True, (False, True), variables)
    if isinstance(tree, Branch) and tree.leaves <= MAX_LEAVES:
        yield tree


def _tree(
    condition: Expression, wanted: bool, sides: tuple[Tree, Tree], variables: Variables
) -> Tree:
    """Leads to `sides[1]` where the condition is true. `wanted` is what the rule needs of it."""
    kind, operands = condition.operator, condition.operands
    if sides[0] is sides[1]:
        return sides[0]
    moved = {int(variables.owner[j]) for j in condition.columns if variables.moving[j]}
    variable = min(moved, default=0)
    crosses_once = kind in ("<", "<=") and is_straight(
        Expression("-", operands=operands), variables.moving
    )
    if not moved or (len(moved) == 1 and (crosses_once or not variables.ordered[variable])):
        leaves = sum(side.leaves if isinstance(side, Branch) else 1 for side in sides)
        return Branch(condition, variable, sides, leaves)
    if condition.is_negation:
        return _tree(operands[0], not wanted, (sides[1], sides[0]), variables)
    if kind in ("==", "!="):
        each, kind = ("<=", "and") if kind == "==" else ("<", "or")
        operands = Expression(each, operands=operands), Expression(each, operands=operands[::-1])
    if kind in ("and", "or"):
        second = _tree(operands[1], wanted, sides, variables)
        sides = (sides[0], second) if kind == "and" else (second, sides[1])
        return _tree(operands[0], wanted, sides, variables)
    return sides[wanted]
