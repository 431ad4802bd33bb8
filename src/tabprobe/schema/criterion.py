"""What counts as fooled. The oracle, the attacks, the solver and the final check all ask this."""

from collections.abc import Iterator

import numpy as np

from tabprobe.base.compiled import compiled
from tabprobe.base.struct import FlagMatrix, Ints, Matrix, Struct

ANY_CLASS = -1
TINY = float(np.finfo(float).tiny)

Way = list[tuple[np.ndarray, float]]
"""Pairs of weights and an offset, for each of which `weights @ scores + offset >= 0` must hold."""


class Criterion(Struct):
    """For each attacked row, the answers that count as an evasion. Classes are given by position.

    Where a model gives one score, its classes are ranges of that score, from the lowest up.

    Attributes:
        labels: Per row, its own class.
        targets: Per row, the class to reach, or ANY_CLASS.
        goals: Per row and class, whether that answer is an evasion.
        edges: Per row, the highest score in each range but the last. It has no columns where the
            model scores each class.
    """

    labels: Ints
    targets: Ints
    goals: FlagMatrix
    edges: Matrix

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        classes: int,
        targets: np.ndarray | int = ANY_CLASS,
        edges: np.ndarray | None = None,
    ) -> Criterion:
        """The criterion that each row leave its class.

        Args:
            labels: Each row's class.
            classes: The number of classes.
            targets: The class to reach, for each row or for all.
            edges: Each row's edges, where the classes are ranges of a score.
        """
        targets, answers = np.full(len(labels), targets), np.arange(classes)
        wanted = (targets[:, None] == ANY_CLASS) | (targets[:, None] == answers)
        edges = np.zeros((len(labels), 0)) if edges is None else edges
        goals = wanted & (answers != labels[:, None])
        return cls(labels=labels, targets=targets, goals=goals, edges=edges)

    @property
    def in_scope(self) -> np.ndarray:
        """Which rows have a goal to reach."""
        return np.asarray(self.goals.any(axis=1))

    def between(self, sources: np.ndarray, goals: np.ndarray) -> Criterion:
        """The criterion for moves from some classes to others only. Both are flags by class."""
        return self.replace(goals=self.goals & sources[self.labels, None] & goals)

    def part(self, rows: np.ndarray) -> Criterion:
        """The criterion for the rows at these positions."""
        return Criterion(**{name: getattr(self, name)[rows] for name in self.fields})

    @compiled
    def is_met(self, row: int, answer: int) -> bool:
        """Whether an answer is an evasion for a row. A refusal, which is negative, never is."""
        return answer >= 0 and self.goals[row, answer]

    @compiled
    def mark_met(self, row: int, answers: np.ndarray, met: np.ndarray) -> None:
        """Fill in `met` with `is_met` for many answers about one row."""
        goals = self.goals[row]
        for i in range(len(answers)):
            met[i] = (answers[i] >= 0) & goals[np.uint64(max(answers[i], 0))]

    @compiled
    def are_met(self, rows: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """`is_met` for each pair of a row's position and an answer."""
        met = np.empty(len(rows), np.bool_)
        for i in range(len(rows)):
            met[i] = self.is_met(rows[i], answers[i])
        return met

    def ways(self, row: int) -> list[Way]:
        """The ways in which scores can meet the criterion for a row. Any one is enough.

        They are exact, ties included: a strict inequality has its offset moved by one float.
        """
        return list(self._into_ranges(row) if self.edges.shape[1] else self._past_rivals(row))

    def _past_rivals(self, row: int) -> Iterator[Way]:
        unit = np.eye(self.goals.shape[1])
        for goal in np.flatnonzero(self.goals[row]).tolist():
            # Without a target, some other class only has to beat the row's own.
            rivals = [self.labels[row]] if self.targets[row] == ANY_CLASS else range(len(unit))
            # A tie goes to the earlier class.
            yield [(unit[goal] - unit[k], -TINY * (k < goal)) for k in rivals if k != goal]

    def _into_ranges(self, row: int) -> Iterator[Way]:
        """Neighbouring ranges that both meet the criterion make one way."""
        edges = np.array([-np.inf, *self.edges[row], np.inf])
        turns = np.flatnonzero(np.diff(self.goals[row], prepend=False, append=False))
        for low, high in edges[turns].reshape(-1, 2).tolist():
            above = [(np.ones(1), -float(np.nextafter(low, np.inf)))] if low > -np.inf else []
            below = [(-np.ones(1), high)] if high < np.inf else []
            if low < high:
                yield above + below
