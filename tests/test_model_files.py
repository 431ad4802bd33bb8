"""Each kind of model, audited from its saved file and judged by the library that made it."""

import pickle
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import torch
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from test_engine import older

import tabprobe
from tabprobe import InputError
from tabprobe.app import tracking
from tabprobe.app.logged_models import log_model
from tabprobe.contract.tables import mixed_model, mixed_table
from tabprobe.models.files import load_model
from tabprobe.models.training.export import save_model

FRAME, NAMED = mixed_table()
LABELS = (NAMED == "good").astype(int)
NUMBERS = FRAME[["income", "debt", "age", "late"]]
CODED = FRAME.astype({"job": "category", "region": "category"}).rename(
    columns={"late": "paid late"}
)
# As a CSV file gives it back: categories are plain text, and in no particular order.
AS_READ = CODED.astype({"job": str, "region": str, "grade": str})


def audit(path, frame, predict, labels=LABELS, on_engine=False, **options):
    result = tabprobe.evaluate(
        load_model(str(path), **options),
        frame[:10],
        labels[:10],
        (frame, labels),
        budget=200,
        detectors=[],
    )
    evading = result.adversarial[result.rows["success"]]
    assert len(evading) >= 5
    assert (np.ravel(predict(evading)) != labels[evading.index]).all()
    assert result.model.traits.on_engine == on_engine, result.model.route
    assert (evading.dtypes == frame.dtypes).all()


STORES_LEVELS = pytest.mark.skipif(older(xgboost, 3, 1), reason="its files hold no levels")


@STORES_LEVELS
@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_xgboost_with_categories_and_early_stopping(suffix, tmp_path):
    model = xgboost.XGBClassifier(
        enable_categorical=True, early_stopping_rounds=3, learning_rate=0.9
    )
    model.fit(CODED[:400], LABELS[:400], eval_set=[(CODED[400:], LABELS[400:])], verbose=False)
    model.save_model(tmp_path / f"model.{suffix}")
    audit(
        tmp_path / f"model.{suffix}",
        AS_READ,
        lambda rows: model.predict(rows.astype(CODED.dtypes)),
        on_engine=True,
    )


def test_lightgbm_with_categories(tmp_path):
    model = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1).fit(CODED, LABELS)
    audit(
        save_model(model, tmp_path),
        AS_READ,
        lambda rows: model.predict(rows.astype(CODED.dtypes)),
        on_engine=True,
    )


def test_lightgbm_text_from_windows(tmp_path):
    model = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1).fit(CODED, LABELS)
    text, path = model.booster_.model_to_string(), tmp_path / "model.txt"
    path.write_text(text, "utf-8-sig", newline="\r\n")
    audit(path, AS_READ, lambda rows: model.predict(rows.astype(CODED.dtypes)), on_engine=True)
    path.write_text(text[: len(text) // 2])
    with pytest.raises(InputError, match="cut short"):
        load_model(path)


def test_a_linear_xgboost(tmp_path):
    model = xgboost.XGBClassifier(booster="gblinear").fit(NUMBERS, LABELS)
    audit(save_model(model, tmp_path), NUMBERS, model.predict)


def test_histogram_boosting_with_categories(tmp_path):
    model = HistGradientBoostingClassifier(max_iter=20, categorical_features="from_dtype")
    path = save_model(model.fit(CODED, LABELS), tmp_path)
    audit(path, AS_READ, lambda rows: model.predict(rows.astype(CODED.dtypes)), on_engine=True)


def test_an_mlflow_model_with_its_own_modules(tmp_path, monkeypatch):
    (code := tmp_path / "loan_steps.py").write_text("def halved(rows):\n    return rows / 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    step = FunctionTransformer(__import__("loan_steps").halved)
    model = make_pipeline(step, LogisticRegression(max_iter=500)).fit(NUMBERS, LABELS)
    options = {"serialization_format": "pickle", "pip_requirements": [], "code_paths": [str(code)]}
    tracking.mlflow.sklearn.save_model(model, tmp_path / "folder", **options)
    code.unlink()
    del sys.modules["loan_steps"]
    with pytest.raises(InputError, match=r"model\.allow_pickle=true"):
        load_model(tmp_path / "folder")
    assert "loan_steps" not in sys.modules
    audit(tmp_path / "folder", NUMBERS, model.predict, allow_pickle=True)


@STORES_LEVELS
def test_a_category_stored_as_numbers(tmp_path):
    coded = NUMBERS.astype({"late": "category"}).assign(
        late=lambda rows: rows["late"].cat.rename_categories(lambda k: 100 - 7 * k)
    )
    for model in (
        lightgbm.LGBMClassifier(verbose=-1),
        xgboost.XGBClassifier(enable_categorical=True),
    ):
        path = save_model(model.fit(coded, LABELS), tmp_path)
        audit(
            path,
            coded.astype({"late": int}),
            lambda rows, m=model: m.predict(rows.astype(coded.dtypes)),
            on_engine=True,
        )


@pytest.mark.parametrize("categories", [[], ["region"]])
def test_catboost(categories, tmp_path):
    frame = FRAME[[*NUMBERS, *categories]]
    catboost = pytest.importorskip("catboost")
    model = catboost.CatBoostClassifier(
        30, verbose=0, cat_features=categories, allow_writing_files=False
    ).fit(frame, LABELS)
    audit(save_model(model, tmp_path), frame, model.predict, on_engine=not categories)


@pytest.mark.parametrize("kind", ["rf", "gb", "lgb", "mlp"])
def test_models_trained_here(kind, tmp_path):
    model = mixed_model(kind)
    audit(save_model(model, tmp_path), FRAME, model.predict, NAMED, on_engine=kind != "mlp")


def test_any_scikit_learn_classifier(tmp_path):
    model = make_pipeline(StandardScaler(), SVC()).fit(NUMBERS, NAMED)
    audit(save_model(model, tmp_path), NUMBERS, model.predict, NAMED)


def test_onnx(tmp_path):
    pytest.importorskip("onnxruntime")
    from onnx import TensorProto, helper, numpy_helper

    model = LogisticRegression(max_iter=500).fit(NUMBERS.to_numpy(), LABELS)
    weights = {"w": model.coef_.T, "b": model.intercept_}
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["x", "w", "b"], ["z"]),
            helper.make_node("Sigmoid", ["z"], ["p"]),
        ],
        "logistic",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, 4])],
        [helper.make_tensor_value_info("p", TensorProto.FLOAT, [None, 1])],
        [numpy_helper.from_array(array.astype("float32"), name) for name, array in weights.items()],
    )
    saved = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    (tmp_path / "model.onnx").write_bytes(saved.SerializeToString())
    audit(tmp_path / "model.onnx", NUMBERS, lambda rows: model.predict(rows.to_numpy()))


def test_exported_torch(tmp_path):
    fitted, module = LogisticRegression(max_iter=500).fit(NUMBERS, LABELS), torch.nn.Linear(4, 1)
    module.load_state_dict(
        {"weight": torch.tensor(fitted.coef_), "bias": torch.tensor(fitted.intercept_)}
    )
    program = torch.export.export(
        module, (torch.zeros(2, 4),), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)
    )
    torch.export.save(program, tmp_path / "model.pt2")
    audit(tmp_path / "model.pt2", NUMBERS, fitted.predict, allow_pickle=True)


def test_an_importable_function(tmp_path, monkeypatch):
    (tmp_path / "my_rules.py").write_text("def approve(rows):\n    return rows['income'] > 70\n")
    monkeypatch.syspath_prepend(tmp_path)
    audit("my_rules:approve", NUMBERS, lambda rows: rows["income"] > 70)


def test_mlflow_uris_and_folders(tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mlflow, uri = tracking.mlflow, f"sqlite:///{tmp_path}/mlflow.db"
    with mlflow.start_run(
        experiment_id=tracking.connect({"uri": uri, "experiment": "models"})
    ) as run:
        logged = {kind: log_model(mixed_model(kind), kind, "digest") for kind in ("rf", "mlp")}
    audit(logged["rf"], FRAME, mixed_model("rf").predict, NAMED, on_engine=True, tracking_uri=uri)
    audit(
        f"runs:/{run.info.run_id}/mlp", FRAME, mixed_model("mlp").predict, NAMED, tracking_uri=uri
    )
    np.testing.assert_array_equal(
        mlflow.pyfunc.load_model(logged["mlp"]).predict(FRAME), mixed_model("mlp").predict(FRAME)
    )
    mlflow.sklearn.save_model(
        mixed_model("rf"),
        tmp_path / "folder",
        serialization_format="cloudpickle",
        pip_requirements=[],
    )
    with pytest.raises(InputError, match=r"model\.allow_pickle=true"):
        load_model(str(tmp_path / "folder"))
    audit(
        tmp_path / "folder",
        FRAME,
        mixed_model("rf").predict,
        NAMED,
        on_engine=True,
        allow_pickle=True,
    )


class Marks:
    """Leaves a file behind if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_what_would_run_code_is_refused_by_default(tmp_path):
    (tmp_path / "model.json").write_bytes(pickle.dumps(Marks(tmp_path / "ran")))
    torch.save(Marks(tmp_path / "ran"), tmp_path / "model.pt")
    skops.io.dump(
        make_pipeline(FunctionTransformer(pd.to_numeric), SVC()), tmp_path / "model.skops"
    )
    for path in tmp_path.glob("model.*"):
        with pytest.raises(InputError, match=r"model\.allow_pickle=true"):
            load_model(str(path))
    assert not (tmp_path / "ran").exists()


def test_a_file_that_is_no_model_is_named(tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(InputError, match=r"notes\.txt is not"):
        load_model(str(tmp_path / "notes.txt"))


def test_columns_in_another_letter_case(tmp_path):
    model = mixed_model("gb")
    audit(
        save_model(model, tmp_path),
        FRAME.rename(columns=str.upper),
        lambda rows: model.predict(rows.rename(columns=str.lower)),
        NAMED,
        on_engine=True,
    )
