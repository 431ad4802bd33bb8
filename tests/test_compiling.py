"""What is compiled acts as the user's own object does, and what would not is left uncompiled."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sklearn
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from test_engine import bound
from xgboost import XGBClassifier

import tabprobe
from tabprobe.models.backends import pipelines
from tabprobe.models.backends.critical_values import critical_values
from tabprobe.models.backends.trees import compile as compile_trees
from tabprobe.models.backends.trials import trial_rows
from tabprobe.models.classifier import NO_LABEL

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(400, 3)), columns=list("abc"))
Y = (X["a"] + X["b"] + RANDOM.normal(size=400) > 0.5).astype(int)
ANYWHERE = pd.DataFrame(RANDOM.normal(size=(5_000, 3)), columns=list("abc"))
CITIES = pd.DataFrame(
    {"income": RANDOM.integers(10, 100, 400), "city": RANDOM.choice(list("abcdefghijklmn"), 400)}
)
RICH = (CITIES["income"] > 50).astype(int)

ESTIMATORS = {
    "xgb": lambda: XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1),
    "lgb": lambda: LGBMClassifier(n_estimators=6, num_leaves=6, verbose=-1, n_jobs=1),
    "gb": lambda: GradientBoostingClassifier(n_estimators=6),
    "rf": lambda: RandomForestClassifier(10, random_state=0),
    "logistic": LogisticRegression,
    "huber": lambda: SGDClassifier(loss="modified_huber", alpha=0.1, random_state=0),
}
WRAPPERS = {
    "search": lambda inner: GridSearchCV(make_pipeline(StandardScaler(), inner), {}, cv=2),
    "fixed": lambda inner: FixedThresholdClassifier(inner, threshold=0.3),
    "for_first": lambda inner: FixedThresholdClassifier(inner, threshold=0.7, pos_label=0),
    "tuned": lambda inner: TunedThresholdClassifierCV(inner, cv=2, thresholds=10),
    "sigmoid": lambda inner: CalibratedClassifierCV(inner, ensemble=False, cv=2),
    "isotonic": lambda inner: CalibratedClassifierCV(
        inner, method="isotonic", ensemble=False, cv=2
    ),
    "all": lambda inner: make_pipeline(
        MinMaxScaler(), WRAPPERS["fixed"](WRAPPERS["isotonic"](inner))
    ),
}


def assert_compiled_alike(model, expected):
    assert "compiled" in model.route, model.route
    ours = model.labels(ANYWHERE.to_numpy())
    assert 0.02 < np.mean(expected) < 0.98
    assert (ours != NO_LABEL).mean() > 0.999
    np.testing.assert_array_equal(ours[ours != NO_LABEL], np.asarray(expected)[ours != NO_LABEL])


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_wrappers_are_compiled(name, wrapper):
    fitted = WRAPPERS[wrapper](ESTIMATORS[name]()).fit(X, Y)
    assert_compiled_alike(bound(fitted, X, Y), fitted.predict(ANYWHERE))
    if wrapper in ("sigmoid", "isotonic"):
        expected = fitted.predict_proba(ANYWHERE)[:, 1] >= 0.3
        assert_compiled_alike(bound(fitted, X, Y, threshold=0.3), expected)


def test_a_frozen_model_under_a_calibrator_with_text_labels():
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator
    labels = Y.map({0: "no", 1: "yes"})
    for inner in (LinearSVC(), ESTIMATORS["rf"]()):
        fitted = CalibratedClassifierCV(frozen(inner.fit(X[:200], labels[:200])))
        fitted.fit(X[200:], labels[200:])
        assert_compiled_alike(bound(fitted, X, labels), fitted.predict(ANYWHERE) == "yes")


def test_a_proof_through_a_calibrator_is_the_brute_force_minimum():
    frame = (X[["a", "b"]] * 4).round().astype(int)
    fitted = WRAPPERS["isotonic"](ESTIMATORS["xgb"]()).fit(frame, Y)
    own = pd.Series(fitted.predict_proba(frame)[:, 1] >= 0.3).astype(int)
    result = tabprobe.evaluate(
        fitted, frame[:5], own[:5], (frame, own), attack="exact", threshold=0.3, detectors=[]
    )
    axes = {name: range(frame[name].min(), frame[name].max() + 1) for name in frame}
    grid = pd.MultiIndex.from_product(axes.values(), names=list(axes)).to_frame(index=False)
    answers = fitted.predict_proba(grid)[:, 1] >= 0.3
    for i in range(5):
        gaps = (grid[answers != own[i]] - frame.iloc[i]) / (frame.max() - frame.min())
        assert result.distances[i] == pytest.approx(np.linalg.norm(gaps, axis=1).min())


def create_catboost():
    catboost = pytest.importorskip("catboost")
    return catboost.CatBoostClassifier(20, verbose=0, allow_writing_files=False)


def test_each_librarys_own_cut_off():
    catboost = create_catboost().set_params(depth=3).fit(X, Y)
    catboost.set_probability_threshold(0.51)
    raw = ESTIMATORS["xgb"]().set_params(objective="binary:logitraw").fit(X, Y)
    for fitted in (catboost, raw):
        assert_compiled_alike(bound(fitted, X, Y), fitted.predict(ANYWHERE))


@pytest.mark.parametrize(
    ("library", "parameters"),
    [
        ("xgb", {"objective": "multi:softprob", "num_class": 2}),
        ("lgb", {"objective": "multiclass", "num_class": 2}),
        ("lgb", {"sigmoid": 2.0}),
        ("gb", {"loss": "exponential"}),
        ("catboost", {"loss_function": "MultiClass"}),
    ],
    ids=["softprob", "multiclass", "steep", "exponential", "catboost"],
)
def test_a_threshold_on_other_links(library, parameters):
    estimator = (ESTIMATORS | {"catboost": create_catboost})[library]().set_params(**parameters)
    expected = estimator.fit(X, Y).predict_proba(ANYWHERE)[:, 1] >= 0.3
    assert_compiled_alike(bound(estimator, X, Y, threshold=0.3), expected)


class OwnScaler(StandardScaler):
    pass


def reversed_columns():
    step = make_column_transformer(("passthrough", ["a", "b"]))
    return step.set_params(transformer_weights={"passthrough": -1})


@pytest.mark.parametrize("name", ["rf", "logistic"])
@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([SimpleImputer(missing_values=-1)], "SimpleImputer reads -1 as missing in 'a'"),
        ([StandardScaler(), SimpleImputer(missing_values=0.25)], "reads 0.25 as missing"),
        ([Binarizer(), OneHotEncoder()], "Binarizer cuts off|OneHotEncoder finds categories"),
        ([OwnScaler()], "holds a OwnScaler"),
        ([reversed_columns()], "ColumnTransformer has a negative weight"),
    ],
)
def test_a_step_that_is_not_modelled_exactly_is_named(steps, reason, name):
    fitted = sklearn.clone(make_pipeline(*steps, ESTIMATORS[name]())).fit(X, Y)
    route = bound(fitted, X, Y).route
    assert route.startswith("its own predict")
    assert any(words in route for words in reason.split("|")), route


def test_several_calibrated_models_are_named():
    fitted = CalibratedClassifierCV(ESTIMATORS["rf"](), cv=3).fit(X, Y)
    assert "CalibratedClassifierCV averages 3 models" in bound(fitted, X, Y).route


@pytest.mark.parametrize("step", [Binarizer(), MinMaxScaler(clip=True)])
def test_trees_behind_a_step_that_never_falls(step):
    fitted = make_pipeline(StandardScaler(), step, ESTIMATORS["rf"]()).fit(X, Y)
    assert_compiled_alike(bound(fitted, X, Y), fitted.predict(ANYWHERE))


def test_a_marker_among_levels_is_compiled():
    levels = make_pipeline(SimpleImputer(missing_values="a", strategy="most_frequent"))
    levels.steps.append(("encode", OneHotEncoder(sparse_output=False)))
    encode = make_column_transformer((levels, ["city"]), remainder="passthrough")
    assert bound(
        make_pipeline(encode, ESTIMATORS["rf"]()).fit(CITIES, RICH), CITIES, RICH
    ).traits.trees


def test_a_sparse_zero_costs_the_engine_only_where_it_can_be_reached():
    encode = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
    fitted = make_pipeline(encode, ESTIMATORS["xgb"]()).fit(CITIES, RICH)
    poor = CITIES[RICH == 0][:5]
    assert fitted.predict(poor.assign(income=0)).all()

    def route(rows, schema=None):
        options = {"schema": schema, "budget": 2, "detectors": []}
        return tabprobe.evaluate(fitted, rows, [0] * 5, (CITIES, RICH), **options).model.route

    assert route(poor) == "the compiled tree engine"
    assert "a value of 'income' missing" in route(poor, {"features": {"income": {"min": 0}}})
    assert "a value of 'income' missing" in route(poor.assign(income=-5))


def test_a_sparse_indicator_of_blanks_is_compiled():
    frame = CITIES.assign(income=CITIES["income"].mask(CITIES.index % 3 == 0))
    labels = RICH ^ frame["income"].isna()
    fill = SimpleImputer(add_indicator=True)
    encode = make_column_transformer((OneHotEncoder(), ["city"]), (fill, ["income"]))
    fitted = make_pipeline(encode, ESTIMATORS["xgb"]()).fit(frame, labels)
    model = bound(fitted, frame, labels)
    assert encode.sparse_output_
    assert model.traits.trees, model.route
    np.testing.assert_array_equal(model.labels(model.schema.encode(frame)), fitted.predict(frame))


@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(), LogisticRegression()])
@pytest.mark.parametrize("mark", [0, -1, -999, 9_999])
def test_the_check_alone_finds_a_sentinel_in_a_wide_table(estimator, mark, monkeypatch):
    monkeypatch.setattr(pipelines, "require_exact", lambda *_: None)
    frame = pd.DataFrame(np.random.default_rng(1).uniform(-2_000, 20_000, (60, 300))).add_prefix(
        "x"
    )
    frame.loc[:1, "x7"] = -2_000, 20_000
    labels = (frame["x7"] > 12_000).astype(int)
    fill = SimpleImputer(missing_values=mark, strategy="constant", fill_value=19_000)
    encode = make_column_transformer((make_pipeline(fill, StandardScaler()), ["x7"]))
    model = bound(make_pipeline(encode, estimator).fit(frame, labels), frame, labels)
    assert "its scores are not a sum" in model.route or "disagreed" in model.route


@pytest.mark.parametrize(
    "damage",
    [
        lambda trees: replace(trees, values=trees.values * 1.001),  # no label changes
        lambda trees: replace(trees, equal_goes_right=False),
        lambda trees: replace(trees, missing_right=~trees.missing_right),
        lambda trees: replace(trees, log_odds=1.01),
    ],
    ids=["leaves", "ties", "blanks", "link"],
)
def test_an_engine_that_disagrees_with_its_library_is_dropped(damage, monkeypatch):
    frame = X.copy()
    frame.loc[1, "a"] = np.nan  # in none of the rows that the check samples
    fitted, read = ESTIMATORS["xgb"]().fit(frame, Y), compile_trees.read_ensemble
    assert bound(fitted, frame, Y, threshold=0.4).traits.trees
    monkeypatch.setattr(compile_trees, "read_ensemble", lambda estimator: damage(read(estimator)))
    model = bound(fitted, frame, Y, threshold=0.4)
    assert model.route.startswith("its own predict")
    np.testing.assert_array_equal(model.labels(X.to_numpy()), fitted.predict_proba(X)[:, 1] >= 0.4)


@pytest.mark.parametrize("shift", [-0.1, 0.1])
def test_an_engine_with_the_right_scores_and_another_cut_off_is_dropped(shift, monkeypatch):
    fitted, read = ESTIMATORS["gb"]().fit(X, Y), compile_trees.read_ensemble
    assert bound(fitted, X, Y).traits.trees
    shifted = replace(read(fitted), base=read(fitted).base + np.array([shift, 0]))
    monkeypatch.setattr(compile_trees, "read_ensemble", lambda _: shifted)
    assert "the engine's labels disagreed" in bound(fitted, X, Y).route


def test_boosting_that_starts_from_another_model_is_named():
    fitted = ESTIMATORS["gb"]().set_params(init=LogisticRegression()).fit(X, Y)
    assert "it starts from a LogisticRegression" in bound(fitted, X, Y).route


def test_trial_rows_hold_every_critical_value():
    frame = CITIES.assign(debt=np.linspace(-1_000, 5, 400).round())
    frame["income"] = frame["income"].astype("Int64").mask(frame["income"] == 20)
    encode = make_column_transformer((OneHotEncoder(), ["city"]), ("passthrough", ["debt"]))
    stump = DecisionTreeClassifier(max_depth=1)
    labels = (frame["debt"] > -500).astype(int)
    model = bound(make_pipeline(encode, stump).fit(frame, labels), frame, labels)
    income, city, debt = critical_values(model.schema, model.backend.splits())
    assert income.tolist() == [10, 99]
    assert city.tolist() == list(range(14))
    assert {-1_000, -999, -99, -1, 0, 1, 5} < set(debt)
    last_left = np.floor(stump.tree_.threshold[0])
    assert {last_left, last_left + 1} < set(debt)
    rows = trial_rows(model.schema, model.schema.encode(frame[:1]), model.backend.splits())
    for tried, values in zip(rows.T, (income, city, debt), strict=True):
        assert set(values) <= set(tried)
    assert np.isnan(rows).any(axis=0).tolist() == [True, False, False]


@pytest.mark.parametrize("name", ["xgb", "lgb", "rf", "logistic"])
@pytest.mark.parametrize("steps", [[], [StandardScaler()]], ids=["bare", "pipeline"])
def test_a_column_that_only_the_schema_names_never_reaches_the_model(name, steps):
    fitted = sklearn.clone(make_pipeline(*steps, ESTIMATORS[name]())).fit(X, Y)
    fitted, frame = fitted if steps else fitted[-1], X.assign(total=X["a"] + X["b"])
    schema = {"features": {"total": {"formula": "a + b"}}}
    result = tabprobe.evaluate(
        fitted, frame[:4], Y[:4], (frame, Y), schema, budget=50, detectors=[]
    )
    evading = result.adversarial[result.rows["success"]]
    assert "compiled" in result.model.route
    assert (fitted.predict(evading[list(X)]) != Y[evading.index]).all()
    np.testing.assert_allclose(evading["total"], evading["a"] + evading["b"], atol=1e-4)
