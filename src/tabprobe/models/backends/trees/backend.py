"""The route through the compiled tree engine."""

from dataclasses import dataclass

import numpy as np

from tabprobe.base.hooks import Hook
from tabprobe.models.backends.base import Backend, Scored, Splits, Traits
from tabprobe.models.backends.links import IDENTITY, Link
from tabprobe.models.backends.queries import Queries, Responder
from tabprobe.models.backends.scores import fill_labels
from tabprobe.models.backends.trees.batch_predict import decisive_scores
from tabprobe.models.backends.trees.forest import NODE, Forest
from tabprobe.models.backends.trees.shapley import shap_values
from tabprobe.schema.bands import band_of


@dataclass(frozen=True)
class TreeBackend(Backend):
    """Answers from a model's trees, without calling its library.

    Args:
        forest: The trees, over encoded rows.
        link: How the score follows from their one output, if they have only one.
    """

    forest: Forest
    link: Link = IDENTITY
    route = "the compiled tree engine"
    traits = Traits(trees=True)

    def answers(self, rows: np.ndarray, cuts: np.ndarray, n_jobs: int) -> Scored:
        scores = self.scores(rows, n_jobs)
        return labels_for(scores, cuts), scores

    def scores(self, rows: np.ndarray, n_jobs: int) -> np.ndarray:
        return self.forest.scores(rows, n_jobs)

    def shap_values(
        self, rows: np.ndarray, label: int, background: np.ndarray, n_jobs: int
    ) -> np.ndarray:
        """Path-dependent TreeSHAP, which is exact and needs no background."""
        outputs = len(self.forest.base)
        mix = np.eye(outputs)[label] if outputs > 1 else np.ones(1)
        if outputs == 2 and self.forest.values.shape[1] == 1:  # One margin serves both classes.
            mix = np.array([0.0, 2.0 * label - 1])
        return shap_values(self.forest, rows, mix, n_jobs)

    def fingerprint(self) -> tuple[object, ...]:
        fields = [self.forest.nodes[name] for name in NODE.names or ()]
        return (*fields, self.forest.members, self.forest.values, self.forest.base)

    def responder(self) -> Responder:
        return Responder(_respond.address, self.forest)

    def splits(self) -> Splits:
        nodes = self.forest.nodes
        on_numbers = nodes[~nodes["leaf"] & (nodes["subset"] < 0)]
        return on_numbers["feature"].astype(int), on_numbers["threshold"]


def labels_for(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """The label for each row of scores: its range between the `cuts`, or else its top output."""
    return band_of(scores[:, 0], cuts) if cuts.shape[1] else scores.argmax(axis=1)


@Hook
def _respond(forest: Forest, queries: Queries) -> None:
    scores = decisive_scores(forest, queries.batch(queries.count), queries.cuts)
    fill_labels(scores, queries.cuts, queries.labels[: queries.count])
    if queries.scored:
        queries.keep_outputs(scores, 0)
