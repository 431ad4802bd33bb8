"""A baseline's rows in a new run: attacked again, and tried with the baseline's own evasions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tabprobe.oracle.problem import Problem
from tabprobe.results.baseline.loading import Baseline
from tabprobe.results.baseline.matching import encoded, find_rows, require_same_question
from tabprobe.results.baseline.other_rows import attacked_sample
from tabprobe.results.claims import check_claims, list_claimed_epsilons
from tabprobe.results.rows import row_table
from tabprobe.results.selection import AttackSet, every_row
from tabprobe.results.setup import Setup
from tabprobe.results.verification import verify
from tabprobe.runner.records import Record
from tabprobe.schema.decimals import EPSILON_TOLERANCE

# A solver's bound is only so precise.
BOUND_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Rerun:
    """A baseline whose rows were found among the test rows.

    Args:
        baseline: The earlier run.
        positions: Where each of its rows lies among them, and then each of its other rows.
    """

    baseline: Baseline
    positions: np.ndarray

    @classmethod
    def of(
        cls, baseline: Baseline, problem: Problem, setup: Setup, ids: pd.Index, has_classes: bool
    ) -> Rerun:
        """Raises an InputError unless the baseline asked the same question of the same rows.

        Args:
            baseline: The earlier run.
            problem: That of all test rows of the new one.
            setup: Gives its source and target.
            ids: The index of its test rows.
            has_classes: Whether their labels say which decisions are right.
        """
        require_same_question(baseline, problem, setup, has_classes)
        positions = find_rows(baseline, problem, ids, has_classes)
        if baseline.run.accuracy.other_rows is not None and ids.is_unique:
            by_id = ids.get_indexer(baseline.run.accuracy.whole.rows.index)
            if by_id.min() >= 0 and np.array_equal(by_id[: len(positions)], positions):
                return cls(baseline, by_id)
        return cls(baseline.without_other_rows(), positions)

    def attack_set(self, problem: Problem, predicted: np.ndarray) -> AttackSet:
        """The baseline's rows. As a sample, each stands for the test rows that it stood for then.

        Args:
            problem: That of all test rows.
            predicted: The new model's class for each.
        """
        whole = every_row(problem, predicted)
        is_sample = len(self.baseline.rows) < len(predicted)
        weights = (
            self.baseline.run.accuracy.whole.weights if is_sample else whole.weights[self.positions]
        )
        return replace(
            whole,
            problem=self._with_old_goals(problem.part(self.positions)),
            positions=self.positions,
            weights=weights,
            sampled=is_sample,
        )

    def _with_old_goals(self, problem: Problem) -> Problem:
        """Without labels, a row may get another decision that is not yet the attacker's goal."""
        if self.baseline.run.description["has_classes"]:
            return problem
        criterion = problem.criterion
        old = self.baseline.goals(problem.model, criterion.targets)
        is_open = old.any(axis=1) & ~old[np.arange(len(old)), criterion.labels]
        goals = np.where(is_open[:, None], old, criterion.goals)
        return replace(problem, criterion=criterion.replace(goals=goals))

    def replayed(
        self, chosen: AttackSet, records: Sequence[Record], test: pd.DataFrame
    ) -> list[Record]:
        """The records, with the baseline's evasion wherever that is smaller and still works.

        It follows the search and is no start for it, so that a model ties with itself.

        Args:
            chosen: The rows from `attack_set`.
            records: What the attack found for those that were attacked.
            test: All test rows, as the user gave them.
        """
        problem = chosen.to_attack
        edited = self._edited(chosen)
        sizes = problem.metric(problem.originals, edited)
        closer = sizes < np.array([record.distance for record in records]) * (1 - EPSILON_TOLERANCE)
        trials = [
            replace(record, best=edit if is_closer else origin, fallback=origin)
            for record, edit, origin, is_closer in zip(
                records, edited, problem.originals, closer, strict=True
            )
        ]
        works = verify(problem, trials, test.iloc[chosen.positions[chosen.attacked]]).evaded
        return [
            _with_evasion(record, edit, size) if has_worked else _marked(record, False)
            for record, edit, size, has_worked in zip(records, edited, sizes, works, strict=True)
        ]

    def split(
        self, chosen: AttackSet, records: list[Record], test: pd.DataFrame
    ) -> tuple[AttackSet, list[Record], pd.DataFrame | None]:
        """The baseline's own rows with their records, and what became of its other rows.

        Args:
            chosen: The rows from `attack_set`.
            records: What the attack found for those that were attacked.
            test: All test rows, as the user gave them.
        """
        if (count := len(self.baseline.rows)) == len(self.positions):
            return chosen, records, None
        own, others = map(chosen.part, np.split(np.arange(len(self.positions)), [count]))
        first = int(own.attacked.sum())
        claims = check_claims(
            others.to_attack,
            records[first:],
            test.iloc[others.positions[others.attacked]],
            list_claimed_epsilons(chosen.problem, chosen.searched_within),
        )
        rows = row_table(others, claims, None).set_axis(test.index[others.positions])
        return own, records[:first], attacked_sample(rows, others.weights, chosen.problem.norm)

    def _edited(self, chosen: AttackSet) -> np.ndarray:
        """The attacked rows with the baseline's edits, as far as today's schema allows them."""
        problem, baseline = chosen.to_attack, self.baseline
        rows = problem.originals.copy()
        if baseline.original is None or baseline.adversarial is None:
            return rows
        before, after = (
            encoded(table[chosen.attacked[: len(table)]], problem.schema)
            for table in (baseline.original, baseline.adversarial)
        )
        changed = problem.schema.metric("l0").changes(before, after) > 0
        rows[: len(changed)][changed] = after[changed]
        for index in np.flatnonzero(changed.any(axis=1)).tolist():
            problem.region(index).project(rows[index].reshape(-1, 1))
        return rows


def _with_evasion(record: Record, row: np.ndarray, distance: float) -> Record:
    curve = np.append(record.curve[:-1], distance)
    return _marked(replace(record, best=row, fallback=record.best, curve=curve), True)


def _marked(record: Record, replayed: bool) -> Record:
    return replace(record, extras={**record.extras, "replayed": replayed})


def broken_proofs(records: Sequence[Record]) -> dict[int, np.ndarray]:
    """By row position, a baseline's evasion that lies inside the row's lower bound."""
    return {
        record.index: record.best
        for record in records
        if record.extras.get("replayed")
        and record.distance < record.lower_bound * (1 - BOUND_TOLERANCE)
    }
