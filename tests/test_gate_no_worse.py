"""`no_worse` asks both models the same question, and counts their rows alike."""

import shutil
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import tabprobe
from tabprobe.app.gate import Gate
from tabprobe.results.baseline.fairness import compared
from tabprobe.results.baseline.loading import as_baseline
from tabprobe.results.selection import Selection
from tabprobe.results.threats import describe_goal, describe_threats, differences
from tabprobe.schema.bands import bands_from
from tabprobe.schema.features import Feature
from tabprobe.schema.schema import Schema

RELEASED = Path(__file__).with_name("released")
# The stored runs hold this table, a split at 50, `source=True` and AT_MOST_ONE.
STORED_RUNS = [RELEASED / "format1" / "run_with_groups", RELEASED / "format2" / "run_with_groups"]
X = pd.DataFrame({"x": np.arange(101), "p": np.arange(101) % 2, "q": 1 - np.arange(101) % 2})
Y = X["x"] > 50
AT_MOST_ONE = {"at_most_one": [["p", "q"]]}
NO_WORSE = Gate(0.1, None, no_worse=True)
FEATURE = Feature("x", "numeric", np.dtype(float), 0, 1_000_000)


def fit_split(threshold):
    return DecisionTreeClassifier().fit(X, X["x"] > threshold)


def run_audit(model, rows=X, labels=Y, **options):
    defaults = {"attack": "exact", "schema": AT_MOST_ONE, "epsilon": 0.1, "weak_spots": False}
    options = defaults | {"detectors": (), "n_jobs": 1} | options
    return tabprobe.evaluate(model, rows, labels, X if labels is None else (X, Y), **options)


def get_changed_keys(old_feature, new_feature, norm="l2"):
    threats = [describe_threats(Schema((feature,)), norm) for feature in (old_feature, new_feature)]
    return [key for key, _ in differences(*threats)]


@pytest.mark.parametrize("baseline", STORED_RUNS, ids=["format1", "format2"])
def test_stored_run_records_group_kind_and_other_classes(baseline):
    def judge(threshold, **options):
        result = run_audit(fit_split(threshold), source=True, baseline=baseline, **options)
        return NO_WORSE.judge(result)

    assert judge(50).passed
    narrowed = judge(50, schema={"one_hot": [["p", "q"]]})
    assert not narrowed.passed
    assert "`one_hot` of the schema was []" in narrowed.text
    shifted = judge(30)
    assert not shifted.passed
    assert shifted.metrics["gate/change"] == pytest.approx(10 / 50)
    assert shifted.metrics["gate/other_classes_change"] == pytest.approx(-20 / 51)


def test_gate_fails_when_group_kind_is_unknown(tmp_path):
    ignore = shutil.ignore_patterns("report.html")
    baseline = shutil.copytree(STORED_RUNS[0], tmp_path / "old", ignore=ignore)
    verdict = NO_WORSE.judge(run_audit(fit_split(50), source=True, baseline=baseline))
    assert not verdict.passed
    assert "not recorded" in verdict.text


@pytest.mark.parametrize(
    ("changes", "norm", "expected_key"),
    [
        ({"type": "integer"}, "l2", "type"),
        ({"high": 1_000_002}, "l0", "values"),
        ({"max_share": (0.1, 0.1)}, "l2", "max_change"),
        ({"mutable": False}, "l2", "mutable"),
        ({"fee": 5.0}, "cost", "fee"),
    ],
)
def test_changed_feature_field_is_named(changes, norm, expected_key):
    assert get_changed_keys(FEATURE, replace(FEATURE, **changes), norm) == [expected_key]


def test_new_feature_field_is_compared_by_default():
    @dataclass(frozen=True)
    class ExtendedFeature(Feature):
        cooldown: int = 0

    extended = ExtendedFeature(**{f.name: getattr(FEATURE, f.name) for f in fields(FEATURE)})
    assert get_changed_keys(FEATURE, extended) == []
    assert get_changed_keys(FEATURE, replace(extended, cooldown=3)) == ["cooldown"]
    assert get_changed_keys(replace(extended, cooldown=3), FEATURE) == ["cooldown"]


def test_other_learner_for_dependent_columns_fails():
    options = {"schema": {"features": {"q": {"learned": ["x"]}}, "one_hot": []}}
    options |= {"attack": "whittle", "budget": 100, "select": Selection(4)}
    baseline = run_audit(fit_split(50), **options)
    learner = tabprobe.make("dependents", "default", trees=2)
    result = run_audit(fit_split(50), baseline=baseline, learner=learner, **options)
    [doubt] = result.baseline.doubts
    assert "`trees` of `dependents`" in doubt


def test_widened_bounds_are_no_difference():
    feature = replace(FEATURE, scale=FEATURE.span)
    widened = replace(feature, high=2_000_000, observed_range=(FEATURE.low, FEATURE.high))
    assert get_changed_keys(FEATURE, widened) == []


def test_goal_description_has_limits_but_no_band_edges():
    goals = [bands_from(None, {"above": limit}) for limit in (1e12, 1e12 + 1)]
    assert goals[0].names == goals[1].names
    assert describe_goal(goals[0]) != describe_goal(goals[1])
    bands = [bands_from({"low": edge, "high": 1}, None) for edge in (0.2, 0.3)]
    assert describe_goal(bands[0]) == describe_goal(bands[1])


@pytest.mark.parametrize("aim", [{"source": True}, {"target": False}])
@pytest.mark.parametrize("labels", [Y, None], ids=["labeled", "unlabeled"])
def test_gain_paid_by_other_class_fails(aim, labels):
    options = {"labels": labels, "select": Selection(30), **aim}
    baseline = run_audit(fit_split(50), **options)
    result = run_audit(fit_split(30), baseline=baseline, **options)
    verdict = NO_WORSE.judge(result)
    assert verdict.metrics["gate/change"] > 0
    assert not verdict.passed
    assert verdict.metrics["gate/other_classes_change"] == pytest.approx(-20 / 51)
    assert replace(NO_WORSE, tolerance=0.4).judge(result).passed


def test_gain_without_cost_passes():
    baseline = run_audit(fit_split(60), source=True)
    assert NO_WORSE.judge(run_audit(fit_split(50), source=True, baseline=baseline)).passed


def test_removing_other_class_from_test_rows_fails():
    baseline = run_audit(fit_split(50), source=True, select=Selection(30))
    verdict = NO_WORSE.judge(run_audit(fit_split(30), X[Y], Y[Y], source=True, baseline=baseline))
    assert not verdict.passed
    assert "lack a class" in verdict.text


def test_model_that_stops_approving_fails():
    def run_with_bands(max_approved, **options):
        model = DecisionTreeRegressor().fit(X[["x"]].assign(p=0, q=0), X["x"])
        bands = {"approve": max_approved, "review": 40, "decline": np.inf}
        aim = {"source": "decline", "target": "approve"}
        return run_audit(model, labels=None, bands=bands, epsilon=0.2, **aim, **options)

    result = run_with_bands(5, baseline=run_with_bands(35))
    verdict = Gate(0.2, None, no_worse=True).judge(result)
    assert verdict.metrics["gate/change"] > 0
    assert not verdict.passed
    assert verdict.metrics["gate/other_classes_change"] == pytest.approx(6 / 36 - 1)


def test_gain_paid_by_minority_class_fails_without_source():
    rows = X.iloc[np.r_[np.tile(np.arange(41, 51), 10), 51:101]].reset_index(drop=True)
    labels = rows["x"] > 50
    result = run_audit(fit_split(85), rows, labels, baseline=run_audit(fit_split(50), rows, labels))
    verdict = NO_WORSE.judge(result)
    assert verdict.metrics["gate/change"] == pytest.approx((100 - 35) / 150)
    assert not verdict.passed
    assert "accuracy on class True is 30.0% against the baseline's 100.0%" in verdict.text


GRID = pd.DataFrame([(x, z) for x in range(101) for z in range(13)], columns=["x", "z"])


def create_capped_model(model_type, threshold, max_z):
    """Return a model that answers True if x is above `threshold` and z is at most `max_z`."""

    def predict(rows):
        return ((rows["x"] > threshold) & (rows["z"] <= max_z)).to_numpy()

    return DecisionTreeClassifier().fit(GRID, predict(GRID)) if model_type == "tree" else predict


def audit_capped_model(model, z_count, **options):
    rows = X[["x"]].assign(z=X["x"] % z_count)
    options |= {"epsilon": 0.3, "source": True, "budget": 300, "weak_spots": False}
    return tabprobe.evaluate(model, rows, Y, (rows, Y), detectors=(), n_jobs=1, **options)


@pytest.mark.parametrize("model_type", ["tree", "function"])
def test_declaring_the_observed_range_hides_no_worse_model(model_type):
    baseline = audit_capped_model(create_capped_model(model_type, 50, 10), 11)
    schema = {"features": {"z": {"min": 0, "max": 10}}}
    gate = Gate(0.3, None, no_worse=True)
    worse_model = create_capped_model(model_type, 53, 10)
    verdict = gate.judge(audit_capped_model(worse_model, 11, schema=schema, baseline=baseline))
    assert verdict.metrics["gate/change"] > 0
    assert not verdict.passed
    assert "the baseline again" in verdict.text
    fixed_model = create_capped_model(model_type, 50, np.inf)
    assert gate.judge(audit_capped_model(fixed_model, 11, baseline=baseline)).passed


def test_flag_widened_for_one_model_is_the_same_threat():
    baseline = audit_capped_model(create_capped_model("tree", 50, 2), 2)
    assert baseline.schema.features[1].high == 3
    result = audit_capped_model(create_capped_model("tree", 50, 12), 2, baseline=baseline)
    assert NO_WORSE.judge(result).passed


def remove_proofs(result, mask):
    """Return `result` as if the solver had given no bound for the rows in `mask`."""
    bounds = result.rows["lower_bound"].mask(mask, 0.0)
    return replace(result, rows=result.rows.assign(lower_bound=bounds))


def test_unproven_rows_are_counted_alike():
    proven = run_audit(fit_split(50), source=True)
    unproven = remove_proofs(proven, X["x"] > 80)
    assert NO_WORSE.judge(compared(unproven, as_baseline(unproven))).passed
    assert NO_WORSE.judge(compared(proven, as_baseline(unproven))).passed
    verdict = NO_WORSE.judge(compared(unproven, as_baseline(proven)))
    assert (verdict.passed, verdict.metrics["gate/change"]) == (False, pytest.approx(-20 / 50))


def test_worse_model_gains_nothing_from_unproven_baseline():
    baseline = remove_proofs(run_audit(fit_split(50), source=True), X["x"] > 70)
    verdict = NO_WORSE.judge(run_audit(fit_split(55), source=True, baseline=baseline))
    assert (verdict.passed, verdict.metrics["gate/change"]) == (False, pytest.approx(-5 / 50))


@pytest.mark.parametrize(("time_limit", "expected_pass"), [(30, False), (120, True)])
def test_unproven_rows_need_equally_strong_search(time_limit, expected_pass):
    baseline, result = (
        remove_proofs(run_audit(fit_split(50), attack=attack), X["x"] > 80)
        for attack in ({"name": "exact", "time_limit": limit} for limit in (60, time_limit))
    )
    assert NO_WORSE.judge(compared(result, as_baseline(baseline))).passed == expected_pass


def test_unproven_rows_tie_with_searched_baseline():
    baseline = run_audit(fit_split(50), attack="whittle", budget=300)
    result = remove_proofs(run_audit(fit_split(50), budget=300), X["x"] > 80)
    assert NO_WORSE.judge(compared(result, as_baseline(baseline))).passed
