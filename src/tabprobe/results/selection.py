"""Choosing the attack set from test rows."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError
from tabprobe.base.settings import PositiveInt, validate_fields
from tabprobe.data.balance import in_turns
from tabprobe.oracle.problem import Problem
from tabprobe.results.truth import Truth
from tabprobe.schema.criterion import Criterion


@dataclass(frozen=True)
class AttackSet:
    """The rows chosen for an attack.

    Args:
        problem: That of the chosen rows.
        positions: Theirs among the test rows.
        test_labels: The true class of every test row, or else the model's own decision.
        test_predicted: The model's class for every test row.
        weights: The share of the test rows in scope that each chosen row stands for.
        rows_in_scope: How many test rows have a goal to reach.
        sampled: Whether a Selection chose them.
        start_positions: For pairs, the test row that each starts from.
        truth: What the labels of the test rows say about the model.
        searched_within: The largest edit that the attack looks for.
    """

    problem: Problem
    positions: np.ndarray
    test_labels: np.ndarray
    test_predicted: np.ndarray
    weights: np.ndarray
    rows_in_scope: int
    sampled: bool = False
    start_positions: np.ndarray | None = None
    truth: Truth = field(default_factory=Truth)
    searched_within: float = np.inf

    @cached_property
    def attacked(self) -> np.ndarray:
        """The rows that the model gets right, and that have a goal to reach."""
        is_right = self.test_predicted[self.positions] == self.problem.labels
        return is_right & self.problem.criterion.in_scope

    @cached_property
    def to_attack(self) -> Problem:
        return self.problem.part(np.flatnonzero(self.attacked))

    def finished(self, indices: Collection[int]) -> AttackSet:
        """Without the attacked rows whose position in `to_attack` is not among `indices`."""
        kept = ~self.attacked
        kept[np.flatnonzero(self.attacked)[list(indices)]] = True
        return self.part(np.flatnonzero(kept))

    def part(self, kept: np.ndarray) -> AttackSet:
        """With only the chosen rows at these positions."""
        starts = None if self.start_positions is None else self.start_positions[kept]
        return replace(
            self,
            problem=self.problem.part(kept),
            positions=self.positions[kept],
            weights=self.weights[kept],
            start_positions=starts,
        )


def every_row(problem: Problem, predicted: np.ndarray) -> AttackSet:
    """All test rows. Those that have no goal to reach carry no weight.

    Args:
        problem: That of all test rows.
        predicted: The model's class for each.
    """
    in_scope = problem.criterion.in_scope
    count = max(1, int(in_scope.sum()))
    positions = np.arange(len(predicted))
    return AttackSet(problem, positions, problem.labels, predicted, in_scope / count, count)


@dataclass(frozen=True)
class Selection:
    """Correctly classified rows, balanced over classes for as long as each class lasts.

    Args:
        rows: How many to attack.
        surrogate: Settings of a surrogate network that must get the rows right too.
        pairs: Give each row a target class and a start from it, balanced over pairs of classes.
        starts: Starting rows per pair.
        hard_set: Saved pairs to attack again, by their `row` and `start_row` in the test index.
    """

    rows: PositiveInt
    surrogate: dict[str, Any] | None = None
    pairs: bool = False
    starts: PositiveInt = 1
    hard_set: pd.DataFrame | None = None

    def __post_init__(self) -> None:
        validate_fields(self, "select")

    def choose(
        self, problem: Problem, predicted: np.ndarray, index: pd.Index, eligible: np.ndarray | bool
    ) -> AttackSet:
        """Draw the attack set.

        Args:
            problem: That of all test rows.
            predicted: The model's class for each.
            index: Their index, by which a hard set names them.
            eligible: Which of them may be drawn, or True for all.
        """
        labels = problem.labels
        random = np.random.default_rng(problem.seed)
        correct = predicted == labels
        in_scope = problem.criterion.in_scope
        shuffled = random.permutation(len(labels))
        pool = shuffled[(correct & eligible)[shuffled]]
        if not len(candidates := pool[in_scope[pool]]):
            raise InputError(
                "no row can be attacked: the model gets each wrong, or it is outside `source`, "
                "or it has reached the `target` or `goal` already"
            )
        positions = candidates[in_turns(labels[candidates])][: self.rows]
        starts = None
        if self.hard_set is not None:
            positions, starts = _saved_pairs(self.hard_set[: self.rows], index)
        elif self.pairs:
            starts = _first_starts(problem, positions, pool, random)
        if starts is not None and self.starts > 1:
            alike = (random.permutation(pool[labels[pool] == labels[start]]) for start in starts)
            starts = np.concatenate([np.resize(rows, self.starts) for rows in alike])
            positions = np.repeat(positions, self.starts)
        chosen = problem.part(positions)
        if starts is not None:
            classes, edges = len(problem.model.classes), chosen.criterion.edges
            criterion = Criterion.of(chosen.labels, classes, labels[starts], edges)
            chosen = replace(chosen, criterion=criterion, starts=problem.originals[starts])
        count = int(in_scope.sum())
        weights = _weights(chosen.labels, labels[correct & in_scope]) / count
        return AttackSet(chosen, positions, labels, predicted, weights, count, True, starts)


def _weights(chosen: np.ndarray, correct: np.ndarray) -> np.ndarray:
    """How many correct rows each chosen one stands for, given the classes of both."""
    sizes = np.bincount(correct, minlength=chosen.max() + 1)
    weights = sizes[chosen] / np.bincount(chosen)[chosen]
    # With more classes than rows, the chosen rows also speak for the classes that got none.
    return weights + np.isin(correct, chosen, invert=True).sum() / len(chosen)


def _saved_pairs(pairs: pd.DataFrame, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    rows = index.get_indexer(pairs["row"])
    starts = index.get_indexer(pairs["start_row"])
    if not len(rows) or (rows < 0).any() or (starts < 0).any():
        raise InputError("the hard set is empty, or comes from another data set or seed")
    return rows, starts


def _first_starts(
    problem: Problem, sources: np.ndarray, pool: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """The sources of each class take the other classes in turn."""
    labels, starts = problem.labels, []
    classes = np.unique(labels[pool])
    turns = pd.Series(sources).groupby(labels[sources]).cumcount()
    for source, turn in zip(sources, turns, strict=True):
        others = classes[problem.criterion.goals[source, classes]]
        if not len(others):
            raise InputError("pairs need correctly classified rows of a second class")
        target = others[(turn + labels[source]) % len(others)]
        starts.append(random.choice(pool[labels[pool] == target]))
    return np.array(starts)
