"""The plot of a score, or a prediction, before and after each edit."""

from pathlib import Path
from typing import Any

import numpy as np

from tabprobe.report import terms
from tabprobe.report.layout import panels
from tabprobe.report.style import ADVERSARIAL, BENIGN, MUTED, plain_scale, short
from tabprobe.results.result import Result
from tabprobe.schema.bands import Bands

SHOWN_ROWS = 200


def scores(result: Result, path: Path) -> None:
    """Draw each evading row's move across the edges, against the size of its edit.

    Args:
        result: An evaluation with evasions, of a model that has bands or a goal.
        path: The image to write.
    """
    rows = result.rows.iloc[result.examples(SHOWN_ROWS)]
    sizes, before, after = rows[result.norm], rows["score"], rows["adversarial_score"]
    name, bands = terms.score_name(result), result.model.bands
    with panels(path, 8, 4, right=1.7) as [axes]:
        axes.vlines(sizes, before, after, color=MUTED, linewidth=0.5, alpha=0.5)
        axes.plot(sizes, before, ".", color=BENIGN, label="Before")
        axes.plot(sizes, after, ".", color=ADVERSARIAL, label="After")
        axes.set(title=f"The {name} before and after each edit", ylabel=name.capitalize())
        axes.set_xlabel(terms.size_axis(result))
        plain_scale(axes.xaxis)
        plain_scale(axes.yaxis)
        if bands and not bands.change:
            _mark_bands(axes, bands)


def _mark_bands(axes: Any, bands: Bands) -> None:
    for edge in bands.edges:
        axes.axhline(edge, color="black", linewidth=0.8, linestyle="--")
    bottom, top = axes.get_ylim()
    limits = np.array([bottom, *bands.edges, top])
    for name, middle in zip(bands.names, (limits[:-1] + limits[1:]) / 2, strict=True):
        axes.text(1.01, middle, short(name, 20), transform=axes.get_yaxis_transform(), va="center")
