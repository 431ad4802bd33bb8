"""What each field achieves alone, and the single edits that fool the model on the most rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.attacks.single_edits import CELLS_AT_ONCE, Edits, fooling_sizes
from tabprobe.oracle.problem import Problem
from tabprobe.oracle.region import Region
from tabprobe.results.directions import source_groups
from tabprobe.results.verification import confirm
from tabprobe.results.weak_spots.fields import Fields
from tabprobe.schema.decimals import is_within

EDITS_WITHIN, EDITS_BEYOND, LEVELS_SHOWN = 3, 2, 3
OWN_TYPES = ("source", "column", "action", "value")
FIGURES = {"rows": int, "evaded": int, "evaded_at_any_size": int, "median_size": float}


@dataclass(frozen=True)
class SingleEdits:
    """Tries single edits on every row. All that it reports, the user's own model has confirmed.

    Args:
        problem: The rows.
        original: The same rows as the user gave them.
        fields: The fields of their schema.
        edits: What to try on each row.
        size: The size of edit that the verdict is about.
    """

    problem: Problem
    original: pd.DataFrame
    fields: Fields
    edits: Edits
    size: float

    def smallest_by_field(self) -> np.ndarray:
        """A (rows, fields) array of the smallest edit of that field alone that fools the model."""
        smallest = np.full((len(self.original), len(self.fields)), np.inf)
        for field in np.unique(self._field_of):
            smallest[:, field] = self._confirmed[:, self._field_of == field].min(axis=1)
        return smallest

    def table(self) -> pd.DataFrame:
        """A line for each of the edits that fool the model on the most rows of a class."""
        lines = []
        for source, rows, edit in self._leading:
            sizes = self._confirmed[rows, edit]
            if len(sizes := sizes[np.isfinite(sizes)]):
                counts = len(rows), is_within(sizes, self.size).sum(), len(sizes)
                lines.append((source, *self._described(edit), *counts, np.median(sizes)))
        # Values keep their own types, which a mix of integers and floats would not.
        table = pd.DataFrame(lines, columns=[*OWN_TYPES, *FIGURES], dtype=object)
        return table.astype(FIGURES)

    @cached_property
    def _sizes(self) -> np.ndarray:
        return fooling_sizes(self.problem, self.edits, self._regions)

    @cached_property
    def _regions(self) -> list[Region]:
        return list(map(self.problem.region, range(len(self.original))))

    @cached_property
    def _field_of(self) -> np.ndarray:
        return self.fields.containing(self.edits.columns)

    @cached_property
    def _leading(self) -> list[tuple[Any, np.ndarray, int]]:
        labels = pd.Index(self.problem.model.classes)[self.problem.labels]
        groups = source_groups(np.asarray(labels, object))
        return [(source, rows, edit) for source, rows in groups for edit in self._best_for(rows)]

    def _best_for(self, rows: np.ndarray) -> Iterator[int]:
        """The best within the size, and then the blanks and levels that the size leaves out."""
        sizes = self._sizes[rows]
        fools, within = np.isfinite(sizes), is_within(sizes, self.size)
        total, is_beyond = (
            np.where(fools, sizes, 0).sum(axis=0),
            self._is_level & ~within.any(axis=0),
        )
        yield from self._top(within.sum(axis=0), total, EDITS_WITHIN)
        yield from self._top(fools.sum(axis=0) * is_beyond, total, EDITS_BEYOND)

    def _top(self, counts: np.ndarray, total_sizes: np.ndarray, fields: int) -> list[int]:
        """The best edit of each leading field, and the first field's levels that do nearly as well.

        An owner who saw only one of those levels might block it, and think the hole closed.
        """
        order = np.lexsort((total_sizes, -counts))[: np.count_nonzero(counts)]
        firsts = np.sort(np.unique(self._field_of[order], return_index=True)[1])[:fields]
        is_close = self._is_level[order] & (2 * counts[order] >= counts.max(initial=0))
        alike = np.flatnonzero(is_close & (self._field_of[order] == self._field_of[order[:1]]))
        return list(order[np.union1d(firsts, alike[:LEVELS_SHOWN])])

    @cached_property
    def _is_level(self) -> np.ndarray:
        """Which edits set a category, a flag or a blank."""
        schema = self.problem.schema
        has_levels = schema.nominal | (schema.array("type") == "boolean")
        return np.asarray(np.isnan(self.edits.values) | has_levels[self.edits.columns])

    @cached_property
    def _confirmed(self) -> np.ndarray:
        """As `_sizes`, but finite only where a figure rests on it and the model itself agrees."""
        needed = np.zeros(self._sizes.shape, bool)
        for field in np.unique(self._field_of):
            own = np.flatnonzero(self._field_of == field)
            needed[np.arange(len(needed)), own[self._sizes[:, own].argmin(axis=1)]] = True
        for _, rows, edit in self._leading:
            needed[rows, edit] = True
        needed &= np.isfinite(self._sizes)
        confirmed = np.full(needed.shape, np.inf)
        due = np.flatnonzero(needed.any(axis=1))
        parts = -(-needed.sum() * len(self.problem.schema.features) // CELLS_AT_ONCE)
        for part in np.array_split(due, min(parts, len(due))) if len(due) else ():
            owners, which = np.nonzero(needed[part])
            owners = part[owners]
            rows = np.concatenate(
                [self._edited(i, np.flatnonzero(needed[i])) for i in part.tolist()]
            )
            passed = confirm(self.problem.part(owners), rows, self.original.iloc[owners]).evaded
            confirmed[owners, which] = np.where(passed, self._sizes[owners, which], np.inf)
        return confirmed

    def _edited(self, index: int, which: np.ndarray) -> np.ndarray:
        return self.edits.part(which).apply(self.problem.schema, self._regions[index])[1]

    def _described(self, edit: int) -> tuple[Any, str, Any]:
        """Its column, its action and its value or amount, in the user's own terms."""
        feature = self.problem.schema.features[self.edits.columns[edit]]
        value = self.edits.values[edit]
        if np.isnan(value):
            return feature.name, "blank", None
        if self.edits.shifts[edit]:
            return feature.name, "raise" if value > 0 else "lower", abs(value)
        return feature.name, "set", feature.decode(np.array([value]))[0]
