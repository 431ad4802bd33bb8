"""The tabular paper's figures, for the runs of one data set."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from tabprobe.comparison.pools import Pool, pooled
from tabprobe.comparison.robust_accuracy import unit
from tabprobe.comparison.runs import Run
from tabprobe.report.style import (
    ADVERSARIAL,
    BENIGN,
    MUTED,
    bar_height,
    canvas,
    count_scale,
    log_scale,
    short,
)

Panels = list[tuple[str, list[Pool]]]
MAX_CLASSES = 4


def draw_figures(runs: list[Run], folder: Path, name: str) -> Iterator[tuple[Path, str]]:
    """Draw the figures, and yield each file with its caption.

    Args:
        runs: Those of one data set.
        folder: Where to save them.
        name: How the files' names end.
    """
    evading = [run for run in runs if run.rows["success"].any()]
    for figure, draw, needed, caption in (
        ("figure2_distances", _distances, "success", "The sizes of the evasions of all seeds."),
        ("figure3_detection", _detection, "ae_flag", "Evasions flagged, as the mean over seeds."),
        ("figures4to6_shap", _shap, "shap_flag", "SHAP values, for the first seed."),
    ):
        if own := panels([run for run in evading if needed in run.rows]):
            draw(own, path := folder / f"{figure}_{name}.png")
            yield path, caption


def panels(runs: list[Run]) -> Panels:
    """For each model and defence, its title and a pool for each attack."""
    found: dict[str, list[Pool]] = {}
    for pool in pooled(runs):
        names = pool.labels["model"], pool.labels["defense"]
        found.setdefault(" + ".join(name for name in names if name != "none"), []).append(pool)
    return [(short(title), pools) for title, pools in found.items()]


def _height(panels: Panels) -> float:
    return len(panels) * bar_height(max(len(pools) for _, pools in panels))


def _attacks(pools: list[Pool]) -> list[str]:
    return [short(pool.labels["attack"], 32) for pool in pools]


def _distances(panels: Panels, path: Path) -> None:
    run = panels[0][1][0].first
    measures = {run.norm: unit(run)} | {"l0": "columns changed"}
    if run.norm == "l2":
        measures |= {"l2": "L2, in ranges", "l2_raw": "L2, in raw units"}
    with canvas(path, 11, _height(panels), len(panels), len(measures)) as grid:
        for (title, pools), line in zip(panels, grid, strict=True):
            for axes, (measure, meaning) in zip(line, measures.items(), strict=True):
                samples = [pool.rows[measure].dropna() for pool in pools]
                axes.boxplot(
                    samples,
                    orientation="horizontal",
                    showfliers=False,
                    medianprops={"color": ADVERSARIAL},
                )
                axes.set_yticks(
                    range(1, len(pools) + 1), _attacks(pools) if axes is line[0] else []
                )
                axes.set_title(f"{title}: {meaning}")
                if measure == "l0":
                    count_scale(axes.xaxis)
                else:
                    log_scale(axes.xaxis)


def _detection(panels: Panels, path: Path) -> None:
    classes = panels[0][1][0].first.classes
    scopes = {f"as {short(name, 16)}": f"class_{k}/" for k, name in enumerate(classes)}
    known = "".join(name for _, own in panels for pool in own for name in pool.first.metrics)
    scopes = {scope: prefix for scope, prefix in scopes.items() if prefix in known}
    if not 1 < len(scopes) <= MAX_CLASSES:
        scopes = {"any class": ""}
    width, height = 3 + 3.5 * len(scopes), _height(panels) + 0.4
    with canvas(path, width, height, len(panels), len(scopes)) as grid:
        for (title, pools), line in zip(panels, grid, strict=True):
            for axes, (scope, prefix) in zip(line, scopes.items(), strict=True):
                _detection_bars(axes, pools, prefix)
                axes.set_yticks(range(len(pools)), _attacks(pools) if axes is line[0] else [])
                axes.set(title=f"{title}: flagged, predicted {scope}", xlim=(0, 1))
                axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)


def _detection_bars(axes: Any, pools: list[Pool], prefix: str) -> None:
    for name, colour, shift in (("ae", ADVERSARIAL, 0.2), ("iforest", MUTED, -0.2)):
        found, false = (
            [pd.Series(pool.values(f"{name}/{prefix}{kind}_rate")).mean() for pool in pools]
            for kind in ("detection", "false_positive")
        )
        places = np.arange(len(pools)) + shift
        axes.barh(places, found, 0.38, color=colour, label=name)
        (marks,) = axes.plot(false, places, "|", color="black")
    marks.set_label("benign rows flagged")


def _shap(panels: Panels, path: Path) -> None:
    with canvas(path, 12, _height(panels) + 0.3 * len(panels), len(panels), 4) as grid:
        for (title, pools), line in zip(panels, grid, strict=True):
            seed = pools[0].first.labels["seed"]  # Another seed's model has other top features.
            kept = [pool for pool in pools if pool.first.labels["seed"] == seed]
            tables = [pool.first.shap for pool in kept if pool.first.shap is not None]
            if not tables:
                continue
            benign = tables[0][tables[0]["rows"] == "benign"]
            samples = [benign, *(table[table["rows"] == "adversarial"] for table in tables)]
            names = ["benign", *_attacks([pool for pool in kept if pool.first.shap is not None])]
            for axes, feature in zip(line, benign["feature"].unique(), strict=False):
                _shap_boxes(axes, [own["value"][own["feature"] == feature] for own in samples])
                axes.set_yticks(range(1, len(samples) + 1), names if axes is line[0] else [])
                axes.set(title=f"{title}: {short(feature, 24)}", xlabel="SHAP value")


def _shap_boxes(axes: Any, values: list[Any]) -> None:
    """The first sample is the benign one."""
    drawn = axes.boxplot(
        values,
        orientation="horizontal",
        patch_artist=True,
        whis=(0, 100),
        boxprops={"facecolor": ADVERSARIAL},
        medianprops={"color": "black"},
    )
    drawn["boxes"][0].set_facecolor(BENIGN)
    axes.locator_params("x", nbins=4)
