"""A model file is identified by its contents, and an error names what the file really is."""

import gzip
import io
import json
import pickle
import zipfile

import joblib
import numpy as np
import pytest
import torch
import xgboost
from sklearn.linear_model import LogisticRegression

from tabprobe import InputError, load_model

X = np.random.default_rng(0).normal(size=(50, 2))
Y = (X[:, 0] > 0).astype(int)
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


def create_zip(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "{}")
    return buffer.getvalue()


def create_state_dict():
    torch.save(torch.nn.Linear(2, 2).state_dict(), buffer := io.BytesIO())
    return buffer.getvalue()


UNSUPPORTED_FILES = {
    "Git LFS pointer": LFS_POINTER,
    "DVC pointer": b"outs:\n- md5: 0\n  path: model.pkl\n",
    "is empty": b"",
    "is a Keras model": create_zip("metadata.json", "config.json", "model.weights.h5"),
    "zip archive of model/MLmodel": create_zip("model/MLmodel"),
    "truncated or corrupt zip": create_zip("schema.json")[:40],
    "HDF5": b"\x89HDF\r\n\x1a\n",
    "legacy binary": b"\x80" + bytes(135) + b"\x03" + bytes(7) + b"abc\x06" + bytes(7) + b"gbtree",
    "LightGBM's `dump_model`": b'{"name": "tree", "tree_info": []}',
    "XGBoost's `dump_model`": b'[\n  { "nodeid": 0}]',
    "XGBoost model .* is truncated": b'{"learner":{"attributes":',
    "is a JSON file": b'{"coefficients": [1]}',
    "PMML": b'<?xml version="1.0"?><PMML>',
    "HTML page": b"<!DOCTYPE html>",
    "compressed file": gzip.compress(b'{"learner": {}}'),
    "weights without their network": create_state_dict(),
    "is not an XGBoost": b"city\nParis\npisa\n",
}


@pytest.mark.parametrize("message", UNSUPPORTED_FILES)
def test_unsupported_file_is_named_without_advising_allow_pickle(message, tmp_path):
    (path := tmp_path / "model.pkl").write_bytes(UNSUPPORTED_FILES[message])
    with pytest.raises(InputError, match=message) as error:
        load_model(path)
    assert "allow_pickle" not in str(error.value)


@pytest.mark.parametrize("contents", [None, LFS_POINTER])
@pytest.mark.parametrize("loader", ["mlflow.sklearn", "mlflow.statsmodels"])
def test_mlflow_directory_without_its_model_names_the_file(loader, contents, tmp_path):
    flavors = {"python_function": {"loader_module": loader, "data": "model.pkl"}, "sklearn": {}}
    (tmp_path / "MLmodel").write_text(json.dumps({"flavors": flavors}))
    if contents:
        (tmp_path / "model.pkl").write_bytes(contents)
    with pytest.raises(InputError, match=r"model\.pkl is a Git LFS|lacks model\.pkl"):
        load_model(tmp_path)


@pytest.mark.parametrize("encoding", [0, 1, 5, "zlib", "gzip", "bz2", "xz", "lzma"])
def test_pickle_is_recognized_in_any_protocol_and_compression(encoding, tmp_path):
    estimator = LogisticRegression().fit(X, Y)
    path = tmp_path / "model.bin"
    if isinstance(encoding, int):
        path.write_bytes(pickle.dumps(estimator, encoding))
    else:
        joblib.dump(estimator, path, compress=(encoding, 3))
    with pytest.raises(InputError, match="is a pickle"):
        load_model(path)
    np.testing.assert_array_equal(load_model(path, allow_pickle=True).coef_, estimator.coef_)


def test_reformatted_xgboost_json_loads(tmp_path):
    booster = xgboost.XGBClassifier(n_estimators=2, n_jobs=1).fit(X, Y).get_booster()
    text = json.dumps(json.loads(booster.save_raw("json")), indent=2)
    (path := tmp_path / "model.json").write_text(f"\n{text}\n", "utf-8-sig")
    np.testing.assert_array_equal(load_model(path).inplace_predict(X), booster.inplace_predict(X))
    path.write_text(booster.save_config())
    with pytest.raises(InputError, match="save_config"):
        load_model(path)


@pytest.mark.parametrize("class_name", ["CatBoostClassifier", "CatBoostRegressor"])
def test_catboost_json_loads(class_name, tmp_path):
    model_class = getattr(pytest.importorskip("catboost"), class_name)
    model = model_class(3, verbose=0, allow_writing_files=False).fit(X, Y)
    model.save_model(path := tmp_path / "model.json", format="json")
    np.testing.assert_allclose(load_model(path).predict(X), model.predict(X))
