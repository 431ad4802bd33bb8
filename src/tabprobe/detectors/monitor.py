"""Detectors fitted and calibrated per predicted class."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tabprobe.base.progress import track
from tabprobe.detectors.base import Detector, Scorer
from tabprobe.detectors.reference import Answered, Reference
from tabprobe.models.model import Model

MIN_ROWS = 5


@dataclass(frozen=True)
class Monitor:
    """One detector, fitted and calibrated. Each field has an entry per class.

    Args:
        scorers: What gives the rows of the class their scores.
        thresholds: The score above which a row is flagged.
        calibration_rows: How many benign rows of the class set that threshold.
    """

    scorers: list[Scorer]
    thresholds: np.ndarray
    calibration_rows: np.ndarray

    def scores(self, model: Model, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """How unusual each row is for its class.

        Args:
            model: The model that is watched.
            rows: Encoded rows.
            labels: The model's class for each.
        """
        scores = np.zeros(len(rows))
        for label in np.unique(labels):
            scores[labels == label] = self.scorers[label](model, rows[labels == label])
        return scores

    def flags(self, model: Model, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Whether each row scores above its class's threshold. The arguments are as in `scores`."""
        return self.scores(model, rows, labels) > self.thresholds[labels]


def fit_monitors(
    detectors: Mapping[str, Detector],
    model: Model,
    rows: np.ndarray,
    held_out: np.ndarray,
    seed: int,
) -> dict[str, Monitor]:
    """Fit and calibrate detectors. One with its own threshold sets the others' false-positive rate.

    Args:
        detectors: The detectors, by name.
        model: The model that they watch.
        rows: Encoded benign rows to fit on.
        held_out: Encoded benign rows to calibrate on.
        seed: For any random draws.
    """
    with model.classifier.tally.during("detectors"):
        reference = Reference(model, Answered.of(model, rows), Answered.of(model, held_out))
        return _fit_all(detectors, reference, seed)


def _fit_all(
    detectors: Mapping[str, Detector], reference: Reference, seed: int
) -> dict[str, Monitor]:
    model, rows, held_out = reference.model, reference.fitting.rows, reference.held_out.rows
    classes = len(model.classes)
    groups = {
        False: _rows_by_class(reference),
        True: [_BenignRows(classes - 1, rows, held_out, len(held_out))],
    }
    monitors = {}
    for name in sorted(detectors, key=lambda name: not _has_own_threshold(detectors[name])):
        detector = detectors[name].prepared(reference)
        own = groups[detector.pooled]
        fitted = [
            group.fit_and_calibrate(detector, model, seed)
            for group in track(own, f"Fitting {name}")
        ]
        scorers, thresholds, counts = zip(*fitted * (classes // len(own)), strict=True)
        monitors[name] = Monitor(list(scorers), np.array(thresholds), np.array(counts))
    return {name: monitors[name] for name in detectors}


def _has_own_threshold(detector: Detector) -> bool:
    return detector.own_threshold(np.zeros(1)) is not None


@dataclass
class _BenignRows:
    """The benign rows of one class, or of all, for each detector to learn in turn."""

    label: int
    rows: np.ndarray
    held_out: np.ndarray
    calibration_rows: int
    false_positive_rate: float | None = None

    def fit_and_calibrate(
        self, detector: Detector, model: Model, seed: int
    ) -> tuple[Scorer, float, int]:
        scorer = detector.fit(model, self.rows, self.label, seed)
        scores = scorer(model, self.held_out)
        threshold = detector.own_threshold(scores)
        rate = self.false_positive_rate
        if threshold is None:
            rate = detector.false_positive_rate if rate is None else rate
            threshold = float(np.quantile(scores, 1 - rate, method="higher"))
        elif rate is None:
            self.false_positive_rate = float(np.mean(scores > threshold))
        return scorer, threshold, self.calibration_rows


def _rows_by_class(reference: Reference) -> list[_BenignRows]:
    """For a class that the model hardly predicts, the rows of all classes stand in."""
    rows, held_out = reference.fitting.rows, reference.held_out.rows
    groups = []
    for label in range(len(reference.model.classes)):
        own = rows[reference.fitting.labels == label]
        benign = held_out[reference.held_out.labels == label]
        own = own if len(own) >= MIN_ROWS else rows
        if len(benign) >= MIN_ROWS:
            groups.append(_BenignRows(label, own, benign, len(benign)))
        else:
            groups.append(_BenignRows(label, own, held_out, 0))
    return groups
