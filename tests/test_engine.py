"""The engine against each library's own `predict`, and its SHAP values against the shap package."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from tabprobe.contract.tables import mixed_table
from tabprobe.data.labelled import Labelled
from tabprobe.inputs import Inputs
from tabprobe.models.backends.trees.batch_predict import batch_scores
from tabprobe.models.backends.trees.simd import SIMD_WIDTH
from tabprobe.models.explain import Explainer

MODELS = {
    "xgb": lambda: XGBClassifier(n_estimators=30, max_depth=4, base_score=0.3),
    "lgb": lambda: LGBMClassifier(n_estimators=30, verbose=-1),
    "gb": lambda: ensemble.GradientBoostingClassifier(n_estimators=30),
    "rf": lambda: ensemble.RandomForestClassifier(20, max_depth=9, random_state=0),
    "extra": lambda: ensemble.ExtraTreesClassifier(10, random_state=0),
    "hist": lambda: ensemble.HistGradientBoostingClassifier(
        max_iter=20, categorical_features="from_dtype"
    ),
    "tree": lambda: DecisionTreeClassifier(),
    "stump": lambda: DecisionTreeClassifier(max_depth=1),
    "catboost": lambda: pytest.importorskip("catboost").CatBoostClassifier(
        20, depth=4, verbose=0, allow_writing_files=False
    ),
}


def older(library, *release):
    return tuple(map(int, library.__version__.split(".")[:2])) < release


def numbers(name, classes):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(1500, 6)) * [1, 1e6, 1e-4, 1, 1, 1]).add_prefix("x")
    signal = (
        frame["x0"] * frame["x3"] + frame["x1"] / 1e6 + frame["x2"] * 1e4 + random.normal(size=1500)
    )
    takes_blanks = name != "gb" and (name != "extra" or not older(sklearn, 1, 6))
    blanks = random.random(frame.shape) < 0.05 * takes_blanks
    return frame.mask(blanks), pd.qcut(signal, classes, labels=False)


def bound(model, frame, labels, threshold=None):
    table = Labelled.of((frame, labels), "X")
    return Inputs(table, table, threshold=threshold).wrap_model(model)


def hard_rows(model, frame, count):
    """Cells from the data, on the splits, and one float32 or float64 step to either side."""
    random, rows = np.random.default_rng(1), model.schema.encode(frame)
    nodes = model.backend.forest.nodes
    splits = nodes[~nodes["leaf"] & (nodes["subset"] < 0)]
    columns = []
    for j in range(rows.shape[1]):
        cuts = splits["threshold"][(splits["feature"] == j) & (np.abs(splits["threshold"]) < 1e20)]
        single = cuts.astype(np.float32)
        near = [
            cuts,
            single,
            *(
                np.nextafter(values, side)
                for values in (cuts, single)
                for side in (-np.inf, np.inf)
            ),
        ]
        choices = [rows[:, j]] if model.schema.is_integer[j] else [rows[:, j], *near]
        columns.append(random.choice(np.concatenate(choices), count))
    return model.schema.encode(model.schema.decode(np.column_stack(columns)))


def assert_same_labels(estimator, frame, labels, count=20_000):
    model = bound(estimator, frame, labels)
    assert model.traits.on_engine, model.route
    rows = hard_rows(model, frame, count)
    np.testing.assert_array_equal(model.labels(rows), model.predict(model.schema.decode(rows)))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", MODELS)
def test_labels_equal_the_library(name, classes):
    frame, labels = numbers(name, classes)
    count = 1_000_000 if name in ("xgb", "lgb", "gb", "rf") and classes == 2 else 50_000
    assert_same_labels(MODELS[name]().fit(frame, labels), frame, labels, count)


@pytest.mark.parametrize("name", ["xgb", "lgb", "hist"])
def test_native_categories_with_missing_cells(name):
    frame, labels = mixed_table()
    frame = frame.astype({"job": "category", "region": "category"})
    labels = (labels == "good").astype(int)
    estimator = (
        XGBClassifier(n_estimators=20, enable_categorical=True) if name == "xgb" else MODELS[name]()
    )
    estimator.fit(frame, labels)
    reordered = frame.assign(
        job=frame["job"].cat.reorder_categories(frame["job"].cat.categories[::-1])
    )
    assert_same_labels(estimator, reordered, labels)


@pytest.mark.parametrize("name", ["xgb", "lgb", "gb", "rf"])
@pytest.mark.parametrize("sparse", [0, 1])
def test_pipeline_with_scalers_and_encoders(name, sparse):
    frame, labels = mixed_table()
    encode = make_column_transformer(
        (
            make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
            ["income", "score", "age"],
        ),
        (make_pipeline(MinMaxScaler((1, 2))), ["debt"]),
        (OneHotEncoder(handle_unknown="ignore"), ["job", "owner", "loans"]),
        (OrdinalEncoder(), ["grade"]),
        sparse_threshold=sparse,
    )
    labels = (labels == "good").astype(int)
    assert_same_labels(make_pipeline(encode, MODELS[name]()).fit(frame, labels), frame, labels)


def test_a_wide_pipeline_that_reorders_its_columns():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 3_000))).add_prefix("x")
    labels = (frame.iloc[:, ::300].sum(axis=1) > 0).astype(int)
    reorder = make_column_transformer(("passthrough", random.permutation(3_000).tolist()))
    trees = ensemble.ExtraTreesClassifier(10, random_state=0)
    assert_same_labels(make_pipeline(reorder, trees).fit(frame, labels), frame, labels, 1_000)


def test_early_stopping():
    frame, labels = numbers("xgb", 2)
    estimator = XGBClassifier(n_estimators=200, learning_rate=0.8, early_stopping_rounds=10)
    estimator.fit(
        frame[:1000], labels[:1000], eval_set=[(frame[1000:], labels[1000:])], verbose=False
    )
    assert estimator.best_iteration < 50
    assert_same_labels(estimator, frame, labels)


@pytest.mark.parametrize("name", ["xgb", "lgb", "gb", "rf", "extra"])
def test_decision_threshold(name):
    frame, labels = numbers(name, 2)
    estimator = MODELS[name]().fit(frame, labels)
    model = bound(estimator, frame, labels, threshold=0.3)
    assert model.traits.on_engine, model.route
    rows = hard_rows(model, frame, 20_000)
    np.testing.assert_array_equal(
        model.labels(rows), estimator.predict_proba(model.schema.decode(rows))[:, 1] >= 0.3
    )


@pytest.mark.parametrize(
    "estimator",
    [
        LGBMClassifier(zero_as_missing=True, verbose=-1),
        make_pipeline(PCA(3), DecisionTreeClassifier()),
    ],
)
def test_what_cannot_be_compiled_runs_through_its_own_predict(estimator):
    frame, labels = numbers("gb", 2)
    assert bound(estimator.fit(frame, labels), frame, labels).route.startswith("its own predict")


@pytest.mark.parametrize("count", [1, 7, 64, 65, 300])
@pytest.mark.parametrize("name", ["xgb", "extra"])
def test_a_sweep_equals_walking_row_by_row(name, count):
    frame, labels = mixed_table(classes=3)
    frame, labels = frame.dropna(), pd.factorize(labels[frame.dropna().index])[0]
    encode = make_column_transformer(
        (OneHotEncoder(), ["job", "region", "grade"]), remainder="passthrough"
    )
    model = bound(make_pipeline(encode, MODELS[name]()).fit(frame, labels), frame, labels)
    rows = hard_rows(model, frame, count)
    rows[:, ::3], rows[:, 2] = rows[0, ::3], np.nan
    batch = np.append(rows.T, np.zeros(SIMD_WIDTH))[: rows.size].reshape(-1, count)
    np.testing.assert_array_equal(
        batch_scores(model.backend.forest, batch)[:, :count].argmax(axis=0), model.labels(rows)
    )


@pytest.mark.parametrize(
    ("name", "classes"), [("xgb", 2), ("xgb", 4), ("lgb", 2), ("gb", 2), ("rf", 2), ("extra", 4)]
)
def test_shap_values_equal_the_shap_package(name, classes):
    import shap

    frame, labels = numbers("gb", classes)
    estimator = MODELS[name]().fit(frame, labels)
    model, rows = bound(estimator, frame, labels), frame[:150].to_numpy()
    expected = shap.TreeExplainer(estimator).shap_values(frame[:150])
    if name == "lgb":  # the library weighs branches by rows
        assert model.backend.forest.cover[0] == len(frame)
    np.testing.assert_allclose(
        Explainer.of(model, 1, rows)(model, rows),
        expected[..., 1] if expected.ndim == 3 else expected,
        atol=2e-5,
    )


def test_shap_values_of_any_function_are_exact_when_it_is_additive():
    frame, labels = numbers("gb", 2)
    model = bound(lambda rows: rows["x0"] * 2 + rows["x3"] ** 2, frame, labels)
    rows = frame.to_numpy()
    explainer = Explainer.of(model, 1, rows)
    values, background = explainer(model, rows[:5]), explainer.background[::4]
    np.testing.assert_allclose(values[:, 0], 2 * (rows[:5, 0] - background[:, 0].mean()))
    np.testing.assert_allclose(values[:, [1, 2, 4, 5]], 0, atol=1e-12)
