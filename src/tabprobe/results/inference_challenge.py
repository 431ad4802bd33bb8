"""Testing the inferred parts of a schema with the user's model, before a row is called robust.

Each trial edits one column in a way that the schema forbids only because of what was inferred: it
passes an observed bound, edits a column that was frozen as an id, sets a second flag of a group,
or moves a number that was read as a category. Everything that the user declared still holds.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.parallel import in_chunks
from tabprobe.base.statistics import evenly_spread
from tabprobe.models.backends.critical_values import SENTINELS
from tabprobe.models.classifier import NO_LABEL
from tabprobe.models.inspection.kinds import is_function
from tabprobe.models.model import Model
from tabprobe.models.tally import RETRIES
from tabprobe.oracle.constraints import compile_constraints
from tabprobe.oracle.problem import Problem
from tabprobe.results.rejected_trials import call_or_none, predict_accepted_prefix
from tabprobe.results.type_probe import TYPE_PROBE_ROWS, is_read_as_number
from tabprobe.schema.decimals import is_within
from tabprobe.schema.permissive import build_permissive_schema

# All rows share this many cells of trial edits, but each row gets a minimum number of trials.
TOTAL_CELLS = 2**21
MIN_TRIALS_PER_ROW, MAX_TRIALS_PER_ROW = 32, 1_024
# A function or an endpoint is sent at most this fraction of the budget for each row.
BUDGET_FRACTION = 0.1
ROWS_PER_BATCH = 256
MAX_LEVELS_PER_COLUMN = 256
# How far beyond a bound values are tried, in units of the column's scale. 0 is the next value.
BOUND_OFFSETS = np.array([0, 0.01, 0.1, 0.3, 1, 3, 10, 1_000])
# Shifts of a row's own value, as fractions of the largest that epsilon allows.
SHIFT_FRACTIONS = np.array([1, 0.5, 0.25])
MAX_SHIFT_IN_SCALES = 10


@dataclass(frozen=True)
class OutOfSchemaEvasion:
    """An edit that fools the user's model, and that only an inferred limit forbids.

    Args:
        distance: Its size in the run's norm.
        column: The name of the column that it takes outside the schema.
        value: That column's new value.
    """

    distance: float
    column: Any
    value: Any


def get_max_trials_per_row(budget: int) -> int:
    """Return how many trials a function or an endpoint is sent for one row.

    Args:
        budget: The attack's queries per row.
    """
    return int(np.clip(BUDGET_FRACTION * budget, MIN_TRIALS_PER_ROW, MAX_TRIALS_PER_ROW))


def challenge_inference(
    problem: Problem, original_rows: pd.DataFrame, distances: np.ndarray, epsilons: Sequence[float]
) -> tuple[dict[int, OutOfSchemaEvasion], int]:
    """Try single edits outside the inferred limits on each row that holds at one of `epsilons`.

    Args:
        problem: The attacked rows.
        original_rows: The same rows as the user gave them.
        distances: Per row, the smallest evasion within the schema, or infinity.
        epsilons: The distances at which robustness is claimed, in ascending order.

    Returns:
        The smallest evasion that was found, by row index, and the number of edits tried.
    """
    claimed = get_claimed_distances(distances, epsilons)
    robust_indices = np.flatnonzero(~np.isnan(claimed))
    if not len(robust_indices) or not any(f.inferred_keys for f in problem.schema.features):
        return {}, 0
    trial_count = TOTAL_CELLS // problem.originals[robust_indices].size
    trial_count = int(np.clip(trial_count, MIN_TRIALS_PER_ROW, MAX_TRIALS_PER_ROW))
    if is_function(problem.model.classifier.original):
        trial_count = get_max_trials_per_row(problem.budget)
    evasions: dict[int, OutOfSchemaEvasion] = {}
    total_count = 0
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        challenger = _Challenger(problem, original_rows, np.array(epsilons))
        for start in range(0, len(robust_indices), ROWS_PER_BATCH):
            indices = robust_indices[start : start + ROWS_PER_BATCH]
            trials = [challenger.build_trials(i, claimed[i], trial_count) for i in indices]
            row_indices = np.repeat(indices, [len(rows) for rows in trials])
            total_count += len(row_indices)
            if len(row_indices):
                evasions.update(challenger.find_evasions(row_indices, np.concatenate(trials)))
    return evasions, total_count


def get_claimed_distances(distances: np.ndarray, epsilons: Sequence[float]) -> np.ndarray:
    """Return, per row, the largest of `epsilons` at which it holds, or NaN.

    Args:
        distances: Per row, the smallest evasion, or infinity.
        epsilons: The distances at which robustness is claimed, in ascending order.
    """
    claimed = np.full(len(distances), np.nan)
    for epsilon in epsilons:
        claimed[~is_within(distances, epsilon)] = epsilon
    return claimed


@dataclass(frozen=True)
class _Challenger:
    """Builds and judges the trials. They are encoded by the schema of `permissive`."""

    problem: Problem
    original_rows: pd.DataFrame
    epsilons: np.ndarray

    @cached_property
    def numeric_indices(self) -> list[int]:
        """The columns that were inferred to be categorical, but that the model reads as numbers."""
        model = self.problem.model
        sample = self.problem.originals[:TYPE_PROBE_ROWS]
        return [
            index
            for index, feature in enumerate(model.schema.features)
            if "type" in feature.inferred_keys and is_read_as_number(model, index, sample)
        ]

    @cached_property
    def permissive(self) -> Problem:
        """`problem` without the inferred limits. Its model is never queried."""
        problem = self.problem
        schema = build_permissive_schema(problem.schema, self.numeric_indices)
        learned = {
            dependent.column: (dependent.forest[0], dependent.levels)
            for dependent in problem.constraints.dependents
            if dependent.forest
        }
        return replace(
            problem,
            model=Model(problem.model.classifier, schema, problem.model.backend),
            constraints=compile_constraints(schema, learned),
            originals=schema.encode(self.original_rows)
            if self.numeric_indices
            else problem.originals,
        )

    @cached_property
    def fixed_edits(self) -> tuple[np.ndarray, np.ndarray]:
        """The column and value of each edit that is the same for every row."""
        free_indices = np.flatnonzero(self.permissive.schema.free)
        values = [self._list_fixed_values(index) for index in free_indices.tolist()]
        columns = np.repeat(free_indices, list(map(len, values)))
        return columns, self.permissive.schema.grid.nearest(columns, np.concatenate([[], *values]))

    def _list_fixed_values(self, index: int) -> np.ndarray:
        feature = self.permissive.schema.features[index]
        blanks = [np.nan] if feature.blank else []
        if feature.levels is not None:
            codes = evenly_spread(np.arange(feature.high + 1), MAX_LEVELS_PER_COLUMN)
            return np.concatenate([codes, blanks])
        narrow = self.problem.schema.features[index]
        known_values = np.array(narrow.levels or (narrow.low, narrow.high), float)
        low = known_values.min()
        high = known_values.max()
        offsets = np.maximum(BOUND_OFFSETS * feature.span, feature.step)
        return np.concatenate([low - offsets, high + offsets, [low, high], SENTINELS, blanks])

    @cached_property
    def shifts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The column, the amount and the priority of each shift of a row's own value."""
        schema = self.permissive.schema
        metric = self.permissive.metric
        indices = np.flatnonzero(schema.free & ~schema.nominal)
        rates = np.array([metric.down, metric.up])[:, indices]
        slack = np.maximum(self.epsilons[:, None, None] - metric.fee[indices], 0)
        # fmin skips the NaN of 0 / 0: such a shift costs nothing more, however far it goes.
        largest = np.fmin(slack / rates, MAX_SHIFT_IN_SCALES * schema.array("span")[indices])
        amounts = SHIFT_FRACTIONS[:, None, None, None] * largest * np.array([[-1], [1]])
        priorities = np.zeros(amounts.shape)
        priorities[0] = 1  # A monotone model is evaded by the largest shift, if by any.
        return np.broadcast_to(indices, amounts.shape).ravel(), amounts.ravel(), priorities.ravel()

    @cached_property
    def is_released(self) -> np.ndarray:
        """Per column, whether every edit of it that is tried lies outside the schema."""
        is_released = np.array(["mutable" in f.inferred_keys for f in self.problem.schema.features])
        is_released[self.numeric_indices] = True
        return is_released

    @cached_property
    def has_indirect_limit(self) -> np.ndarray:
        """Per column, whether an in-bounds value can break a group or a dependent's bound."""
        schema = self.problem.schema
        has_limit = np.zeros(len(schema.features), bool)
        for group in schema.inferred_at_most_one:
            has_limit[list(group)] = True
        for dependent in self.permissive.constraints.dependents:
            if dependent.formula and schema.features[dependent.column].has_inferred_bounds:
                has_limit[dependent.causes] = True
        return has_limit

    def build_trials(self, index: int, epsilon: float, max_count: int) -> np.ndarray:
        """Return edits of row `index` within `epsilon` that only inferred limits forbid."""
        problem = self.permissive
        origin = problem.originals[index]
        low, high = problem.schema.bounds(origin)
        shifted_columns, amounts, priorities = self.shifts
        signs = np.sign(amounts)
        shifted = np.clip(
            origin[shifted_columns] + amounts, low[shifted_columns], high[shifted_columns]
        )
        shifted = signs * problem.schema.grid.floor_decimal(shifted_columns, signs * shifted)
        columns = np.concatenate([shifted_columns, self.fixed_edits[0]])
        values = np.concatenate([shifted, self.fixed_edits[1]])
        priorities = np.concatenate([priorities, np.isnan(self.fixed_edits[1])])

        is_allowed = (low[columns] <= values) & (values <= high[columns])
        is_allowed[len(shifted) :] |= np.isnan(self.fixed_edits[1])
        is_candidate = self._is_outside(origin, columns, values) | self.has_indirect_limit[columns]
        is_candidate &= values != problem.schema.missing_markers[columns]
        is_candidate &= is_within(problem.metric.cell_changes(columns, origin, values), epsilon)
        candidates = np.flatnonzero(is_allowed & is_candidate & (values != origin[columns]))
        if not len(candidates):
            return np.zeros((0, len(origin)))
        rows = problem.region(index).apply_single_edits(columns[candidates], values[candidates])
        is_trial = self._find_violations(origin, rows).any(axis=1)
        is_trial &= is_within(problem.metric(origin, rows), epsilon)
        # The draw differs by row, so that many rows together cover every value.
        tie_breakers = np.random.default_rng(problem.row_seed(index)).random(is_trial.sum())
        order = np.argsort(-(priorities[candidates[is_trial]] + tie_breakers))
        return rows[is_trial][order[:max_count]]

    def _is_outside(
        self, origin: np.ndarray, columns: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        """Whether the inferred limits of `columns` forbid `values` for the row `origin`."""
        schema = self.problem.schema
        low, high = (bound[columns] for bound in schema.bounds(origin))
        is_allowed = np.where(
            np.isnan(values), schema.may_blank[columns], (low <= values) & (values <= high)
        )
        return _is_changed(values, origin[columns]) & (~is_allowed | self.is_released[columns])

    def _find_violations(self, origin: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return a (rows, columns) mask of the edited cells that the inferred schema forbids."""
        violations = self._is_outside(origin, np.arange(len(origin)), rows)
        for group in map(list, self.problem.schema.inferred_at_most_one):
            has_several_set = rows[:, group].sum(axis=1, keepdims=True) > 1
            violations[:, group] |= has_several_set & (rows[:, group] > origin[group])
        return violations

    def find_evasions(
        self, row_indices: np.ndarray, rows: np.ndarray
    ) -> Iterator[tuple[int, OutOfSchemaEvasion]]:
        """Yield the smallest of the trial `rows` that evades, for each of `row_indices`."""
        schema = self.permissive.schema
        origins = self.permissive.originals[row_indices]
        labels = self._predict_labels(row_indices, rows)
        evading = np.flatnonzero(self.problem.criterion.are_met(row_indices, labels))
        if not len(evading):
            return
        distances = self.permissive.metric(origins, rows)
        # Under L0, or where edits are free, the nearest value is the most informative.
        tie_breakers = schema.distances(origins, rows, "l1")
        evading = evading[np.lexsort((tie_breakers[evading], distances[evading]))]
        smallest = evading[np.unique(row_indices[evading], return_index=True)[1]]
        frame = schema.decode(rows[smallest])
        criterion = self.problem.criterion.part(row_indices[smallest])
        is_confirmed = self.problem.model.verdicts(frame, criterion) != NO_LABEL
        for frame_index in np.flatnonzero(is_confirmed):
            trial = smallest[frame_index]
            column = int(self._find_violations(origins[trial], rows[[trial]])[0].argmax())
            value = frame.iloc[frame_index, column]
            evasion = OutOfSchemaEvasion(float(distances[trial]), schema.names[column], value)
            yield int(row_indices[trial]), evasion

    def _predict_labels(self, row_indices: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the user's model's label for each trial, or NO_LABEL where it raises an error."""
        model = self.problem.model

        def predict_chunk(indices: np.ndarray) -> np.ndarray:
            frame = self.permissive.schema.decode(rows[indices])
            return model.predict(frame, self.problem.criterion.edges[row_indices[indices]])

        def predict(indices: np.ndarray) -> np.ndarray | None:
            return call_or_none(lambda: in_chunks(predict_chunk, indices, model.rows_per_call))

        if (labels := predict(np.arange(len(rows)))) is not None:
            return labels.astype(np.int64)
        # A model may reject some values, such as negative amounts. Send each kind on its own.
        origins = self.permissive.originals[row_indices]
        columns = _is_changed(rows, origins).argmax(axis=1)
        values, original_values = (
            table[np.arange(len(rows)), columns] for table in (rows, origins)
        )
        value_types = np.where(self.permissive.schema.nominal[columns], values, np.sign(values))
        keys = pd.DataFrame(
            {"column": columns, "type": value_types, "up": values > original_values}
        )
        labels = np.full(len(rows), NO_LABEL)
        outward_values = np.where(keys["up"], values, -values)
        for indices in keys.groupby(list(keys), dropna=False).indices.values():
            indices = indices[np.argsort(outward_values[indices])]
            with model.classifier.tally.during(RETRIES):
                accepted_labels = predict_accepted_prefix(predict, indices, outward_values[indices])
            labels[indices[: len(accepted_labels)]] = accepted_labels
        # A model that now fails on an unedited row has rejected nothing, so this raises its error.
        model.predict(self.original_rows.iloc[:1], self.problem.criterion.edges[:1])
        return labels


def _is_changed(values: np.ndarray, original_values: np.ndarray) -> np.ndarray:
    return (values != original_values) & ~(np.isnan(values) & np.isnan(original_values))
