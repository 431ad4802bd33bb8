"""The rows that a defence trains on, with what the estimator is to learn of them."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, listed
from tabprobe.models.classifier import comparable
from tabprobe.models.loading.labelling import in_sorted_order, named_classes
from tabprobe.models.model import Model
from tabprobe.oracle.aim import Aim
from tabprobe.oracle.problem import Problem
from tabprobe.oracle.region import Regions
from tabprobe.schema.criterion import Criterion


@dataclass(frozen=True, kw_only=True)
class Training(Problem):
    """A problem whose originals are training rows, and whose labels are their true classes.

    Those are the estimator's own classes, also where bands divide its score. A regressor has one.

    Args:
        outcomes: What the estimator is fitted on: its own label for each row, or a quantity.
        aim: What the run's attacker wants.
        radius: The largest edit to withstand, in the run's norm.
        largest_jump: The most that one new category or blank may count, if it is to be withstood.
    """

    outcomes: np.ndarray
    aim: Aim
    radius: float = np.inf
    largest_jump: float = np.inf

    @classmethod
    def of(cls, problem: Problem, rows: np.ndarray, labels: pd.Series, aim: Aim) -> Training:
        """From a run's problem, encoded training `rows`, their `labels` and the run's `aim`."""
        positions, classes, outcomes = _as_fitted(labels, problem.model)
        own = replace(problem, originals=rows, criterion=Criterion.of(positions, classes))
        return cls(**_fields_of(own), outcomes=outcomes, aim=aim)

    @property
    def is_of_quantity(self) -> bool:
        """Whether the outcomes are a quantity, and not classes."""
        return bool(self.criterion.goals.shape[1] == 1)

    @cached_property
    def regions(self) -> Regions:
        """The valid rows that each training row can become."""
        return Regions(items=tuple(map(self.region, range(len(self.originals)))))

    def part(self, positions: np.ndarray) -> Training:
        """The same for the training rows at these positions."""
        return replace(
            self,
            originals=self.originals[positions],
            criterion=self.criterion.part(positions),
            outcomes=self.outcomes[positions],
        )

    def to_attack(self, most: int) -> tuple[np.ndarray, Problem]:
        """The positions of at `most` so many rows that the run would attack, and their problem."""
        model, rows = self.model, self.originals
        answers = model.labels(rows)
        scores = model.single_scores(rows) if model.bands else np.zeros(0)
        criterion = self.aim.criterion(model, answers, scores)
        is_right = answers >= 0 if model.bands else answers == self.labels
        positions = np.flatnonzero(is_right & criterion.in_scope)[:most]
        return positions, replace(Problem(**_fields_of(self)), criterion=criterion).part(positions)

    def worst_of(self, candidates: Iterable[np.ndarray]) -> np.ndarray:
        """Per row, the candidate that the model gets most wrong, and of equals the first.

        Args:
            candidates: Arrays that each hold one edit of every training row.
        """
        worst, highest = self.originals, np.full(len(self.originals), -np.inf)
        for edited in candidates:
            losses = self._losses(edited)
            worst = np.where((losses > highest)[:, None], edited, worst)
            highest = np.maximum(losses, highest)
        return worst

    def _losses(self, rows: np.ndarray) -> np.ndarray:
        scores = self.model.scores(rows)
        if self.model.bands:
            return np.abs(scores[:, 0] - (self.outcomes if self.is_of_quantity else self.labels))
        rivals = np.where(self.criterion.goals, scores, -np.inf).max(axis=1)
        return rivals - scores[np.arange(len(rows)), self.labels]


def _fields_of(problem: Problem) -> dict[str, Any]:
    return {own.name: getattr(problem, own.name) for own in fields(Problem)}


def _as_fitted(labels: pd.Series, model: Model) -> tuple[np.ndarray, int, np.ndarray]:
    """Each row's class by position, the number of classes, and the outcomes to fit."""
    if not model.bands:
        positions = model.positions(labels)
        return positions, len(model.classes), np.asarray(model.classifier.own_classes)[positions]
    stated = np.asarray(getattr(model.classifier.original, "classes_", ()))
    if not len(stated) and labels.dtype.kind in "iufb":
        return np.zeros(len(labels), int), 1, labels.to_numpy(float)
    own, seen = stated if len(stated) else np.arange(2), in_sorted_order(labels.unique().tolist())
    if len(seen) != len(own):
        raise InputError(
            "retraining needs the outcomes that the model was trained to predict as the labels of "
            f"the reference rows, not {listed(seen)}"
        )
    classes = named_classes(comparable(own), seen, in_order=False, has_names=True)
    positions = pd.Index(classes).get_indexer(labels)
    return positions, len(own), own[positions]
