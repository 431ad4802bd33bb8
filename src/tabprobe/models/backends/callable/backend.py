"""The route through the model's own `predict`, which serves every model."""

from dataclasses import dataclass

import numpy as np

from tabprobe.base.compiled import compiled
from tabprobe.base.parallel import in_chunks
from tabprobe.models.backends.base import Backend, Scored
from tabprobe.models.classifier import Classifier, Function
from tabprobe.schema.bands import band_of
from tabprobe.schema.schema import Schema

# Permutations start from every fourth background row, as each start costs 2 × columns queries.
STRIDE = 4


@dataclass(frozen=True)
class CallableBackend(Backend):
    """Decodes rows and calls the user's own object.

    Args:
        classifier: The model.
        schema: Its columns.
        route: Why nothing faster is used, in words.
    """

    classifier: Classifier
    schema: Schema
    route: str = "its own predict"

    def labels(self, rows: np.ndarray, cuts: np.ndarray, n_jobs: int) -> np.ndarray:
        if cuts.shape[1]:
            return band_of(self._call(self.classifier.single_scores, rows), cuts)
        return self._call(self.classifier.predict, rows)

    def answers(self, rows: np.ndarray, cuts: np.ndarray, n_jobs: int) -> Scored:
        both = self._call(lambda frame: np.column_stack(self.classifier.answers(frame)), rows)
        labels, scores = both[:, 0].astype(int), both[:, 1:]
        return band_of(scores[:, 0], cuts) if cuts.shape[1] else labels, scores

    def scores(self, rows: np.ndarray, n_jobs: int) -> np.ndarray:
        return self._call(self.classifier.scores, rows)

    def shap_values(
        self, rows: np.ndarray, label: int, background: np.ndarray, n_jobs: int
    ) -> np.ndarray:
        """Turns a background row into the row a column at a time, in a random order and back."""
        width, starts = rows.shape[1], background[::STRIDE].copy()

        def explain(part: np.ndarray) -> np.ndarray:
            random, values = np.random.default_rng(0), np.zeros(part.shape)
            for start in starts:
                forward = random.permutation(width)
                for order in (forward, width - 1 - forward):
                    scores = self.scores(_paths(start, part.T.copy(), order).T, n_jobs)[:, label]
                    values += np.diff(scores.reshape(-1, width + 1), axis=1)[:, order]
            return values / (2 * len(starts))

        return in_chunks(explain, rows, max(1, self.rows_per_call(width) // (width + 1)))

    def _call(self, method: Function, rows: np.ndarray) -> np.ndarray:
        size = self.rows_per_call(rows.shape[1])
        return in_chunks(lambda part: method(self.schema.decode(part)), rows, size)


@compiled
def _paths(start: np.ndarray, columns: np.ndarray, order: np.ndarray) -> np.ndarray:
    """A (features, steps) array of every step from `start` to each row, in the given order."""
    width, count = columns.shape
    steps = np.empty((width, count, width + 1))
    for j, i in np.ndindex(width, count):
        steps[j, i, : order[j] + 1] = start[j]
        steps[j, i, order[j] + 1 :] = columns[j, i]
    return steps.reshape(width, -1)
