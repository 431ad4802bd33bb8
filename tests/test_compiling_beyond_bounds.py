"""A compiled model equals the user's model for all numbers, whatever the reference rows cover."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier
from xgboost import XGBClassifier

from tabprobe.data.labelled import Labelled
from tabprobe.models.compile import compile_model
from tabprobe.models.loading.adapters import adapt
from tabprobe.models.wrapping import wrap_model
from tabprobe.oracle.learned import Learner
from tabprobe.schema.bands import bands_from
from tabprobe.schema.inference import infer_schema

RNG = np.random.default_rng(0)
X = pd.DataFrame({"noise": RNG.random(400), "amount": RNG.integers(0, 256, 400)})
Y = (X["amount"] > 100).astype(int)
TREES = {
    "tree": lambda: DecisionTreeClassifier(max_depth=3),
    "xgboost": lambda: XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=10, num_leaves=3, n_jobs=1, verbose=-1),
}


def compile_for_reference(estimator, reference):
    """Compile with the bounds of `reference` exactly, so that widening cannot hide an error."""
    schema = infer_schema(reference)
    model = compile_model(adapt(estimator, reference, [0, 1]), schema, schema.encode(reference), 1)
    assert "compiled" in model.route, model.route
    return model


def assert_same_labels(model, frame, expected):
    assert 0 < np.mean(expected) < 1
    np.testing.assert_array_equal(model.labels(model.schema.encode(frame)), expected)


def wrap_estimator(estimator, frame, labels=None, **options):
    table = Labelled.of((frame, labels), "X")
    model = wrap_model(estimator, table, table, n_jobs=1, **options)
    assert "compiled" in model.route, model.route
    return model


@pytest.mark.parametrize("library", TREES)
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(
    "step", [Binarizer(threshold=100), MinMaxScaler(clip=True), "passthrough"], ids=str
)
def test_thresholds_do_not_depend_on_the_reference_range(step, dtype, library):
    frame = X.astype({"amount": dtype})
    columns = make_column_transformer((step, ["amount"]), remainder="passthrough")
    estimator = make_pipeline(columns, TREES[library]()).fit(frame, Y)
    for amounts in ([5, 20], [0], [0, 1], [255]):
        reference = frame.assign(amount=np.resize(amounts, len(frame)).astype(dtype))
        model = compile_for_reference(estimator, reference)
        assert_same_labels(model, frame, estimator.predict(frame))
        split_columns, thresholds = model.backend.splits()
        assert np.abs(thresholds[split_columns == 1] - 100).min() < 4


@pytest.mark.parametrize("amounts", [[0], [0, 1], [255]])
def test_scorecard_slope_does_not_depend_on_the_reference_range(amounts):
    frame = X.astype({"amount": "uint8"})
    estimator = make_pipeline(StandardScaler(), LogisticRegression()).fit(frame, Y)
    reference = frame.assign(amount=np.resize(amounts, len(frame)).astype("uint8"))
    assert_same_labels(compile_for_reference(estimator, reference), frame, estimator.predict(frame))


def test_split_below_the_range_of_an_unsigned_column():
    signed = X.assign(amount=X["amount"] - 128)
    estimator = make_pipeline(StandardScaler(), TREES["tree"]()).fit(signed, Y)
    frame = X.astype({"amount": "uint8"})
    model = compile_for_reference(estimator, frame[frame["amount"] > 10])
    assert (model.labels(model.schema.encode(frame.assign(amount=0))) == 1).all()
    assert estimator.predict(frame.assign(amount=0)).all()


def test_flag_behind_a_strict_encoder_is_compiled():
    frame = X.assign(amount=Y)
    columns = make_column_transformer((OneHotEncoder(), ["amount"]), remainder="passthrough")
    estimator = make_pipeline(columns, TREES["tree"]()).fit(frame, Y)
    assert_same_labels(compile_for_reference(estimator, frame), frame, Y)


@pytest.mark.parametrize("as_booster", [False, True])
def test_lightgbm_rounds_large_integers_in_an_array(as_booster):
    rows = (2**30 + RNG.integers(0, 4_000, (400, 2))).astype(np.int64)
    labels = (rows.sum(axis=1) > 2**31 + 4_000).astype(int)
    estimator = TREES["lightgbm"]().fit(rows, labels)
    model = wrap_estimator(estimator.booster_ if as_booster else estimator, rows, labels)
    grid = 2**30 + RNG.integers(0, 4_000, (5_000, 2))
    assert_same_labels(model, pd.DataFrame(grid), estimator.predict(grid))


@pytest.mark.filterwarnings("ignore:.*logitraw")
def test_logitraw_threshold_applies_to_predict_proba():
    estimator = TREES["xgboost"]().set_params(objective="binary:logitraw")
    estimator.fit(X, (X["amount"] / 256 + X["noise"] > 1).astype(int))
    model = wrap_estimator(estimator, X, threshold=0.3)
    assert_same_labels(model, X, estimator.predict_proba(X)[:, 1] >= 0.3)


def make_categorical_table():
    codes = np.random.default_rng(1).integers(0, 40, len(X))
    frame = X.assign(shop=pd.Categorical([f"s{code}" for code in codes]), zone=codes % 5 * 10)
    frame["shop"] = frame["shop"].mask(codes == 7)
    return frame, ((codes % 3 == 1) ^ (frame["zone"] == 20) & (Y == 1)).astype(int)


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(max_depth=5),
        ExtraTreeClassifier(max_depth=6),
        RandomForestClassifier(5, max_depth=4),
        ExtraTreesClassifier(5, max_depth=6),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_categorical_trees_are_compiled(estimator):
    frame, labels = make_categorical_table()
    estimator.set_params(categorical_features=["shop", "zone"], random_state=0).fit(frame, labels)
    reference = frame.astype({"shop": object})
    reference.loc[0, "shop"] = "unseen"
    model = wrap_estimator(estimator, reference, labels)
    assert model.schema.features[3].levels == (0, 10, 20, 30, 40)
    shuffled = reference.assign(zone=RNG.permutation(frame["zone"]))
    shuffled.loc[:50, "shop"] = "unseen"
    assert_same_labels(model, shuffled, estimator.predict(shuffled))


def test_categorical_regression_tree_is_compiled():
    frame, labels = make_categorical_table()
    estimator = DecisionTreeRegressor(max_depth=4, categorical_features="from_dtype")
    estimator.fit(frame, labels)
    model = wrap_estimator(estimator, frame, bands=bands_from({"low": 0.5, "high": np.inf}, None))
    scores = model.single_scores(model.schema.encode(frame))
    np.testing.assert_allclose(scores, estimator.predict(frame))


def test_learned_column_follows_its_inputs_beyond_the_bounds():
    frame = X.assign(is_large=Y, total=X["amount"] * 2.0 + Y * 50)
    schema = infer_schema(frame[frame["amount"] < 200], {"features": {"total": {"learned": True}}})
    rows = schema.encode(frame)
    learner = Learner(trees=50, depth=4, learning_rate=0.3, max_levels=10, max_rows=len(rows))
    forest, _ = learner.fit(schema, schema.dependents[0], rows)
    np.testing.assert_allclose(forest.scores(rows, 1)[:, 0], frame["total"], atol=25)
