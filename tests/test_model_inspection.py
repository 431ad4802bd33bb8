"""What a model does not declare is recovered from its fitted state and from the labels."""

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tabprobe
from tabprobe.base.skops_files import dump_trusted
from tabprobe.data.labelled import Labelled
from tabprobe.models.wrapping import wrap_model

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)).round(2), columns=["a", "b", "c"])
Y = (X["a"] + X["b"] > 0).astype(int)


def build_model(model, table=X, labels=Y):
    data = Labelled.of((table, labels), "X")
    return wrap_model(model, data, data, n_jobs=1)


@pytest.mark.parametrize("suffix", ["skops", "joblib"])
def test_file_fitted_under_global_pandas_output_loads(suffix, tmp_path):
    selector = make_column_transformer((StandardScaler(), ["a", "b"]))
    pipeline = make_pipeline(SimpleImputer(), selector, LogisticRegression())
    with sklearn.config_context(transform_output="pandas"):
        search = GridSearchCV(pipeline, {}, cv=2).fit(X, Y)
        expected = search.predict(X)
    path = tmp_path / f"model.{suffix}"
    if suffix == "skops":
        path.write_bytes(dump_trusted(search))
    else:
        joblib.dump(search, path)
    model = build_model(tabprobe.load_model(path, allow_pickle=suffix == "joblib"))
    np.testing.assert_array_equal(model.predict(X), expected)
    assert not model.opaque


def test_file_fitted_on_arrays_keeps_array_output(tmp_path):
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, Y)
    (path := tmp_path / "model.skops").write_bytes(dump_trusted(pipeline))
    assert isinstance(tabprobe.load_model(path)[0].transform(X), np.ndarray)


def test_bounds_cover_catboost_borders_beside_categories():
    catboost = pytest.importorskip("catboost")
    table = pd.DataFrame({"job": ["x", "y"] * 100, "age": np.arange(200) % 50 + 20})
    labels = (table["age"] > 60).astype(int)
    estimator = catboost.CatBoostClassifier(
        5, depth=1, cat_features=["job"], verbose=0, allow_writing_files=False, thread_count=1
    ).fit(table, labels)
    is_included = table["age"] < 40
    model = build_model(estimator, table[is_included], labels[is_included])
    assert model.opaque
    assert model.schema.features[1].high == np.ceil(max(estimator.get_borders()[1])) > 60


def test_torch_module_that_estimates_the_label_is_a_regressor():
    module = torch.nn.Linear(3, 1)
    module.weight.data = torch.tensor([[0.28, 0.28, 0]])
    module.bias.data = torch.tensor([0.5])
    with pytest.raises(tabprobe.InputError, match="like a regressor"):
        build_model(module)
    labels = (0.28 * (X["a"] + X["b"]) + 0.5 > 0).astype(int)
    np.testing.assert_array_equal(build_model(module, labels=labels).predict(X), labels)


class Float32Module(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("weights", torch.tensor([1.0, 1.0, 0.0], dtype=torch.float64))

    def forward(self, inputs):
        assert inputs.dtype == torch.float32
        return inputs @ self.weights.float()


def test_torch_module_that_asserts_its_dtype_receives_it():
    np.testing.assert_array_equal(build_model(Float32Module()).predict(X), Y)


def test_torch_file_in_the_non_zip_format_loads(tmp_path):
    path = tmp_path / "model.pt"
    module = torch.nn.Linear(3, 1)
    torch.save(module, path, _use_new_zipfile_serialization=False)
    assert torch.equal(tabprobe.load_model(path, allow_pickle=True).weight, module.weight)
    torch.save(module.state_dict(), path, _use_new_zipfile_serialization=False)
    with pytest.raises(tabprobe.InputError, match="weights without their network"):
        tabprobe.load_model(path, allow_pickle=True)
