"""An old and a new model on the same rows: which were fixed, which broken, and by what odds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tabprobe.base.statistics import paired_interval, sign_test
from tabprobe.results.robustness import RobustAccuracy, size_name

FIXED, BROKEN, HOLDS, FAILS = "fixed", "newly broken", "holds in both", "fails in both"
# Two evasions whose sizes differ by less than this share count as equal.
SAME_SIZE = 1e-3


@dataclass(frozen=True)
class AccuracyChange:
    """A figure of both models on unedited rows, which a gain in robustness must not cost.

    Args:
        subject: What is measured, as the subject of a sentence.
        old: The baseline's figure.
        new: This run's, or NaN if it has no such rows.
        change: The change, as a fraction of the rows concerned.
        margin: The 95% margin of `change`, where only a significant fall counts.
    """

    subject: str
    old: float
    new: float
    change: float
    margin: float = 0.0

    @classmethod
    def from_rates(cls, subject: str, old: float, new: float, margin: float = 0) -> AccuracyChange:
        """Create one whose `change` is `new - old`. The arguments are those of the class."""
        return cls(subject, old, new, new - old, margin)


@dataclass(frozen=True)
class PairedComparison:
    """A run beside its baseline, row for row.

    Args:
        name: The baseline's folder, or its title.
        old: The baseline's rows.
        new: The same rows in this run, with the same weights. Without labels, one that meets
            the attacker's goal unedited counts as wrong.
        sizes: The sizes of edit at which they are compared.
        old_metrics: The baseline's figures.
        doubts: Why the new model may look better than it is. Any of them fails a gate.
        notes: Other differences between the runs.
        search_doubts: Where this run has proofs, why its search may be weaker than the baseline's.
            They matter only for rows that are neither evaded nor proven.
        other_classes: The changes on the classes that are not attacked.
    """

    name: str
    old: RobustAccuracy
    new: RobustAccuracy
    sizes: tuple[float, ...]
    old_metrics: dict[str, float]
    doubts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    search_doubts: tuple[str, ...] = ()
    other_classes: tuple[AccuracyChange, ...] = ()

    @property
    def has_proofs(self) -> bool:
        """Whether both runs have lower bounds, so that their proven rows can be compared."""
        return self.old.has_proofs and self.new.has_proofs

    @property
    def searched_within(self) -> float:
        """The largest edit that both attacks looked for."""
        return min(self.old.searched_within, self.new.searched_within)

    def outcomes(self, size: float) -> np.ndarray:
        """Per row, whether it is fixed or newly broken at this size, or holds or fails in both."""
        old, new = self.old.withstands(size), self.new.withstands(size)
        return np.select([old & new, new, old], [HOLDS, FIXED, BROKEN], FAILS)

    def change(self, size: float, certified: bool = False) -> tuple[float, float, float]:
        """New minus old robust accuracy, with the ends of its 95% interval.

        Args:
            size: The size of edit. All three figures are NaN beyond `searched_within`.
            certified: Whether a row holds, for either model, only if that is proven.
        """
        if size > self.searched_within:
            return np.nan, np.nan, np.nan
        old, new = self.old.whole, self.new.whole
        gains = new.withstands(size, certified).astype(float) - old.withstands(size, certified)
        return paired_interval(gains[old.weights > 0], old.weights[old.weights > 0])

    def compare_weakened_classes(self, size: float) -> Iterator[AccuracyChange]:
        """Yield the accuracy of each attacked class whose robust accuracy at `size` has fallen."""
        old = self.old.whole
        new = self.new.whole
        labels = old.rows["label"].astype(str).to_numpy()
        robust_gains = new.withstands(size).astype(float) - old.withstands(size)
        gains = new.attacked.astype(float) - old.attacked
        names = np.unique(labels[old.weights > 0])
        for name in names if len(names) > 1 else ():
            mask = (labels == name) & (old.weights > 0)
            weights = old.weights[mask] / old.weights[mask].sum()
            if robust_gains[mask] @ weights < 0:
                change, _, high = paired_interval(gains[mask], weights)
                accuracy = float(old.attacked[mask] @ weights)
                subject = f"accuracy on class {name}"
                yield AccuracyChange(subject, accuracy, accuracy + change, change, high - change)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A line for each size that both runs searched. `p_value` is McNemar's, and exact."""
        columns = ["epsilon", "old", "new", "change", "change_low", "change_high"]
        columns += ["fixed", "broken", "p_value"]
        searched = (size for size in self.sizes if size <= self.searched_within)
        return pd.DataFrame(map(self._line, searched), columns=columns)

    def _line(self, size: float) -> tuple[float, ...]:
        fixed, broken = (int((self.outcomes(size) == kind).sum()) for kind in (FIXED, BROKEN))
        shares = self.old.at(size), self.new.at(size)
        return size, *shares, *self.change(size), fixed, broken, sign_test(fixed, broken)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Per row, its status and distance in both runs, and its outcome at each size.

        A distance is 0 for a row that is wrong unedited, and infinite where nothing was found.
        """
        table = {"label": self.old.rows["label"].to_numpy()}
        for age, run in (("old", self.old), ("new", self.new)):
            table[f"{age}_status"] = run.rows["status"].to_numpy()
            table[f"{age}_distance"] = np.where(run.attacked, run.fooled_at, 0.0)
        outcomes = {f"at_{size_name(size)}": self.outcomes(size) for size in self.table["epsilon"]}
        return pd.DataFrame(table | outcomes, self.new.rows.index)

    @cached_property
    def overall(self) -> dict[str, float]:
        """At any size: the rows that became harder and easier to flip, and their sign test."""
        old, new = (self.rows[f"{age}_distance"].to_numpy() for age in ("old", "new"))
        old, new = (np.where(own > self.searched_within, np.inf, own) for own in (old, new))
        harder, easier = (int((a > b * (1 + SAME_SIZE)).sum()) for a, b in ((new, old), (old, new)))
        return {"harder_rows": harder, "easier_rows": easier, "p_value": sign_test(harder, easier)}

    @property
    def metrics(self) -> dict[str, float]:
        """All figures, under names such as `baseline/epsilon_0.5/change`."""
        by_size = {
            f"epsilon_{size_name(size)}/{name}": value
            for size, line in self.table.set_index("epsilon").iterrows()
            for name, value in line.items()
        }
        return {f"baseline/{name}": float(own) for name, own in (self.overall | by_size).items()}
