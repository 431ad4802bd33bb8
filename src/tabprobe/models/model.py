"""The one interface through which attacks, detectors and results see a model."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import require_known
from tabprobe.base.pickling import PicklesCode
from tabprobe.models.backends.base import Backend, Scored, Traits
from tabprobe.models.backends.callable.backend import CallableBackend
from tabprobe.models.backends.queries import Responder
from tabprobe.models.classifier import NO_LABEL, Classifier
from tabprobe.schema.bands import Bands
from tabprobe.schema.criterion import Criterion
from tabprobe.schema.schema import Schema

__all__ = ["Model", "Traits"]


@dataclass(frozen=True)
class Model(PicklesCode):
    """A user's model, with the fastest back end that acts as it does. A defence may subclass it.

    Args:
        classifier: The user's own object, which has the last word on every claim.
        schema: Its columns.
        backend: What answers the queries of a search.
        n_jobs: The threads that compiled code may use.
        cuts: The edges of its bands, in the units of the back end's output.
    """

    classifier: Classifier
    schema: Schema
    backend: Backend
    n_jobs: int = -1
    cuts: np.ndarray = field(default_factory=lambda: np.zeros((1, 0)))

    @staticmethod
    def called(classifier: Classifier, schema: Schema, reason: str, n_jobs: int) -> Model:
        """A model that is asked only through its own predict. The report gives `reason`."""
        backend = CallableBackend(classifier, schema, f"its own predict, as {reason}")
        return Model(classifier, schema, backend, n_jobs, classifier.edges)

    @property
    def bands(self) -> Bands | None:
        """The ranges of its one score that serve as its classes, if there are any."""
        return self.classifier.bands

    @property
    def classes(self) -> tuple[Any, ...]:
        """Its classes, as the user's table spells them."""
        return self.classifier.classes

    @property
    def route(self) -> str:
        """How queries reach the model, in words."""
        return self.backend.route

    @property
    def traits(self) -> Traits:
        """What attacks, detectors and defences can rely on."""
        ranges, relative = bool(self.bands), bool(self.bands and self.bands.change)
        return replace(
            self.backend.traits,
            wrapped=type(self) is not Model,
            ranges=ranges,
            relative=relative,
            labels_only=not self.classifier.has_scores,
        )

    @property
    def identity(self) -> tuple[object, ...]:
        """What to fingerprint it by. It is empty for a model that cannot be looked into."""
        own = self.backend.fingerprint()
        return (*own, self.cuts) if own and self.bands else own

    @property
    def opaque(self) -> bool:
        """Whether nothing is known of it but its answers."""
        return self.backend.traits == Traits()

    @property
    def rows_per_call(self) -> int:
        """The best size for a batch."""
        return self.backend.rows_per_call(len(self.schema.features))

    @property
    def confirmations(self) -> int:
        """How often a fooling answer must repeat to be believed: above 0 for a random model."""
        return 0

    @property
    def responder(self) -> Responder | None:
        """How compiled code gets labels, or None for a model that Python has to call."""
        return None if self.traits.wrapped else self.backend.responder()

    def without_engine(self, reason: str) -> Model:
        """The same classifier, asked only through its own predict. The report gives `reason`."""
        return Model.called(self.classifier, self.schema, reason, self.n_jobs)

    def position(self, label: Any) -> int:
        """The position in `classes` of a label, which is given as itself or as its text."""
        texts = [str(own).strip() for own in self.classes]
        if label in self.classes:
            return self.classes.index(label)
        require_known(str(label).strip(), texts, "band" if self.bands else "class")
        return texts.index(str(label).strip())

    def positions(self, labels: pd.Series) -> np.ndarray:
        """The `position` of each of many labels."""
        codes, distinct = pd.factorize(labels)
        return np.array([self.position(label) for label in distinct])[codes]

    def predict(self, frame: pd.DataFrame, edges: np.ndarray | None = None) -> np.ndarray:
        """Class positions from the user's own object, for checking originals and results.

        Args:
            frame: Rows in the user's own values.
            edges: Each row's edges from the Criterion; by default those of the bands.
        """
        return self.classifier.predict(frame[self.schema.names], edges)

    def predict_scores(self, frame: pd.DataFrame) -> np.ndarray:
        """The score that the bands divide, from the user's own object."""
        return self.classifier.single_scores(frame[self.schema.names])

    def verdicts(self, frame: pd.DataFrame, criterion: Criterion) -> np.ndarray:
        """The final word on each row: the goal class that it reaches, or NO_LABEL.

        Args:
            frame: Edited rows, in the user's own values.
            criterion: What counts as fooled for each of them.
        """
        answers = self.predict(frame, criterion.edges).astype(np.int64)
        return np.where(criterion.are_met(np.arange(len(frame)), answers), answers, NO_LABEL)

    def labels(
        self, rows: np.ndarray, query_ids: np.ndarray | None = None, cuts: np.ndarray | None = None
    ) -> np.ndarray:
        """Class positions by the fastest route.

        Args:
            rows: Encoded rows.
            query_ids: Each row's number within its search, from which a random model draws.
            cuts: Each row's own cuts, from `Problem.cuts`; by default those of the bands.
        """
        return self.backend.labels(rows, self._or_own(cuts), self.n_jobs)

    def answers(self, rows: np.ndarray, query_ids: np.ndarray, cuts: np.ndarray) -> Scored:
        """`labels`, together with the outputs that a Readout makes scores of."""
        labels, outputs = self.backend.answers(rows, self._or_own(cuts), self.n_jobs)
        if type(self).labels is not Model.labels and type(self).answers is Model.answers:
            # A user's defence that knows only labels still has the last word on them.
            labels = self.labels(rows, query_ids, cuts)
        return labels, outputs

    def _or_own(self, cuts: np.ndarray | None) -> np.ndarray:
        return cuts if cuts is not None and cuts.size else self.cuts

    def single_scores(self, rows: np.ndarray) -> np.ndarray:
        """The score that the bands divide, for encoded rows, by the fastest route."""
        return self.backend.link.score(self.backend.scores(rows, self.n_jobs)[:, 0])

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """The user's own object's score for each class, given encoded rows."""
        return CallableBackend(self.classifier, self.schema).scores(rows, self.n_jobs)
