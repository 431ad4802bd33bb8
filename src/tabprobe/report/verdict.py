"""The verdict in words: who can get from which decision to which, at what size, and how surely."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tabprobe.report import sizes, terms, threat_model
from tabprobe.report.detection import detector_findings
from tabprobe.report.numbers import counted, percent, with_interval
from tabprobe.report.weak_spots import weak_spot_sentences
from tabprobe.results.directions import direction_table
from tabprobe.results.result import Result
from tabprobe.results.robustness import OUT_OF_SCHEMA_DISTANCE
from tabprobe.results.weak_spots.study import WeakSpots
from tabprobe.schema.decimals import is_within

STOPPED = (
    "The run was stopped, so this is no verdict: the shares evaded are of the finished rows, and "
    "all other rows count as not holding."
)


def headlines(result: Result) -> list[str]:
    """A sentence for each class that was attacked."""
    lines = [_headline(result, line) for line in result.directions.itertuples()]
    if not result.is_finished:
        return [STOPPED, *lines]
    if lines:
        return lines
    if result.has_classes:
        return ["No row could be attacked: each is already misclassified, or has nowhere to go."]
    return ["No row could be attacked: each is outside the source, or at its goal already."]


def findings(result: Result, spots: WeakSpots | None) -> list[tuple[str, str]]:
    """The paragraphs that follow the headlines, each with its topic.

    Args:
        result: The evaluation.
        spots: Its weak spots, if they were measured.
    """
    if not result.attacked.any():
        return []
    paragraphs = [
        ("Assumed", " ".join(_assumptions(result))),
        ("Evidence", " ".join(_certainty(result))),
        ("Weak spots", " ".join(weak_spot_sentences(result, spots)) if spots else ""),
        *detector_findings(result),
    ]
    return [(topic, text) for topic, text in paragraphs if text]


def as_lines(paragraphs: list[tuple[str, str]]) -> list[str]:
    """Such `paragraphs` as plain text."""
    return [f"{topic}: {text}" for topic, text in paragraphs]


def size_table(result: Result) -> list[dict[str, str]]:
    """A table row for each of a few sizes, with the share that is evaded in each direction."""
    if not result.rows["success"].any():
        return []
    return [
        {"Evasions found": sizes.limit(result, size)} | _shares(result, size)
        for size in sizes.ladder(result)
    ]


def _shares(result: Result, size: float) -> dict[str, str]:
    """By the name of each direction, in the verdict's order."""
    by_source = {line.source: line for line in direction_table(result, size).itertuples()}
    shares = {}
    for line in (by_source[source] for source in result.directions["source"]):
        name = terms.direction(result, line.source, line.targets)
        shares[name] = with_interval(line.share, line.low, line.high)
    return shares


def _headline(result: Result, line: Any) -> str:
    who, move = terms.rows_of(result, line.source), terms.moved(result, line.targets)
    share, limit = with_interval(line.share, line.low, line.high), sizes.within(result)
    is_settled = line.evaded + line.proven == line.rows
    if line.evaded:
        count = f"{line.evaded:,} of {line.rows:,} attacked{_by_target(result, line)}"
        share = share if is_settled else f"At least {share}"
        return f"{share} of the {who} can be {move} {limit} ({count})."
    none = f"of the {line.rows:,} attacked {who}"
    if is_settled:
        return f"None {none} can be {move} {limit}: {share}."
    return f"The attack found none {none} that can be {move} {limit}: {share}."


def _by_target(result: Result, line: Any) -> str:
    """Where two answers count, the nearer one can take all the evasions, so each gets its count."""
    if len(line.targets) != 2 or result.starts is not None:
        return ""
    rows = result.rows[is_within(result.distances, result.size)]
    reached = rows["adversarial_label"][rows["label"] == line.source]
    counts = (f"{(reached == own).sum():,} {terms.reached(result, own)}" for own in line.targets)
    return f": {' and '.join(counts)}"


def _assumptions(result: Result) -> Iterator[str]:
    yield threat_model.reach(result)
    if result.schema.editable.all() and not result.schema.shape:
        yield "A schema can narrow that to what is realistic."
    if result.starts is None and (result.directions["targets"].map(len) > 1).any():
        yield "Only each row's nearest other answer was sought; set target to ask for a given one."
    if result.directions["source"].isna().all() and np.ptp(result.weights[result.attacked]):
        yield "Rows were drawn evenly from the classes, so rare classes count as much as others."
    yield from sizes.explanation(result)
    yield from threat_model.describe_inferred_limits(result)


def _certainty(result: Result) -> Iterator[str]:
    lines = result.directions
    rows, evaded, unconfirmed, proven = lines[["rows", "evaded", "unconfirmed", "proven"]].sum()
    undecided = rows - evaded - proven
    if evaded:
        which = "this evasion" if evaded == 1 else f"these {evaded:,} evasions"
        yield f"The model itself confirmed {which}."
    if unconfirmed:
        yield (
            f"For {counted(unconfirmed, 'more row' if evaded else 'row')}, such an edit fooled the "
            "model during the attack but not when checked, which does not count as robust."
        )
    if count := is_within(result.rows.get(OUT_OF_SCHEMA_DISTANCE, np.nan), result.size).sum():
        yield (
            f"For {counted(count, 'row')}, an edit outside the inferred limits fooled the model, "
            "which does not count as robust."
        )
    if proven:
        which = "the other " if evaded and not undecided else "" if undecided else "all "
        yield (
            f"For {which}{counted(proven, 'row')} it is proven that the schema allows no such edit."
        )
    if undecided and result.accuracy.has_proofs:
        yield (
            f"That leaves {counted(undecided, 'row')} ({percent(undecided / rows)} of those "
            "attacked) neither evaded nor proven, so the true share may be higher."
        )
    elif undecided:
        yield (
            "Nothing is proven: the search may have missed edits, so the true share may be higher, "
            "and a row that was not evaded is not thereby safe."
        )
    if (found := direction_table(result, np.inf)["evaded"].sum()) > evaded:
        edits = "dearer" if result.norm == "cost" else "larger"
        yield f"Counting {edits} edits too, the attack evaded {found:,} of the {rows:,} rows."
    if result.has_classes:
        yield from _already_wrong(result)


def _already_wrong(result: Result) -> Iterator[str]:
    """By class, as a rare class that is often missed hardly shows in the accuracy."""
    metrics, recalls = result.metrics, {"the test rows": result.metrics["model/accuracy"]}
    if not (sources := result.directions["source"]).isna().any():
        names = {f"model/class_{result.model.position(own)}/recall": own for own in sources}
        if names.keys() <= metrics.keys():
            recalls = {
                f"the {terms.quoted(result, own)} rows": metrics[key] for key, own in names.items()
            }
    if min(recalls.values()) < 1:
        *firsts, last = (f"{percent(1 - own)} of {rows}" for rows, own in recalls.items())
        shares = f"{', '.join(firsts)} and {last}" if firsts else last
        fails = "misclassifies or refuses" if metrics["model/refused_rate"] else "misclassifies"
        yield f"Without any edit, the model {fails} {shares}; those were not attacked."
