"""A run's plots."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from matplotlib.ticker import PercentFormatter

from tabprobe.report import sizes, terms
from tabprobe.report.baseline import overlaid_curves
from tabprobe.report.curves import evaded, robustness
from tabprobe.report.detection import MAX_SENTENCES, by_direction, name_of
from tabprobe.report.explanations import beeswarm, waterfall
from tabprobe.report.layout import panels
from tabprobe.report.numbers import percent
from tabprobe.report.score_plot import scores
from tabprobe.report.shap_plots import changes_beside_shap, shap_distributions
from tabprobe.report.style import (
    ADVERSARIAL,
    BENIGN,
    MUTED,
    PROVEN,
    TOP_FEATURES,
    bar_height,
    count_scale,
    log_scale,
    plain_scale,
    short,
)
from tabprobe.results.result import Result

STAGES = {"block_descent_from": "BlockDescent", "last_stage_from": "last stage"}
Plot = Callable[[Result, Path], None]


def draw_plots(result: Result, folder: Path) -> list[Path]:
    """Draw each plot that the result has data for, and give the files.

    Args:
        result: The evaluation to show.
        folder: Where to save them.
    """
    plots = {folder / f"{name}.png": draw for name, draw in _plots_for(result)}
    for path, draw in plots.items():
        draw(result, path)
    return list(plots)


def _plots_for(result: Result) -> Iterator[tuple[str, Plot]]:
    yield "robustness", robustness
    if result.baseline:
        yield "baseline", overlaid_curves
    if not result.rows["success"].any():
        return
    yield "evaded", evaded
    yield "distances", distances
    if result.model.bands:
        yield "scores", scores
    has_median = result.convergence["median_distance"].between(0, np.inf, "neither").any()
    if has_median and result.rows["queries"].max() > 10:
        yield "queries", convergence
    if result.readings:
        yield "detection", detection
    if result.schema.shape:
        from tabprobe.report.pictures import pictures

        yield "pictures", pictures
        return
    yield "features", features
    if result.readings and result.readings[0].shap_values:
        yield "shap", shap_distributions
        yield "changes", changes_beside_shap
        yield "beeswarm", beeswarm
        yield "waterfall", waterfall


def distances(result: Result, path: Path) -> None:
    """Draw histograms of the evasions' sizes."""
    found = result.rows[result.rows["success"]]
    with panels(path, height=2.8, count=2) as [count, size]:
        most = found["l0"].max()
        width = max(1, most // 30)
        count.hist(found["l0"], np.arange(0.5, most + width, width), color=ADVERSARIAL)
        changed = "Pixel values" if result.schema.shape else "Columns"
        count.set(title=f"{changed} changed (L0)", ylabel="Rows")
        count_scale(count.xaxis)
        values = found["l2" if result.norm == "l0" else result.norm]
        size.hist(values, 25, range=(0, values.max() or 1), color=ADVERSARIAL)
        size.set(title="Size of the edit (L2)" if result.norm == "l0" else terms.size_axis(result))
        size.locator_params("x", nbins=4)
        plain_scale(size.xaxis)


def convergence(result: Result, path: Path) -> None:
    """Draw the median distance against the number of queries."""
    table = result.convergence
    table = table[table["median_distance"].between(0, np.inf, "neither")]
    with panels(path) as [axes]:
        axes.plot(table["queries"], table["median_distance"], color=ADVERSARIAL, marker=".")
        for (column, label), style in zip(STAGES.items(), ("--", ":"), strict=True):
            if column in result.rows:
                at = result.rows[column].median()
                text = f"Switch to {label} (median)"
                axes.axvline(at, color=MUTED, linestyle=style, label=text)
        if "lower_bound" in result.rows:
            bound = result.metrics["lower_bound_median"]
            axes.axhline(bound, color=PROVEN, linestyle="--", label="Proven lower bound")
        axes.set(
            title="The median evasion against queries",
            xlabel="Queries per row",
            ylabel=terms.size_axis(result),
        )
        log_scale(axes.xaxis)
        log_scale(axes.yaxis)


def detection(result: Result, path: Path) -> None:
    """Draw each detector's rates on evasions and on benign rows, for the first few directions."""
    tables, names = by_direction(result)[:MAX_SENTENCES], result.detector_names
    places = np.arange(len(names))
    is_within = all(table["evasions"].iloc[0] for table in tables)
    evasions = sizes.limit(result, result.size if is_within else np.inf)
    kinds = (
        (
            "detection_rate" + "_at_any_size" * (not is_within),
            f"Evasions {evasions}",
            ADVERSARIAL,
            -0.2,
        ),
        ("false_positive_rate", "Benign rows with the same answer", BENIGN, 0.2),
    )
    with panels(path, 8, 1.6 + 0.45 * len(names), count=len(tables)) as row:
        for axes, table in zip(row, tables, strict=True):
            for kind, label, colour, shift in kinds:
                rate, low, high = (table[kind + end].to_numpy() for end in ("", "_low", "_high"))
                margins = np.abs([rate - low, high - rate])
                axes.barh(places + shift, rate, 0.38, xerr=margins, color=colour, label=label)
            axes.set(title=short(name_of(result, table), 80 // len(tables)), xlim=(0, 1), yticks=[])
            axes.set_xticks([0, 0.5, 1])
            axes.invert_yaxis()
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        row[0].set_yticks(places, list(map(short, names)))
        row[0].figure.suptitle("Rows flagged, with 95% intervals")


def features(result: Result, path: Path) -> None:
    """Draw the columns that the cheapest evasions go through."""
    top = result.features.head(TOP_FEATURES)[::-1]
    with panels(path, height=bar_height(len(top))) as [axes]:
        names = list(map(short, top.index))
        axes.barh(range(len(top)), top["share_of_change"], color=ADVERSARIAL, tick_label=names)
        axes.set(
            title="Where the cheaper half of the evasions goes",
            xlabel=f"Share of the {'cost' if result.norm == 'cost' else 'change'}",
        )
        axes.xaxis.set_major_formatter(lambda share, _: percent(share))
