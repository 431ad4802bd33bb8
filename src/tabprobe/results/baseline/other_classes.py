"""Accuracy on the classes that are not attacked, which robust accuracy does not cover."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tabprobe.base.errors import listed
from tabprobe.base.statistics import Z_95
from tabprobe.results.baseline.paired import AccuracyChange
from tabprobe.results.result import Result
from tabprobe.results.stored import StoredRun


def compare_other_classes(result: Result, baseline: StoredRun) -> Iterator[AccuracyChange]:
    """Yield the changes on unedited test rows outside `source`, `target` and `goal`.

    Args:
        result: The new run.
        baseline: The earlier run, which has the same classes, source, target and goal.
    """
    is_source, is_goal = _get_class_roles(result)
    if result.class_counts is None or is_source.all():
        return
    if result.has_classes:
        yield from _compare_recalls(result.class_counts[~is_source], result, baseline)
    else:
        yield from _compare_decision_rates(result.class_counts, baseline, is_source, is_goal)


def _get_class_roles(result: Result) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the classes that are attacked, and of those that the attacker wants."""
    names = np.array(list(map(str, result.model.classes)))
    bands = result.model.bands
    is_source = ~np.array(bands.goals) if bands and bands.goals else np.ones(len(names), bool)
    is_goal = ~is_source
    if result.setup.source is not None:
        is_source &= names == result.setup.source
    if result.setup.target is not None:
        is_goal = names == result.setup.target
    elif not is_goal.any():
        is_goal = ~is_source
    return is_source & ~is_goal, is_goal


def _compare_recalls(
    counts: pd.DataFrame, result: Result, baseline: StoredRun
) -> Iterator[AccuracyChange]:
    """Yield the change over all classes of `counts` together, and then that of each."""
    old = _get_stored_recalls(baseline).reindex(counts.index).dropna()
    if old.empty:
        if counts["rows"].any():
            accuracies = baseline.metrics["model/accuracy"], result.metrics["model/accuracy"]
            yield AccuracyChange.from_rates("accuracy on all test rows", *accuracies)
        return
    row_counts = counts["rows"][old.index]
    new = counts["correct"][old.index] / row_counts  # NaN for a class that has lost all its rows.
    weights = row_counts.clip(lower=1)
    pooled = (float(np.average(recalls, weights=weights)) for recalls in (old, new))
    subject = f"accuracy on the rows that are not attacked ({listed(old.index, 3)})"
    yield AccuracyChange.from_rates(subject, *pooled)
    if len(old) > 1:
        margins = Z_95 * np.sqrt((old * (1 - old) + new * (1 - new)) / weights)
        for name in old.index:
            subject = f"accuracy on class {name}"
            yield AccuracyChange.from_rates(subject, old[name], new[name], margins[name])


def _get_stored_recalls(run: StoredRun) -> pd.Series:
    """Return the recall by class name, with NaN where the run had no rows or recorded none."""
    if (counts := run.class_counts) is not None:
        return counts["correct"] / counts["rows"]
    recalls = {
        name: run.metrics.get(f"model/class_{index}/recall", np.nan)
        for index, name in enumerate(run.description["classes"])
    }
    return pd.Series(recalls)


def _compare_decision_rates(
    counts: pd.DataFrame, baseline: StoredRun, is_source: np.ndarray, is_goal: np.ndarray
) -> Iterator[AccuracyChange]:
    """Without labels, the attacker's goal must be given to as many unedited rows as before."""
    row_count = counts["rows"].sum()
    if (old_counts := baseline.class_counts) is not None:
        names = counts.index[is_goal]
        old = old_counts["correct"][names].sum() / old_counts["rows"].sum()
        new = counts["correct"][names].sum() / row_count
    else:  # An earlier release recorded only how many rows it could attack.
        names = counts.index[~is_source]
        old = 1 - baseline.description["rows_in_scope"] / row_count
        new = counts["rows"][names].sum() / row_count
    if old > 0:
        subject = f"the share of test rows that get {listed(names, 3)} unedited"
        yield AccuracyChange(subject, old, new, new / old - 1)
