"""A threat model as docs/schema.md defines it, in exact fractions and without tabprobe's code.

A row is a dict of Fractions, category levels and None for a missing value.
"""

import ast
import math
import operator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property

import pandas as pd

BINARY_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def to_fraction(number):
    """The decimal that `number` prints as, which for a float32 is the shortest one."""
    return Fraction(str(number + 0))


def read_rows(frame, categorical):
    """The rows of `frame`. The columns named in `categorical` keep their values."""

    def read_cell(name, value):
        if pd.isna(value):
            return None
        return value if name in categorical else to_fraction(value)

    columns = [[read_cell(name, value) for value in frame[name].array] for name in frame]
    return [dict(zip(frame, values, strict=True)) for values in zip(*columns, strict=True)]


@cache
def parse_expression(text):
    return ast.parse(text, mode="eval").body


def evaluate_expression(node, row, original):
    """The value of the syntax tree `node` in three-valued logic, where None is unknown."""
    match node:
        case ast.Constant(value=value):
            return value if isinstance(value, str) else to_fraction(value)
        case ast.Name(id=name):
            return row[name]
        case ast.Call(args=[ast.Name(id=name)]):
            return original[name]
        case ast.UnaryOp():
            if (value := evaluate_expression(node.operand, row, original)) is None:
                return None
            return not value if isinstance(node.op, ast.Not) else -value
        case ast.BoolOp():
            values = [evaluate_expression(operand, row, original) for operand in node.values]
            dominant = isinstance(node.op, ast.Or)
            return dominant if dominant in values else None if None in values else not dominant
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            values = [evaluate_expression(operand, row, original) for operand in (left, right)]
            return None if None in values else BINARY_OPERATORS[type(op)](*values)
    raise NotImplementedError(ast.unparse(node))


def split_clauses(rule):
    """The syntax trees of the conditions that the text `rule` joins by `and`."""
    node = parse_expression(rule)
    return node.values if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And) else [node]


def is_violated(clause, row, original):
    return evaluate_expression(clause, row, original) is False


@dataclass
class ThreatModel:
    """The edits that a declaration allows, and their distances.

    Args:
        declaration: The mapping that the user passes as `schema`.
        reference: The reference rows. They give undeclared scales, and undeclared blanks.
        categorical: The names of the columns whose values have no order.
        norm: The name of the distance.
    """

    declaration: dict
    reference: list[dict]
    categorical: list
    norm: str

    def get_settings(self, name):
        return self.declaration.get("features", {}).get(name, {})

    @cached_property
    def formulas(self):
        features = self.declaration.get("features", {})
        return {
            name: parse_expression(settings["formula"])
            for name, settings in features.items()
            if "formula" in settings
        }

    @cached_property
    def scales(self):
        return {name: self._compute_scale(name) for name in self.reference[0]}

    @cached_property
    def nullable(self):
        """The columns in which a cell may be emptied or filled."""
        return {
            name
            for name in self.reference[0]
            if self.get_settings(name).get(
                "blank", len({row[name] is None for row in self.reference}) == 2
            )
        }

    def _compute_scale(self, name):
        settings = self.get_settings(name)
        if "scale" in settings:
            return to_fraction(settings["scale"])
        values = [row[name] for row in self.reference if row[name] is not None]
        if name in self.categorical or not values:
            return 1
        low = to_fraction(settings["min"]) if "min" in settings else min(values)
        high = to_fraction(settings["max"]) if "max" in settings else max(values)
        return high - low or 1

    def compute_distance(self, original, row):
        changes = [
            self._compute_change(name, original[name], value)
            for name, value in row.items()
            if value != original[name]
        ]
        if self.norm == "l2":
            return math.sqrt(sum(change**2 for change in changes))
        return float(max(changes, default=0) if self.norm == "linf" else sum(changes))

    def _compute_change(self, name, old, new):
        settings = self.get_settings(name)
        is_toggled = old is None or new is None
        is_categorical = name in self.categorical
        if self.norm == "l0":
            return 1
        if self.norm == "cost":
            units = 1 if is_categorical else 0 if is_toggled else abs(new - old)
            price, fee = (to_fraction(settings.get(key, 0)) for key in ("price", "fee"))
            return fee + price * units
        change = 1 if is_toggled or is_categorical else abs(new - old) / self.scales[name]
        return change * to_fraction(settings.get("cost", 1))

    def is_valid(self, original, row):
        """Whether the declaration allows the edit. Undeclared bounds and steps do not limit it."""
        edited = [name for name in row if row[name] != original[name]]
        edit_count = len([name for name in edited if name not in self.formulas])
        clauses = [c for rule in self.declaration.get("rules", ()) for c in split_clauses(rule)]
        return (
            edit_count <= self.declaration.get("max_edits", math.inf)
            and all(self._is_valid_change(name, original[name], row[name]) for name in edited)
            and all(
                row[name] == evaluate_expression(formula, row, original)
                for name, formula in self.formulas.items()
            )
            and all(
                is_violated(clause, original, original) or not is_violated(clause, row, original)
                for clause in clauses
            )
        )

    def _is_valid_change(self, name, old, new):
        settings = self.get_settings(name)
        if not settings.get("mutable", True):
            return False
        if (old is None or new is None) and name not in {*self.nullable, *self.formulas}:
            return False
        if new is None:
            return True
        if name in self.categorical:
            return new in settings.get("levels", [new])
        if "step" in settings and new % to_fraction(settings["step"]):
            return False
        # The bounds are widened to include the original value.
        if "min" in settings and new < to_fraction(settings["min"]) and (old is None or new < old):
            return False
        if "max" in settings and new > to_fraction(settings["max"]) and (old is None or new > old):
            return False
        return old is None or _is_valid_shift(settings, old, new - old)


def _is_valid_shift(settings, old, shift):
    if settings.get("direction") == ("down" if shift > 0 else "up"):
        return False
    limit = settings.get("max_change")
    if isinstance(limit, str):
        return abs(shift) <= abs(old) * Fraction(limit.removesuffix("%")) / 100
    return limit is None or abs(shift) <= to_fraction(limit)
