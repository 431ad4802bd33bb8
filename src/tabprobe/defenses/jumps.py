"""Jumps: the edits that have no halfway point, which are a new category, a blank and a filled one.

Except in money, a jump counts as much as crossing a column's range, so a small radius holds none.
"""

import numpy as np

from tabprobe.attacks.single_edits import Edits, fooling_sizes
from tabprobe.base.statistics import commonest
from tabprobe.oracle.problem import Problem
from tabprobe.schema.schema import Schema

MAX_LEVELS = 100
FILLS = np.linspace(0, 1, 5)


def is_jump(schema: Schema, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Per cell, whether a change from the encoded rows `before` to those `after` is a jump."""
    return np.asarray(_has_levels(schema) | np.isnan(before) | np.isnan(after))


def jumps_of(problem: Problem) -> Edits:
    """All that the schema allows. Of a column's many levels, the attacker's commonest are taken."""
    schema, has_levels = problem.schema, _has_levels(problem.schema)
    pairs = []
    for j in np.flatnonzero(schema.editable):
        feature, known = schema.features[j], problem.attacker_rows[:, j]
        known = known[~np.isnan(known)]
        values = [np.nan] if schema.may_blank[j] else []
        if has_levels[j]:
            levels = np.arange(feature.low, feature.high + 1)
            values += commonest(np.concatenate([levels, known]), MAX_LEVELS).tolist()
        elif len(known) and schema.may_blank[j] and np.isnan(problem.originals[:, j]).any():
            fills = np.quantile(known, FILLS, method="nearest")
            values += np.unique(schema.grid.nearest(np.full(len(fills), j), fills)).tolist()
        pairs += [(j, value) for value in values]
    table = np.array(pairs, float).reshape(-1, 2)
    return Edits(table[:, 0].astype(int), table[:, 1], np.zeros(len(pairs), bool))


def fooling_jumps(problem: Problem, jumps: Edits) -> np.ndarray:
    """A (rows, jumps) array of the size of each jump that fools the model, and else infinity."""
    if not len(jumps):
        return np.zeros((len(problem.originals), 0))
    return np.where(_applies(problem, jumps), fooling_sizes(problem, jumps), np.inf)


def after_jumps(problem: Problem, jumps: Edits) -> np.ndarray:
    """Each original after its own one of the `jumps`, or as it is if it does not allow that."""
    edited = problem.originals.copy()
    for index in range(len(edited)):
        own = jumps.part(np.array([index]))
        allowed, rows = own.apply(problem.schema, problem.region(index))
        if len(allowed) and is_jump(problem.schema, edited[index], rows[0])[own.columns[0]]:
            edited[index] = rows[0]
    return edited


def _applies(problem: Problem, jumps: Edits) -> np.ndarray:
    """A number that would fill a blank is no jump for a row that has a value there."""
    is_blank = np.isnan(problem.originals[:, jumps.columns]) | np.isnan(jumps.values)
    return np.asarray(is_blank | _has_levels(problem.schema)[jumps.columns])


def _has_levels(schema: Schema) -> np.ndarray:
    return np.asarray(schema.nominal | (schema.array("type") == "boolean"))
