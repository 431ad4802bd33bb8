"""RamBoAttack's ways of comparing: by budget, by hard cases, by start, and under defences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tabprobe.comparison.runs import SCENARIO, Records, Run, grouped
from tabprobe.report.numbers import number, percent

BUDGETS = (5_000, 10_000, 25_000, 50_000)
# RamBoAttack's hard cases lie at 0.7 to 1.1, where the usual distance is about 0.3.
TIMES_THE_MEDIAN = (2, 2.5, 3, 3.5, 4)


def _reached(run: Run) -> dict[int, pd.Series]:
    """Distances at each of BUDGETS that the run was given, and at its own if that is another."""
    known = {b: run.rows[name] for b in BUDGETS if (name := f"distance_at_{b}") in run.rows}
    if run.budget and run.budget < max(BUDGETS):
        known[run.budget] = run.distances
    return known


def _cell(distances: pd.Series) -> str:
    return f"{percent(np.isfinite(distances).mean())}, {number(distances.median())}"


def budgets(runs: list[Run]) -> Records:
    """Success and median distance at each budget, for runs of many queries."""
    for run in runs:
        if run.metrics["queries_mean"] > 1_000:
            yield run.labels | {f"{b:,}": _cell(reached) for b, reached in _reached(run).items()}


def defenses(runs: list[Run]) -> Records:
    """Each defence under the strongest attack that was run against it."""
    for _, same_model in grouped(runs, "dataset", "model"):
        if all(run.labels["defense"] == "none" for run in same_model):
            continue
        for labels, own in grouped(same_model, *SCENARIO):
            yield {
                **labels,
                "accuracy": percent(own[0].metrics.get("model/accuracy", np.nan)),
                "benign refused": percent(own[0].metrics["model/refused_rate"]),
                **dict(_strongest(own)),
            }


def _strongest(runs: list[Run]) -> Iterator[tuple[str, str]]:
    by_attack = {run.labels["attack"]: _reached(run) for run in runs}
    for budget in sorted({budget for own in by_attack.values() for budget in own}):
        options = {name: own[budget] for name, own in by_attack.items() if budget in own}
        best = min(options, key=lambda n: (options[n].median(), np.isinf(options[n]).mean()))
        yield f"{budget:,}", f"{_cell(options[best])} ({best})"


def hard_cases(runs: list[Run], thresholds: list[float] | None) -> Records:
    """How many pairs end above each of the `thresholds`, by default 2 to 4 times the median."""
    for _, own in grouped((run for run in runs if run.has_pairs), *SCENARIO):
        pooled = pd.concat([run.distances for run in own])
        median = pooled[np.isfinite(pooled)].median()
        chosen = thresholds or [float(f"{times * median:.3g}") for times in TIMES_THE_MEDIAN]
        for run in own:
            yield {
                **run.labels,
                "pairs": len(run.rows),
                "distances": ", ".join(map(number, chosen)),
                "pairs above": ", ".join(str((run.distances > limit).sum()) for limit in chosen),
            }


def start_sensitivity(runs: list[Run]) -> Records:
    """How much a pair's distance depends on its starting row."""
    for run in (run for run in runs if run.has_pairs):
        by_pair = run.rows.groupby(["row", "target"])[run.norm]
        if by_pair.size().max() > 1:
            yield {
                **run.labels,
                "pairs": by_pair.ngroups,
                "starts": int(by_pair.size().max()),
                "failed": int((~run.rows["success"]).sum()),
                "mean": by_pair.mean().mean(),
                "deviation": by_pair.std().mean(),
            }
