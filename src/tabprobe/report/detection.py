"""The detectors by direction, each rate beside its false-positive rate."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.defenses.guard import Guard
from tabprobe.report import sizes, terms
from tabprobe.report.numbers import counted, number, percent, rate
from tabprobe.results.detection import MIN_EVASIONS
from tabprobe.results.result import Result

MAX_SENTENCES = 3


def by_direction(result: Result) -> list[pd.DataFrame]:
    """The lines of `result.detection`, in a table for each direction."""
    table, count = result.detection, len(result.detector_names)
    return [table[start : start + count] for start in range(0, len(table), count or 1)]


def name_of(result: Result, lines: pd.DataFrame) -> str:
    """The direction that some lines of `result.detection` are about."""
    return _name(result, dict(lines.iloc[0]))


def _name(result: Result, line: dict[str, Any]) -> str:
    targets = () if line["target"] is None else (line["target"],)
    return terms.direction(result, line["source"], targets)


def detector_findings(result: Result) -> Iterator[tuple[str, str]]:
    """How the best detector does in each direction; of many, in the one where it does worst."""
    if isinstance(result.model, Guard):
        refused = percent(result.metrics["model/refused_rate"])
        yield (
            "Detection",
            f"The detectors guard the model, and refuse {refused} of the test rows. "
            "Every evasion that is counted here got past them.",
        )
        return
    bests = [_best(own) for own in by_direction(result) if own["evasions"].iloc[0]]
    apart = [line for line in bests if line["source"] is not None]
    if len(apart) < len(bests):  # Among many classes, one is bound to look bad on a few evasions.
        apart = [line for line in apart if line["evasions"] >= MIN_EVASIONS]
    pooled, remark = [line for line in bests if line["source"] is None], ""
    if len(apart) > MAX_SENTENCES:
        remark = f", the weakest of {len(apart)} directions"
        apart = [min(apart, key=lambda line: (line["detection_rate"], -line["evasions"]))]
    for line in pooled + apart:
        topic = _name(result, line) + remark * (line["source"] is not None)
        yield f"Detection ({topic})", _sentence(result, line)


def direction_tables(result: Result) -> dict[str, list[dict[str, str]]]:
    """By the name of each direction, a table row for each detector."""
    return {
        name_of(result, own): [_table_row(result, line) for line in own.to_dict("records")]
        for own in by_direction(result)
    }


def short_tables(result: Result) -> list[list[dict[str, str]]]:
    """For a terminal: a narrow table for each of a few directions, or else the pooled one."""
    if not 0 < len(tables := by_direction(result)) <= MAX_SENTENCES:
        return [pooled_table(result)]
    return [
        [
            {
                f"Flagged, {name_of(result, own)}": line["detector"],
                **dict(list(_flagged(result, line).items())[:1]),
                "Benign rows": rate(line, "false_positive_rate"),
            }
            for line in own.to_dict("records")
        ]
        for own in tables
    ]


def pooled_table(result: Result) -> list[dict[str, str]]:
    """A table row for each detector, over the evasions of all directions and sizes."""
    metrics = result.metrics
    return [
        {
            "Detector": name,
            "Evasions flagged": rate(metrics, f"{name}/detection_rate"),
            "Benign rows flagged": rate(metrics, f"{name}/false_positive_rate"),
            "ROC AUC": number(metrics[f"{name}/roc_auc"]),
        }
        for name in result.detector_names
    ]


def _best(lines: pd.DataFrame) -> dict[str, Any]:
    """One that flags everything is of no use, so its false alarms count against a detector."""
    gain = lines["detection_rate"] - lines["false_positive_rate"].fillna(0)
    return dict(lines.loc[gain.idxmax()])


def _sentence(result: Result, line: dict[str, Any]) -> str:
    count = len(result.detector_names)
    who = line["detector"] if count == 1 else f"The best of {count} detectors, {line['detector']},"
    evasions = counted(line["evasions"], "evasion")
    found = f"{rate(line, 'detection_rate')} of the {evasions} within the limit"
    if not line["benign_rows"]:
        return f"{who} flags {found}; no benign row got the same answer to compare with."
    alarms = (
        f"{percent(line['false_positive_rate'])} of {terms.benign_rows(result, line['target'])}"
    )
    is_chance = line["detection_rate_low"] <= line["false_positive_rate_high"]
    remark = " That is not clearly better than chance." if is_chance else ""
    return f"{who} flags {found}, and {alarms}.{remark}"


def _table_row(result: Result, line: dict[str, Any]) -> dict[str, str]:
    return {
        "Detector": line["detector"],
        **_flagged(result, line),
        f"{line['benign_rows']:,} benign rows": rate(line, "false_positive_rate"),
        "ROC AUC": number(line["roc_auc"]),
    }


def _flagged(result: Result, line: dict[str, Any]) -> dict[str, str]:
    """Of the evasions within the verdict's size, and of all if there are more."""
    rates, within, every = {}, line["evasions"], line["evasions_of_any_size"]
    if within:
        limit = sizes.limit(result, result.size)
        rates[f"{counted(within, 'evasion')} {limit}"] = rate(line, "detection_rate")
    if within < every:
        limit = sizes.limit(result, np.inf)
        rates[f"{counted(every, 'evasion')} {limit}"] = rate(line, "detection_rate_at_any_size")
    return rates
