"""What had to be assumed in calling a model: said in the report, and tested on the true labels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, listed
from tabprobe.data.labelled import Labelled
from tabprobe.models.classifier import CLASSES_SETTING, Classifier
from tabprobe.models.inspection.inputs import expected_columns, library_of
from tabprobe.models.loading.labelling import best_match, clearly_better, shown
from tabprobe.models.loading.margins import predicts_margins
from tabprobe.models.loading.missing_marks import refuse_unstated_missing
from tabprobe.models.loading.regressors import validate_logits
from tabprobe.models.loading.xgboost_models import knows_missing

EVIDENCE_ROWS, EVIDENCE_CELLS = 2_000, 2**18
TAKE_ARRAYS = ("xgboost", "lightgbm", "catboost")


def assumptions(classifier: Classifier, columns: list[object], is_image: bool) -> Iterator[str]:
    """Notes on how the model's classes and columns were matched to the table's."""
    model = classifier.original
    if classifier.bands:
        if len(own := np.ravel(getattr(model, "classes_", ()))):
            score = "margin" if predicts_margins(model) else "probability"
            yield f"The bands divide the model's {score} of its class {own[-1]}."
    elif match := shown(np.asarray(classifier.own_classes), classifier.classes):
        yield f"The model's classes were read as {match}. Set {CLASSES_SETTING} to change that."
    if library_of(model) == "tabprobe":
        yield from getattr(model, "assumptions", ())
    counts_columns = hasattr(model, "n_features_in_") or library_of(model) in TAKE_ARRAYS
    named = any(isinstance(name, str) for name in columns)
    if counts_columns and named and not is_image and not expected_columns(model):
        yield f"The model names no columns, so it was given them by position: {listed(columns)}."


def evidence_rows(reference: Labelled, columns: list[object]) -> Labelled:
    """Enough of the reference rows to judge by, evenly spread."""
    most = min(EVIDENCE_ROWS, max(200, EVIDENCE_CELLS // len(columns)))
    step = len(reference.frame) // most + 1
    spread = reference.take(np.arange(0, len(reference.frame), step))
    return replace(spread, frame=spread.frame[columns])


def refuse_poor_match(classifier: Classifier, test: Labelled, evidence: Labelled) -> None:
    """Raises an InputError if another match of classes to labels fits clearly better.

    Args:
        classifier: A model whose classes were matched to the sorted labels, adapted on `test`.
        test: The rows that it has answered already.
        evidence: Further rows, asked about only if those leave a doubt.
    """
    own, classes = np.asarray(classifier.own_classes), classifier.classes
    if not shown(own, classes):
        return
    truth = _positions(classifier, test)
    predicted = classifier.on_sample[: len(truth)]
    fits = (best_match(predicted, truth, len(own)) == np.arange(len(own))).all()
    if fits and len(set(predicted[predicted == truth])) >= len(own) - 1:
        return
    if evidence.labels is not None:
        predicted = np.concatenate([predicted, classifier.predict(evidence.frame)])
        truth = np.concatenate([truth, _positions(classifier, evidence)])
    match = best_match(predicted, truth, len(own))
    if clearly_better(match[predicted], predicted, truth):
        better = [classes[position] for position in match]
        raise InputError(
            f"with its classes read as {shown(own, classes)}, the model is right on "
            f"{np.mean(predicted == truth):.0%} of rows, but in the order {better} on "
            f"{np.mean(match[predicted] == truth):.0%}; give the right order in {CLASSES_SETTING}"
        )


def validate_output_type(classifier: Classifier, test: Labelled, evidence: Labelled) -> None:
    """Raise an InputError if the labels show that a supposed logit is a regressor's prediction.

    Args:
        classifier: A model whose classes were matched to the sorted labels.
        test: The rows to attack, which serve if `evidence` has no labels.
        evidence: Reference rows of the columns that the model reads.
    """
    table = evidence_rows(test, list(evidence.frame)) if evidence.labels is None else evidence
    if table.labels is not None:
        validate_logits(classifier, table.frame, _positions(classifier, table))


def refuse_hidden_missing(classifier: Classifier, evidence: Labelled) -> None:
    """Raises an InputError if an XGBoost model seems to need a `missing` that it does not know."""
    if library_of(classifier.original) == "xgboost" and not knows_missing(classifier.original):
        has_truth = evidence.labels is not None and not classifier.bands
        truth = _positions(classifier, evidence) if has_truth else None
        refuse_unstated_missing(classifier, evidence.frame, truth)


def _positions(classifier: Classifier, table: Labelled) -> np.ndarray:
    if table.labels is None:
        return np.zeros(0, int)
    return pd.Index(classifier.classes, dtype=object).get_indexer(table.labels.astype(object))
