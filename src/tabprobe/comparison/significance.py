"""Whether two attacks really differ on the rows that both were given."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from tabprobe.comparison.runs import SCENARIO, Records, Run, grouped
from tabprobe.schema.distance import NORM_NAMES


def holm(p_values: np.ndarray) -> np.ndarray:
    """The p-values after Holm's correction."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def paired_p_value(differences: np.ndarray, binary: bool) -> float:
    """McNemar's exact test for flags, and Wilcoxon's signed-rank test for distances."""
    changed = differences[differences != 0]
    if not len(changed):
        return 1.0
    if binary:
        return stats.binomtest(int((changed > 0).sum()), len(changed)).pvalue
    return stats.wilcoxon(changed).pvalue


def paired_tests(runs: list[Run]) -> Records:
    """One family of corrections per data set, model, defence and measure."""
    for labels, own in grouped(runs, *SCENARIO):
        flags = sorted({name for run in own for name in run.rows if name.endswith("_flag")})
        for measure in dict.fromkeys(("success", "l0", own[0].norm, *flags)):
            family = list(_family([run for run in own if measure in run.rows], measure))
            corrected = holm(np.array([test["p"] for test in family]))
            for test, p in zip(family, corrected, strict=True):
                yield {**labels, **test, "p (Holm)": p}


def _family(runs: list[Run], measure: str) -> Iterator[dict[str, Any]]:
    values = [(run, _values(run, measure)) for run in runs]
    for (first, ones), (second, others) in combinations(values, 2):
        if len(gaps := (ones - others).dropna()):
            yield {
                "measure": measure,
                "first": first.labels["attack"],
                "second": second.labels["attack"],
                "rows": len(gaps),
                "mean difference": gaps.mean(),
                "p": paired_p_value(gaps.to_numpy(), binary=measure not in NORM_NAMES),
            }


def _values(run: Run, measure: str) -> pd.Series:
    """Only evading rows have distances and flags."""
    values = run.rows[measure].astype(float)
    return values if measure == "success" else values[run.rows["success"]]
