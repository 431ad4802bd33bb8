"""Whether edited rows obey the schema, checked apart from the compiled code that made them."""

import numpy as np

from tabprobe.schema.clauses import split_rules
from tabprobe.schema.schema import Schema


def is_valid(
    schema: Schema, before: np.ndarray, after: np.ndarray, on_grid: bool = True
) -> np.ndarray:
    """Per row, whether `after` is an edit of `before` that the schema allows.

    Args:
        schema: The threat model.
        before: The original rows, encoded.
        after: Their edits.
        on_grid: Whether numbers must keep to their columns' steps, which earlier releases lacked.
    """
    kept = (after == before) | (np.isnan(after) & np.isnan(before))
    valid = (kept | _allowed_values(schema, before, after, on_grid)).all(axis=1)
    if schema.max_edits:
        valid &= (~kept & schema.free).sum(axis=1) <= schema.max_edits
    for group in map(list, schema.one_hot):
        valid &= kept[:, group].all(axis=1) | (after[:, group].sum(axis=1) == 1)
    for group in map(list, schema.at_most_one):
        valid &= kept[:, group].all(axis=1) | (after[:, group].sum(axis=1) <= 1)
    for clause in split_rules(schema):
        valid &= ~clause.is_violated(after, before) | clause.is_violated(before)
    for dependent in schema.dependents:
        if dependent.formula:
            j, tolerance = dependent.column, schema.grid.steps[dependent.column] / 2 + 1e-12
            expected = dependent.formula.evaluate(after, before)
            was = dependent.formula.evaluate(before)
            follows = np.isclose(after[:, j], expected, 1e-6, tolerance, equal_nan=True)
            stuck = np.where(np.isnan(was), ~schema.may_blank[j], np.isnan(before[:, j]))
            unaffected = stuck | np.isclose(expected, was, 1e-12, 0, equal_nan=True)
            valid &= follows | (kept[:, j] & unaffected)
    return valid


def _allowed_values(
    schema: Schema, before: np.ndarray, after: np.ndarray, on_grid: bool
) -> np.ndarray:
    """Per cell, whether the column alone may be edited to its new value."""
    low, high = schema.bounds(before)
    storable = after == schema.grid.nearest(np.arange(len(schema.features)), after)
    slack = 0 if on_grid else schema.grid.steps * (~schema.is_integer & (low < high))
    allowed = (low - slack <= after) & (after <= high + slack) & (storable | (not on_grid))
    for j, transitions in schema.transitions.items():
        for source, targets in transitions.items():
            allowed[:, j] &= (before[:, j] != source) | np.isin(after[:, j], targets)
    return np.where(np.isnan(after), schema.may_blank, allowed)
