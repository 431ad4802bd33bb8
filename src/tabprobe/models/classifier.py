"""A user's classifier or function, giving class positions and scores for a DataFrame."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import ModelError, blamed_on, listed
from tabprobe.data.table_format import TableFormat
from tabprobe.models.tally import Counted, Tally
from tabprobe.schema.bands import Bands, band_of

NO_LABEL = -1
"""The answer for a row that is refused, or too close to call."""

CLASSES_SETTING = "`model.classes` (`classes=` in Python)"

Function = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class Classifier:
    """A user's model, with what was found out about how to call it and read its answers.

    Args:
        original: The user's own object.
        decide: Gives its own answer: labels, or scores of any usual shape.
        score: Gives its scores, if it has any.
        own_classes: The labels that the model itself uses, in the order of `classes`.
        classes: Its classes, as the user's table spells them.
        answers_labels: Whether `decide` gives labels, not scores.
        probabilities: Whether its scores are probabilities.
        threshold: The probability from which a binary model answers its second class.
        on_sample: Its class positions for the rows that it was adapted on.
        notes: What was assumed in calling it, for the report.
        feed: Puts rows into the form that the model was fitted on.
        bands: The ranges of its one score that stand in for classes, if the user gave any.
        sample_scores: That score for the rows that it was adapted on.
        decision_function: Gives its margins, if it has those and no `score`.
        table_format: The format of the user's table, which a saved guard records.
        rejected_levels: By column, the levels of the tables for which the model raises an error.
    """

    original: Any
    decide: Function
    score: Function | None = None
    own_classes: np.ndarray | None = None
    classes: tuple[Any, ...] = ()
    answers_labels: bool = True
    probabilities: bool = True
    threshold: float | None = None
    on_sample: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    notes: tuple[str, ...] = ()
    feed: Function = field(default=lambda frame: frame)
    bands: Bands | None = None
    sample_scores: np.ndarray = field(default_factory=lambda: np.zeros(0))
    decision_function: Function | None = None
    table_format: TableFormat = field(default_factory=TableFormat)
    rejected_levels: dict[Any, list[Any]] = field(default_factory=dict)

    @property
    def has_scores(self) -> bool:
        """Whether it gives more than labels."""
        return bool(self.score or self.decision_function)

    @property
    def edges(self) -> np.ndarray:
        """A (1, edges) array of the bands' edges. It has no columns if there are no bands."""
        return np.array([self.bands.edges if self.bands else ()], float)

    def predict(self, frame: pd.DataFrame, edges: np.ndarray | None = None) -> np.ndarray:
        """The position of the class that the model gives each row.

        Args:
            frame: The rows.
            edges: Each row's own edges, in place of those of the bands.
        """
        if self.bands:
            return band_of(self.single_scores(frame), self.edges if edges is None else edges)
        if self._decides_by_scores:
            return self._labels_of(self.scores(frame))
        labels = checked_answer(self.decide, frame).ravel()
        positions = pd.Index(self.own_classes).get_indexer(comparable(labels))
        if (positions < 0).any():
            raise ModelError(
                f"the model answered {labels[positions < 0].tolist()[0]!r}, which is none of "
                f"{listed(np.asarray(self.own_classes))}; map each of its answers to a label in "
                f"{CLASSES_SETTING}"
            )
        return positions

    def answers(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """`predict`, and a score for each class or the one that bands divide.

        A function is called once for both. An estimator's `predict` need not follow its scores, so
        it is called as well.
        """
        if self.bands:
            scores = self.single_scores(frame)
            return band_of(scores, self.edges), scores[:, None]
        if self.score is None and self.decision_function:
            scores = replace(self, score=self.decision_function, probabilities=False).scores(frame)
        else:
            scores = self.scores(frame)
        return self._labels_of(scores) if self._decides_by_scores else self.predict(frame), scores

    @property
    def _decides_by_scores(self) -> bool:
        return self.threshold is not None or not self.answers_labels

    def _labels_of(self, scores: np.ndarray) -> np.ndarray:
        if self.threshold is None:
            return scores.argmax(axis=1)
        return (scores[:, 1] >= self.threshold).astype(int)

    def scores(self, frame: pd.DataFrame) -> np.ndarray:
        """One column per class. A model that gives only labels scores its answer as 1.

        Bands all have the same score, which is the one that they divide.
        """
        if self.bands:
            return np.tile(self.single_scores(frame)[:, None], len(self.classes))
        if self.score is None:
            return np.eye(len(self.classes))[self.predict(frame)]
        scores = checked_answer(self.score, frame).astype(float).reshape(len(frame), -1)
        if scores.shape[1] == 1:
            if self.probabilities and (np.abs(scores - 0.5) > 0.5 + 1e-6).any():
                raise ModelError(
                    "the model gave probabilities, then other numbers; have it return labels"
                )
            scores = np.hstack([self.probabilities - scores, scores])
        if scores.shape[1] != len(self.classes):
            raise ModelError(
                f"the model scores {scores.shape[1]} classes, but the labels are "
                f"{listed(self.classes)}"
            )
        return scores

    @property
    def tally(self) -> Tally:
        """The count of the rows that the model has been sent."""
        return self.decide.tally if isinstance(self.decide, Counted) else Tally()

    def single_scores(self, frame: pd.DataFrame) -> np.ndarray:
        """The score that bands divide: a prediction, or the second of two classes' scores."""
        answer = checked_answer(self.score or self.decide, frame).reshape(len(frame), -1)
        return answer[:, -1].astype(float)


def checked_answer(function: Function, frame: pd.DataFrame) -> np.ndarray:
    """What `function` gives for `frame`. Raises a ModelError unless that is one answer per row."""
    with blamed_on("the model failed", ModelError):
        answer = np.asarray(function(frame))
    if answer.shape[:1] != (len(frame),):
        raise ModelError(f"the model gave an answer of shape {answer.shape} for {len(frame)} rows")
    if answer.dtype.kind in "fO" and pd.isna(answer).any():
        raise ModelError("the model returned NaN")
    return answer


def comparable(labels: Any) -> np.ndarray:
    """Labels as an array in which True and False are 1 and 0."""
    labels = np.asarray(labels)
    return labels.astype(int) if labels.dtype == bool else labels
