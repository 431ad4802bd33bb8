"""How well monitors tell adversarial rows from benign ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tabprobe.base.statistics import auc, mean, rate_with_interval
from tabprobe.detectors.monitor import Monitor
from tabprobe.detectors.shap_range import Ranges
from tabprobe.models.classifier import NO_LABEL
from tabprobe.models.model import Model
from tabprobe.models.surrogate import Agreement


@dataclass(frozen=True)
class Readings:
    """What monitors say of some rows. All but `labels` are by detector.

    Args:
        labels: The class that the model gives each row, as which the row is judged.
        scores: How unusual each row is.
        flags: Whether each row's score is above the threshold.
        anomalous_features: How many of each row's SHAP values lie outside the benign range.
        shap_values: Those values.
    """

    labels: np.ndarray
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    flags: dict[str, np.ndarray] = field(default_factory=dict)
    anomalous_features: dict[str, np.ndarray] = field(default_factory=dict)
    shap_values: dict[str, np.ndarray] = field(default_factory=dict)

    def add(self, name: str, scores: np.ndarray, thresholds: np.ndarray | float) -> None:
        """Keep the `scores` of detector `name`, and flag those above their `thresholds`."""
        self.scores[name] = scores
        self.flags[name] = scores > thresholds


@dataclass(frozen=True)
class Monitoring:
    """The fitted detectors of a run.

    Args:
        model: The model that they watch, without its defence.
        monitors: The detectors, by name.
        benign: Encoded rows that they have never seen, for their false-positive rates.
        benign_labels: The model's class for each of those, if it was asked before.
    """

    model: Model
    monitors: Mapping[str, Monitor] = field(default_factory=dict)
    benign: np.ndarray = field(default_factory=lambda: np.zeros(0))
    benign_labels: np.ndarray | None = None

    def read(self, rows: np.ndarray, labels: np.ndarray) -> tuple[Readings, Readings] | None:
        """What they say of some rows, and of the benign rows. With no detectors, it is None.

        Args:
            rows: Encoded rows.
            labels: The model's class for each.
        """
        if not self.monitors:
            return None
        read, known = partial(_read, self.monitors, self.model), self.benign_labels
        with self.model.classifier.tally.during("detectors"):
            own = self.model.labels(self.benign) if known is None else known
            return read(rows, labels), read(self.benign[own != NO_LABEL], own[own != NO_LABEL])

    @property
    def metrics(self) -> dict[str, float]:
        """How well the surrogate agrees with the model, for each detector that explains one."""
        metrics = {}
        for name, agreement in self._agreements.items():
            metrics[f"{name}/surrogate_agreement"] = agreement.overall
            metrics[f"{name}/surrogate_least_agreement"] = agreement.least
        return metrics

    @property
    def notes(self) -> list[str]:
        """The same in words, for the report."""
        return [
            "SHAP values explain a surrogate, trees fitted to the model's answers. It agrees on "
            f"{own.subject} for {own.overall:.1%} of {own.rows:,} held-out rows, and for at least "
            f"{own.least:.1%} of each kind."
            for own in set(self._agreements.values())
        ]

    @property
    def _agreements(self) -> dict[str, Agreement]:
        scorers = {name: monitor.scorers[0] for name, monitor in self.monitors.items()}
        surrogates = {k: s.explainer.surrogate for k, s in scorers.items() if isinstance(s, Ranges)}
        return {name: own.agreement for name, own in surrogates.items() if own and own.agreement}


def _read(
    monitors: Mapping[str, Monitor], model: Model, rows: np.ndarray, labels: np.ndarray
) -> Readings:
    readings = Readings(labels)
    for name, monitor in monitors.items():
        if isinstance(monitor.scorers[0], Ranges):
            readings.shap_values[name], excess = _explained(monitor, model, rows, labels)
            readings.anomalous_features[name] = (excess > 0).sum(axis=1)
            scores = excess.sum(axis=1)
            # The paper's rule flags any excess; the calibrated one stands beside it.
            readings.add(name, scores, 0.0)
            readings.add(f"{name}_calibrated", scores, monitor.thresholds[labels])
        else:
            readings.add(name, monitor.scores(model, rows, labels), monitor.thresholds[labels])
    return readings


def _explained(
    monitor: Monitor, model: Model, rows: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' SHAP values, and how far each lies outside its benign range."""
    values, excess = np.zeros((2, *rows.shape))
    for label in np.unique(labels):
        ranges, own = monitor.scorers[label], labels == label
        assert isinstance(ranges, Ranges)
        values[own] = ranges.explainer(model, rows[own])
        excess[own] = ranges.excess(values[own])
    return values, excess


def quality_metrics(adversarial: Readings, benign: Readings) -> dict[str, float]:
    """Each detector's rates and ROC AUC.

    Args:
        adversarial: What the detectors say of the evading rows.
        benign: What they say of benign rows.
    """
    metrics: dict[str, float] = {
        "scored_rows": len(adversarial.labels),
        "benign_rows": len(benign.labels),
    }
    for name in adversarial.flags:
        for kind, readings in (("detection_rate", adversarial), ("false_positive_rate", benign)):
            flags = readings.flags[name]
            metrics |= rate_with_interval(f"{name}/{kind}", flags)
            for label in np.unique(readings.labels):
                metrics[f"{name}/class_{label}/{kind}"] = flags[readings.labels == label].mean()
        metrics[f"{name}/roc_auc"] = auc_over_classes(name, adversarial, benign)
    for name, counts in adversarial.anomalous_features.items():
        metrics[f"{name}/anomalous_features"] = mean(counts)
        metrics[f"{name}/benign_anomalous_features"] = mean(benign.anomalous_features[name])
    return metrics


def auc_over_classes(
    name: str, adversarial: Readings, benign: Readings, chosen: np.ndarray | slice = slice(None)
) -> float:
    """Classes have their own scales, so each gets its own ROC AUC before they are averaged.

    Args:
        name: The detector.
        adversarial: What the detectors say of the evading rows.
        benign: What they say of benign rows.
        chosen: Which of the evading rows count.
    """
    labels, scores = adversarial.labels[chosen], adversarial.scores[name][chosen]
    areas, weights = [], []
    for label in np.intersect1d(labels, benign.labels):
        positives = scores[labels == label]
        areas.append(auc(positives, benign.scores[name][benign.labels == label]))
        weights.append(len(positives))
    return float(np.average(areas, weights=weights)) if areas else np.nan
