"""The tabular paper's tables, with false-positive rates and intervals beside them."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy import stats

from tabprobe.comparison.pools import Pool, pooled, pooled_number
from tabprobe.comparison.robust_accuracy import row_count
from tabprobe.comparison.runs import GROUPS, SCENARIO, Records, Run, grouped
from tabprobe.report.numbers import number
from tabprobe.schema.distance import NORM_NAMES

SCORES = (
    *("accuracy", "balanced_accuracy", "f1", "precision", "recall"),
    *("roc_auc", "r2", "mean_absolute_error"),
)


def models(runs: list[Run]) -> Records:
    """Each model's scores on the test rows."""
    for pool in pooled(runs, GROUPS[:-1]):
        if scores := _scores(pool, "model"):
            yield pool.heading | scores
    for pool in pooled((run for run in runs if "surrogate/f1" in run.metrics), ["dataset"]):
        yield pool.heading | {"model": "surrogate", "defense": "none"} | _scores(pool, "surrogate")


def _scores(pool: Pool, of: str) -> dict[str, str]:
    return {score: pool.figure(f"{of}/{score}") for score in SCORES if pool.has(f"{of}/{score}")}


def success(runs: list[Run]) -> Records:
    """Each attack's success rate."""
    for pool in pooled(runs):
        record = {**pool.heading, "rows": row_count(pool), "success": pool.rate("success_rate")}
        if pool.has("overall_success_rate"):
            for kind in ("surrogate", "transfer", "overall"):
                record[kind] = pool.rate(f"{kind}_success_rate")
        yield record


def median_with_interval(values: pd.Series) -> str:
    """The 95% interval is a pair of order statistics, so it assumes no distribution."""
    ordered = np.sort(values.dropna())
    if not len(ordered):
        return "–"
    rank = max(0, int(stats.binom.ppf(0.025, len(ordered), 0.5)) - 1)
    return f"{number(np.median(ordered))} ({number(ordered[rank])}–{number(ordered[-1 - rank])})"


def _median(by_seed: list[pd.Series]) -> str:
    if len(by_seed) == 1:
        return median_with_interval(by_seed[0])
    return pooled_number([values.median() for values in by_seed])


def effort(runs: list[Run]) -> Records:
    """Each attack's queries, its distances in the run's own norm, and its time."""
    norms = dict.fromkeys(run.norm for run in runs if run.norm != "l0")
    for pool in pooled(runs):
        record = {
            **pool.heading,
            "mean queries": pool.figure("queries_mean"),
            "median L0": pool.figure("l0_median"),
            "mean L0": pool.figure("l0_mean"),
        }
        for norm in norms:
            by_seed = [run.rows[norm] for run in pool.runs if run.norm == norm]
            record[f"median {NORM_NAMES[norm]}"] = _median(by_seed)
        record["ms per row"] = pool.figure("seconds_per_row", 1000)
        if pool.has("training_seconds"):
            record["training s"] = pool.figure("training_seconds")
        yield record


def shap_rule(runs: list[Run]) -> Records:
    """What the SHAP range rule flagged of each attack."""
    for pool in pooled(runs):
        if pool.has("shap/detection_rate"):
            yield {
                **pool.heading,
                "flagged": pool.rate("shap/detection_rate"),
                "anomalous features": pool.figure("shap/anomalous_features"),
                "benign flagged": pool.rate("shap/false_positive_rate"),
            }


def detectors(runs: list[Run]) -> Records:
    """Each detector's rates on each attack."""
    ending = "/detection_rate"
    for pool in pooled(runs):
        keys = dict.fromkeys(key for run in pool.runs for key in run.metrics)
        names = (key.removesuffix(ending) for key in keys if key.endswith(ending))
        for name in (name for name in names if pool.has(f"{name}/roc_auc")):
            yield {
                **pool.heading,
                "detector": name,
                "rows": pool.figure("scored_rows"),
                "flagged": pool.rate(name + ending),
                "benign flagged": pool.rate(f"{name}/false_positive_rate"),
                "ROC AUC": pool.figure(f"{name}/roc_auc"),
            }


def over_minimum(runs: list[Run]) -> Records:
    """Each attack's distances as multiples of the lower bounds that a run of that seed proved."""
    proofs = grouped((run for run in runs if run.accuracy.has_proofs), *SCENARIO)
    bounds = {tuple(labels.values()): own[0].rows["lower_bound"] for labels, own in proofs}

    def scenario(run: Run) -> tuple[str, ...]:
        return tuple(run.labels[group] for group in SCENARIO)

    def ratios(run: Run) -> pd.Series:
        own = bounds[scenario(run)]
        return (run.distances / own[np.isfinite(own) & (own > 0)]).dropna()

    for pool in pooled(run for run in runs if scenario(run) in bounds):
        by_seed = list(map(ratios, pool.runs))
        rows = min(map(len, by_seed))
        yield {**pool.heading, "rows": rows, "median ratio": _median(by_seed)}


def cautions(runs: list[Run]) -> Records:
    """The first warning of each kind, with the number of seeds that gave it."""
    for pool in pooled(runs):
        by_kind = defaultdict(list)
        for run in pool.runs:
            for warning in run.stored.description.get("warnings", ()):
                by_kind[re.sub(r"[\d.,]", "", warning)].append(warning)
        for first, *others in by_kind.values():
            yield {
                **pool.labels,
                "runs": f"{1 + len(others)} of {len(pool.runs)}",
                "caution": first,
            }
