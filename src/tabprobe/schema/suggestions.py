"""Rules and dependent columns that hold in a table's rows."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.schema.schema import Schema
from tabprobe.schema.yaml_file import quoted

MAX_RULES = 30
MAX_COLUMNS_FOR_FORMULAS = 120
FORMS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
# A candidate is tried on this many rows before it is tried on all.
FIRST_ROWS = 16

Hints = Iterator[tuple[Any, str]]


def column_hints(schema: Schema, rows: np.ndarray) -> dict[int, str]:
    """By position, a `formula` or `learned` setting that the column seems to have."""
    finders = _explained_numbers, _implied_levels, _formulas
    return {j: hint for find in finders for j, hint in find(schema, rows)}


def order_rules(schema: Schema, rows: np.ndarray) -> list[str]:
    """`a <= b` in every row although their values overlap widely, so that it is no accident."""
    numbers, found = _numbers(schema), []
    columns, head = rows.T.copy(), rows[:FIRST_ROWS, numbers]
    for a in numbers:
        for b in numbers[~(rows[:FIRST_ROWS, [a]] > head).any(axis=0)]:
            if a != b and not (columns[a] > columns[b]).any():
                found.append(((columns[a, ::-1] > columns[b]).mean(), a, b))
    return [
        f"{_name(schema, a)} <= {_name(schema, b)}"
        for broken_by_chance, a, b in sorted(found, reverse=True)[:MAX_RULES]
        if broken_by_chance > 0.02
    ]


def _numbers(schema: Schema) -> np.ndarray:
    return np.flatnonzero(np.isin(schema.array("type"), ("numeric", "integer")) & schema.editable)


def _name(schema: Schema, j: int) -> str:
    name = str(schema.names[j])
    return name if name.isidentifier() else f"`{name}`"


def _formulas(schema: Schema, rows: np.ndarray) -> Hints:
    """Columns that are the sum, difference, product or ratio of two earlier ones."""
    numbers = _numbers(schema)[:MAX_COLUMNS_FOR_FORMULAS]
    columns = rows[:, numbers].T.copy()
    heads = columns[:, :FIRST_ROWS]
    positions = np.arange(len(numbers))
    for a in positions:
        later = (positions > np.maximum(a, positions)[:, None]) & (positions != a)[:, None]
        for sign, combine in FORMS.items():
            with np.errstate(all="ignore"):
                guesses = combine(heads[a], heads)[:, None]
                off = (np.abs(heads - guesses) > 1e-6 * np.abs(guesses)).any(axis=2)
                for b, j in np.argwhere(later & ~off):
                    if _agree(combine(columns[a], columns[b]), columns[j]):
                        text = f"{_name(schema, numbers[a])} {sign} {_name(schema, numbers[b])}"
                        yield numbers[j], f"formula: {quoted(text)}"


def _agree(computed: np.ndarray, stored: np.ndarray) -> bool:
    known = ~np.isnan(computed + stored)
    return bool(known.sum() > 20 and np.allclose(computed[known], stored[known], 1e-6))


def _explained_numbers(schema: Schema, rows: np.ndarray) -> Hints:
    """Numbers whose ranks the others predict almost wholly."""
    numbers = _numbers(schema)
    if len(numbers) < 2 or len(rows) <= 10 * len(numbers):
        return
    ranks = pd.DataFrame(rows[:, numbers]).rank(pct=True).fillna(0.5)
    correlation = np.nan_to_num(ranks.corr().to_numpy())
    precision = np.linalg.inv(correlation + 1e-6 * np.eye(len(numbers)))
    for j, explained in zip(numbers, 1 - 1 / np.diag(precision), strict=True):
        if explained > 0.95:
            yield j, f"learned: true (the other numbers explain {explained:.0%} of its ranks)"


def _implied_levels(schema: Schema, rows: np.ndarray) -> Hints:
    """Categories that one other column fixes."""
    few_levels = schema.array("high") < len(rows) / 20
    for j, source in permutations(np.flatnonzero(schema.nominal & schema.editable & few_levels), 2):
        if pd.Series(rows[:, j]).groupby(rows[:, source]).nunique().max() == 1:
            yield j, f"learned: {quoted([schema.names[source]])}"
