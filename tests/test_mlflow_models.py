"""MLflow models are audited as `mlflow.pyfunc` predicts."""

import os
import shutil

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tabprobe
from tabprobe import InputError
from tabprobe.app.tracking import mlflow
from tabprobe.data.labelled import Labelled
from tabprobe.models.inspection.kinds import is_function
from tabprobe.models.wrapping import wrap_model

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 3)).round(3), columns=["a", "b", "c"])
Y = (2 * X["a"] + X["b"] + RNG.normal(size=400) > 0).astype(int)
SHUFFLED = X[["c", "a", "b"]].assign(unused=1.5)
SKLEARN_OPTIONS = {"serialization_format": "cloudpickle"}


def save_and_load(directory, flavor, model, allow_pickle=False, **options):
    """Return the model as tabprobe loads it, and MLflow's own `predict`."""
    path = str(directory / "model")
    getattr(mlflow, flavor).save_model(model, path, pip_requirements=[], **options)
    return tabprobe.load_model(path, allow_pickle), mlflow.pyfunc.load_model(path).predict


def build_model(model, table, **options):
    data = Labelled.of((table, Y), "X")
    return wrap_model(model, data, data, n_jobs=1, **options)


def assert_predictions(model, table, expected, is_compiled=True):
    np.testing.assert_array_equal(model.predict(table), expected)
    np.testing.assert_array_equal(model.labels(model.schema.encode(table)), expected)
    assert model.opaque != is_compiled, model.route


def infer_signature(table, **options):
    return mlflow.models.infer_signature(table, **options)


@pytest.mark.parametrize(
    "model_type", ["booster", "iteration_range", "output_margin", "classifier"]
)
def test_early_stopped_xgboost_uses_the_trees_that_mlflow_uses(model_type, tmp_path):
    classifier = xgboost.XGBClassifier(early_stopping_rounds=15, learning_rate=0.7, n_jobs=1)
    classifier.fit(X[:200], Y[:200], eval_set=[(X[200:], Y[200:])], verbose=False)
    booster = classifier.get_booster()
    assert ((booster.inplace_predict(X) > 0.5) != classifier.predict(X)).any()
    defaults = {"iteration_range": [0, 2], "output_margin": True}
    parameters = {model_type: defaults[model_type]} if model_type in defaults else None
    loaded, predict = save_and_load(
        tmp_path,
        "xgboost",
        classifier if model_type == "classifier" else booster,
        signature=infer_signature(X, params=parameters),
    )
    is_margin = model_type == "output_margin"
    expected = predict(X) > (0 if is_margin else 0.5)
    assert_predictions(build_model(loaded, X), X, expected, is_compiled=not is_margin)


@pytest.mark.parametrize("flavor", ["xgboost", "lightgbm", "sklearn", "catboost"])
def test_signature_orders_the_columns_of_a_model_fitted_on_an_array(flavor, tmp_path):
    if flavor == "catboost":
        catboost = pytest.importorskip("catboost")
        model = catboost.CatBoostClassifier(5, verbose=0, allow_writing_files=False)
    else:
        model = {
            "xgboost": xgboost.XGBClassifier(n_estimators=5, n_jobs=1),
            "lightgbm": lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1),
            "sklearn": LogisticRegression(),
        }[flavor]
    model.fit(X.to_numpy(), Y)
    saved = model.booster_ if flavor == "lightgbm" else model
    loaded, _ = save_and_load(tmp_path, flavor, saved, signature=infer_signature(X))
    assert_predictions(build_model(loaded, SHUFFLED), SHUFFLED, model.predict(X.to_numpy()))


def test_lightgbm_receives_the_signature_order_not_its_own(tmp_path):
    booster = lightgbm.LGBMClassifier(n_estimators=9, n_jobs=1, verbose=-1).fit(X, Y).booster_
    signature = infer_signature(X[["b", "a", "c"]])
    loaded, predict = save_and_load(tmp_path, "lightgbm", booster, signature=signature)
    assert ((predict(X) > 0.5) != (booster.predict(X) > 0.5)).any()
    assert_predictions(build_model(loaded, X), X, predict(X) > 0.5)


@pytest.mark.parametrize("is_clipped", [False, True])
def test_float32_signature_rounds_values_before_the_splits(is_clipped, tmp_path):
    table = X.clip(-1, 1) if is_clipped else X
    booster = lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1).fit(table, Y).booster_
    signature = infer_signature(table.astype("float32"))
    loaded, predict = save_and_load(tmp_path, "lightgbm", booster, signature=signature)
    splits = booster.trees_to_dataframe().query("split_feature == 'a'")["threshold"].to_numpy()
    values = np.concatenate([splits, np.nextafter(splits, 9)])
    rows = table.loc[table.index.repeat(len(values))].assign(a=np.tile(values, len(table)))
    expected = predict(rows.astype("float32")) > 0.5
    assert (expected != (booster.predict(rows) > 0.5)).any()
    assert_predictions(build_model(loaded, table), rows, expected)


def test_integer_signature_rejects_values_that_mlflow_rejects(tmp_path):
    integers = X.assign(a=(10 * X["a"]).astype(int))
    model = xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(integers, Y)
    loaded, predict = save_and_load(tmp_path, "xgboost", model, signature=infer_signature(integers))
    floats = integers.astype(float)
    assert_predictions(build_model(loaded, floats), floats, predict(integers))
    with pytest.raises(InputError, match="'a' as int64, which cannot represent a missing value"):
        build_model(loaded, floats, declaration={"features": {"a": {"blank": True}}})
    with pytest.raises(InputError, match=r"'a' as int64, which cannot represent 0\.126"):
        build_model(loaded, X)


def test_string_signature_converts_integer_codes(tmp_path):
    codes = X.assign(c=np.where(Y == 1, 10, 20))
    texts = codes.astype({"c": str})
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["c"]), (StandardScaler(), ["b"])
    )
    model = make_pipeline(encoder, LogisticRegression()).fit(texts, Y)
    signature = infer_signature(texts[["c", "b", "a"]])
    loaded, predict = save_and_load(tmp_path, "sklearn", model, signature=signature)
    assert_predictions(build_model(loaded, codes), codes, predict(texts))


@pytest.mark.parametrize("is_compiled", [True, False])
def test_predict_proba_function_ignores_the_estimators_threshold(is_compiled, tmp_path):
    estimator = LogisticRegression() if is_compiled else KNeighborsClassifier()
    model = FixedThresholdClassifier(estimator, threshold=0.9).fit(X, Y)
    loaded, predict = save_and_load(
        tmp_path, "sklearn", model, True, pyfunc_predict_fn="predict_proba", **SKLEARN_OPTIONS
    )
    assert_predictions(build_model(loaded, X), X, predict(X).argmax(axis=1), is_compiled)


@pytest.mark.parametrize("serialization_format", ["pickle", "pt2"])
def test_torch_module_receives_the_signature_order(serialization_format, tmp_path):
    module = torch.nn.Linear(3, 2, bias=False)
    module.weight.data = torch.tensor([[0.0, 0, 0], [2, 1, 0]])
    example = X[:4].to_numpy("float32")
    options = {"serialization_format": serialization_format}
    if serialization_format == "pickle":
        table = SHUFFLED
        options["signature"] = infer_signature(X)
    else:
        table = X
        options |= {"input_example": example, "signature": infer_signature(example)}
    loaded, predict = save_and_load(tmp_path, "pytorch", module, True, **options)
    scores = predict(X if serialization_format == "pickle" else X.to_numpy("float32"))
    assert_predictions(build_model(loaded, table), table, np.asarray(scores).argmax(axis=1))
    with pytest.raises(InputError, match="allow_pickle"):
        tabprobe.load_model(tmp_path / "model")


def test_onnx_graph_receives_the_signature_order(tmp_path):
    pytest.importorskip("onnxruntime")
    skl2onnx = pytest.importorskip("skl2onnx")
    model = LogisticRegression().fit(X.to_numpy(), Y)
    graph = skl2onnx.to_onnx(model, X.to_numpy("float32"), options={"zipmap": False})
    loaded, _ = save_and_load(tmp_path, "onnx", graph, signature=infer_signature(X))
    expected = model.predict(X.to_numpy())
    assert_predictions(build_model(loaded, SHUFFLED), SHUFFLED, expected, is_compiled=False)


@pytest.mark.parametrize("signature_type", ["columns", "tensor"])
def test_python_model_is_called_with_the_signature_types(signature_type, tmp_path):
    class SignModel(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return (np.asarray(model_input)[:, 0] > 0).astype(int)

    example = X.astype("float32").assign(optional=[np.nan, 1.0] * 200)
    signature = infer_signature(example if signature_type == "columns" else X.to_numpy("float32"))
    path = tmp_path / "model"
    mlflow.pyfunc.save_model(
        path, python_model=SignModel(), signature=signature, pip_requirements=[]
    )
    with pytest.raises(InputError, match="its own Python code"):
        tabprobe.load_model(path)
    table = SHUFFLED if signature_type == "columns" else X
    model = build_model(tabprobe.load_model(path, allow_pickle=True), table)
    assert_predictions(model, table, X["a"] > 0, is_compiled=False)
    assert is_function(model.classifier.original)
    (path / "python_model.pkl").unlink()
    with pytest.raises(InputError, match=r"lacks python_model\.pkl"):
        tabprobe.load_model(path)


def test_registry_uri_resolves_in_the_given_store(tmp_path, store_template, monkeypatch):
    models = {}
    for column in ("a", "b"):
        models[column] = xgboost.XGBClassifier(n_estimators=1, n_jobs=1).fit(X, X[column] > 0)
        mlflow.xgboost.save_model(models[column], tmp_path / column, pip_requirements=[])
        uri = f"sqlite:///{shutil.copy(store_template, tmp_path / f'{column}.db')}"
        client = mlflow.MlflowClient(uri, uri)
        client.create_registered_model("loans")
        client.create_model_version("loans", (tmp_path / column).as_uri())
        client.set_registered_model_alias("loans", "champion", "1")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    global_uris = (mlflow.get_tracking_uri(), mlflow.get_registry_uri())
    for model_uri in ("models:/loans/1", "models:/loans@champion", "models:/loans/latest"):
        loaded = tabprobe.load_model(model_uri, tracking_uri=f"sqlite:///{tmp_path}/a.db")
        np.testing.assert_array_equal(loaded.inplace_predict(X) > 0.5, models["a"].predict(X))
    assert (mlflow.get_tracking_uri(), mlflow.get_registry_uri()) == global_uris
    assert os.environ["MLFLOW_TRACKING_URI"] == uri
    assert "MLFLOW_REGISTRY_URI" not in os.environ
