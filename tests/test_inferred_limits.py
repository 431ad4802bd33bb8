"""What is inferred around a model must not make it look robust."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import tabprobe
from tabprobe.app.gate import Gate
from tabprobe.models import coverage, wrapping
from tabprobe.results.checks import INFERRED_SCHEMA

OPTIONS = {"detectors": (), "weak_spots": False, "n_jobs": 1, "budget": 200}
FROZEN_DEBT = {"features": {"debt": {"mutable": False}}}
TREES = {
    "sklearn": lambda: DecisionTreeClassifier(random_state=0),
    "xgboost": lambda: XGBClassifier(n_estimators=5, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1),
    "scaled": lambda: make_pipeline(StandardScaler(), DecisionTreeClassifier(random_state=0)),
}


def create_applicants(row_count=1_000):
    """Return a table and its labels. An income of 60 or more is approved, with label 1."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 101, (row_count, 2)), columns=["income", "debt"])
    return frame, (frame["income"] >= 60).astype(int)


def evaluate_declined(model, schema=FROZEN_DEBT, **options):
    """Attack 40 rows, with a reference whose income is from 0 to 50."""
    frame, labels = create_applicants()
    declined = frame[frame["income"] <= 50]
    reference = declined, labels[declined.index]
    rows = declined[:40]
    options = OPTIONS | {"classes": [0, 1]} | options
    return tabprobe.evaluate(model, rows, labels[rows.index], reference, schema, **options)


def get_inference_check(result):
    return next(check for check in result.checks if check.name == INFERRED_SCHEMA)


def predict_by_income(frame):
    return (frame["income"] >= 60).to_numpy(int)


@pytest.fixture
def widening_disabled(monkeypatch):
    monkeypatch.setattr(coverage, "MAX_WIDENING_PASSES", 0)


@pytest.mark.parametrize("library", TREES)
def test_bounds_cover_threshold_beyond_reference_range(library):
    result = evaluate_declined(TREES[library]().fit(*create_applicants()))
    assert (result.adversarial["income"] == 60).all()
    assert result.rows["proven"].all()
    assert np.allclose(result.rows["l2"], (60 - result.original["income"]) / 50)
    assert not get_inference_check(result).fails_gate
    assert "bounded" not in result.inferred_limits


def test_declared_bound_is_neither_widened_nor_challenged():
    schema = {"features": {"debt": {"mutable": False}, "income": {"min": 0, "max": 50}}}
    result = evaluate_declined(TREES["sklearn"]().fit(*create_applicants()), schema)
    assert (result.rows["status"] == "proven_robust").all()
    assert not get_inference_check(result).fails_gate
    assert not result.inferred_limits


@pytest.mark.parametrize(
    ("reference_values", "dtype", "low", "high", "expected"),
    [
        ([0], bool, 1, 1, 1),
        ([0], int, 1, 1, 1),
        ([0, 1], int, 2, 3, 2),
        ([0, 1], float, 2, 2, 2),
        ([0], float, 0.375, 0.5, 0.3125),
        ([5, 9], np.int8, 200, 210, 200),
        ([7], int, -20, -10, -10),
    ],
)
def test_every_interval_of_model_is_reachable(reference_values, dtype, low, high, expected):
    """The model approves values from `low` to `high` only."""
    values = np.array([*reference_values, low - 1, low, high, high + 1], float)
    if low % 1:
        values = np.array([0, 0.25, low, high, 0.75, 1])
    train = pd.DataFrame({"x": values.clip(0, 1) if dtype is bool else values})
    model = DecisionTreeClassifier().fit(train, train["x"].between(low, high).astype(int))
    reference = pd.DataFrame({"x": np.resize(reference_values, 40).astype(dtype)})
    result = tabprobe.evaluate(model, reference[:1], None, reference, **OPTIONS)
    assert result.rows["proven"].all()
    assert result.adversarial["x"].iloc[0] == pytest.approx(expected, abs=1e-5)
    assert model.predict(result.adversarial) == [1]


@pytest.mark.parametrize("approved_codes", [[2], [2, 3, 4]])
def test_levels_cover_integer_codes_that_lightgbm_tells_apart(approved_codes):
    train = pd.DataFrame({"grade": np.resize(np.arange(5), 1_000)})
    labels = train["grade"].isin(approved_codes).astype(int)
    model = TREES["lightgbm"]().fit(train, labels, categorical_feature=["grade"])
    declined = train[labels == 0]
    result = tabprobe.evaluate(model, declined[:4], None, declined, **OPTIONS)
    assert result.adversarial["grade"].isin(approved_codes).all()


@pytest.mark.parametrize(
    ("module", "name"),
    [
        *(("category_encoders", f"{name}Encoder") for name in ("Target", "OneHot", "Ordinal")),
        *(("category_encoders", f"{name}Encoder") for name in ("CatBoost", "Count", "WOE")),
        *(("feature_engine.encoding", f"{name}Encoder") for name in ("Mean", "OneHot")),
    ],
)
def test_levels_cover_those_of_another_librarys_encoder(module, name):
    train = pd.DataFrame({"job": np.resize(["clerk"] * 2 + ["nurse"] * 3 + ["pilot"], 600), "x": 2})
    labels = (train["job"] == "pilot").astype(int)
    encoder = getattr(pytest.importorskip(module), name)()
    model = make_pipeline(encoder, TREES["sklearn"]()).fit(train, labels)
    declined = train[labels == 0]
    result = tabprobe.evaluate(model, declined[:4], None, declined, **OPTIONS)
    assert (result.adversarial["job"] == "pilot").all()


def test_widening_dissolves_inferred_group_of_counts():
    train = pd.DataFrame({"n_a": [0, 1, 2, 0] * 10, "n_b": [1, 0, 0, 1] * 10})
    model = DecisionTreeClassifier().fit(train, (train["n_a"] == 2).astype(int))
    reference = pd.concat([train[train["n_a"] < 2]] * 2, ignore_index=True)
    result = tabprobe.evaluate(model, reference[:1], None, reference, **OPTIONS)
    assert result.adversarial.iloc[0].tolist() == [2, 1]


@pytest.mark.parametrize("model_type", ["tree", "binarizer", "linear", "function"])
def test_challenge_finds_evasion_beyond_inferred_bound(model_type, widening_disabled):
    frame, labels = create_applicants()
    binarizer = make_column_transformer((Binarizer(threshold=59.5), ["income"]))
    model = {
        "tree": lambda: TREES["sklearn"]().fit(frame, labels),
        "binarizer": lambda: make_pipeline(binarizer, TREES["sklearn"]()).fit(frame, labels),
        "linear": lambda: LogisticRegression(alpha=1e-4, max_iter=1_000).fit(frame, labels),
        "function": lambda: predict_by_income,
    }[model_type]()
    result = evaluate_declined(model, epsilon=0.5)
    is_evadable = result.original["income"] + 25 >= 60
    assert 0 < is_evadable.sum() < 40
    assert (result.withstands(0.5) == ~is_evadable).all()
    assert not result.withstands(0.5, certified=True)[is_evadable].any()
    assert (result.rows["status"][is_evadable] == "not_found").all()
    check = get_inference_check(result)
    assert check.fails_gate
    assert "income" in check.detail
    assert check.detail in result.warnings
    assert not Gate(0.5, 0.0).judge(result).passed


def test_challenge_uses_gate_distance():
    result = evaluate_declined(predict_by_income, epsilon=0.1, gate_distance=0.5)
    assert get_inference_check(result).state == "failed"
    assert result.robust_accuracy(0.1) == pytest.approx(1)


def test_challenge_covers_distances_at_which_baseline_is_compared():
    """The new model's only further evasions lie outside the schema, beyond the median distance."""
    frame, _ = create_applicants()
    reference = frame[frame["income"] <= 50]
    rows = pd.DataFrame({"income": [11] * 20 + [40] * 10, "debt": [0] * 20 + [10] * 10})

    def evaluate(model, **options):
        return tabprobe.evaluate(model, rows, None, reference, FROZEN_DEBT, **OPTIONS, **options)

    baseline = evaluate(lambda table: (table["income"] > 10 + table["debt"]).to_numpy(int))
    result = evaluate(
        lambda table: table["income"].between(11, 55).to_numpy(int), baseline=baseline
    )
    assert result.size < 16 / 50 < max(result.baseline.sizes)
    assert get_inference_check(result).fails_gate


def test_verdict_names_inferred_bound_within_reach():
    result = evaluate_declined(predict_by_income, epsilon=0.1)
    assert not get_inference_check(result).fails_gate
    assert result.inferred_limits == {"bounded": ["income"]}
    assert "observed range or levels of income" in result.verdict


@pytest.mark.parametrize(
    "limit", [{"direction": "down"}, {"max_change": 5}, {"max": 55}, {"mutable": False}]
)
def test_challenge_obeys_declared_limit(limit):
    result = evaluate_declined(predict_by_income, {"features": {"income": limit}}, epsilon=2)
    assert not get_inference_check(result).fails_gate
    assert result.robust_accuracy(2) == pytest.approx(1)


def test_challenge_obeys_declared_rule():
    result = evaluate_declined(predict_by_income, {"rules": ["income <= 55"]}, epsilon=2)
    assert not get_inference_check(result).fails_gate


def test_challenge_continues_when_model_rejects_some_values():
    def predict(frame):
        if (frame < 0).any(axis=None):
            raise ValueError("negative amount")
        return predict_by_income(frame)

    result = evaluate_declined(predict, None, epsilon=2)
    assert not result.withstands(2).any()
    assert result.metrics["rows_sent/retries"] > 0
    assert (
        result.metrics["rows_sent"] - result.metrics["rows_sent/retries"]
        <= result.metrics["rows_sent_at_most"]
    )


def test_challenge_raises_when_model_stops_answering():
    has_failed = False

    def predict(frame):
        nonlocal has_failed
        has_failed |= (frame["income"] > 50).any()
        if has_failed:
            raise RuntimeError("crashed")
        return predict_by_income(frame)

    with pytest.raises(tabprobe.ModelError, match="crashed"):
        evaluate_declined(predict, epsilon=2)


def test_challenge_finds_number_that_was_retyped_as_category(monkeypatch):
    monkeypatch.setattr(wrapping, "category_levels", lambda model, frame: {"income": []})
    frame, labels = create_applicants()
    model = TREES["sklearn"]().fit(frame, labels)
    result = tabprobe.evaluate(
        model, frame[:40], labels[:40], (frame, labels), FROZEN_DEBT, epsilon=0.2, **OPTIONS
    )
    assert result.schema.features[0].nominal
    assert (result.withstands(0.2) == ~frame["income"][:40].between(40, 79)).all()
    assert get_inference_check(result).fails_gate


def test_challenge_accepts_number_that_model_encodes_as_category():
    frame = pd.DataFrame({"grade": np.resize([1, 2, 3, 7], 200)})
    labels = (frame["grade"] == 2).astype(int)
    for handle_unknown in ("error", "ignore"):
        model = make_pipeline(OneHotEncoder(handle_unknown=handle_unknown), LogisticRegression())
        model.fit(frame, labels)
        result = tabprobe.evaluate(
            model, frame[:40], labels[:40], (frame, labels), epsilon=0.5, **OPTIONS
        )
        assert result.robust_accuracy(0.5, certified=True) == pytest.approx(1)
        assert result.inferred_limits == {"retyped": ["grade"]}


def test_challenge_finds_number_that_was_frozen_as_id():
    frame = pd.DataFrame({"price_index": np.random.default_rng(0).permutation(201), "x": 1})
    labels = (frame["price_index"] > 100).astype(int)
    model = TREES["sklearn"]().fit(frame, labels)
    result = tabprobe.evaluate(model, frame, labels, (frame, labels), epsilon=0.1, **OPTIONS)
    assert not result.schema.features[0].mutable
    assert (result.withstands(0.1) == ~frame["price_index"].between(81, 120)).all()
    assert get_inference_check(result).fails_gate
    assert "no edit of price_index" in result.verdict


def test_challenge_finds_flags_that_never_meet_in_one_class():
    train = pd.DataFrame({"has_car": [0, 0, 1, 1] * 50, "has_house": [0, 1, 0, 1] * 50})
    labels = train.min(axis=1)
    model = TREES["sklearn"]().fit(train, labels)
    declined = train[labels == 0]
    result = tabprobe.evaluate(model, declined[:30], None, declined, epsilon=1, **OPTIONS)
    assert result.schema.at_most_one == ((0, 1),)
    assert (result.withstands(1) == (declined[:30].sum(axis=1) == 0)).all()


def test_challenge_finds_edit_that_inferred_bound_of_formula_clips():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(0, 101, 500)})
    frame["b"] = frame["a"] + rng.integers(-5, 6, 500)
    frame["gap"] = frame["a"] - frame["b"]
    bounds = {"min": -10, "max": 110}
    schema = {"features": {"a": bounds, "b": bounds, "gap": {"formula": "a - b"}}}
    result = tabprobe.evaluate(
        lambda rows: (rows["gap"] > 20).to_numpy(int),
        frame[:10],
        np.zeros(10, int),
        frame,
        schema,
        norm="l0",
        epsilon=2,
        classes=[0, 1],
        **OPTIONS,
    )
    assert not result.withstands(2).any()
    assert "gap" in get_inference_check(result).detail


def test_linear_proof_ends_at_bounds_of_one_class_reference():
    """No single edit evades within epsilon, but an edit of both columns does."""
    frame, _ = create_applicants()
    model = LogisticRegression(alpha=1e-4, max_iter=1_000).fit(frame, frame.sum(axis=1) > 120)
    declined = frame[(frame <= 50).all(axis=1)]
    row = pd.DataFrame({"income": [45], "debt": [45]})
    assert model.predict(row + 20).all()
    result = tabprobe.evaluate(model, row, None, declined, norm="linf", epsilon=0.4, **OPTIONS)
    assert result.rows["lower_bound"].iloc[0] == pytest.approx(5 / 50)
    assert result.robust_accuracy(0.4, certified=True) == 0


def harden_linear_model(rows, labels, reference, model):
    defense = tabprobe.make("defense", "adv_training", rounds=1, rows_per_round=10, queries=50)
    return tabprobe.evaluate(
        model, rows, labels, reference, FROZEN_DEBT, defense=defense, epsilon=0.05, **OPTIONS
    )


def test_hardening_withholds_proofs_without_reference():
    frame, _ = create_applicants(300)
    labels = (frame["debt"] + frame["income"] / 5 > 60).astype(int)
    result = harden_linear_model(frame, labels, None, LogisticRegression().fit(frame, labels))
    assert np.isinf(result.hardening.rows["distance"]).any()
    assert np.isfinite(result.hardening.rows["lower_bound"]).all()


def test_hardening_does_not_train_on_test_rows_with_another_index():
    fitted_rows = set()

    class RecordingClassifier(LogisticRegression):
        def fit(self, X, y):
            fitted_rows.update(map(tuple, np.asarray(X)))
            return super().fit(X, y)

    frame, labels = create_applicants(400)
    frame["debt"] = np.arange(400) / 7  # It is frozen, so it identifies a row after any edit.
    model = RecordingClassifier().fit(frame, labels)
    fitted_rows.clear()
    rows = frame[360:].reset_index(drop=True)
    harden_linear_model(rows, labels[360:].reset_index(drop=True), (frame, labels), model)
    assert {debt for _, debt in fitted_rows} == set(frame["debt"][:360])
