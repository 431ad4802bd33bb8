"""Compiled linear models against scikit-learn's own answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from test_engine import bound, numbers

import tabprobe
from tabprobe.contract.tables import SCHEMA, assert_valid, mixed_table
from tabprobe.models.classifier import NO_LABEL
from tabprobe.models.explain import Explainer

MODELS = {
    "logistic": linear_model.LogisticRegression,
    "ridge": linear_model.RidgeClassifier,
    "sgd": lambda: linear_model.SGDClassifier(random_state=0),
    "svm": LinearSVC,
    "lda": LinearDiscriminantAnalysis,
}


def pipeline(name="logistic", classes=2):
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["score", "income"]),
        (MinMaxScaler(), ["debt", "age", "constant"]),
        (OneHotEncoder(handle_unknown="ignore"), ["job", "owner", "loans"]),
        (OrdinalEncoder(), ["grade"]),
        ("passthrough", ["plan_b"]),
    )
    frame, labels = mixed_table(classes=classes)
    return make_pipeline(encode, MODELS[name]()).fit(frame, labels), frame, labels


def shuffled(model, frame):
    rows = np.tile(model.schema.encode(frame), (30, 1))
    return np.random.default_rng(0).permuted(rows, axis=0)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_labels_equal_the_library(name, classes):
    estimator, frame, labels = pipeline(name, classes)
    model = bound(estimator, frame, labels)
    assert model.traits.linear, model.route
    rows = shuffled(model, frame)
    ours, theirs = model.labels(rows), estimator.predict(model.schema.decode(rows))
    called = ours != NO_LABEL
    assert called.mean() > 0.999
    np.testing.assert_array_equal(np.array(model.classes)[ours[called]], theirs[called])


def test_decision_threshold():
    estimator, frame, labels = pipeline()
    model = bound(estimator, frame, labels, threshold=0.2)
    assert model.traits.linear, model.route
    rows = shuffled(model, frame)
    expected = estimator.predict_proba(model.schema.decode(rows))[:, 1] >= 0.2
    np.testing.assert_array_equal(model.labels(rows), expected)


@pytest.mark.parametrize("estimator", [linear_model.RidgeClassifier(), DecisionTreeClassifier()])
def test_numbers_stored_as_categories_count_by_their_value(estimator):
    frame, labels = mixed_table()
    frame = frame[["income", "debt"]].assign(late=(frame["late"] ** 2).astype("category"))
    model = bound(estimator.fit(frame, labels), frame, labels)
    assert "compiled" in model.route
    rows = shuffled(model, frame)
    np.testing.assert_array_equal(model.labels(rows), model.predict(model.schema.decode(rows)))


def test_a_sparse_encoding_of_very_many_levels_is_never_made_dense():
    frame = pd.DataFrame({"place": np.arange(40_000).astype(str)})
    labels = pd.Series(np.arange(40_000) % 2)
    estimator = make_pipeline(OneHotEncoder(), MODELS["logistic"]()).fit(frame, labels)
    assert "40,000 levels" in bound(estimator, frame, labels).route


@pytest.mark.parametrize("step", [Binarizer(), MinMaxScaler(clip=True), PolynomialFeatures()])
def test_a_step_that_bends_a_column_runs_through_its_own_predict(step):
    frame, labels = numbers("gb", 2)
    estimator = make_pipeline(StandardScaler(), step, MODELS["logistic"]()).fit(frame, labels)
    assert bound(estimator, frame, labels).route.startswith("its own predict")


@pytest.mark.parametrize("attack", ["whittle", "hsj", "signopt"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_attacks_end_at_the_known_minimum_and_pass_the_final_check(attack, dtype):
    """With room to move, the least L2 is the margin over the length of the scaled weights."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 3, (2_000, 8)), dtype=dtype)
    frame = frame.add_prefix("x")
    labels = (frame - 50) @ np.arange(8) > 0
    estimator = make_pipeline(StandardScaler(), MODELS["logistic"]()).fit(frame, labels)
    result = tabprobe.evaluate(
        estimator, frame[:20], labels[:20], (frame, labels), attack=attack, detectors=[]
    )
    weights = estimator[-1].coef_[0] / estimator[0].scale_ * (frame.max() - frame.min())
    least = np.abs(estimator.decision_function(frame[:20])) / np.linalg.norm(weights)
    ratios = (result.distances / least)[result.attacked]
    assert "scorecard" in result.notes[0]
    assert result.metrics["unconfirmed_rows"] == 0
    assert ratios.min() > 0.999
    assert np.median(ratios) < 1.03


def test_rows_stay_valid_and_do_not_depend_on_the_cores():
    estimator, frame, labels = pipeline()
    one, two = (
        tabprobe.evaluate(
            estimator, frame[:12], labels[:12], (frame, labels), SCHEMA, budget=500, n_jobs=jobs
        )
        for jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(one.adversarial, two.adversarial, check_exact=True)
    assert one.metrics["success_rate"] == 1
    for name in one.adversarial.index:
        assert_valid(one.adversarial.loc[[name]], frame.loc[name], frame)


def test_shap_values_equal_the_shap_package():
    import shap

    frame, labels = numbers("gb", 3)
    frame = (frame - frame.mean()) / frame.std()
    estimator = MODELS["logistic"]().fit(frame, labels)
    model, rows = bound(estimator, frame, labels), frame.to_numpy()
    explainer = Explainer.of(model, 2, rows)
    expected = shap.LinearExplainer(estimator, explainer.background).shap_values(rows[:50])
    lead = expected[..., 2] - expected.mean(axis=2)
    np.testing.assert_allclose(explainer(model, rows[:50]), lead, atol=1e-9)
