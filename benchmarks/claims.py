"""The tables of docs/reproduction.md, after reproduce.sh: python benchmarks/claims.py STUDY..."""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from common import show

from tabprobe.comparison.protocols import BUDGETS, TIMES_THE_MEDIAN
from tabprobe.comparison.runs import read_run
from tabprobe.comparison.significance import holm, paired_p_value

RUNS = Path("outputs/reproduction")
DEFENCES = ("none", "adv_training", "distillation", "region")
QUERY_ATTACKS = ("hsj", "boundary")
DETECTORS = ("ae", "iforest", "shap", "shap_calibrated")
FLAGS = [f"{name}_flag" for name in DETECTORS]
PAPERS_THRESHOLDS = (0.7, 0.8, 0.9, 1.0, 1.1)
LEVEL = 0.05


def runs_of(study):
    found = sorted((RUNS / study).glob("*/metrics.json"))
    return {path.parent.name: read_run(path.parent) for path in found}


def tabular(study):
    runs = {(run.labels["model"], run.labels["attack"]): run for run in runs_of(study).values()}
    metrics = pd.DataFrame({key: run.metrics for key, run in runs.items()}).T
    metrics = metrics.rename_axis(["model", "attack"])
    for name in ("model/balanced_accuracy", "success_rate", "shap/detection_rate"):
        show(metrics[name].unstack("model").rename_axis(name).reset_index())
    show(metrics["shap/anomalous_features"].unstack("model").rename_axis("features").reset_index())
    effort = ["queries_mean", "seconds_per_row", "crafting_seconds_per_row", "training_seconds"]
    for names in (
        ["attacked_rows", "success_rate", "surrogate_success_rate", "l0_mean", "l2_median"],
        [*effort, "attacker_rows"],
        [f"{name}/detection_rate" for name in DETECTORS],
        [f"{name}/false_positive_rate" for name in DETECTORS],
        [f"{name}/class_{label}/detection_rate" for name in DETECTORS[:2] for label in (0, 1)],
    ):
        show(metrics.reindex(columns=names).groupby("attack").mean().reset_index())
    benign = ["shap/false_positive_rate", "shap/class_1/false_positive_rate"]
    show(metrics[[*benign, "shap/benign_anomalous_features"]].groupby("model").mean().reset_index())
    measures = ("success", "l0", "l2", "l2_raw", *FLAGS, "shap_anomalous_features")
    show(transfer_against_queries(runs, measure) for measure in measures)


def transfer_against_queries(runs, measure):
    """In how many cells of target and selector transfer is lower, alike and higher, on equal rows.

    The paper excepts the random selector from its claims, and so does this.
    """

    def values(run):
        rows = run.rows if measure == "success" else run.rows[run.rows["success"]]
        return rows[measure].astype(float)

    cells = [key for key in runs if key[1] not in (*QUERY_ATTACKS, "transfer/random")]
    record, is_binary = {"measure": measure}, measure in ("success", *FLAGS)
    for other in QUERY_ATTACKS:
        gaps = [(values(runs[key]) - values(runs[key[0], other])).dropna() for key in cells]
        p_values = holm(np.array([paired_p_value(own.to_numpy(), is_binary) for own in gaps]))
        signs = np.sign([(np.sign(own) * own[own != 0].abs().rank()).sum() for own in gaps])
        verdicts = np.where(p_values < LEVEL, signs, 0)
        record[other] = " / ".join(str((verdicts == sign).sum()) for sign in (-1, 0, 1))
        record[f"rows, {other}"] = sum(map(len, gaps))
    return record


def distances(runs):
    """Means leave out the pairs that were not evaded, and medians count them as infinitely far."""
    show(
        {
            "attack": name,
            "accuracy": run.metrics["model/accuracy"],
            "pairs": len(run.rows),
            "evaded": run.rows["success"].sum(),
            **{
                f"median at {budget:,}": run.metrics.get(f"at_{budget}/distance_median")
                for budget in BUDGETS[:-1]
            },
            "median": run.distances.median(),
            "mean": run.rows["l2"].mean(),
            "deviation": run.rows["l2"].std(),
        }
        for name, run in runs.items()
    )
    paired(pd.DataFrame({name: run.distances for name, run in runs.items()}))


def paired(final):
    ours = [name for name in final if name.startswith("rambo")]
    show(
        {
            "attack": own,
            "against": other,
            "closer on": (final[own] < final[other]).sum(),
            "median ratio": (final[own] / final[other]).median(),
            "p": paired_p_value((final[own] - final[other]).dropna().to_numpy(), binary=False),
        }
        for own, other in product(ours, final.columns.difference(ours))
    )


def hard_cases(study):
    """The multiples are of the median of hsj on all the balanced pairs."""
    distances(runs := runs_of(study))
    final = pd.DataFrame({name: run.distances for name, run in runs.items()})
    median = read_run(RUNS / "balanced" / "hsj").distances.median()
    limits = [*(median * np.array(TIMES_THE_MEDIAN)), *PAPERS_THRESHOLDS]
    show({"above": limit, **(final > limit).sum()} for limit in limits)


def starts(study):
    rows = {name: run.rows.groupby(["row", "target"])["l2"] for name, run in runs_of(study).items()}
    for statistic in ("count", "mean", "std"):
        by_pair = pd.DataFrame({name: own.agg(statistic) for name, own in rows.items()})
        show([{"over starts": statistic, "pairs": len(by_pair), **by_pair.mean()}])
        if statistic != "count":
            paired(by_pair)


def defences(study):
    for defence in DEFENCES:
        print(f"defense={defence}\n")
        distances(runs_of(defence))


TABLES = {
    **dict.fromkeys(("hate", "defaults"), tabular),
    **dict.fromkeys(("balanced", "hardest"), hard_cases),
    **dict.fromkeys(("untargeted", "imagenet"), lambda study: distances(runs_of(study))),
    "starts": starts,
    "defences": defences,
}

if __name__ == "__main__":
    for study in sys.argv[1:]:
        print(f"# {study}\n")
        TABLES[study](study)
