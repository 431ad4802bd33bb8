"""A run beside its baseline, for the terminal, the report and the run's folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from tabprobe.report import terms
from tabprobe.report.numbers import counted, number, percent, points
from tabprobe.report.sheets import write_csv
from tabprobe.report.sizes import amount, limit
from tabprobe.report.style import ADVERSARIAL, MUTED, canvas, plain_scale
from tabprobe.results.baseline.paired import BROKEN, FIXED, PairedComparison
from tabprobe.results.result import Result

MAX_LISTED_ROWS = 8
MAX_CLASSES = 12
TABLES = ("baseline", "baseline_rows")

Table = list[dict[str, str]]


def headline(result: Result) -> str:
    """At the size where the new model does worst, so that a gain elsewhere hides no loss."""
    if not (paired := result.baseline):
        return ""
    if paired.table.empty:
        return "The baseline cannot be compared at the sizes in `epsilon`."
    line = _worst(paired)
    fixed = f"{line['fixed']:,} {'is' if line['fixed'] == 1 else 'are'} fixed"
    where = ", where it compares worst" * (len(paired.table) > 1)
    return (
        f"Against the baseline, at edits {limit(result, line['epsilon'])}{where}, "
        f"{terms.share_that_holds(result)} goes from {percent(line['old'])} to "
        f"{percent(line['new'])} (a change of {points(line['change_low'])} to "
        f"{points(line['change_high'])} points). "
        f"Of the baseline's rows, {fixed} and {line['broken']:,} newly broken."
    ) + " The two runs are not like for like, so read the cautions first." * bool(paired.doubts)


def details(result: Result) -> Iterator[str]:
    """What else there is to know of the comparison."""
    if not (paired := result.baseline):
        return
    if max(paired.sizes) > paired.searched_within:
        yield f"One of the attacks searched only {limit(result, paired.searched_within)}."
    harder, easier, p = paired.overall.values()
    yield (
        f"Over all sizes, {counted(int(harder), 'row')} became harder to flip and {easier:,} "
        f"easier (sign test, {_p(p)})."
    )
    if lost := int((paired.old.attacked & ~paired.new.attacked).sum()):
        rows = counted(lost, "row")
        yield (
            f"Without any edit, the new model is wrong on {rows} that the old one got right."
            if result.has_classes
            else f"Without any edit, the new model gives {rows} the answer that the attacker wants."
        )
    if gained := int(
        (paired.new.whole.attacked & ~paired.old.whole.attacked)[len(paired.rows) :].sum()
    ):
        wrong = int((~paired.old.whole.attacked[len(paired.rows) :]).sum())
        yield (
            f"It is right on {gained:,} of {wrong:,} further rows that the old one got wrong. "
            "Those were attacked too, and count in the percentages but not among the fixed rows."
        )
    if replayed := int(np.sum(result.rows.get("replayed", 0))):
        yield f"For {counted(replayed, 'row')}, the baseline's own evasion beat the new attack."
    for metric, name, show in (("accuracy", "Accuracy", percent), ("roc_auc", "ROC AUC", number)):
        if f"model/{metric}" in paired.old_metrics.keys() & result.metrics.keys():
            old, new = (
                show(own[f"model/{metric}"]) for own in (paired.old_metrics, result.metrics)
            )
            yield f"{name} on all test rows was {old} and is now {new}."
    for accuracy in paired.other_classes[:1]:
        subject = accuracy.subject[0].upper() + accuracy.subject[1:]
        yield f"{subject} was {percent(accuracy.old)} and is now {percent(accuracy.new)}."
    yield from paired.notes


def _worst(paired: PairedComparison) -> dict[str, Any]:
    return min(paired.table.to_dict("records"), key=lambda line: line["change"])


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


def size_table(result: Result) -> Table:
    """A table row for each size, by column heading. It is empty without a baseline."""
    lines = result.baseline.table.to_dict("records") if result.baseline else []
    return [
        {
            "Up to": amount(result, line["epsilon"]),
            "Before": percent(line["old"]),
            "Now": percent(line["new"]),
            "Change": points(line["change"]),
            "95% interval": f"{points(line['change_low'])} to {points(line['change_high'])}",
            "Fixed": f"{line['fixed']:,}",
            "Broken": f"{line['broken']:,}",
            "p": _p(line["p_value"]).strip("p= ").replace(" ", ""),
        }
        for line in lines
    ]


def section(result: Result) -> dict[str, Any] | None:
    """What `baseline.html.j2` shows, or None without a baseline."""
    if not (paired := result.baseline):
        return None
    size = _worst(paired)["epsilon"] if len(paired.table) else paired.searched_within
    return {
        "name": paired.name,
        "measure": terms.share_that_holds(result).capitalize(),
        "headline": headline(result),
        "details": list(details(result)),
        "sizes": size_table(result),
        "within": limit(result, size),
        "classes": _by_class(result, paired, size),
        "lists": {kind: _listed(result, paired, size, kind) for kind in (BROKEN, FIXED)},
        "file": f"{TABLES[1]}.csv",
    }


def _by_class(result: Result, paired: PairedComparison, size: float) -> Table:
    """A gain on a large class can hide a loss on the one that matters."""
    labels, outcomes = paired.rows["label"].to_numpy(), paired.outcomes(size)
    names = list(dict.fromkeys(labels[paired.old.weights > 0]))
    return [
        {
            "Class": terms.class_name(result, name),
            "Share of test rows they stand for": percent(paired.old.weights[labels == name].sum()),
            "Rows": f"{(labels == name).sum():,}",
            "Fixed": f"{(outcomes[labels == name] == FIXED).sum():,}",
            "Newly broken": f"{(outcomes[labels == name] == BROKEN).sum():,}",
        }
        for name in (sorted(names, key=str) if 1 < len(names) <= MAX_CLASSES else [])
    ]


def _listed(result: Result, paired: PairedComparison, size: float, kind: str) -> Table:
    """The rows that changed most come first."""
    rows = paired.rows[paired.outcomes(size) == kind]
    gaps = (rows["new_distance"] - rows["old_distance"]).abs().to_numpy()
    return [
        {
            "Row": str(name),
            "Class": terms.class_name(result, row["label"]),
            "Smallest evasion before": _evasion(result, row["old_status"], row["old_distance"]),
            "Smallest evasion now": _evasion(result, row["new_status"], row["new_distance"]),
        }
        for name, row in rows.iloc[np.argsort(-gaps, kind="stable")[:MAX_LISTED_ROWS]].iterrows()
    ]


def _evasion(result: Result, status: str, distance: float) -> str:
    unedited = "wrong without an edit" if result.has_classes else "no edit is needed"
    words = {"not_found": "none found", "proven_robust": "none exists"}
    words |= dict.fromkeys(("already_wrong", "out_of_scope"), unedited)
    return words.get(status) or terms.size(result, distance)


def overlaid_curves(result: Result, path: Path) -> None:
    """Draw the old and the new model's robust accuracy against the size of the edit."""
    paired = result.baseline
    assert paired
    found = np.concatenate([paired.old.fooled_at, paired.new.fooled_at])
    found = found[np.isfinite(found)]
    # A few far rows would squeeze the part that matters.
    end = max(np.quantile(found, 0.9) if len(found) else 0, 1.15 * max(paired.sizes)) or 1.0
    grid = np.linspace(0, min(end, paired.searched_within), 400)
    with canvas(path) as [[axes]]:
        for size in paired.table["epsilon"]:
            axes.axvline(size, color=MUTED, linewidth=0.5, linestyle=":")
        for label, run, colour in (
            ("Baseline", paired.old, MUTED),
            ("This run", paired.new, ADVERSARIAL),
        ):
            axes.plot(grid, [run.at(size) for size in grid], color=colour, label=label)
        axes.set(
            title="The old and the new model on the same rows",
            ylabel=terms.share_that_holds(result).capitalize(),
        )
        axes.set(xlabel=terms.size_axis(result), xlim=(0, grid[-1] or 1), ylim=(0, 1.02))
        plain_scale(axes.xaxis)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend()


def write_tables(result: Result, folder: Path) -> list[Path]:
    """Write the comparison by size and by row, if there is one, and give the files."""
    if not (paired := result.baseline):
        return []
    rows = paired.rows.reset_index(drop=True)
    rows.insert(0, "row", list(paired.rows.index))
    files = [folder / f"{name}.csv" for name in TABLES]
    for table, path in zip((paired.table, rows), files, strict=True):
        write_csv(table, path)
    return files
