"""A row of panels with set margins. Matplotlib's own layout takes longer than all the drawing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from tabprobe.report.style import DPI, save, styled

# In inches.
LINE, PAD, RIGHT, BETWEEN = 0.25, 0.12, 0.35, 0.6


@contextmanager
def panels(
    path: Path, width: float = 7, height: float = 3.6, count: int = 1, right: float = RIGHT
) -> Iterator[Any]:
    """Yields axes side by side, and saves them afterwards with a legend of the first one's labels.

    Args:
        path: The image to write.
        width: That of the figure, in inches.
        height: The same.
        count: The number of panels.
        right: The margin on that side, in inches.
    """
    with styled():
        figure = Figure((width, height), dpi=DPI)
        row = figure.subplots(1, count, squeeze=False)[0]
        yield row
        handles, labels = row[0].get_legend_handles_labels()
        if handles:
            figure.legend(handles, labels, loc="lower center", ncols=_legend_columns(labels))
        arrange(figure, row, -(-len(labels) // _legend_columns(labels)), right)
        save(figure, path)


def arrange(figure: Figure, row: Any, legend_lines: int = 0, right: float = RIGHT) -> None:
    """Set the margins by the texts that are there, of which only the y axis's are measured.

    Args:
        figure: A finished figure.
        row: Its axes, from left to right.
        legend_lines: The lines to leave for a legend below them.
        right: The margin on that side, in inches.
    """
    (width, height), first = figure.get_size_inches(), row[0]
    ticks = _widest(figure, first.get_yticklabels()) + PAD
    left = ticks + LINE * bool(first.get_ylabel()) + PAD
    bottom = LINE * (1 + bool(first.get_xlabel()) + legend_lines) + PAD * (1 + bool(legend_lines))
    top = LINE + PAD + (LINE + PAD) * bool(figure.get_suptitle())
    panel = (width - left - right - BETWEEN * (len(row) - 1)) / len(row)
    figure.subplots_adjust(
        left / width, bottom / height, 1 - right / width, 1 - top / height, BETWEEN / panel
    )
    for axes in row:  # A label with a place of its own is not fitted round the ticks.
        axes.xaxis.set_label_coords(0.5, -(LINE + PAD / 2) / (height - top - bottom))
        axes.yaxis.set_label_coords(-ticks / panel, 0.5)


def _widest(figure: Figure, labels: list[Any]) -> float:
    """In inches. Very wide letters may take at most half of the figure."""
    measure = FigureCanvasAgg(figure).get_renderer().get_text_width_height_descent
    widths = (measure(own.get_text(), own.get_fontproperties(), False)[0] for own in labels)
    return min(max(widths, default=0) / DPI, figure.get_figwidth() / 2)


def _legend_columns(labels: list[str]) -> int:
    """As many as fit on a line of about 80 letters."""
    return max(1, min(len(labels), 80 // (8 + max(map(len, labels), default=0))))
