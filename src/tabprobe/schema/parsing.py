"""Reading rules and formulas. Nothing a user writes is ever executed."""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from tabprobe.base.errors import InputError, require_known
from tabprobe.schema.columns import positions_by_name
from tabprobe.schema.decimals import read_decimals
from tabprobe.schema.expressions import Expression, join, negate
from tabprobe.schema.features import Feature
from tabprobe.schema.grid import is_float32
from tabprobe.schema.levels import spelled_as
from tabprobe.schema.operators import CONDITIONS

MAX_LENGTH = 5_000
MAX_DEPTH = 100
MAX_TERMS = 50_000


_ARITHMETIC = {ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}


_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.In: lambda value, options: value in options,
    ast.NotIn: lambda value, options: value not in options,
}


def _number(value: float) -> Expression:
    return Expression("number", float(value))


def _has_float32_levels(feature: Feature) -> bool:
    return str(getattr(feature.dtype, "categories", feature).dtype).lower() == "float32"


def _syntax(text: str) -> tuple[ast.expr, dict[str, str]]:
    """The syntax tree, and the column name behind each alias that stands for a quoted one."""
    quoted: dict[str, str] = {}

    def alias(match: re.Match[str]) -> str:
        name = f"quoted_name_{len(quoted)}"
        quoted[name] = match[1]
        return name

    return ast.parse(re.sub(r"`([^`]*)`", alias, text).strip(), mode="eval").body, quoted


def names_in(text: str) -> set[str]:
    """The columns that an expression mentions. Mistakes in it are for `parse` to report."""
    try:
        tree, quoted = _syntax(str(text)[:MAX_LENGTH])
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return set()
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    names = (
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called
    )
    return {quoted.get(name, name) for name in names}


def parse(text: str, features: Sequence[Feature], what: str) -> Expression:
    """Read a rule or a formula.

    Args:
        text: As the user wrote it. Column names with spaces or signs go in `backticks`.
        features: The columns that it may name.
        what: `rule` or `formula`.
    """
    try:
        if not isinstance(text, str) or len(text) > MAX_LENGTH:
            raise InputError(f"it must be text of at most {MAX_LENGTH} characters")
        tree, quoted = _syntax(text)
        expression = _Reader(features, quoted).read(tree)
        if expression.depth > MAX_DEPTH:
            raise RecursionError
        if what == "rule" and expression.operator not in CONDITIONS:
            raise InputError("it compares nothing")
        return expression
    except RecursionError, MemoryError:  # Python's parser gives up with the second.
        cause = f"it nests deeper than the limit of {MAX_DEPTH} levels"
    except (ValueError, SyntaxError, OverflowError) as error:
        cause = str(getattr(error, "msg", error))
    raise InputError(f"{what} {str(text)[:200]!r}: {cause}")


class _Reader:
    def __init__(self, features: Sequence[Feature], quoted: dict[str, str]) -> None:
        self.features, self.quoted = features, quoted
        self.positions = positions_by_name(feature.name for feature in features)
        self.terms = 0

    def read(self, node: ast.expr) -> Expression:
        self._count(1)
        if column := self._column(node):
            return self._quantity(column)
        match node:
            case ast.Constant(value=int() | float() as value):
                return _number(value)
            case ast.UnaryOp(op=ast.USub()):
                return join("-", _number(0), self.read(node.operand))
            case ast.UnaryOp(op=ast.Not()):
                return negate(self.read(node.operand))
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._sum(node)
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                sides = self.read(node.left), self.read(node.right)
                return join(_ARITHMETIC[type(node.op)], *sides)
            case ast.BoolOp():
                joint = "and" if isinstance(node.op, ast.And) else "or"
                return join(joint, *map(self.read, node.values))
            case ast.Compare() if all(type(op) in _COMPARISONS for op in node.ops):
                chain = [node.left, *node.comparators]
                return join("and", *map(self._compare, chain, node.ops, chain[1:], strict=False))
            case ast.Call():
                raise InputError("functions cannot be called, other than old(column)")
        raise InputError(
            f"{ast.unparse(node)} is not a column, a number, arithmetic or a comparison"
        )

    def _count(self, terms: int) -> None:
        """A chained comparison repeats its middle, so a short text can stand for a huge tree."""
        self.terms += terms
        if self.terms > MAX_TERMS:
            raise InputError(f"written out, it passes the limit of {MAX_TERMS:,} terms")

    def _sum(self, node: ast.expr) -> Expression:
        terms = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            term = self.read(node.right)
            terms.append(term if isinstance(node.op, ast.Add) else join("-", _number(0), term))
            node = node.left
        return join("+", self.read(node), *reversed(terms))

    def _column(self, node: ast.expr) -> Expression | None:
        """The encoded cell that a column's name, or `old` of it, stands for."""
        match node:
            case ast.Name(id=name):
                kind = "column"
            case ast.Call(func=ast.Name(id="old"), args=[ast.Name(id=name)], keywords=[]):
                kind = "old"
            case _:
                return None
        name = self.quoted.get(name, name)
        require_known(name, self.positions, "column")
        index = self.positions[name]
        return Expression(kind, index, is_float32=is_float32(self.features[index]))

    def _quantity(self, column: Expression) -> Expression:
        """A column as a number. Ordered text counts as its rank, from 0."""
        feature = self.features[int(column.value)]
        if feature.levels is None:
            return column
        if all(isinstance(level, int | float) for level in feature.levels):
            self._count(len(feature.levels))
            levels = read_decimals(feature.levels, _has_float32_levels(feature))
            terms = [
                join("*", _number(level), join("==", column, _number(code)))
                for code, level in enumerate(levels)
            ]
            return join("+", join("*", _number(0), column), *terms)  # A blank stays blank.
        if feature.nominal:
            raise InputError(f"{feature.name!r} is categorical: compare it with its levels")
        return column

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Expression:
        for name, literal, flipped in ((left, right, False), (right, left, True)):
            unsigned = literal.operand if isinstance(literal, ast.UnaryOp) else literal
            is_literal = isinstance(unsigned, ast.Constant | ast.List | ast.Tuple)
            column = self._column(name) if is_literal else None
            if column and self.features[int(column.value)].levels is not None:
                return self._select_levels(column, op, literal, flipped)
        if isinstance(op, ast.In | ast.NotIn):
            if not isinstance(right, ast.List | ast.Tuple) or not right.elts:
                raise InputError("`in` needs a list of values")
            joint, each = ("or", ast.Eq()) if isinstance(op, ast.In) else ("and", ast.NotEq())
            return join(joint, *(self._compare(left, each, item) for item in right.elts))
        a, b = self._column(left), self._column(right)
        # A category can be compared with its own old value, by their codes.
        if not (a and b and a.value == b.value and isinstance(op, ast.Eq | ast.NotEq)):
            a, b = self.read(left), self.read(right)
        if isinstance(op, ast.Gt | ast.GtE):
            a, b = b, a
        if isinstance(op, ast.Eq | ast.NotEq):
            return join("==" if isinstance(op, ast.Eq) else "!=", a, b)
        return join("<" if isinstance(op, ast.Lt | ast.Gt) else "<=", a, b)

    def _select_levels(
        self, column: Expression, op: ast.cmpop, literal: ast.expr, flipped: bool
    ) -> Expression:
        """A comparison of a coded column with its levels, as a choice among codes."""
        feature = self.features[int(column.value)]
        levels = feature.levels or ()
        try:
            wanted = ast.literal_eval(literal)
        except ValueError:
            raise InputError("a list may hold only levels") from None
        many = isinstance(wanted, list | tuple)
        if many != isinstance(op, ast.In | ast.NotIn) or (many and flipped):
            raise InputError("write `column in [levels]`")
        if feature.nominal and isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            raise InputError(f"{feature.name!r} is categorical and has no order")
        named = spelled_as(wanted if many else [wanted], levels, feature.name)
        for level in named:
            require_known(level, levels, f"level of {feature.name!r}")
        other = list(map(levels.index, named)) if many else levels.index(named[0])
        negated = isinstance(op, ast.NotEq | ast.NotIn)
        compare = _COMPARISONS[type(op)]
        holds = [compare(other, c) if flipped else compare(c, other) for c in range(len(levels))]
        codes = [code for code, held in enumerate(holds) if held != negated]
        self._count(len(codes))
        joint, each = ("and", "!=") if negated else ("or", "==")
        return join(joint, *(join(each, column, _number(code)) for code in codes or [-1]))
