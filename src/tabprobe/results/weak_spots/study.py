"""The study of a finished run's weak spots."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tabprobe.attacks.base import Attack
from tabprobe.attacks.single_edits import Edits
from tabprobe.oracle.problem import Problem
from tabprobe.results.weak_spots import effort
from tabprobe.results.weak_spots.alone import SingleEdits
from tabprobe.results.weak_spots.fields import Fields
from tabprobe.results.weak_spots.verifying import Verifying
from tabprobe.schema.decimals import is_within

if TYPE_CHECKING:
    from tabprobe.results.result import Result

FAVOURED_COLUMNS = 12


@dataclass(frozen=True)
class WeakSpots:
    """Where a model gives way. Counts are of rows, and within `size` unless their name says not.

    Args:
        size: The size of edit that the verdict is about.
        rows: How many attacked rows were studied: all, or a sample of a very large run.
        tried: How many single edits were tried on each.
        missed: The positions in the result of the rows that a single edit evades, although the
            attack found nothing that small.
        columns: For each column, the rows `evaded` by editing it alone, those
            `evaded_at_any_size`, and the rows whose evasion by the attack it was `used` in.
            `tried` counts the edits of it.
        edits: The single edits that evade the most `rows` of a `source` class. The `action` on
            the `column` is `blank`, `set` to `value`, or `raise` or `lower` by at most `value`.
        verified: The `share` of rows that is evaded, from `low` to `high`, once the `verified`
            columns cannot be edited. Of the evaded rows that were `followed`, it counts those
            still `evaded`, those `proven` to hold and those `attacked_again` at that step.
        single_edit_distances: Per row of the result, the smallest confirmed evasion by one field.
            It is infinite where none was found, and NaN for a row that was not studied.
    """

    size: float
    rows: int
    tried: int
    missed: np.ndarray
    columns: pd.DataFrame
    edits: pd.DataFrame
    verified: pd.DataFrame
    single_edit_distances: np.ndarray


@dataclass(frozen=True)
class Study:
    """What a result needs in order to measure its weak spots later.

    Args:
        problem: The rows that were attacked.
        attack: The attack to run again.
    """

    problem: Problem
    attack: Attack

    def run(self, result: Result) -> WeakSpots:
        """Ask the model about single edits, and attack again with columns locked.

        Args:
            result: The run, whose `size` the figures are about.
        """
        random, size = np.random.default_rng(self.problem.seed), result.size
        chosen = random.permutation(len(self.problem.originals))[: effort.MAX_ROWS]
        problem, positions = self.problem.part(chosen), np.flatnonzero(result.attacked)[chosen]
        original, fields = result.original.iloc[positions], Fields.of(problem.schema)
        single = SingleEdits(problem, original, fields, self._edits(result, len(chosen)), size)
        reliance = fields.reliance(*result.encoded)[positions]
        edited = reliance > 0
        distances, alone = result.distances[positions], single.smallest_by_field()
        # The attack's own evasions of one field may be smaller than any edit that was tried.
        is_single = edited & (edited.sum(axis=1, keepdims=True) == 1)
        alone = np.minimum(alone, np.where(is_single, distances[:, None], np.inf))
        used = reliance * is_within(distances, size)[:, None]
        columns = _column_table(single, alone, used)
        missed = is_within(alone.min(axis=1), size) & ~used.any(axis=1)
        used[missed, alone[missed].argmin(axis=1)] = True
        verified = self._verified(single, used, alone, result.metrics["queries_mean"])
        counts = len(chosen), len(single.edits), positions[missed]
        single_edit_distances = np.full(len(result.rows), np.nan)
        single_edit_distances[positions] = alone.min(axis=1)
        return WeakSpots(size, *counts, columns, single.table(), verified, single_edit_distances)

    def _edits(self, result: Result, rows: int) -> Edits:
        problem, names = self.problem, self.problem.schema.names
        count = effort.edits_per_row(problem.model, problem.budget, rows * len(names))
        favoured = names.get_indexer(result.features.index[:FAVOURED_COLUMNS])
        return Edits.of(problem, result.size, count, set(favoured))

    def _verified(
        self, single: SingleEdits, used: np.ndarray, alone: np.ndarray, queries_per_row: float
    ) -> pd.DataFrame:
        if not len(evaded := np.flatnonzero(used.any(axis=1))):
            return pd.DataFrame()
        searches = effort.affordable_queries(self.problem.model) / max(1, queries_per_row)
        rows = evaded[: effort.rows_to_follow(len(used), searches)]  # They are in random order.
        verifying = Verifying(
            problem=single.problem.part(rows),
            original=single.original.iloc[rows],
            fields=single.fields,
            attack=self.attack.up_to(single.size) if np.isfinite(single.size) else self.attack,
            size=single.size,
            used=used[rows],
            alone=alone[rows],
            proven=np.zeros(len(rows), bool),
        )
        return pd.DataFrame(verifying.lines(len(evaded), len(used)))


def _column_table(single: SingleEdits, alone: np.ndarray, used: np.ndarray) -> pd.DataFrame:
    fields, size = single.fields, single.size
    counts = {
        "evaded": is_within(alone, size).sum(axis=0),
        "evaded_at_any_size": np.isfinite(alone).sum(axis=0),
        "used": (used > 0).sum(axis=0),
    }
    table = pd.DataFrame(counts, pd.Index(map(fields.name, range(len(fields))), name="column"))
    table["tried"] = np.bincount(fields.containing(single.edits.columns), minlength=len(fields))
    order = ["evaded", "used", "evaded_at_any_size"]
    return table[table[order].any(axis=1)].sort_values(order, ascending=False, kind="stable")
