"""Training a model again by the recipe that it was first trained with."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, blamed_on
from tabprobe.defenses.training import Training
from tabprobe.models.compile import compile_model
from tabprobe.models.inspection.layers import SEARCHES, sklearn_name
from tabprobe.models.loading.adapters import adapt, adapt_score
from tabprobe.models.model import Model
from tabprobe.models.training.refitting import fitter
from tabprobe.models.wrapping import PROBE_ROWS
from tabprobe.oracle.problem import Problem

if TYPE_CHECKING:
    from tabprobe.models.backends.torch.network import Network


@dataclass(frozen=True)
class Refitting:
    """Makes new models like that of `training`, which is never changed.

    Args:
        training: The model, and the outcomes to learn.
        fit: Gives a new estimator for edited training rows.
    """

    training: Training
    fit: Callable[[np.ndarray], Any]

    @classmethod
    def of(cls, training: Training) -> Refitting:
        """For the model of `training`, whose inputs get the form that it was first fitted on."""
        classifier, schema = training.model.classifier, training.schema
        fit = fitter(classifier.original, training.seed)

        def on_encoded(rows: np.ndarray) -> Any:
            return fit(classifier.feed(schema.decode(rows)[schema.inputs]), training.outcomes)

        return cls(training, on_encoded)

    def fitted_on(self, rows: np.ndarray) -> Model:
        """The model for encoded `rows`, which take the place of the training rows."""
        with blamed_on("retraining the model failed"):
            return wrapped_like(self.training.model, self.fit(rows), rows)

    def as_given(self, model: Model) -> Any:
        """The estimator of a refitted `model`, inside a copy of the search that the user gave."""
        given, estimator = self.training.model.classifier.original, model.classifier.original
        if sklearn_name(given) not in SEARCHES:
            return estimator
        search = copy.copy(given)
        for name in ("input_signature", "predict"):  # Loading from MLflow set these for `given`.
            vars(search).pop(name, None)
        search.best_estimator_ = estimator
        return search


def wrapped_like(
    old: Model, estimator: Any, rows: np.ndarray, attacked: pd.DataFrame | None = None
) -> Model:
    """An estimator as a Model with the schema, classes and cut-offs of another.

    Args:
        old: The model that it takes the place of.
        estimator: The new fitted estimator.
        rows: Encoded rows, on some of which its compiled form is checked.
        attacked: The rows that will be edited, if they are known. It is asked about them once.
    """
    schema, sample = old.schema, rows[:: len(rows) // PROBE_ROWS + 1]
    frame = (schema.decode(sample) if attacked is None else attacked)[schema.inputs]
    table_format = old.classifier.table_format
    if old.bands:
        classifier = adapt_score(estimator, frame, old.bands, schema.shape, table_format)
    else:
        classifier = adapt(
            estimator, frame, old.classes, old.classifier.threshold, table_format=table_format
        )
    classifier = replace(classifier, notes=old.classifier.notes, table_format=table_format)
    return compile_model(classifier, schema, sample, old.n_jobs, attacked)


def trainable_copy(training: Problem) -> tuple[Any, Network]:
    """A copy of a network trained here, and its view of the problem's rows."""
    original = training.model.classifier.original
    if not hasattr(original, "recipe"):
        raise InputError(
            "retraining a network needs its training recipe: use model=mlp or model=cnn"
        )
    duplicate = copy.deepcopy(original)
    return duplicate, duplicate.as_network(training.schema)
