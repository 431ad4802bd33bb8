"""The contract of a detector."""

import pickle
from functools import partial

import numpy as np

from tabprobe.contract.tables import SCHEMA, mixed_model, mixed_table
from tabprobe.detectors.base import Detector
from tabprobe.detectors.monitor import Monitor
from tabprobe.evaluation import evaluate
from tabprobe.models.model import Model


def check_detector(detector: str | Detector) -> None:
    """Run every check, and raise AssertionError at the first that the detector fails.

    Args:
        detector: A name or a Detector.
    """
    frame, labels = table = mixed_table(3_000)
    run = partial(evaluate, mixed_model("lgb"), frame[:20], labels[:20], table, SCHEMA, budget=300)
    result, again = run(detectors=[detector]), run(detectors=[detector])
    assert result.rows.equals(again.rows), "the same seed gave other scores"
    for monitor in result.monitors.values():
        _check_scores(monitor, result.model, result.schema.encode(frame[:100]))


def _check_scores(monitor: Monitor, model: Model, rows: np.ndarray) -> None:
    labels = model.labels(rows)
    scores = monitor.scores(model, rows, labels)
    assert np.isfinite(scores).all(), "categories or missing cells gave a score that is not finite"
    assert len(np.unique(scores)) > 1, "every row got the same score"
    apart = monitor.scores(model, rows[:3], labels[:3])
    assert np.allclose(apart, scores[:3]), "a score depends on other rows"
    stored = pickle.loads(pickle.dumps(monitor))
    assert np.allclose(stored.scores(model, rows, labels), scores), "storing the scorer changed it"
    assert monitor.flags(model, rows, labels).mean() < 0.2, "it flags many benign rows"
