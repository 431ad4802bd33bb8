"""A model before and after hardening, for the terminal and the report."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tabprobe.report import sizes, terms
from tabprobe.report.numbers import exact, number, percent, with_interval
from tabprobe.results.hardening import JUMP, Hardening
from tabprobe.results.result import Result

HEADINGS = ("", "Before", "After")
MAX_CLASSES = 4
OPEN_SHARE = 0.02
QUALITIES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "roc_auc": "ROC AUC",
    "r2": "R²",
    "mean_absolute_error": "Mean absolute error",
}

Line = tuple[str, str, str]


def hardening_table(result: Result) -> list[dict[str, str]]:
    """The table's rows by column heading, or none if the run hardened nothing.

    Args:
        result: The evaluation to show.
    """
    if (hardening := result.hardening) is None:
        return []
    sized = (line for size in hardening.sizes for line in _at_size(result, hardening, size))
    lines = [*sized, *_jumps(result, hardening), *_costs(result, hardening)]
    return [dict(zip(HEADINGS, line, strict=True)) for line in lines]


def hardening_sentences(result: Result) -> list[str]:
    """What the table compares and what it leaves open, or nothing if the run hardened nothing.

    Args:
        result: The evaluation to show.
    """
    if (hardening := result.hardening) is None:
        return []
    return [
        f"The model was trained again against {_edits(result, hardening.radius)}"
        + (", and against one new category or blank" if _has_covered_jumps(hardening) else "")
        + ". All other figures of this run are those of the hardened model.",
        *_lowered(result, hardening),
        f"Both models were attacked on the same {len(hardening.of_case('before')):,} rows that "
        f"the original {_chooses(result, hardening)}. The hardening did not train on them. Where "
        "the hardened model gives the attacker's answer with no edit, the row counts as evaded. "
        "Brackets hold 95% intervals.",
        *_certainty(hardening),
        *_left_open(hardening),
        *["The test rows have no labels, so the cost in accuracy is unknown."]
        * hardening.quality.empty,
    ]


def _at_size(result: Result, hardening: Hardening, size: float) -> Iterator[Line]:
    yield f"Evaded by {_edits(result, size)}", *_pair(hardening, size)
    yield from _by_class(result, hardening, size)
    if not result.model.traits.relative:
        before, after = (_share(hardening, case, size) for case in ("before", "after_own_rows"))
        yield f"… among the rows that each model {_chooses(result, hardening)}", before, after


def _by_class(result: Result, hardening: Hardening, size: float | str) -> Iterator[Line]:
    """A hole in a rare class hardly shows in the share of all rows."""
    labels = hardening.of_case("before")["label"].unique()
    for label in sorted(labels, key=str) if 1 < len(labels) <= MAX_CLASSES else ():
        yield f"… among the rows of {terms.quoted(result, label)}", *_pair(hardening, size, label)


def _chooses(result: Result, hardening: Hardening) -> str:
    """What makes a row one to attack, as the end of "the rows that the model"."""
    if result.has_classes:
        return "gets right"
    labels = hardening.rows["label"].unique()
    is_one = len(labels) == 1 and not result.model.traits.relative
    return f"answers with {terms.quoted(result, labels[0])}" if is_one else "leaves to be attacked"


def _jumps(result: Result, hardening: Hardening) -> Iterator[Line]:
    """All of them together, then the one that was worst and the one that now is."""
    jumps = hardening.jumps
    if jumps.empty:
        return
    yield "Evaded by one new category or blank, of any size", *_pair(hardening, JUMP)
    yield from _by_class(result, hardening, JUMP)
    worst = [jumps[case].idxmax() for case in ("before", "after") if jumps[case].max() > 0]
    for jump in jumps.loc[list(dict.fromkeys(worst))].itertuples():
        edit = "left blank" if jump.value is None else f"set to {_value(jump.value)}"
        yield f"… by {terms.column(jump.column)} {edit}", percent(jump.before), percent(jump.after)


def _costs(result: Result, hardening: Hardening) -> Iterator[Line]:
    quality = hardening.quality.dropna()
    for name in (name for name in QUALITIES if name in quality.index):
        show = percent if "accuracy" in name else number if "error" in name else "{:.4f}".format
        before, after = quality.loc[name]
        yield f"{QUALITIES[name]}, on {hardening.held_out_rows:,} rows", show(before), show(after)
    if len(hardening.decisions) <= MAX_CLASSES and not result.model.traits.relative:
        for name, (before, after) in hardening.decisions.iterrows():
            answer = terms.quoted(result, name)
            yield f"Unedited rows answered with {answer}", percent(before), percent(after)


def _lowered(result: Result, hardening: Hardening) -> Iterator[str]:
    if hardening.radius < hardening.wanted_radius:
        yield (
            f"Training against {_edits(result, hardening.wanted_radius)} cost accuracy and bought "
            "little robustness, so the radius was lowered. Such edits can make a row typical of "
            "another outcome: narrow the schema to what is realistic, or verify those columns."
        )


def _certainty(hardening: Hardening) -> Iterator[str]:
    if not hardening.has_proofs:
        yield (
            f"The figures rest on search alone ({' and '.join(hardening.attack)}), so the true "
            "shares may be higher."
        )
        return
    before, after = (
        max(hardening.undecided(case, size) for size in hardening.sizes for case in cases)
        for cases in (["before"], ["after", "after_own_rows"])
    )
    if before or after:
        yield (
            "The exact attack neither evaded nor proved some rows in the time that it had "
            f"({before:,} before and {after:,} after), so the true shares may be higher by those."
        )
    else:
        yield "The exact attack proved that no other of these rows can be evaded within that size."


def _left_open(hardening: Hardening) -> Iterator[str]:
    before, after = (hardening.evaded(case, JUMP)[0] for case in ("before", "after_own_rows"))
    if after >= max(OPEN_SHARE, before / 2):
        advice = (
            "The model may need those columns to be accurate; verify them instead."
            if hardening.covers_jumps
            else "Those that count more than the radius were not trained against."
        )
        yield f"One new category or blank still evades {percent(after)} of its rows. {advice}"


def _has_covered_jumps(hardening: Hardening) -> bool:
    return hardening.covers_jumps and not hardening.jumps.empty


def _pair(hardening: Hardening, size: float | str, label: Any = None) -> tuple[str, str]:
    return _share(hardening, "before", size, label), _share(hardening, "after", size, label)


def _share(hardening: Hardening, case: str, size: float | str, label: Any = None) -> str:
    return with_interval(*hardening.evaded(case, size, label))


def _edits(result: Result, size: float) -> str:
    return "edits of any size" if np.isinf(size) else f"edits of {sizes.limit(result, size)}"


def _value(value: Any) -> str:
    return exact(float(value)) if isinstance(value, float | np.floating) else str(value)
