"""Weak evidence in the reference rows must neither hide an evasion nor remove training rows."""

import zlib

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import tabprobe
from tabprobe.defenses.overlap import compute_record_keys
from tabprobe.results.checks import INFERRED_SCHEMA
from tabprobe.schema.inference import infer_schema

OPTIONS = {"detectors": (), "weak_spots": False, "n_jobs": 1, "budget": 200}
FROZEN_DEBT = {"features": {"debt": {"mutable": False}}}


def create_applicants(max_income=100):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"income": rng.integers(0, max_income + 1, 500), "debt": rng.integers(0, 101, 500)}
    )


def evaluate_first_rows(model, reference, schema=None, **options):
    """Attack ten rows of `reference` that the model gives label 0."""
    predict = getattr(model, "predict", model)
    rows = reference[predict(reference) == 0][:10]
    options = OPTIONS | {"classes": [0, 1]} | options
    return tabprobe.evaluate(model, rows, None, reference, schema, **options)


def get_inference_state(result):
    return next(check.state for check in result.checks if check.name == INFERRED_SCHEMA)


@pytest.mark.parametrize("neighbors", [["defaulted"], ["north", "south"]])
def test_constant_flag_does_not_join_adjacent_one_hot_group(neighbors):
    indices = np.arange(200)
    frame = pd.DataFrame({"guarantor": indices >= 190})
    frame[neighbors] = np.eye(len(neighbors))[indices % len(neighbors)]
    frame = frame.astype(int)
    model = DecisionTreeClassifier().fit(frame, frame["guarantor"])
    schema = {"features": {name: {"mutable": False} for name in neighbors}}
    result = evaluate_first_rows(model, frame[:190], schema)
    assert list(result.rows["l2"]) == [1] * 10


def test_unset_flag_stays_in_group_with_its_prefix():
    frame = pd.DataFrame(np.eye(3, dtype=int)[1 + np.arange(60) % 2]).add_prefix("job_")
    assert infer_schema(frame).one_hot == ((0, 1, 2),)


@pytest.mark.parametrize(("norm", "epsilon"), [("l0", 1), ("l2", 3)])
def test_challenge_tries_accepted_values_when_model_rejects_larger_ones(norm, epsilon):
    def predict(frame):
        if not frame["income"].between(0, 100).all():
            raise ValueError("income is out of range")
        return (frame["income"] > 53).to_numpy(int)

    reference = create_applicants(max_income=50)
    result = evaluate_first_rows(predict, reference, FROZEN_DEBT, norm=norm, epsilon=epsilon)
    assert not result.withstands(epsilon).any()
    assert result.metrics["rows_sent"] <= result.metrics["rows_sent_at_most"]


def test_challenge_does_not_count_outage_as_rejection():
    def predict(frame):
        if (frame["income"] > 50).any():
            raise TimeoutError("no reply")
        return np.zeros(len(frame), int)

    with pytest.raises(tabprobe.ModelError, match="no reply"):
        evaluate_first_rows(predict, create_applicants(max_income=50), epsilon=2)


@pytest.mark.parametrize("dtype", [str, object])
def test_challenge_edits_text_that_model_parses_as_number(dtype):
    frame = create_applicants(10_000) / 100
    model = DecisionTreeClassifier().fit(frame, (frame["income"] > 50).astype(int))
    result = evaluate_first_rows(model, frame.astype(str).astype(dtype), epsilon=0.6)
    assert get_inference_state(result) == "failed"
    assert not result.withstands(0.6).any()


def test_challenge_accepts_numeric_text_that_model_hashes():
    def predict(frame):
        return np.array([zlib.crc32(str(code).encode()) % 2 for code in frame["code"]])

    reference = pd.DataFrame({"code": (10_000 + 7 * np.arange(40)).astype(str)})
    result = evaluate_first_rows(predict, reference, epsilon=0.5)
    assert get_inference_state(result) != "failed"
    assert result.withstands(0.5).all()


def test_challenge_tries_category_that_only_dtype_lists():
    reference = create_applicants()
    reference["job"] = pd.Categorical(["clerk", "cook"] * 250, ["clerk", "cook", "judge"])
    result = evaluate_first_rows(
        lambda frame: (frame["job"] == "judge").to_numpy(int), reference, epsilon=1
    )
    assert not result.withstands(1).any()


def test_split_on_missing_values_is_no_open_bound():
    frame = create_applicants().astype(float)
    frame.loc[::3, "income"] = np.nan
    model = RandomForestClassifier(1, max_features=None).fit(frame, frame["income"].isna() * 1)
    result = evaluate_first_rows(model, frame, {"features": {"income": {"blank": False}}})
    assert (result.rows["status"] == "proven_robust").all()
    assert result.inferred_limits == {}


@pytest.mark.parametrize(
    "schema",
    [
        {"features": {"rate": {"levels": [0.1, 0.3]}}},
        {"features": {"rate": {"type": "categorical"}}, "rules": ["rate != 0.2"]},
    ],
)
def test_float32_levels_match_their_decimals(schema):
    frame = pd.DataFrame({"rate": np.tile(np.float32([0.1, 0.2, 0.3]), 20)})
    model = DecisionTreeClassifier().fit(frame, (frame["rate"] > 0.15).astype(int))
    result = evaluate_first_rows(model, frame, schema)
    assert (result.adversarial["rate"] == np.float32(0.3)).all()


def test_hardening_keeps_patterns_of_discrete_table():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (400, 2)), columns=["a", "b"])
    labels = (frame.sum(axis=1) > 2).astype(int)
    model = LogisticRegression().fit(frame[:340], labels[:340])
    defense = tabprobe.make("defense", "adv_training", rounds=1, rows_per_round=10, queries=50)
    reference = frame[:340], labels[:340]
    result = tabprobe.evaluate(
        model, frame[340:], labels[340:], reference, defense=defense, epsilon=0.1, **OPTIONS
    )
    assert result.hardening.held_out_rows == 60
    assert result.hardening.model.score(frame, labels) == 1


@pytest.mark.parametrize("copy_count", [1, 5])
def test_record_keys_match_copies_in_another_dtype(copy_count):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    frame.loc[0, "a"] = np.nan
    test = frame[:20].astype("float32").set_axis(range(1_000, 1_020))
    test.loc[1_000, "a"] = -np.nan
    reference = pd.concat([frame[:20]] * copy_count + [frame[20:]], ignore_index=True)
    test_keys, keys = compute_record_keys(infer_schema(reference, None, [test]), test, reference)
    assert list(np.isin(keys, test_keys)) == [True] * 20 * copy_count + [False] * 80
