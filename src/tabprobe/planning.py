"""How many rows a run may send to its model, which is settled before it sends the first."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from tabprobe.attacks.base import Attack
from tabprobe.base.errors import InputError, listed
from tabprobe.base.presets import DefaultBudget
from tabprobe.defenses.base import Defense
from tabprobe.defenses.region import FINAL_DRAWS, RegionVote
from tabprobe.detectors.base import Detector
from tabprobe.inputs import MAX_ASKED_ROWS, MAX_FITTING_ROWS, MAX_HELD_OUT_ROWS, Inputs
from tabprobe.models.backends.http.endpoint import Endpoint
from tabprobe.models.loading.assumptions import EVIDENCE_ROWS
from tabprobe.models.loading.input_format import MAX_FORMAT_PROBE_ROWS
from tabprobe.models.loading.rejected_levels import MAX_FUNCTION_TRIAL_ROWS
from tabprobe.results.checks import MAX_REFERENCE_ROWS
from tabprobe.results.directions import MAX_EXAMPLES
from tabprobe.results.inference_challenge import get_max_trials_per_row
from tabprobe.results.result import Result
from tabprobe.results.selection import Selection
from tabprobe.results.type_probe import TYPE_PROBE_ROWS_PER_COLUMN
from tabprobe.results.weak_spots.effort import most_queries
from tabprobe.runner.checkpoint import SAMPLES_KEPT
from tabprobe.runner.merging import SAMPLE_ROWS
from tabprobe.runner.runner import Executor

ENDPOINT_BUDGET = 1_000


def default_budget(model: Any, attack: Attack) -> int:
    """Queries per row when the caller gives none: the attack's own, but fewer for an endpoint.

    Args:
        model: The user's model.
        attack: The attack. A budget that the user set on it stands.
    """
    if isinstance(model, Endpoint) and isinstance(attack.budget, DefaultBudget):
        return min(attack.budget, ENDPOINT_BUDGET)
    return attack.budget


def check_rate(model: Any, executor: Executor) -> None:
    """Refuse an executor whose workers would each use up an endpoint's whole rate limit."""
    if isinstance(model, Endpoint) and model.rate and executor not in ("auto", "threads"):
        raise InputError("an endpoint's `rate` cannot be kept across processes; use threads")


@dataclass(frozen=True)
class Allowance:
    """The most rows that a run sends to a function or an endpoint, retries aside.

    Args:
        searches: The most rows that are attacked.
        budget: Queries for each of them.
        rows: The most rows in all.
        for_report: How many of those are sent only if a report is written.
        uncovered: The detectors that may ask on their own, for which no figure is known.
    """

    searches: int
    budget: int
    rows: int
    for_report: int
    uncovered: tuple[str, ...]

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        select: Selection | None,
        budget: int,
        detectors: Mapping[str, Detector],
        defense: Defense,
        weak_spots: bool,
    ) -> Allowance:
        """The allowance of a run with these parts, which `Audit` describes."""
        tests, own = len(inputs.test.frame), len((inputs.attacker or inputs.reference).frame)
        searches = _searches(tests, select)
        votes, draws = (defense.samples, FINAL_DRAWS) if isinstance(defense, RegionVote) else (1, 1)
        # A row's best evasion is verified, and perhaps its fallback and a baseline's evasion.
        checks = 3 * searches * draws + min(own, MAX_REFERENCE_ROWS) + SAMPLES_KEPT * SAMPLE_ROWS
        checks += searches * (get_max_trials_per_row(budget) + draws + 1)
        checks += _count_numeric_text_columns(inputs.test.frame) * TYPE_PROBE_ROWS_PER_COLUMN
        defended = defense.wraps * tests + searches * budget + checks
        scores = searches * bool(inputs.bands)
        rows = _setup(inputs) + bool(detectors) * _fitting(inputs) + defended * votes + scores
        for_report = weak_spots * most_queries(searches, budget, draws) * votes + 2 * MAX_EXAMPLES
        uncovered = tuple(name for name, detector in detectors.items() if detector.may_ask)
        return cls(searches, budget, rows + for_report, for_report, uncovered)

    def __str__(self) -> str:
        others = f" and the own queries of {listed(self.uncovered)}" if self.uncovered else ""
        return (
            f"This run will send at most {self.rows:,} rows to the model, retries{others} aside: "
            f"{self.budget:,} for each of {self.searches:,} attacked rows, {self.for_report:,} "
            "for the report's weak spots and examples, and the rest for set-up, "
            "detectors and checks."
        )

    def noted_in(self, result: Result) -> Result:
        """The result with this figure among its metrics."""
        return replace(result, metrics=result.metrics | {"rows_sent_at_most": float(self.rows)})


def _searches(tests: int, select: Selection | None) -> int:
    if select is None:
        return tests
    return (
        min(select.rows, tests if select.hard_set is None else len(select.hard_set)) * select.starts
    )


def _count_numeric_text_columns(frame: pd.DataFrame) -> int:
    """Return how many text columns of `frame` hold nothing but numbers."""
    columns = (column.dropna() for _, column in frame.items() if column.dtype.kind in "OU")
    return sum(pd.to_numeric(column.astype(str), "coerce").notna().all() for column in columns)


def _setup(inputs: Inputs) -> int:
    tests, columns = inputs.test.frame.shape
    classes = 2 * min(len(inputs.reference.frame), EVIDENCE_ROWS)  # Twice, if they are in doubt.
    own = inputs.attacker or inputs.reference
    decisions = min(len(own.frame), MAX_ASKED_ROWS) if own.labels is None or inputs.bands else 0
    blanks = 2 * columns
    levels = MAX_FUNCTION_TRIAL_ROWS
    format_probe = MAX_FORMAT_PROBE_ROWS if inputs.test.table_format else 0
    return tests + classes + decisions + format_probe + blanks + levels


def _fitting(inputs: Inputs) -> int:
    rows = min(len(inputs.reference.frame), MAX_FITTING_ROWS + 2 * MAX_HELD_OUT_ROWS)
    if inputs.calibration:
        rows += min(len(inputs.calibration.frame), MAX_HELD_OUT_ROWS)
    return rows
