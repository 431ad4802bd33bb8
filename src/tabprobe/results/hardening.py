"""A model before and after it was hardened, on rows that the hardening never saw."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.statistics import wilson
from tabprobe.results.robustness import size_name
from tabprobe.schema.decimals import is_beyond, is_within

CASES = ("before", "after", "after_own_rows")
"""The given model; the hardened one on the same rows; and on the rows that are now in scope."""

JUMP = "jump"
"""Stands in the place of a size for one new category or blank, however much that counts."""

# Decisions have shifted where a class gains or loses this share of all rows, and of its own.
SHIFT_OF_ALL, SHIFT_OF_OWN = 0.02, 0.25


@dataclass(frozen=True)
class Hardening:
    """What hardening bought, and what it cost. Columns are `before` and `after` unless stated.

    Args:
        model: The hardened model, of the same kind as the one that was given.
        radius: The largest edit that it was trained against, in the run's norm.
        wanted_radius: The radius that was tried first. It is larger if it ruined the model.
        covers_jumps: Whether it was also trained against one new category or blank of any size.
        sizes: The sizes of edit at which the two models are compared.
        attack: The names of the attacks that judged them.
        rows: A line for each row in each of CASES, with its `case`, `label` and `weight`, the
            `distance` to its nearest evasion, any `lower_bound` on that, and whether a `jump`
            fools the model. A row that the hardened model gives away unedited is at distance 0.
        jumps: The share of rows that each new category or blank fools, by `column` and `value`.
        quality: Accuracy, ROC AUC or a regressor's errors. It is empty without test labels.
        decisions: The share of the held-out rows that is given each class or band.
        held_out_rows: How many test rows the hardening did not train on.
    """

    model: Any
    radius: float
    wanted_radius: float
    covers_jumps: bool
    sizes: tuple[float, ...]
    attack: tuple[str, ...]
    rows: pd.DataFrame
    jumps: pd.DataFrame
    quality: pd.DataFrame
    decisions: pd.DataFrame
    held_out_rows: int

    @property
    def has_proofs(self) -> bool:
        """Whether the attack gave lower bounds for both models."""
        return bool(len(self.rows) and self.rows["lower_bound"].notna().all())

    def evaded(self, case: str, size: float | str, label: Any = None) -> tuple[float, float, float]:
        """The share of rows that an edit evades, and the ends of its 95% interval.

        Args:
            case: One of CASES.
            size: The largest edit, in the run's norm, or JUMP.
            label: The only class or band to count; by default all.
        """
        rows = self.of_case(case, label)
        if rows.empty:
            return np.nan, np.nan, np.nan
        hits = rows[JUMP] if isinstance(size, str) else is_within(rows["distance"], size)
        weights = rows["weight"]
        share = float(np.average(hits, weights=weights))
        return share, *wilson(share, weights.sum() ** 2 / (weights**2).sum())

    def undecided(self, case: str, size: float) -> int:
        """How many rows of a `case` are neither evaded within `size` nor proven to withstand it."""
        rows = self.of_case(case)
        is_proven = is_beyond(rows["lower_bound"], size)
        return int((~is_within(rows["distance"], size) & ~is_proven).sum())

    def of_case(self, case: str, label: Any = None) -> pd.DataFrame:
        """The lines of `rows` for one of CASES and, unless it is None, one `label`."""
        rows = self.rows[self.rows["case"] == case]
        return rows if label is None else rows[rows["label"] == label]

    @property
    def metrics(self) -> dict[str, float]:
        """Its figures, under names such as `hardening/after/evaded_within_0.5`."""
        metrics = {"radius": self.radius}
        for case in CASES:
            metrics[f"{case}/rows"] = len(self.of_case(case))
            metrics[f"{case}/evaded_by_jump"] = self.evaded(case, JUMP)[0]
            for size in self.sizes:
                metrics[f"{case}/evaded_within_{size_name(size)}"] = self.evaded(case, size)[0]
        for case, figures in self.quality.items():
            metrics |= {f"{case}/{name}": value for name, value in figures.items()}
        return {f"hardening/{name}": float(value) for name, value in metrics.items()}

    @property
    def warnings(self) -> Iterator[str]:
        """A model also looks robust if it only gives more rows one answer."""
        before, after = self.decisions["before"], self.decisions["after"]
        moved = (after - before).abs()
        shifted = (moved > SHIFT_OF_ALL) & (moved > SHIFT_OF_OWN * before)
        if shifted.any():
            name = (moved / before)[shifted].idxmax()
            yield (
                f"Hardening shifted the model's decisions: it answers {name} for {after[name]:.1%} "
                f"of unedited rows, and did for {before[name]:.1%}. Some of any gain may be only "
                "that shift."
            )
