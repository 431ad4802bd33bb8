"""The route through a compiled linear model."""

from dataclasses import dataclass

import numpy as np

from tabprobe.base.hooks import Hook
from tabprobe.base.parallel import in_chunks
from tabprobe.models.backends.base import Backend, Scored, Traits
from tabprobe.models.backends.linear.scorecard import Scorecard
from tabprobe.models.backends.links import IDENTITY, Link
from tabprobe.models.backends.queries import Queries, Responder
from tabprobe.models.backends.scores import clear_labels

CHUNK_ROWS = 256


@dataclass(frozen=True)
class LinearBackend(Backend):
    """Answers by adding up points, without calling the model's library.

    Args:
        scorecard: The points, over encoded rows.
        link: How the score follows from its one output, if it has only one.
    """

    scorecard: Scorecard
    link: Link = IDENTITY
    route = "its compiled scorecard"
    traits = Traits(linear=True)

    def answers(self, rows: np.ndarray, cuts: np.ndarray, n_jobs: int) -> Scored:
        scores = self.scores(rows, n_jobs)
        return clear_labels(scores.T.copy(), cuts, self.scorecard.min_margin, 0.0), scores

    def scores(self, rows: np.ndarray, n_jobs: int) -> np.ndarray:
        return in_chunks(lambda part: self.scorecard.score(part.T.copy()).T, rows, CHUNK_ROWS)

    def shap_values(
        self, rows: np.ndarray, label: int, background: np.ndarray, n_jobs: int
    ) -> np.ndarray:
        """Exact values, for the class's margin over the mean of all classes."""
        classes = len(self.scorecard.base)
        mix = np.eye(classes)[label] - 1 / classes if classes > 1 else np.ones(1)
        usual = self.scorecard.points_by_column(background.copy(), mix).mean(axis=0)
        return self.scorecard.points_by_column(rows.copy(), mix) - usual

    def fingerprint(self) -> tuple[object, ...]:
        return tuple(self.scorecard.__getstate__().values())

    def responder(self) -> Responder:
        return Responder(_respond.address, self.scorecard)


@Hook
def _respond(scorecard: Scorecard, queries: Queries) -> None:
    scores = scorecard.score(queries.batch(queries.count))
    cuts = queries.cuts.reshape(1, len(queries.cuts))
    for i, label in enumerate(clear_labels(scores, cuts, scorecard.min_margin, 0.0)):
        queries.labels[i] = label
    if queries.scored:
        queries.keep_outputs(scores, 0)
