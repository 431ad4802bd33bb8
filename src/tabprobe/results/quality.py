"""How well a model predicts labelled rows, in the figures that hardening may cost."""

import numpy as np
import pandas as pd

from tabprobe.base.statistics import auc
from tabprobe.data.labelled import Labelled
from tabprobe.models.model import Model
from tabprobe.results.metrics import performance_metrics
from tabprobe.results.truth import Truth


def quality(model: Model, table: Labelled, has_classes: bool) -> dict[str, float]:
    """Those of accuracy, ROC AUC and a regressor's errors that the labels allow.

    Args:
        model: The model, whose own object is asked.
        table: Rows that it was not trained on.
        has_classes: Whether the labels name the model's classes or bands.
    """
    if table.labels is None:
        return {}
    frame = table.frame[model.schema.names]
    if has_classes:
        truth = model.positions(table.labels)
        figures = performance_metrics(truth, model.predict(frame), len(model.classes))
        kept = {name: figures[f"model/{name}"] for name in ("accuracy", "balanced_accuracy")}
        return kept if model.bands else kept | _roc_auc(model, frame, truth)
    scores = model.predict_scores(frame)
    figures = Truth(False, table.labels, scores).metrics
    kept = {name.removeprefix("model/"): value for name, value in figures.items()}
    if "roc_auc" in kept and model.bands and model.bands.is_of_probability:
        is_second = pd.factorize(table.labels, sort=True)[0] == 1
        return {"accuracy": float(np.mean((scores > 0.5) == is_second))} | kept
    return kept


def _roc_auc(model: Model, frame: pd.DataFrame, truth: np.ndarray) -> dict[str, float]:
    """The mean over classes, each against the rest."""
    classifier, present = model.classifier, np.unique(truth)
    if classifier.score:
        scores = classifier.scores(frame)
    elif margin := getattr(classifier.original, "decision_function", None):
        scores = np.reshape(margin(classifier.feed(frame)), (len(frame), -1))
        scores = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
    else:
        return {}
    if len(present) < 2 or scores.shape[1] != len(model.classes):
        return {}
    areas = [auc(scores[truth == k, k], scores[truth != k, k]) for k in present]
    return {"roc_auc": float(np.mean(areas))}
