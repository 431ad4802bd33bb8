"""The attacks' curves laid over each other: against the size of the edit, and against queries."""

from collections.abc import Iterator, Sequence
from itertools import cycle, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from tabprobe.comparison.figures import Panels, panels
from tabprobe.comparison.pools import Pool
from tabprobe.comparison.robust_accuracy import unit
from tabprobe.comparison.runs import Run
from tabprobe.report.style import MUTED, canvas, log_scale, plain_scale, short

# Okabe and Ito's colours, which readers with any kind of colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
POINTS = 300
BAND = "Over several seeds, a line is the mean and its band one deviation either way."

Styles = dict[str, dict[str, Any]]


def draw_curves(
    runs: list[Run], sizes: Sequence[float], folder: Path, name: str
) -> Iterator[tuple[Path, str]]:
    """Draw the figures, and yield each file with its caption.

    Args:
        runs: Those of one data set.
        sizes: The sizes of edit to mark.
        folder: Where to save them.
        name: How the files' names end.
    """
    attacks = dict.fromkeys(run.labels["attack"] for run in runs)
    looks = cycle(product(("-", "--", "-.", ":"), COLOURS))
    styles = {
        attack: {"linestyle": line, "color": colour}
        for attack, (line, colour) in zip(attacks, looks, strict=False)
    }
    _robustness(panels(runs), styles, sizes, path := folder / f"robustness_{name}.png")
    yield path, f"Robust accuracy, as far as each attack searched. Grey lines mark ε. {BAND}"
    if timed := panels([run for run in runs if run.convergence is not None]):
        _queries(timed, styles, path := folder / f"queries_{name}.png")
        yield (
            path,
            "Progress as queries are spent. A dot marks where an attack stopped or its budget "
            "ended. The median shows once half of the rows are evaded. Proofs and gradients come "
            f"from inside the model and cost no queries. {BAND}",
        )


def _robustness(panels: Panels, styles: Styles, sizes: Sequence[float], path: Path) -> None:
    everything = [pool for _, pools in panels for pool in pools]
    grid = np.union1d(np.linspace(0, _end(everything, sizes), POINTS), sizes)
    columns = min(2, len(panels))
    rows = -(-len(panels) // columns)
    with canvas(path, 11 if columns > 1 else 8, 3.3 * rows + 0.5, rows, columns) as cells:
        for (title, pools), axes in zip(panels, cells.flat, strict=False):
            for size in sizes:
                axes.axvline(size, color=MUTED, linewidth=0.6)
            for pool in pools:
                curves = [[run.accuracy.at(size) for size in grid] for run in pool.runs]
                _line(axes, grid, np.array(curves), styles[pool.labels["attack"]])
            axes.set(title=title, xlim=(0, grid[-1]), ylim=(0, 1), ylabel="Robust accuracy")
            axes.set_xlabel(f"Size of the edit ({unit(pools[0].first)})")
            plain_scale(axes.xaxis)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        for axes in cells.flat[len(panels) :]:
            axes.remove()
        _legend(cells[0, 0].figure, styles)


def _end(pools: list[Pool], sizes: Sequence[float]) -> float:
    """Past the largest size and most evasions. A few far rows would squeeze the rest."""
    found = pd.concat([pool.rows[pool.first.norm] for pool in pools])
    return max(1.15 * max(sizes), np.nan_to_num(found.quantile(0.8))) or 1.0


def _queries(panels: Panels, styles: Styles, path: Path) -> None:
    with canvas(path, 11, 3 * len(panels) + 0.5, len(panels), 2) as cells:
        for (title, pools), (distance, success) in zip(panels, cells, strict=True):
            for pool, (axes, name) in product(
                pools, ((distance, "median_distance"), (success, "success_rate"))
            ):
                table, style = _by_queries(pool, name), styles[pool.labels["attack"]]
                mean = _line(axes, table.index, table.to_numpy().T, style)
                axes.plot(table.index[-1], mean[-1], "o", color=style["color"], clip_on=False)
            distance.set(title=f"{title}: median size", ylabel=unit(pools[0].first))
            # Attacks end close together, far below where they began.
            (log_scale if 0 < distance.dataLim.ymin < np.inf else plain_scale)(distance.yaxis)
            success.set(title=f"{title}: rows evaded", ylim=(0, 1.03))
            success.yaxis.set_major_formatter(PercentFormatter(1))
            most = max(_last_query(run) for pool in pools for run in pool.runs)
            for axes in (distance, success):
                axes.set(xlabel="Queries per row", xlim=(1, max(2, most)))
                log_scale(axes.xaxis)
        _legend(cells[0, 0].figure, styles)


def _last_query(run: Run) -> int:
    return int(run.rows["queries"].to_numpy().max(initial=1))


def _by_queries(pool: Pool, name: str) -> pd.DataFrame:
    """A column for each seed. One that stopped early keeps its last value."""
    tables = [run.convergence for run in pool.runs if run.convergence is not None]
    table = pd.concat([own.set_index("queries")[name] for own in tables], axis=1).sort_index()
    # The last checkpoint may lie past the last query, and even past the budget.
    spent = np.minimum(table.index, max(map(_last_query, pool.runs)))
    return table.ffill().set_axis(spent).replace(np.inf, np.nan)


def _line(axes: Any, x: Any, by_seed: np.ndarray, style: dict[str, Any]) -> np.ndarray:
    """Draw the mean over seeds where all have a value, and give it."""
    mean = by_seed.mean(axis=0)
    axes.plot(x, mean, **style)
    if len(by_seed) > 1:
        spread = by_seed.std(axis=0, ddof=1)
        axes.fill_between(x, mean - spread, mean + spread, color=style["color"], alpha=0.15, lw=0)
    return mean


def _legend(figure: Any, styles: Styles) -> None:
    handles = [Line2D([], [], **style) for style in styles.values()]
    names = [short(name, 44) for name in styles]
    figure.legend(handles, names, loc="outside lower center", ncols=min(3, len(styles)))
