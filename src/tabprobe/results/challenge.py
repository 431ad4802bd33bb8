"""Putting each proof to the test of the user's own model, before it is reported.

A proof is about the compiled engine. Should the engine differ from the model anywhere, the edits
most likely to show it are those of one column to a level, a bound, a sentinel, a threshold or a
blank, whether the cell had a value or is filled in.
"""

from collections.abc import Sequence

import numpy as np

from tabprobe.base.parallel import in_chunks
from tabprobe.models.backends.critical_values import critical_values
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Record

# The rows of a run share this many cells of trial edits, but each gets a minimum.
TOTAL_CELLS = 2**20
MIN_TRIALS, MAX_TRIALS = 32, 4_096
ROWS_AT_ONCE = 256
INSIDE = 1 - 1e-9


def counterexamples(
    problem: Problem, records: Sequence[Record], up_to: float = np.inf
) -> dict[int, np.ndarray]:
    """By row position, a valid edit inside the row's lower bound that fools the user's model.

    Args:
        problem: The rows that were attacked.
        records: What the attack found, with its bounds.
        up_to: The largest edit that anything is claimed about.
    """
    bounds = {own.index: min(own.lower_bound, up_to) for own in records if own.lower_bound}
    if not len(due := np.array(list(bounds), int)):
        return {}
    model, edits = problem.model, _Edits(problem)

    def own_answers(rows: np.ndarray, owners: np.ndarray) -> np.ndarray:
        def ask(at: np.ndarray) -> np.ndarray:
            return model.predict(model.schema.decode(rows[at]), problem.criterion.edges[owners[at]])

        return in_chunks(ask, np.arange(len(rows)), model.rows_per_call).astype(np.int64)

    count = int(np.clip(TOTAL_CELLS // problem.originals[due].size, MIN_TRIALS, MAX_TRIALS))
    found: dict[int, np.ndarray] = {}
    for part in np.array_split(due, -(-len(due) // ROWS_AT_ONCE)):
        trials = [edits.inside(index, bounds[index], count) for index in part]
        owners = np.repeat(part, list(map(len, trials)))
        if len(rows := np.concatenate(trials)):
            fooled = problem.criterion.are_met(owners, own_answers(rows, owners))
            found |= zip(owners[fooled].tolist(), rows[fooled], strict=True)
    return found


class _Edits:
    """Single-column edits to critical values, of which thresholds have the lowest priority."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        schema = problem.schema
        special = critical_values(schema)
        values = critical_values(schema, problem.model.backend.splits())
        blankable = np.flatnonzero(schema.may_blank)
        columns = np.repeat(np.arange(len(values)), list(map(len, values)))
        self.columns = np.concatenate([columns, blankable])
        self.values = np.concatenate([*values, np.full(len(blankable), np.nan)])
        # A column has one blank and many other values, so its blank must not be left to luck.
        self.priority = np.concatenate(
            [*map(np.isin, values, special, strict=True), np.full(len(blankable), 2)]
        )

    def inside(self, index: int, bound: float, count: int) -> np.ndarray:
        """At most `count` valid rows that are closer to an original than `bound`."""
        problem, schema = self.problem, self.problem.schema
        region, columns, values = problem.region(index), self.columns, self.values
        origin = region.origin[columns]
        allowed = (region.low[columns] <= values) & (values <= region.high[columns])
        allowed |= np.isnan(values) & region.may_blank[columns]
        sizes = problem.metric.cell_changes(columns, region.origin, values)
        usable = np.flatnonzero(
            allowed & schema.free[columns] & (values != origin) & (sizes < bound)
        )
        # Among equals the draw differs by row, so that many rows together cover every value.
        luck = np.random.default_rng(problem.row_seed(index)).random(len(usable))
        reach = sizes[usable] / bound
        chosen = usable[np.argsort(-(2 * self.priority[usable] + luck + reach))[:count]]
        rows = region.apply_single_edits(columns[chosen], values[chosen])
        edited = schema.distances(region.origin, rows, "l0") > 0
        return rows[edited & (problem.metric(region.origin, rows) < bound * INSIDE)]
