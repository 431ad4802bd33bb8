"""The benign rows that detectors learn from, each of which the model is asked about once."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from tabprobe.base.parallel import in_chunks
from tabprobe.models.classifier import checked_answer
from tabprobe.models.model import Model
from tabprobe.models.surrogate import Agreement, Surrogate, fit_surrogates
from tabprobe.schema.bands import band_of

# Scores teach a surrogate more than labels do, but only if they lead to the same labels.
MIN_CONSISTENCY = 0.99


@dataclass(frozen=True)
class Answered:
    """Some rows, and what one query about each brought.

    Args:
        rows: Encoded rows.
        labels: The model's class for each.
        scores: Its score for each class, where the same query gave it.
    """

    rows: np.ndarray
    labels: np.ndarray
    scores: np.ndarray | None = None

    @classmethod
    def of(cls, model: Model, rows: np.ndarray) -> Answered:
        """Ask `model` about encoded `rows`."""
        classifier = model.classifier
        if not model.opaque or not (model.bands or classifier.score is classifier.decide):
            return cls(rows, model.labels(rows))
        both = in_chunks(partial(_labels_and_scores, model), rows, model.rows_per_call)
        return cls(rows, both[:, 0].astype(int), both[:, 1:])


@dataclass(frozen=True)
class Reference:
    """Benign rows with the model's answers.

    Args:
        model: The model.
        fitting: The rows to fit on.
        held_out: The rows to calibrate on.
    """

    model: Model
    fitting: Answered
    held_out: Answered

    @cached_property
    def surrogates(self) -> list[Surrogate]:
        """For each class, trees that were fitted to these answers and tested on `held_out`."""
        if self.model.bands:
            return [self._surrogate_of_score()] * len(self.model.classes)
        fitted = fit_surrogates(self.model.schema, self.fitting.rows, self._probabilities())
        margins = [own.margins(self.held_out.rows, self.model.n_jobs) for own in fitted]
        agreement = Agreement.of(np.argmax(margins, axis=0), self.held_out.labels)
        return [replace(surrogate, agreement=agreement) for surrogate in fitted]

    def _surrogate_of_score(self) -> Surrogate:
        """All bands share one score. Its ranks are learned, which no extreme value distorts."""
        model, held_out = self.model, self.held_out
        assert self.fitting.scores is not None
        assert held_out.scores is not None
        scores = self.fitting.scores[:, 0]
        ranks = (pd.Series(scores).rank().to_numpy() - 0.5) / len(scores)
        [surrogate] = fit_surrogates(model.schema, self.fitting.rows, ranks[:, None])
        edges, subject = model.classifier.edges[0], "the band"
        if model.traits.relative:  # A goal from each row's own score makes no classes to agree on.
            edges, subject = np.array([np.median(scores)]), "the side of the median score"
        guessed_ranks = 1 / (1 + np.exp(-surrogate.margins(held_out.rows, model.n_jobs)))
        guessed = np.quantile(scores, guessed_ranks, method="inverted_cdf")
        agreement = Agreement.of(band_of(guessed, edges), band_of(held_out.scores[:, 0], edges))
        return replace(surrogate, agreement=replace(agreement, subject=subject))

    def _probabilities(self) -> np.ndarray:
        """Rescaled so that the model's label is the likeliest, or else simply 1 for that label."""
        classifier, labels, scores = self.model.classifier, self.fitting.labels, self.fitting.scores
        certain = np.eye(len(classifier.classes))[labels]
        if scores is None:
            return certain
        if not classifier.probabilities:
            scores = np.exp(scores - scores.max(axis=1, keepdims=True))
        if classifier.threshold is not None:
            scores = scores * [classifier.threshold, 1 - classifier.threshold]
        scores = np.maximum(scores, 1e-12)
        shares = scores / scores.sum(axis=1, keepdims=True)
        is_consistent = np.mean(shares.argmax(axis=1) == labels) >= MIN_CONSISTENCY
        return shares if is_consistent and np.isfinite(shares).all() else certain


def _labels_and_scores(model: Model, rows: np.ndarray) -> np.ndarray:
    """One answer is read twice. The labels come first."""
    frame, classifier = model.schema.decode(rows), model.classifier
    answer = checked_answer(classifier.score or classifier.decide, frame)
    replay = replace(classifier, decide=lambda _: answer, score=lambda _: answer)
    return np.column_stack([replay.predict(frame), replay.scores(frame)])
