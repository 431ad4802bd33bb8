"""The look that all plots share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

BENIGN, ADVERSARIAL, PROVEN, MUTED = "#2a6fb0", "#d1495b", "#2e8b6a", "#8a929b"
TOP_FEATURES = 12
DPI = 110
STYLE: Any = {
    "text.parse_math": False,  # Column names stay text.
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Otherwise its place is worked out from all the ticks.
    "axes.formatter.use_mathtext": False,
    "legend.frameon": False,
}


@contextmanager
def styled() -> Iterator[None]:
    """Figures that are made and saved inside it get the shared look."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@contextmanager
def canvas(
    path: Path, width: float = 7, height: float = 3.6, rows: int = 1, columns: int = 1
) -> Iterator[Any]:
    """Yields a grid of axes, and saves it afterwards.

    Args:
        path: The image to write.
        width: That of the figure, in inches.
        height: The same.
        rows: The number of panels down.
        columns: The number across.
    """
    with styled():
        figure = Figure((width, height), dpi=DPI, layout="constrained")
        yield figure.subplots(rows, columns, squeeze=False)
        save(figure, path)


def save(figure: Figure, path: Path) -> None:
    """Write a PNG file. `savefig` would draw the figure twice.

    Args:
        figure: A finished figure.
        path: The file to write.
    """
    FigureCanvasAgg(figure).print_png(path, pil_kwargs={"compress_level": 3})


def short(name: object, length: int = 30) -> str:
    """A name on one line, cut to `length` characters."""
    text = " ".join(str(name).split())
    return text if len(text) <= length else text[: length - 1] + "…"


def log_scale(axis: Any) -> None:
    """With plain tick labels: the usual ones need the math parser, which is off."""
    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
    low, high = axis.get_view_interval()
    few = 4 if axis.axes.get_gridspec().ncols > 1 else None
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 30 * low else (1,), numticks=few))
    axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axis.set_minor_locator(NullLocator())


def plain_scale(axis: Any) -> None:
    """Write an axis's numbers in full, with commas between thousands."""
    axis.set_major_formatter(lambda value, _: f"{round(value, 12) + 0.0:,.10g}")


def count_scale(axis: Any) -> None:
    """Put an axis's ticks on whole numbers."""
    axis.get_major_locator().set_params(integer=True, min_n_ticks=1)


def bar_height(count: int) -> float:
    """Of a panel with so many horizontal bars, in inches."""
    return 1.1 + 0.26 * count
