"""Plots of SHAP values: benign against evading rows, and beside the changes."""

from pathlib import Path
from typing import Any

import numpy as np

from tabprobe.detectors.assessment import Readings
from tabprobe.detectors.shap_range import Ranges
from tabprobe.report.layout import panels
from tabprobe.report.style import ADVERSARIAL, BENIGN, TOP_FEATURES, bar_height, short
from tabprobe.report.terms import score_name
from tabprobe.results.result import Result

SHAP_FEATURES = 4


def _values(readings: Readings) -> np.ndarray:
    return next(iter(readings.shap_values.values()))


def _importance(result: Result) -> np.ndarray:
    """Over the rows that the ranges were fitted on, so that test rows do not choose the plots."""
    scorers = (scorer for monitor in result.monitors.values() for scorer in monitor.scorers)
    by_class = (own.importance for own in scorers if isinstance(own, Ranges))
    return np.sum([own for own in by_class if own is not None], axis=0)


def shap_samples(result: Result) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Benign and adversarial values of the top features, each towards its row's predicted class."""
    assert result.readings
    adversarial, benign = map(_values, result.readings)
    top = np.argsort(-_importance(result))[:SHAP_FEATURES]
    return {str(result.schema.names[j]): (benign[:, j], adversarial[:, j]) for j in top}


def _overlay(axes: Any, benign: np.ndarray, adversarial: np.ndarray) -> None:
    bins = np.histogram_bin_edges(np.concatenate([benign, adversarial]), 24)
    for values, colour, label in (
        (benign, BENIGN, "Benign"),
        (adversarial, ADVERSARIAL, "Adversarial"),
    ):
        shares = np.histogram(values, bins)[0] / max(1, len(values))
        axes.stairs(shares, bins, fill=True, color=colour, alpha=0.55, label=label)
    axes.set_yticks([])
    axes.locator_params("x", nbins=4)


def shap_distributions(result: Result, path: Path) -> None:
    """Draw the top features' SHAP values for benign and for evading rows."""
    samples = shap_samples(result)
    with panels(path, 9, 2.9, count=len(samples)) as row:
        for axes, (name, pair) in zip(row, samples.items(), strict=True):
            _overlay(axes, *pair)
            axes.set(title=short(name, 24), xlabel="SHAP value")
        towards = (
            f"to a higher {score_name(result)}" if result.model.bands else "towards their class"
        )
        row[0].figure.suptitle(f"How the most important features push rows {towards}")


def changes_beside_shap(result: Result, path: Path) -> None:
    """Draw each column's mean change beside its mean absolute SHAP value."""
    assert result.readings
    changes = result.changes[result.rows["success"]].mean(axis=0)
    weight = np.abs(_values(result.readings[0])).mean(axis=0)
    top = np.argsort(-changes)[: min(TOP_FEATURES, np.count_nonzero(changes))][::-1]
    with panels(path, 8, bar_height(len(top)), count=2) as [left, right]:
        names = list(map(short, result.schema.names[top]))
        left.barh(range(len(top)), changes[top], color=ADVERSARIAL, tick_label=names)
        right.barh(range(len(top)), weight[top], color=BENIGN)
        left.set(title="Mean change")
        right.set(title="Mean |SHAP| in evading rows", yticks=[])
