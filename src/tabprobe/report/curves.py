"""The plots against the size of the edit: the share that is evaded, and the share that holds."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from tabprobe.report import sizes, terms
from tabprobe.report.layout import panels
from tabprobe.report.style import ADVERSARIAL, BENIGN, MUTED, PROVEN, plain_scale, short
from tabprobe.results.result import Result

COLOURS = (ADVERSARIAL, BENIGN, PROVEN, "#c98a00")


def evaded(result: Result, path: Path) -> None:
    """Draw the share of each direction's attacked rows that is evaded."""
    end = _end(result)
    with panels(path, height=3.9) as [axes]:
        for line, colour in zip(result.directions.itertuples(), COLOURS, strict=False):
            steps = np.sort(_smallest(result, line.source))
            steps = steps[steps <= end]
            shares = np.arange(len(steps) + 1) / line.rows
            label = short(terms.direction(result, line.source, line.targets), 50)
            axes.step(
                [0, *steps, end], [*shares, shares[-1]], where="post", color=colour, label=label
            )
        axes.axvline(
            result.size,
            color=MUTED,
            linestyle=":",
            label=f"The verdict: {sizes.amount(result, result.size)}",
        )
        axes.set(title="Evasions that were found", ylabel="Share of the attacked rows")
        _finish(axes, result, end)


def robustness(result: Result, path: Path) -> None:
    """Draw robust accuracy against the size of the edit."""
    table, end = result.robustness, _end(result)
    curves = {
        "robust_accuracy": ("Against this attack", ADVERSARIAL, "-"),
        "certified_accuracy": ("Proven against any attack", PROVEN, "--"),
    }
    with panels(path) as [axes]:
        for name, (label, colour, style) in curves.items():
            if name in table:
                x = [*table["distance"], max(end, table["distance"].iloc[-1])]
                y = [*table[name], table[name].iloc[-1]]
                axes.step(x, y, style, where="post", color=colour, label=label)
        edits = "dearer edits" if result.norm == "cost" else "larger edits"
        left = "Accuracy left" if result.has_classes else f"{terms.what_holds(result)} that hold"
        axes.set_title(f"{left.capitalize()} as {edits} are allowed")
        axes.set_ylabel("Robust accuracy" if result.has_classes else "Share of rows")
        _finish(axes, result, end)


def _smallest(result: Result, source: Any) -> np.ndarray:
    """The evasion of each row of a class, which may have been attacked from several starts."""
    rows = result.rows[result.rows["success"]]
    found = rows[result.norm] if source is None else rows[result.norm][rows["label"] == source]
    return np.asarray(found if result.starts is None else found.groupby(found.index).min())


def _end(result: Result) -> float:
    """A few far rows would squeeze the part that matters."""
    most = np.nan_to_num(result.rows[result.norm].quantile(0.95) * 1.5)
    asked = [size * 1.2 for size in (result.size, *result.epsilon) if size < np.inf]
    return float(min(max([most, *asked]), result.searched_within)) or 1.0


def _finish(axes: Any, result: Result, end: float) -> None:
    axes.set(xlabel=terms.size_axis(result), xlim=(0, end), ylim=(-0.01, 1.02))
    plain_scale(axes.xaxis)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
