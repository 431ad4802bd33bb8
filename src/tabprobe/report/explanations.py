"""The shap library's beeswarm and waterfall, drawn from the values that the detector computed."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tabprobe.base.statistics import evenly_spread
from tabprobe.detectors.shap_range import Ranges
from tabprobe.report.layout import arrange, panels
from tabprobe.report.style import DPI, bar_height, plain_scale, save, short, styled
from tabprobe.report.terms import class_name, score_name
from tabprobe.results.result import Result

SHOWN_FEATURES = 8
SHOWN_ROWS = 500


def beeswarm(result: Result, path: Path) -> None:
    """A dot for each evading row and column, coloured by the cell's value.

    Args:
        result: An evaluation with evasions and a `shap` detector.
        path: The image to write.
    """
    import shap

    assert result.readings
    values = next(iter(result.readings[0].shap_values.values()))
    cells = result.schema.encode(result.adversarial[result.rows["success"].to_numpy()])
    cells = np.where(result.schema.nominal, np.nan, cells)  # Levels have no order, so stay grey.
    rows = evenly_spread(np.arange(len(values)), SHOWN_ROWS)
    top = np.argsort(-np.abs(values).mean(axis=0), kind="stable")[:SHOWN_FEATURES]
    names = list(map(short, result.schema.names[top]))
    shown = shap.Explanation(values[rows][:, top], data=cells[rows][:, top], feature_names=names)
    with panels(path, 8, bar_height(len(top)) + 1) as [axes], _same_jitter():
        warnings.filterwarnings("ignore", "All-NaN slice")
        shap.plots.beeswarm(shown, ax=axes, plot_size=None, show=False, s=10)
        towards = (
            f"to a higher {score_name(result)}" if result.model.bands else "towards their new class"
        )
        axes.set_title(f"What pushes the evading rows {towards}")
        axes.set_xlabel("SHAP value (grey: a category, or a missing cell)", fontsize=10)
        axes.tick_params("both", labelsize=10)
        axes.tick_params("y", length=4)


def waterfall(result: Result, path: Path) -> None:
    """How each column's SHAP value differs between the median evasion and its original row.

    Args:
        result: An evaluation with evasions and a `shap` detector.
        path: The image to write.
    """
    import shap
    from matplotlib import pyplot

    examples = result.examples(3)
    position = examples[len(examples) // 2]
    before, after = _explained_pair(result, position)
    marks = np.where(result.changes[position] > 0, " (edited)", "")
    names = [short(name) + mark for name, mark in zip(result.schema.names, marks, strict=True)]
    row = result.rows.iloc[position]
    start = row["score"] if _explains_score(result) else before.sum()
    change = shap.Explanation(after - before, start, feature_names=names)
    pyplot.switch_backend("agg")
    with styled():
        figure = pyplot.figure(dpi=DPI)
        try:
            shap.plots.waterfall(change, SHOWN_FEATURES, show=False)
            _relabel(figure, row.name, _explained_score(result, row["adversarial_label"]))
            save(figure, path)
        finally:
            pyplot.close(figure)


def _explained_pair(result: Result, position: int) -> np.ndarray:
    """The SHAP values of a row before and after its edit, both towards its new class."""
    assert result.readings
    evading = result.readings[0]
    label = evading.labels[result.rows["success"].iloc[:position].sum()]
    ranges = result.monitors[next(iter(evading.shap_values))].scorers[label]
    assert isinstance(ranges, Ranges)
    frames = result.original, result.adversarial
    pair = np.concatenate([result.schema.encode(frame.iloc[[position]]) for frame in frames])
    with result.asking():
        return ranges.explainer(result.model, pair)


def _explains_score(result: Result) -> bool:
    """Whether the SHAP values add up to the model's one score, and not to something behind it."""
    model = result.model
    return bool(model.bands) and not model.opaque and model.backend.link.curve is None


def _explained_score(result: Result, label: object) -> str:
    if _explains_score(result):
        return score_name(result).title()
    if result.model.bands:
        return f"Margin behind the {score_name(result)}, above its average"
    return f"Score for class {short(class_name(result, label))}, above its average"


def _relabel(figure: Any, row: object, score: str) -> None:
    """shap names the ends E[f(X)] and f(x) on axes of their own, but ours are two rows."""
    axes, *ends = figure.axes
    for end in ends:
        end.remove()
    count = len(axes.get_yticks()) // 2  # shap draws each name twice, in two colours.
    names = [name.get_text() for name in axes.get_yticklabels()[:count]]
    axes.set_yticks(range(count), names, color="black")
    axes.tick_params(labelsize=10)
    low, high = axes.get_xlim()  # shap leaves no room for the values beside short bars.
    axes.set_xlim(low - 0.2 * (high - low), high + 0.1 * (high - low))
    plain_scale(axes.xaxis)
    for value in axes.texts:
        value.set_fontsize(9)
    axes.set_title(f"How the edit of row {short(row, 20)} moves its score, from bottom to top")
    axes.set_xlabel(score)
    figure.set_size_inches(8, bar_height(count) + 1)
    arrange(figure, [axes])


@contextmanager
def _same_jitter() -> Iterator[None]:
    """shap spreads its dots by NumPy's global generator, and a rerun should give the same file."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(0)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
