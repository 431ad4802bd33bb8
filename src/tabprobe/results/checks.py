"""Whether an evaluation can be believed. Each check passes, fails or is skipped, and says why."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from tabprobe.base.errors import listed
from tabprobe.base.statistics import evenly_spread, median
from tabprobe.detectors.monitor import Monitor
from tabprobe.models.classifier import NO_LABEL
from tabprobe.oracle.history import CHECKPOINTS
from tabprobe.oracle.problem import Problem
from tabprobe.results.claims import CheckedClaims
from tabprobe.results.selection import AttackSet
from tabprobe.results.truth import Truth
from tabprobe.schema.bands import Bands, band_of

MIN_TEST_ROWS = 30
MIN_CALIBRATION_ROWS = 50
MIN_QUERIES = 50
MAX_REFERENCE_ROWS = 2_000
STILL_FALLING = 0.05
STILL_FINDING = 0.1
# A model is near-constant if its minority answers are this much rarer than the minority labels.
MIN_MINORITY_RATIO = 0.1

CONSTANT = "Constant model"
RANDOM = "Random model"
CONFIRMED = "Confirmation of evasions"
SETTLED = "Convergence of the search"
INFERRED_SCHEMA = "Inferred schema"
WEAK_SPOTS = "Weak spots"
SAME_SCORE = "The model gives every row the same score. That is not robustness."

State = Literal["passed", "failed", "skipped"]
Finding = tuple[State, str] | tuple[State, str, bool]
"""The `state` and `detail` of a Check, and optionally `is_inconclusive`."""


@dataclass(frozen=True)
class Check:
    """One question about an evaluation, with its answer.

    Args:
        name: What is checked.
        state: `passed`, `failed` or `skipped`.
        detail: A sentence with the evidence, or with the reason for skipping.
        is_inconclusive: Whether it was skipped for lack of evidence, although it applies.
        is_advisory: Whether its failure cannot overstate robust accuracy, so a gate ignores it.
    """

    name: str
    state: State
    detail: str
    is_inconclusive: bool = False
    is_advisory: bool = False

    @property
    def fails_gate(self) -> bool:
        """Whether it failed or is inconclusive, and is not advisory."""
        return (self.state == "failed" or self.is_inconclusive) and not self.is_advisory


def run_checks(
    chosen: AttackSet,
    rows: pd.DataFrame,
    progress: np.ndarray,
    monitors: Mapping[str, Monitor],
    claims: CheckedClaims,
) -> Iterator[Check]:
    """Every check, whether or not it applies.

    Args:
        chosen: The rows for the attack, and all those that they were chosen from.
        rows: The result's table, for the rows that were attacked.
        progress: For each of those, the distance so far at each of CHECKPOINTS.
        monitors: The fitted detectors.
        claims: What the user's model made of the attack's claims.
    """
    if chosen.truth.has_classes:
        labels, predicted = _evidence(chosen)
        constant = _not_constant(labels, predicted)
        random = _beats_chance(labels, predicted)
    else:
        constant = _check_unlabeled_variation(chosen)
        random = _follows_labels(chosen.truth)
    yield Check(CONSTANT, *_resolve_with_evasions(constant, rows))
    yield Check(RANDOM, *random)
    yield _create_advisory_check("Number of rows", _enough_rows(rows))
    # A voting defence is meant to answer at random.
    is_random = bool(chosen.problem.model.confirmations)
    yield replace(Check(CONFIRMED, *_confirmed(rows)), is_advisory=is_random)
    yield Check(SETTLED, *_settled(rows, progress, chosen.problem.budget))
    yield Check(INFERRED_SCHEMA, *_check_inferred_schema(claims))
    yield _create_advisory_check("Proofs", _proven(rows, claims))
    yield _create_advisory_check("Rules on the original rows", _rules_hold(rows))
    yield _create_advisory_check("Calibration of detectors", _calibrated(monitors))


def _create_advisory_check(name: str, finding: Finding) -> Check:
    return replace(Check(name, *finding), is_advisory=True)


def _resolve_with_evasions(constant: Finding, rows: pd.DataFrame) -> Finding:
    """Mark a skipped constant-model check as inconclusive, unless some row was evaded."""
    if constant[0] != "skipped" or rows["success"].any():
        return constant
    return "skipped", f"Nothing shows that the model ever changes its answer. {constant[1]}", True


def _evidence(chosen: AttackSet) -> tuple[np.ndarray, np.ndarray]:
    """True and predicted classes. Where the test rows cannot tell, reference rows join them."""
    labels, predicted, problem = chosen.test_labels, chosen.test_predicted, chosen.problem
    few, one_class = len(labels) < MIN_TEST_ROWS, len(np.unique(labels)) < 2
    # A caller who attacks a handful of rows is spared the queries.
    if not (few or one_class) or (few and not chosen.sampled):
        return labels, predicted
    reference_labels, reference_predicted = _predict_reference_sample(problem)
    return np.append(labels, reference_labels), np.append(predicted, reference_predicted)


def _predict_reference_sample(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels and the predicted classes of up to MAX_REFERENCE_ROWS reference rows."""
    indices = evenly_spread(np.argsort(problem.attacker_labels), MAX_REFERENCE_ROWS)
    return problem.attacker_labels[indices], problem.model.labels(problem.attacker_rows[indices])


def _get_minority_rate(values: np.ndarray | pd.Series) -> float:
    """Return the fraction of `values` that differ from the most frequent one."""
    return float(1 - pd.Series(values).value_counts(normalize=True).max())


def _not_constant(labels: np.ndarray, predicted: np.ndarray) -> Finding:
    commonest = 1 - _get_minority_rate(predicted)
    usual = 1 - _get_minority_rate(labels)
    if usual == 1:
        return "skipped", "All rows are of one class, so a constant model would not show."
    share = f"it gives {commonest:.1%} of rows one label"
    if 1 - commonest >= MIN_MINORITY_RATIO * (1 - usual):
        return "passed", f"Of {len(labels):,} rows, {commonest:.1%} get its commonest label."
    if len(labels) < MIN_TEST_ROWS:
        return "skipped", f"With only {len(labels)} rows, it says little that {share}."
    return "failed", f"The model is near-constant: {share}. That is not robustness."


def _beats_chance(labels: np.ndarray, predicted: np.ndarray) -> Finding:
    present = np.unique(labels)
    if len(labels) < MIN_TEST_ROWS or len(present) < 2:
        detail = f"It takes {MIN_TEST_ROWS} rows, of more than one class."
        return "skipped", detail, len(present) > 1
    balanced = np.mean([np.mean(predicted[labels == label] == label) for label in present])
    if balanced >= 1 / len(present) + 0.05:
        return "passed", f"Its balanced accuracy is {balanced:.2f}, over {len(present)} classes."
    return "failed", (
        f"The model is no better than random (balanced accuracy {balanced:.2f}). "
        "Do the labels match it?"
    )


def _check_unlabeled_variation(chosen: AttackSet) -> Finding:
    """Check that the decisions vary, for test rows without true classes.

    A score that varies is not enough: it must cross a band edge or reach the goal.
    """
    problem = chosen.problem
    bands = problem.model.bands
    if bands and bands.change:
        return _check_score_range(chosen.truth.scores, bands)
    expected_rate = _get_label_minority_rate(chosen.truth, bands)
    decisions = chosen.test_labels
    # A caller who attacks a handful of rows is spared the queries.
    may_query = chosen.sampled or len(decisions) >= MIN_TEST_ROWS
    if may_query and not _has_variation(decisions, expected_rate):
        reference_labels, predicted = _predict_reference_sample(problem)
        decisions = np.append(decisions, predicted[predicted != NO_LABEL])
        if not expected_rate and (reference_rate := _get_minority_rate(reference_labels)):
            expected_rate = reference_rate
    summary = (
        f"Of {len(decisions):,} rows, {1 - _get_minority_rate(decisions):.1%} get its commonest "
        "decision."
    )
    if _has_variation(decisions, expected_rate):
        return "passed", summary
    if len(decisions) < MIN_TEST_ROWS:
        return "skipped", summary
    if expected_rate or (bands and not bands.goals):
        return "failed", (
            f"The model is near-constant. {summary} That is not robustness. If these rows are a "
            "subset, give reference rows that get other decisions too."
        )
    if len(scores := chosen.truth.scores) >= MIN_TEST_ROWS and not np.ptp(scores):
        return "failed", SAME_SCORE
    if expected_rate == 0 and np.ptp(scores):
        return "passed", "Its score varies, and the labels do not reach the goal either."
    return "skipped", f"{summary} No labels say if they should."


def _has_variation(decisions: np.ndarray, expected_rate: float | None) -> bool:
    """Whether `decisions` vary, and not much less than labels with that minority rate."""
    minority_rate = _get_minority_rate(decisions)
    return minority_rate > 0 and minority_rate >= MIN_MINORITY_RATIO * (expected_rate or 0)


def _get_label_minority_rate(truth: Truth, bands: Bands | None) -> float | None:
    """Return the minority rate of binary outcomes, or of the bands of numeric labels, or None."""
    if truth.labels is None or bands is None:
        return None
    if truth.labels.nunique() == 2:
        return _get_minority_rate(truth.labels)
    if truth.labels.dtype.kind not in "iuf":
        return None
    return _get_minority_rate(band_of(truth.labels.to_numpy(float), bands.edges))


def _check_score_range(scores: np.ndarray, bands: Bands) -> Finding:
    """Check that the scores of two test rows differ by at least the `change` in the goal."""
    if not np.ptp(scores) and len(scores) >= MIN_TEST_ROWS:
        return "failed", SAME_SCORE
    low, high = scores.min(), scores.max()
    summary = f"Over {len(scores):,} rows, its score runs from {low:,.6g} to {high:,.6g}"
    edges = bands.edges_for(scores)
    if (low <= edges[:, 0]).any() or (high > edges[:, 1]).any():
        return "passed", f"{summary}."
    return "skipped", f"{summary}, which is less than the change in `goal`."


def _follows_labels(truth: Truth) -> Finding:
    if truth.labels is None:
        return "skipped", "There are no labels to compare its answers with."
    if not truth.metrics or len(truth.scores) < MIN_TEST_ROWS:
        detail = f"It takes {MIN_TEST_ROWS} rows with labels that differ."
        return "skipped", detail, bool(truth.metrics)
    if (area := truth.metrics.get("model/roc_auc")) is not None:
        # Nothing says which of the two labels a high score stands for.
        follows, figure = abs(area - 0.5) >= 0.05, f"ROC AUC {area:.2f}"
    else:
        correlation = truth.metrics["model/rank_correlation"]
        follows, figure = correlation >= 0.1, f"rank correlation {correlation:.2f}"
    if follows:
        return "passed", f"Its score follows the labels ({figure})."
    return "failed", f"The model is no better than random ({figure}). Do the labels match it?"


def _enough_rows(rows: pd.DataFrame) -> Finding:
    if (count := len(rows)) < MIN_TEST_ROWS:
        few = "1 row was" if count == 1 else f"{count} rows were"
        return "failed", f"Only {few} attacked, so rates and medians are rough."
    return "passed", f"{count:,} rows were attacked."


def _confirmed(rows: pd.DataFrame) -> Finding:
    if count := (rows["status"] == "unconfirmed").sum():
        return "failed", (
            f"{count} rows fooled the model during the attack but not when checked. "
            "They count neither as evaded nor as robust."
        )
    if not (evaded := rows["success"].sum()):
        return "skipped", "No evasion was found."
    return "passed", f"The model itself confirmed all {evaded:,}."


def _settled(rows: pd.DataFrame, progress: np.ndarray, budget: int) -> Finding:
    if "lower_bound" in rows:
        return "skipped", "The solver's bounds tell how far each row is from its minimum."
    queries = rows["queries"]
    if budget < MIN_QUERIES and median(queries) > budget / 2:
        return "failed", f"A budget of {budget} queries is too small for a search to settle."
    if budget < MIN_QUERIES:
        return "skipped", f"A budget of {budget} queries is too small to judge the search.", True
    if not (found := np.isfinite(progress[:, -1])).any():
        return "skipped", "No evasion was found, so there is no progress to judge."
    halfway = max(0, int(np.searchsorted(CHECKPOINTS, budget / 2, "right")) - 1)
    if median(queries[found]) <= CHECKPOINTS[halfway]:
        return "skipped", "The attack stopped by its own rule, within half of the budget."
    before, after = progress[found][:, [halfway, -1]].T
    since = f"since query {CHECKPOINTS[halfway]:,}"
    if (late := np.isinf(before).mean()) > STILL_FINDING:
        return "failed", (
            f"Evasions were still being found at the budget, {late:.0%} of them {since}. "
            "A larger budget would find more."
        )
    if (fall := 1 - median(after) / median(before) if median(before) else 0) > STILL_FALLING:
        return "failed", (
            f"Distances were still falling at the budget, by {fall:.0%} {since}. "
            "A larger budget would find smaller changes."
        )
    return "passed", f"The median distance fell by {fall:.1%} {since}."


def _check_inferred_schema(claims: CheckedClaims) -> Finding:
    if evasions := list(claims.out_of_schema_evasions.values()):
        counts = Counter(evasion.column for evasion in evasions)
        # The last assignment wins, so each column keeps its smallest evasion.
        values = {e.column: e.value for e in sorted(evasions, key=lambda e: -e.distance)}
        edits = (
            f"{column} to {'a blank' if pd.isna(values[column]) else values[column]} ({count:,})"
            for column, count in counts.most_common()
        )
        return "failed", (
            f"Only limits that were inferred keep {len(evasions):,} of the rows from being evaded, "
            f"by setting {listed(edits)}. They do not count as robust. Declare what an attacker "
            "can do to these columns: `min`, `max`, `levels`, `type`, `mutable` or `at_most_one`."
        )
    if not claims.trial_count:
        return "skipped", "No row that holds can pass an inferred limit with one edit."
    return (
        "passed",
        f"None of {claims.trial_count:,} single edits outside the inferred limits evades.",
    )


def _proven(rows: pd.DataFrame, claims: CheckedClaims) -> Finding:
    if "proven" not in rows:
        return "skipped", "No solver ran, so nothing is proven."
    if rows["proven"].all():
        return "passed", "Each distance is the minimum, within the schema's bounds."
    relaxed = sorted({name for names in rows["relaxed"] for name in names.split("; ") if name})
    cause = f"it had to relax {listed(relaxed)}" if relaxed else "it ran out of time or queries"
    if claims.warnings or claims.out_of_schema_evasions:
        cause = "they rest on inferred limits that the rows or the model do not support"
    return "failed", f"The solver gives only bounds for {(~rows['proven']).sum()} rows: {cause}."


def _rules_hold(rows: pd.DataFrame) -> Finding:
    if "rules_waived" not in rows:
        return "skipped", "The schema has no rules."
    if count := (rows["rules_waived"] > 0).sum():
        return "failed", f"{count} original rows break a rule, which was not enforced on them."
    return "passed", "Every rule was enforced on every attacked row."


def _calibrated(monitors: Mapping[str, Monitor]) -> Finding:
    rows = {name: monitor.calibration_rows.min() for name, monitor in monitors.items()}
    if not rows:
        return "skipped", "No detector ran."
    fewest = min(rows.values())
    if few := [name for name in rows if rows[name] < MIN_CALIBRATION_ROWS]:
        return "failed", (
            f"Calibration of {listed(few)} had only {fewest} benign rows of one class, "
            "so detection rates are rough."
        )
    return "passed", f"Each class had at least {fewest:,} benign rows for calibration."
