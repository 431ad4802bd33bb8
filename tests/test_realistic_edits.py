"""Steps, scales and groups: edits that a person could type, measured as a person would."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

import tabprobe
from tabprobe import InputError
from tabprobe.oracle.constraints import compile_constraints
from tabprobe.oracle.region import Region
from tabprobe.schema.inference import infer_schema

RANDOM = np.random.default_rng(0)
UNIFORM = RANDOM.random(500)


def run(model, rows, frame, labels, **options):
    options = {"budget": 1_000, "detectors": []} | options
    return tabprobe.evaluate(model, rows, labels[rows.index], (frame, labels), **options)


@pytest.mark.parametrize(
    ("values", "step"),
    [
        (UNIFORM.round(2), 0.01),
        ((UNIFORM * 1e7).round(1), 0.1),
        (UNIFORM.round(3).astype("float32"), 0.001),
        (UNIFORM.round(3).astype("float32").astype(float), 0.001),
        (UNIFORM.round(2) - UNIFORM[::-1].round(1), 0.01),
        (UNIFORM.round(2)[:10], 1e-6),
        (UNIFORM * 5_000, 0.01),
        ((UNIFORM * 100).round(), 1),
    ],
)
def test_the_step_is_read_off_the_values(values, step):
    assert infer_schema(pd.DataFrame({"x": values})).features[0].step == step


@given(
    step=st.sampled_from(["0.01", "0.25", "0.003", "1e-9", "7", "2500"]),
    dtype=st.sampled_from(["float64", "float32"]),
    seed=st.integers(0, 99),
)
def test_edited_numbers_are_the_floats_of_typed_decimals(step, dtype, seed):
    random, size = np.random.default_rng(seed), 10_000 * float(step)
    frame = pd.DataFrame({"x": random.uniform(-size, size, 5)}, dtype=dtype)
    schema = infer_schema(frame, {"features": {"x": {"step": float(step)}}})
    origin, batch = schema.encode(frame)[0], random.uniform(-size, size, (1, 200))
    Region.around(origin, schema, compile_constraints(schema, {})).project(batch)
    edited = batch[batch != origin]
    typed = [float(round(Decimal(value) / Decimal(step)) * Decimal(step)) for value in edited]
    np.testing.assert_array_equal(edited, np.array(typed, dtype))
    assert frame["x"].min() <= edited.min() <= edited.max() <= frame["x"].max()


@pytest.mark.parametrize("attack", ["whittle", "hsj", "exact"])
@pytest.mark.parametrize("estimator", [LGBMClassifier(verbose=-1), XGBClassifier(n_estimators=20)])
def test_evasions_survive_rounding_to_the_tables_decimals(estimator, attack):
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(600, 4)).clip(0).round(2))
    labels = ((frame[0] > 0) + frame[1] - frame[2] > 0.5).astype(int)
    result = run(estimator.fit(frame, labels), frame[:12], frame, labels, attack=attack)
    evading = result.adversarial[result.rows["success"]]
    assert len(evading) >= 10
    assert evading.equals(evading.round(2))
    assert (estimator.predict(evading) != labels[evading.index]).all()


@pytest.mark.parametrize("extremes", [[999_999_999], [-9e9, 9e9], [99_999_998, 99_999_999] * 30])
def test_lone_extreme_values_do_not_set_the_scale(extremes):
    incomes = np.random.default_rng(2).integers(0, 10**5, 500)
    schema = infer_schema(pd.DataFrame({"income": [*incomes, *extremes]}))
    assert schema.features[0].span == np.ptp(incomes)
    assert schema.features[0].high == max(extremes)
    assert "extreme values were left out of the scale of income" in schema.notes[0]


@pytest.mark.parametrize("values", [np.exp(5 * UNIFORM), np.resize([0, 1, 7, 365], 500)])
def test_heavy_tails_and_common_far_values_do(values):
    assert infer_schema(pd.DataFrame({"x": values})).features[0].span == np.ptp(values)


def test_a_declared_scale_is_the_change_that_counts_as_one():
    frame = pd.DataFrame({"x": np.arange(100)})
    labels = (frame["x"] >= 50).astype(int)
    schema = {"features": {"x": {"scale": 4}}}
    result = run(lambda rows: rows["x"] >= 50, frame[40:41], frame, labels, schema=schema)
    assert result.distances[0] == 10 / 4


def dummies():
    random = np.random.default_rng(3)
    colour = random.choice(["blue", "green", "red"], 600)
    table = pd.DataFrame({"size": random.random(600), "colour": colour})
    return pd.get_dummies(table, drop_first=True, dtype=int), pd.Series(colour)


def test_dummies_without_their_first_level_never_have_two_set():
    frame, _ = dummies()
    labels = (frame.eval("size + 0.4 * colour_green + 0.4 * colour_red") > 1).astype(int)
    model = LogisticRegression(C=100).fit(frame, labels)
    rows = frame.query("0.3 < size < 0.5 and colour_green == 1")[:5]
    assert model.predict(rows.assign(colour_red=1)).all()
    result = run(model, rows, frame, labels, schema={"features": {"size": {"mutable": False}}})
    assert not result.rows["success"].any()


@pytest.mark.parametrize("attack", ["whittle", {"name": "exact", "warm_start": None}])
def test_the_dropped_level_can_be_reached(attack):
    frame, colour = dummies()
    labels = (colour == "blue").astype(int)
    model = XGBClassifier(n_estimators=5, max_depth=2).fit(frame, labels)
    result = run(model, frame[labels == 0][:5], frame, labels, attack=attack)
    assert result.distances.tolist() == [1] * 5
    assert not result.adversarial[["colour_green", "colour_red"]].any(axis=None)


def test_a_declared_group_that_the_data_breaks_is_refused():
    frame, _ = dummies()
    group = [["colour_green", "colour_red"]]
    with pytest.raises(InputError, match=r"no column set in \d+ .* under `at_most_one`"):
        infer_schema(frame, {"one_hot": group})
    with pytest.raises(InputError, match="several columns set"):
        infer_schema(frame.assign(colour_red=frame["size"] > 0.5), {"at_most_one": group})


def test_rare_flags_that_merely_never_meet_are_no_group():
    frame = pd.DataFrame({"has_boat": np.arange(600) < 9, "has_horse": np.arange(600) > 590})
    assert not infer_schema(frame).groups
