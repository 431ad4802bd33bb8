"""A check that failed, raised or lacked evidence fails the gate."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import tabprobe
from tabprobe.app.gate import Gate
from tabprobe.attacks.base import Attack
from tabprobe.results import checks
from tabprobe.results.checks import Check

X = pd.DataFrame({"x": np.arange(101)})
Y = X["x"] > 50
SCHEMA = {"features": {"x": {"min": 0, "max": 100}}}
BANDS = {"approve": 0.2, "review": 0.8, "decline": 1}
# At a distance of 0, only the checks can fail this gate.
CHECKS_ONLY = Gate(0, 0)


@dataclass(frozen=True, kw_only=True)
class NoOpAttack(Attack):
    def search(self, oracle):
        pass


def predict_labels(rows):
    return rows["x"] > 50


def run_audit(model, rows=X, labels=Y, **options):
    defaults = {"attack": NoOpAttack(), "budget": 1_000, "detectors": (), "n_jobs": 1}
    return tabprobe.evaluate(model, rows, labels, schema=SCHEMA, **defaults | options)


def get_state(result, name):
    return next(check.state for check in result.checks if check.name == name)


def test_gate_fails_when_model_raises_during_weak_spots():
    errors = []

    def predict_or_raise(rows):
        if errors:
            raise errors[0]
        return predict_labels(rows)

    assert Gate(0.1, 0.5).judge(run_audit(predict_or_raise)).passed
    result = run_audit(predict_or_raise)
    errors.append(TimeoutError("no response"))
    verdict = Gate(0.1, 0.5).judge(result)
    assert not verdict.passed
    assert "no response" in verdict.text
    assert get_state(result, checks.WEAK_SPOTS) == "failed"


@pytest.mark.parametrize(
    ("check", "expected_pass"),
    [
        (Check("New", "failed", "Reason."), False),
        (Check("New", "skipped", "Reason.", is_inconclusive=True), False),
        (Check("New", "skipped", "Reason."), True),
        (Check("New", "failed", "Reason.", is_advisory=True), True),
    ],
)
def test_check_with_unknown_name_counts_by_default(check, expected_pass):
    result = run_audit(predict_labels)
    verdict = CHECKS_ONLY.judge(replace(result, checks=[*result.checks, check]))
    assert verdict.passed == expected_pass
    assert ("Reason." in verdict.text) != expected_pass


def test_gate_fails_stopped_run():
    result = replace(run_audit(predict_labels), checks=[], is_finished=False)
    assert not CHECKS_ONLY.judge(result).passed


def test_gate_fails_when_budget_allows_no_single_edits():
    verdict = Gate(0.3, 0.9).judge(run_audit(predict_labels, budget=9))
    assert not verdict.passed
    assert "budget of 9 queries" in verdict.text


def test_single_edits_count_below_largest_epsilon():
    result = run_audit(predict_labels, epsilon=[0.25, 0.5])
    true_accuracy = np.mean(np.where(Y, X["x"] - 50, 51 - X["x"]) > 25)
    assert result.robust_accuracy(0.25) == pytest.approx(1)
    assert not Gate(0.25, 0.9).judge(result).passed
    assert Gate(0.25, true_accuracy).judge(result).passed


def test_gate_fails_when_single_edit_refutes_proof():
    result = run_audit(predict_labels, epsilon=0.2)
    with_false_proofs = replace(result, rows=result.rows.assign(lower_bound=1.0))
    verdict = Gate(0.2, 0.1).judge(with_false_proofs)
    assert not verdict.passed
    assert "that were proven robust" in verdict.text


@pytest.mark.parametrize("labels", [Y, None], ids=["outcomes", "unlabeled"])
@pytest.mark.parametrize(("slope", "expected_state"), [(1e-3, "failed"), (9e-3, "passed")])
def test_scores_must_cross_band_edge(labels, slope, expected_state):
    result = run_audit(lambda rows: 0.5 + slope * (rows["x"] - 50), labels=labels, bands=BANDS)
    assert get_state(result, checks.CONSTANT) == expected_state
    assert CHECKS_ONLY.judge(result).passed == (expected_state == "passed")


def test_test_rows_in_one_band_pass_with_reference_rows_in_others():
    wide = pd.DataFrame({"x": np.linspace(0, 100, 400)})
    declined = wide[wide["x"] > 85]
    result = run_audit(lambda rows: rows["x"] / 100, declined, None, reference=wide, bands=BANDS)
    assert CHECKS_ONLY.judge(result).passed


@pytest.mark.parametrize(
    ("goal", "slope", "has_labels", "expected_pass"),
    [
        ({"above": 1_075}, 1, True, True),
        ({"above": 1_075}, 0.01, True, False),
        ({"above": 1_075}, 0.01, False, False),
        ({"above": 5_000}, 1, True, True),
        ({"change": "5%"}, 1, True, True),
        ({"change": "5%"}, 0.01, True, False),
    ],
)
def test_near_constant_regressor_fails_gate(goal, slope, has_labels, expected_pass):
    labels = X["x"] + 1_000.5 if has_labels else None
    result = run_audit(lambda rows: 1_050.5 + slope * (rows["x"] - 50), labels=labels, goal=goal)
    assert CHECKS_ONLY.judge(result).passed == expected_pass
