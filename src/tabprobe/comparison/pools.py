"""Runs that differ in nothing but the seed, and their figures as a mean and a deviation."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tabprobe.comparison.runs import GROUPS, Run, grouped
from tabprobe.report.numbers import number, percent, rate


@dataclass(frozen=True)
class Pool:
    """One setting, run with one seed or several.

    Args:
        labels: What the runs share.
        runs: One for each seed.
    """

    labels: dict[str, str]
    runs: list[Run]

    @property
    def heading(self) -> dict[str, object]:
        """The first cells of its line in a table."""
        return {**self.labels, "seeds": len(self.runs)}

    @property
    def first(self) -> Run:
        """The run that speaks for the settings that all share."""
        return self.runs[0]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The attacked rows of all seeds together."""
        return pd.concat([run.rows for run in self.runs], ignore_index=True)

    def has(self, metric: str) -> bool:
        """Whether any of its runs has this metric."""
        return any(metric in run.metrics for run in self.runs)

    def values(self, metric: str) -> list[float]:
        """A metric for each seed, and NaN where it is lacking."""
        return [run.metrics.get(metric, np.nan) for run in self.runs]

    def rate(self, metric: str) -> str:
        """A share with its 95% interval, or over several seeds its mean and deviation."""
        if len(self.runs) == 1 and f"{metric}_low" in self.first.metrics:
            return rate(self.first.metrics, metric)
        return pooled_share(self.values(metric))

    def figure(self, metric: str, factor: float = 1) -> str:
        """Any other metric, times `factor`."""
        return pooled_number([value * factor for value in self.values(metric)])


def pooled(runs: Iterable[Run], groups: Sequence[str] = GROUPS) -> list[Pool]:
    """A pool for each combination of the labels in `groups`, with one run for each seed."""
    return [
        Pool(labels, [own[0] for _, own in grouped(alike, "seed")])
        for labels, alike in grouped(runs, *groups)
    ]


def pooled_share(values: Sequence[float]) -> str:
    """Shares over seeds, as in `41.2% ± 1.3`, where the deviation is in percentage points."""
    return _pooled(values, percent, lambda mean, spread: f"{mean:.1%} ± {100 * spread:.1f}")


def pooled_number(values: Sequence[float]) -> str:
    """Numbers over seeds, as in `0.412 ± 0.013`."""

    def both(mean: float, spread: float) -> str:
        decimals = max(0, 2 - int(np.floor(np.log10(abs(mean) or 1))))
        return f"{mean:,.{decimals}f} ± {spread:,.{decimals}f}"

    return _pooled(values, number, both)


def _pooled(
    values: Sequence[float], one: Callable[[float], str], both: Callable[[float, float], str]
) -> str:
    """The deviation is the sample's. A seed without a value is never dropped in silence."""
    known = np.array([value for value in values if not np.isnan(value)])
    if not len(known):
        return one(np.nan)
    mean = float(known.mean())
    has_spread = len(known) > 1 and np.isfinite(mean)
    text = both(mean, float(known.std(ddof=1))) if has_spread else one(mean)
    return text if len(known) == len(values) else f"{text} ({len(known)} of {len(values)} seeds)"
