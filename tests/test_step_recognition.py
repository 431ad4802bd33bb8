"""Steps are recognised by their class, and a model is called as its user calls it."""

from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import sklearn
from lightgbm import LGBMClassifier
from sklearn import preprocessing
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from tabprobe import InputError
from tabprobe.data.labelled import Labelled
from tabprobe.models.wrapping import wrap_model

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": RNG.integers(18, 40, 200),
        "income": RNG.normal(50, 15, 200).round(2),
        "job": RNG.choice(["clerk", "nurse", "driver"], 200),
    }
)
NUMBERS = X[["age", "income"]]
MARGIN = (X["age"] - 29) / 6 + (X["income"] - 50) / 15
Y = (MARGIN + (X["job"] == "clerk") > 0.3).astype(int)


def wrap_estimator(estimator, frame=X, labels=Y, **options):
    table = Labelled.of((frame, labels), "X")
    return wrap_model(estimator, table, table, n_jobs=1, **options)


def get_types(model):
    return [feature.type for feature in model.schema.features]


def assert_same_labels(model, frame, expected):
    np.testing.assert_array_equal(model.predict(frame), expected)
    np.testing.assert_array_equal(model.labels(model.schema.encode(frame)), expected)


class OrdinalEncoder(TransformerMixin, BaseEstimator):
    """Has the name of scikit-learn's encoder, and attributes of its other classes."""

    steps = 3
    is_categorical_ = np.ones(3, bool)

    def fit(self, frame, labels=None):
        self.categories_ = [frame[name].unique() for name in frame]
        self.transformers_ = {"job": None}
        return self

    def transform(self, frame):
        return frame.assign(job=frame["job"] == "clerk")


class TextOnlyEncoder(preprocessing.OrdinalEncoder):
    def transform(self, frame):
        return frame.assign(job=frame["job"] == "clerk")


class RenamedEncoder(preprocessing.OrdinalEncoder):
    pass


def make_step(name):
    module, _, class_name = name.rpartition(".")
    return getattr(pytest.importorskip(module), class_name)() if module else globals()[name]()


@pytest.mark.parametrize(
    "name",
    [
        "OrdinalEncoder",
        "TextOnlyEncoder",
        "category_encoders.TargetEncoder",
        "category_encoders.OneHotEncoder",
        "feature_engine.encoding.OrdinalEncoder",
        "skrub.TableVectorizer",
    ],
)
def test_unknown_step_changes_no_type_and_is_not_compiled(name):
    estimator = make_pipeline(make_step(name), HistGradientBoostingClassifier(max_iter=5)).fit(X, Y)
    model = wrap_estimator(estimator)
    assert get_types(model) == ["integer", "numeric", "categorical"]
    assert model.route.startswith("its own predict")
    assert_same_labels(model, X, estimator.predict(X))


def test_subclass_without_overrides_keeps_its_levels():
    columns = make_column_transformer((RenamedEncoder(), ["job"]), remainder="passthrough")
    estimator = make_pipeline(columns, DecisionTreeClassifier()).fit(X, Y)
    is_clerk = X["job"] == "clerk"
    levels = wrap_estimator(estimator, X[~is_clerk], Y[~is_clerk]).schema.features[2].levels
    assert set(levels) == {"clerk", "nurse", "driver"}


def test_numbers_clipped_before_an_encoder_stay_numbers():
    clip = preprocessing.FunctionTransformer(lambda frame: frame.clip(upper=38))
    encoder = make_pipeline(clip, preprocessing.OneHotEncoder())
    columns = make_column_transformer((encoder, ["age"]), remainder="passthrough")
    estimator = make_pipeline(columns, DecisionTreeClassifier()).fit(NUMBERS, Y)
    assert get_types(wrap_estimator(estimator, NUMBERS)) == ["integer", "numeric"]


def test_unknown_step_receives_the_values_of_the_table():
    frame = pd.DataFrame({"grade": np.resize(["1", "2", "3"], len(Y))})
    labels = (frame["grade"] == "1").astype(int)
    reverse = preprocessing.FunctionTransformer(lambda rows: rows.map({"1": 3, "2": 2, "3": 1}.get))
    estimator = make_pipeline(reverse, preprocessing.OneHotEncoder(), DecisionTreeClassifier())
    assert_same_labels(wrap_estimator(estimator.fit(frame, labels), frame, labels), frame, labels)


def test_replaced_transform_is_not_compiled():
    scaler = preprocessing.StandardScaler()
    estimator = make_pipeline(scaler, LogisticRegression()).fit(NUMBERS, Y)
    transform = scaler.transform
    scaler.transform = lambda frame: transform(frame.clip(upper=1_000))
    assert "StandardScaler was replaced" in wrap_estimator(estimator, NUMBERS).route


class CautiousClassifier(XGBClassifier):
    def predict(self, frame):
        return (self.predict_proba(frame)[:, 1] > 0.7).astype(int)


def test_booster_subclass_gets_its_categories_and_is_not_compiled():
    typed = X.astype({"job": "category"})
    estimator = CautiousClassifier(n_estimators=5, n_jobs=1, enable_categorical=True).fit(typed, Y)
    model = wrap_estimator(estimator)
    assert model.route.startswith("its own predict")
    assert_same_labels(model, X, estimator.predict(typed))


def test_sklearn_config_reaches_other_threads_and_pickled_copies():
    columns = make_column_transformer((preprocessing.StandardScaler(), ["age", "income"]))
    with sklearn.config_context(transform_output="pandas"):
        estimator = make_pipeline(SimpleImputer(), columns, LogisticRegression()).fit(NUMBERS, Y)
        expected = estimator.predict(NUMBERS)
        model = wrap_estimator(estimator, NUMBERS)
    assert "compiled" in model.route
    with ThreadPoolExecutor(1) as pool:
        for copy in (model, cloudpickle.loads(cloudpickle.dumps(model))):
            np.testing.assert_array_equal(pool.submit(copy.predict, NUMBERS).result(), expected)


def compute_logistic_derivatives(labels, margins):
    probabilities = 1 / (1 + np.exp(-margins))
    return probabilities - labels, probabilities * (1 - probabilities)


@pytest.mark.parametrize("as_booster", [False, True])
def test_lightgbm_margins_within_the_unit_range_are_not_probabilities(as_booster):
    estimator = LGBMClassifier(objective=compute_logistic_derivatives, n_estimators=3, verbose=-1)
    margins = estimator.fit(NUMBERS, Y).predict(NUMBERS, raw_score=True)
    is_positive = margins > 0
    assert margins.max() < 1
    given = estimator.booster_ if as_booster else estimator
    model = wrap_estimator(given, NUMBERS[is_positive], Y[is_positive], classes=[0, 1])
    assert "compiled" in model.route, model.route
    assert_same_labels(model, NUMBERS, is_positive)
    with pytest.raises(InputError, match="returns margins"):
        wrap_estimator(given, NUMBERS, threshold=0.3)


@pytest.mark.parametrize(("loss", "edges"), [("Logloss", [0]), ("MultiClass", [-0.5, 0.5])])
def test_catboost_base_class_is_compiled(loss, edges):
    catboost = pytest.importorskip("catboost")
    settings = {"loss_function": loss, "iterations": 5, "depth": 3, "allow_writing_files": False}
    labels = np.digitize(MARGIN, edges)
    estimator = catboost.CatBoost(settings).fit(NUMBERS, labels, verbose=False)
    model = wrap_estimator(estimator, NUMBERS, labels)
    assert "compiled" in model.route, model.route
    assert_same_labels(model, NUMBERS, estimator.predict(NUMBERS, prediction_type="Class").ravel())


class MarginClassifier(ClassifierMixin, BaseEstimator):
    classes_ = np.array(["no", "yes"])

    def predict(self, frame):
        return (frame["income"] - 50.005).to_numpy()


def test_custom_estimator_that_predicts_margins():
    labels = np.where(X["income"] > 50.005, "yes", "no")
    model = wrap_estimator(MarginClassifier(), NUMBERS, labels)
    assert model.classes == ("no", "yes")
    assert_same_labels(model, NUMBERS, labels == "yes")


@pytest.mark.parametrize(("width", "advice"), [(1, "Leave out"), (3, "Add the missing columns")])
def test_column_count_message_fits_the_direction(width, advice):
    estimator = DecisionTreeClassifier().fit(RNG.random((len(Y), width)), Y)
    with pytest.raises(InputError, match=f"expects {width} unnamed columns.*{advice}"):
        wrap_estimator(estimator, NUMBERS)
