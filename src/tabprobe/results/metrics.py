"""A run in numbers."""

import sys

import numpy as np
import pandas as pd

from tabprobe.base.statistics import mean, median, rate_with_interval
from tabprobe.oracle.problem import Problem
from tabprobe.schema.distance import POWERS

MAX_RECALLS = 20


def was_attacked(rows: pd.DataFrame) -> np.ndarray:
    """Which rows of a result's table were attacked."""
    return ~rows["status"].isin(["already_wrong", "out_of_scope"]).to_numpy()


def fooling_distances(rows: pd.DataFrame, norm: str) -> pd.Series:
    """How far each row held: to its evasion, confirmed or not, and infinitely far without one.

    Args:
        rows: A result's table.
        norm: The run's norm.
    """
    unconfirmed = rows.get("unconfirmed_distance", np.nan)
    return rows[norm].where(rows[norm].notna(), unconfirmed).fillna(np.inf)


def risk_metrics(rows: pd.DataFrame, norm: str) -> dict[str, float]:
    """Failures count in every rate. `*_median` of a norm covers the evaded rows only."""
    attacked = rows[was_attacked(rows)]
    evaded = attacked[attacked["success"]]
    metrics = {
        "attacked_rows": len(attacked),
        "evaded_rows": len(evaded),
        "unconfirmed_rows": (attacked["status"] == "unconfirmed").sum(),
        "queries_mean": mean(attacked["queries"]),
    }
    metrics |= rate_with_interval("success_rate", attacked["success"].to_numpy())
    for name in rows.columns.intersection(list(POWERS)):
        metrics |= {f"{name}_median": median(evaded[name]), f"{name}_mean": mean(evaded[name])}
    metrics["distance_median"] = median(fooling_distances(attacked, norm))
    for name, reached in attacked.filter(regex=r"^distance_at_\d+$").items():
        checkpoint = name.removeprefix("distance_")
        metrics[f"{checkpoint}/distance_median"] = median(reached)
        metrics[f"{checkpoint}/success_rate"] = mean(np.isfinite(reached) & attacked["success"])
    if "lower_bound" in attacked:
        metrics["lower_bound_median"] = median(attacked["lower_bound"])
        metrics["proven_rate"] = mean(attacked["proven"])
        metrics["proven_robust_rate"] = mean(attacked["status"] == "proven_robust")
    if "surrogate_fooled" in attacked:
        fooled = attacked["surrogate_fooled"]
        metrics["surrogate_success_rate"] = mean(fooled)
        metrics["transfer_success_rate"] = mean(attacked["success"][fooled])
        metrics["overall_success_rate"] = mean(attacked["success"] & fooled)
    return metrics


def performance_metrics(
    labels: np.ndarray, predicted: np.ndarray, classes: int, of: str = "model"
) -> dict[str, float]:
    """Of the last class when there are two, else the mean over classes. A refusal is a miss.

    Args:
        labels: Each row's true class, by position.
        predicted: The class that it was given.
        classes: How many there are.
        of: How the metrics' names start.
    """
    truth, said = (positions[:, None] == np.arange(classes) for positions in (labels, predicted))
    hits, present = (truth & said).sum(axis=0), truth.any(axis=0)
    recall = hits / np.maximum(truth.sum(axis=0), 1)
    precision = hits / np.maximum(said.sum(axis=0), 1)
    f1 = 2 * hits / np.maximum(truth.sum(axis=0) + said.sum(axis=0), 1)
    scored = [1] if classes == 2 else present
    return {
        f"{of}/accuracy": mean(labels == predicted),
        f"{of}/balanced_accuracy": mean(recall[present]),
        f"{of}/f1": mean(f1[scored]),
        f"{of}/precision": mean(precision[scored]),
        f"{of}/recall": mean(recall[scored]),
        f"{of}/refused_rate": mean(predicted < 0),
        **{f"{of}/class_{k}/recall": recall[k] for k in np.flatnonzero(present)[:MAX_RECALLS]},
    }


def effort_metrics(problem: Problem, seconds: float) -> dict[str, float]:
    """The time and memory that attacking a problem's rows took."""
    return {
        "seconds_per_row": seconds / max(1, len(problem.labels)),
        "attacker_rows": len(problem.attacker_rows),
        "peak_memory_mb": _peak_memory_mb(),
    }


def _peak_memory_mb() -> float:
    if sys.platform == "win32":
        return np.nan
    import resource

    per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / per_megabyte
