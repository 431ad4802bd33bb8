"""The exact attack against brute force, HiGHS and the other attacks."""

import os

import numpy as np
import pandas as pd
import pytest
from brute_force import GRADES, GRID, NORMS, SCHEMAS, distances
from highs_alone import HighsAlone
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

import tabprobe
from tabprobe.contract.limits import LIMITS
from tabprobe.contract.tables import SCHEMA, mixed_model, mixed_table

CASES = int(os.environ.get("TABPROBE_CASES", 150))
LEAVES = {"n_estimators": 6, "num_leaves": 6, "min_child_samples": 3, "verbose": -1, "n_jobs": 1}
CLASSIFIERS = {
    "xgb": lambda seed: [XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1)],
    "lgb": lambda seed: [LGBMClassifier(**LEAVES)],
    "votes": lambda seed: [RandomForestClassifier(4, random_state=seed)],
    "forest": lambda seed: [RandomForestClassifier(3, max_depth=3, random_state=seed)],
    "linear": lambda seed: [SimpleImputer(), LogisticRegression(alpha=0.01, max_iter=500)],
}
REGRESSORS = {
    "xgb": lambda seed: [XGBRegressor(n_estimators=6, max_depth=3, n_jobs=1)],
    "lgb": lambda seed: [LGBMRegressor(**LEAVES, learning_rate=0.5)],
    "forest": lambda seed: [RandomForestRegressor(3, random_state=seed)],
    "linear": lambda seed: [SimpleImputer(), Ridge()],
}
case = {"seed": st.integers(0, 10_000), "norm": st.sampled_from(list(NORMS)), "schema": SCHEMAS}


def fitted(steps, seed, y):
    train = GRID.sample(len(y), random_state=seed)
    encode = make_column_transformer(
        (OneHotEncoder(), ["job"]),
        (OrdinalEncoder(categories=[GRADES]), ["grade"]),
        remainder="passthrough",
    )
    return make_pipeline(encode, *steps).fit(train, y), train[:4]


def assert_minima(result, rows, fooling, schema, norm):
    """`fooling` holds, for each row, a flag for each row of GRID."""
    for i, flags in enumerate(fooling):
        if flags[rows.index[i]]:
            continue
        minimum = distances(rows.iloc[i], schema, norm)[flags].min(initial=np.inf)
        found = result.rows.iloc[i]
        assert found["lower_bound"] <= minimum * (1 + 1e-6)
        assert result.distances[i] >= minimum * (1 - 1e-6)
        # A formula is left free where an input starts blank.
        if not (found["relaxed"] and rows.iloc[i].hasnans):
            assert found["status"] == ("evaded" if np.isfinite(minimum) else "proven_robust")
            assert result.distances[i] == pytest.approx(minimum, rel=3e-4)
            assert found["lower_bound"] >= minimum * (1 - 3e-4)


ATTACKS = st.sampled_from(["exact", "exact", {"name": "exact", "warm_start": None}, HighsAlone()])


@settings(max_examples=CASES)
@given(
    **case,
    kind=st.sampled_from(list(CLASSIFIERS)),
    classes=st.integers(2, 3),
    target=st.sampled_from([None, 1]),
    attack=ATTACKS,
)
def test_equals_brute_force(seed, norm, schema, kind, classes, target, attack):
    model, rows = fitted(CLASSIFIERS[kind](seed), seed, np.arange(60) % classes)
    labels, answers = model.predict(rows), model.predict(GRID)
    if kind == "forest":  # Where shares tie but for rounding, the engine is not used.
        assume(not np.isclose(np.diff(np.sort(model.predict_proba(GRID)))[:, -1], 0).any())
    result = tabprobe.evaluate(
        model, rows, labels, (GRID, answers), schema, attack, None, norm, target, []
    )
    fooling = [answers != own if target is None else answers == target for own in labels]
    assert_minima(result, rows, fooling, schema, norm)


@settings(max_examples=CASES // 3)
@given(
    **case,
    kind=st.sampled_from(list(REGRESSORS)),
    target=st.sampled_from([None, "middle", "top"]),
    attack=ATTACKS,
)
def test_bands_of_a_score_equal_brute_force(seed, norm, schema, kind, target, attack):
    model, rows = fitted(REGRESSORS[kind](seed), seed, np.random.default_rng(seed).random(60))
    scores = pd.Series(model.predict(GRID))
    edges = [float(edge) for edge in scores.quantile([0.3, 0.6]) + np.array([13e-5, 27e-5])]
    bands = pd.cut(scores, [-np.inf, *edges, np.inf], labels=["bottom", "middle", "top"])
    named = {"bottom": edges[0], "middle": edges[1], "top": np.inf}
    result = tabprobe.evaluate(
        model, rows, None, GRID, schema, attack, None, norm, target, [], bands=named
    )
    fooling = [bands != bands[i] if target is None else bands == target for i in rows.index]
    assert_minima(result, rows, map(np.array, fooling), schema, norm)


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
@pytest.mark.parametrize("start", [0, 3])
def test_linear_bound_counts_formula_column_without_step(norm, start):
    """Only `twice` has much weight, and the gain of its next float rounds to 0."""
    frame = pd.DataFrame({"x": np.arange(11.0), "twice": 2 * np.arange(11.0)})
    model = Ridge().fit(frame, frame["x"])
    model.coef_, model.intercept_ = np.array([0.001, 0.1]), 0.0
    schema = {"features": {"x": {"min": 0, "max": 10}, "twice": {"formula": "2 * x"}}}
    result = tabprobe.evaluate(
        model, frame[start : start + 1], None, frame, schema, "exact", None, norm, None, [],
        goal={"above": 0.9},
    )  # fmt: skip
    minimum = np.linalg.norm([(5 - start) / 10] * 2, NORMS[norm])
    assert result.distances[0] == pytest.approx(minimum)
    assert result.rows["lower_bound"].iloc[0] == pytest.approx(minimum, rel=3e-4)


def test_a_dependent_column_is_no_edit_for_a_linear_model():
    frame = pd.DataFrame({"x": np.arange(20), "twice": 2 * np.arange(20)})
    model = LogisticRegression().fit(frame, frame["x"] > 15)
    schema = {"max_edits": 1, "features": {"twice": {"formula": "2 * x"}}}
    result = tabprobe.evaluate(model, frame[:1], None, frame, schema, "exact", detectors=[])
    assert result.adversarial["x"].item() == frame["x"][model.predict(frame)].min()
    assert result.rows["proven"].item()


def test_a_linear_rule_on_numbers_is_met_at_the_known_minimum():
    frame = pd.DataFrame(np.random.default_rng(0).random((500, 3)), columns=list("xyz"))
    labels = (frame["x"] > 0.6).astype(int)
    stump = DecisionTreeClassifier(max_depth=1).fit(frame, labels)
    schema = {"features": {"*": {"min": 0, "max": 1}}, "rules": ["x <= y + z"]}
    row = pd.DataFrame({"x": [0.1], "y": [0.1], "z": [0.1]})
    found = tabprobe.evaluate(
        stump, row, [0], (frame, labels), schema, "exact", detectors=[]
    ).rows.iloc[0]
    cut = stump.tree_.threshold[0]
    assert found["l2"] == pytest.approx(np.hypot(cut - 0.1, (cut - 0.2) / np.sqrt(2)), rel=1e-3)
    assert found["lower_bound"] == pytest.approx(found["l2"], rel=1e-3)


def run(attack, schema=SCHEMA, model="lgb", **options):
    frame, labels = mixed_table()
    return tabprobe.evaluate(
        mixed_model(model) if isinstance(model, str) else model,
        frame[:15],
        labels[:15],
        (frame, labels),
        schema,
        attack,
        detectors=[],
        **options,
    )


@pytest.mark.parametrize("norm", NORMS)
def test_no_attack_beats_the_bound(norm):
    schema = LIMITS if norm == "cost" else SCHEMA
    exact = run("exact", schema, norm=norm)
    assert exact.rows["lower_bound"].max() > 0
    for name in (
        "whittle",
        "auto",
        *(["hsj", "boundary", "signopt", "rambo"] if norm == "l2" else []),
    ):
        assert not (
            run(name, schema, norm=norm, budget=5_000).distances
            < exact.rows["lower_bound"] * (1 - 1e-9)
        ).any()
    table = exact.robustness
    assert (table["certified_accuracy"] <= table["robust_accuracy"] + 1e-12).all()


def test_running_out_of_time_gives_bounds_and_never_robust():
    result = run({"name": "exact", "time_limit": 0, "warm_start": None})
    attacked = result.rows[result.attacked]
    assert set(attacked["status"]) == {"not_found"}
    assert (attacked["lower_bound"] == 0).all()
    assert any("only bounds" in warning for warning in result.warnings)


def test_with_no_attack_named_a_model_is_proven_where_it_can_be():
    frame, labels = mixed_table()
    numbers = frame[["income", "age", "loans"]]

    def default_run(model):
        model.fit(numbers, labels)
        return tabprobe.evaluate(model, numbers[:8], labels[:8], (numbers, labels), detectors=[])

    calibrated = CalibratedClassifierCV(LGBMClassifier(**LEAVES), ensemble=False)
    for model in (LogisticRegression(max_iter=500), calibrated):
        rows = default_run(model).rows.query("status == 'evaded'")
        assert len(rows)
        assert np.allclose(rows["lower_bound"], rows["l2"], rtol=1e-3)
    searched = default_run(KNeighborsClassifier()).rows
    assert "lower_bound" not in searched
    assert searched["success"].any()


def test_a_refusal_names_the_step_that_prevents_a_proof():
    frame, labels = mixed_table()
    numbers = frame[["income", "age"]]
    model = make_pipeline(PolynomialFeatures(), LGBMClassifier(**LEAVES)).fit(numbers, labels)
    with pytest.raises(tabprobe.InputError, match="PolynomialFeatures"):
        tabprobe.evaluate(model, numbers, labels, attack="exact", detectors=[])


def test_auto_stops_once_a_row_is_proven():
    schema = SCHEMA | {"features": SCHEMA["features"] | {"load": {"mutable": False}}}
    rows = run("auto", schema, norm="l1").rows.query("status == 'evaded'")
    assert len(rows)
    assert (rows["found_by"] == "exact").all()
    assert rows["queries"].max() < 100


def test_without_time_for_proofs_the_search_still_finds_rows():
    result, searched = run({"name": "exact", "total_time": 0}), run("whittle")
    assert (result.rows["lower_bound"][result.attacked] == 0).all()
    assert (result.rows["success"] == searched.rows["success"]).all()
