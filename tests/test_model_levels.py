"""The model decides how its columns are read, and gets the values that it was fitted on."""

import sys
from decimal import Decimal
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from awkward_tables import ESTIMATORS, WRAPPERS
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, OneHotEncoder

import tabprobe
from tabprobe import InputError
from tabprobe.app.compose import settings_for
from tabprobe.app.workspace import Workspace
from tabprobe.models.inspection.categories import category_levels, trained_categories
from tabprobe.models.training.targets import Trainer
from tabprobe.results.selection import Selection

ROWS = 240
ONLY_KIND = {"features": {"x": {"mutable": False}}}


def table(levels):
    """The first level alone makes a row positive, so changing the level evades."""
    kind = pd.Series([levels[i % len(levels)] for i in range(ROWS)])
    frame = pd.DataFrame({"kind": kind, "x": np.arange(ROWS) % 7 / 10})
    return frame, pd.Series(np.arange(ROWS) % len(levels) == 0).astype(int)


def one_hot(column="kind"):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((encoder, [column]), remainder="passthrough")
    return make_pipeline(columns, ESTIMATORS["tree"]())


def audit(model, test, reference=None, schema=ONLY_KIND, attack="whittle"):
    return tabprobe.evaluate(
        model,
        *test,
        reference or test,
        schema,
        attack,
        detectors=[],
        select=Selection(6),
        budget=200,
    )


def assert_all_evade(result, predict):
    assert result.metrics["model/accuracy"] == 1
    assert result.rows["success"].all()
    assert (np.ravel(predict(result.adversarial)) != result.rows["label"]).all()


@pytest.fixture
def from_files(tmp_path):
    def workspace(model, rows, *more):
        text = rows if isinstance(rows, str) else rows[0].assign(y=rows[1]).to_csv(index=False)
        (tmp_path / "t.csv").write_text(text)
        if not isinstance(model, str):
            joblib.dump(model, model := tmp_path / "model.joblib")
        places = f"paths.cache={tmp_path}/cache", f"paths.artifacts={tmp_path}/artifacts"
        data = "dataset=file", f"dataset.path={tmp_path}/t.csv", "dataset.label=y"
        own = "model=file", f"model.path={model}", "model.allow_pickle=true"
        return Workspace(settings_for(*places, *data, *own, *more))

    return workspace


@pytest.mark.parametrize(
    ("library", "levels"),
    [
        ("one-hot", [" 36 months", " 60 months"]),
        ("one-hot", ["NA", "EU", "None"]),
        ("one-hot", ["NA", "EU", np.nan]),
        ("one-hot", [True, False, np.nan]),
        ("one-hot", [" ", "a"]),
        ("xgboost", ["02139", "2139", "94110"]),
        ("lightgbm", ["10", "20", "30"]),
        ("histogram", ["007", "null", "1.50"]),
        ("catboost", ["02139", "NA", " a"]),
        ("catboost", ["02139", "01001"]),
    ],
)
def test_levels_are_read_as_the_model_knows_them(library, levels, from_files):
    frame, labels = table(levels)
    model = one_hot() if library == "one-hot" else ESTIMATORS[library]()
    own = {} if library in ("one-hot", "catboost") else {"kind": "category"}
    if library == "catboost":
        model.set_params(cat_features=["kind"])
    dtypes = frame.astype(own).dtypes
    space = from_files(model.fit(frame.astype(dtypes), labels), (frame, labels))
    pd.testing.assert_frame_equal(space.dataset.frame, frame)
    result = audit(space.model, space.dataset.part("test"))
    assert_all_evade(result, lambda rows: model.predict(rows.astype(dtypes)))


def test_catboost_fitted_on_codes_without_their_zeros(from_files):
    frame, labels = table([2139, 1001])
    model = ESTIMATORS["catboost"]().set_params(cat_features=["kind"]).fit(frame, labels)
    space = from_files(model, table(["02139", "01001"]))
    pd.testing.assert_frame_equal(space.dataset.frame, frame)


def test_catboost_inside_a_pipeline(from_files):
    frame, labels = table(["02139", "NA"])
    model = make_pipeline(ESTIMATORS["catboost"]().set_params(cat_features=["kind"]))
    space = from_files(model.fit(frame, labels), (frame, labels))
    pd.testing.assert_frame_equal(space.dataset.frame, frame)


def test_a_text_input_of_onnx_gets_text(from_files, tmp_path):
    pytest.importorskip("onnxruntime")
    from onnx import TensorProto, helper, save

    def column(name, kind):
        return helper.make_tensor_value_info(name, kind, [None, 1])

    node = helper.make_node(
        "LabelEncoder",
        ["zip_code"],
        ["label"],
        domain="ai.onnx.ml",
        keys_strings=["02139"],
        values_int64s=[1],
        default_int64=0,
    )
    inputs = [column("zip_code", TensorProto.STRING), column("x", TensorProto.FLOAT)]
    graph = helper.make_graph([node], "zips", inputs, [column("label", TensorProto.INT64)])
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)]
    save(helper.make_model(graph, opset_imports=versions, ir_version=8), tmp_path / "m.onnx")
    frame, labels = table(["02139", "94110"])
    space = from_files(f"{tmp_path}/m.onnx", (frame.rename(columns={"kind": "zip-code"}), labels))
    result = audit(space.model, space.dataset.part("test"))
    assert_all_evade(result, lambda rows: rows["zip-code"] == "02139")


def test_a_saved_network_shows_its_levels(from_files, tmp_path):
    frame, labels = table(["NA", "007", " a"])
    trainer = Trainer.of(settings_for("model=mlp")["model"], {"epochs": 1})
    trainer.fit(frame, labels).save(tmp_path / "model.npz")
    space = from_files(f"{tmp_path}/model.npz", (frame, labels))
    pd.testing.assert_frame_equal(space.dataset.frame, frame)


@pytest.mark.parametrize("library", ["one-hot", "lightgbm"])
@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (["a", "b"], [" a", " b"]),
        ([" a", " b"], ["a", "b"]),
        (["02139", "94110"], [2139, 94110]),
        (["10", "20"], [10.0, 20.0]),
        ([10, 20], ["10", "20"]),
        (["True", "False"], [True, False]),
    ],
)
def test_another_spelling_is_matched_and_kept(library, fitted, given):
    frame, labels = table(fitted)
    dtypes = frame.astype({} if library == "one-hot" else {"kind": "category"}).dtypes
    model = one_hot() if library == "one-hot" else ESTIMATORS[library]()
    result = audit(model.fit(frame.astype(dtypes), labels), table(given))
    spelling = dict(zip(given, fitted, strict=True))
    assert set(result.adversarial["kind"]) == set(given)
    assert_all_evade(
        result,
        lambda rows: model.predict(rows.assign(kind=rows["kind"].map(spelling)).astype(dtypes)),
    )


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_levels_inside_wrappers(wrapper):
    frame, labels = table([10, 20, 40])
    assert category_levels(WRAPPERS[wrapper](one_hot()).fit(frame, labels), frame) == {
        "kind": [10, 20, 40]
    }
    booster = WRAPPERS[wrapper](ESTIMATORS["lightgbm"]())
    booster.fit(frame.astype({"kind": "category"}), labels)
    assert trained_categories(booster, frame) == {"kind": pd.CategoricalDtype([10, 20, 40])}


def test_levels_behind_other_steps():
    frame, labels = table([10, 20, 40])

    def levels(*steps):
        return category_levels(make_pipeline(*steps).fit(frame, labels), frame)

    found = {"kind": [10, 20, 40]}
    assert levels(SimpleImputer(), one_hot(0)) == found
    assert levels(SimpleImputer().set_output(transform="pandas"), one_hot()) == found
    assert levels(BaggingClassifier(one_hot(0), 2)) == found
    assert (
        levels(FunctionTransformer(lambda rows: rows.assign(z=1).iloc[:, ::-1]), one_hot()) == found
    )
    assert levels(FunctionTransformer(lambda rows: rows // 20), one_hot()) == {}
    assert levels(KBinsDiscretizer(2, encode="ordinal", strategy="uniform"), one_hot(0)) == {}


def test_lightgbm_ordered_categories_go_to_their_own_columns(from_files):
    frame, labels = table([60, 12, 36])
    frame = frame.assign(job=list("pq") * (ROWS // 2), count=np.arange(ROWS) % 3)
    frame = frame[["count", "kind", "x", "job"]]
    dtypes = {"kind": pd.CategoricalDtype([12, 36, 60], ordered=True), "job": "category"}
    model = ESTIMATORS["lightgbm"]().fit(frame.astype(dtypes), labels)
    space = from_files(model.booster_, (frame, labels))
    levels = category_levels(space.model, space.dataset.frame)
    assert levels == {"kind": [12, 36, 60], "job": ["p", "q"]}
    result = audit(space.model, space.dataset.part("test"))
    assert_all_evade(result, lambda rows: model.predict(rows.astype(dtypes)))


def test_cicids_for_a_model_fitted_on_what_pandas_reads(from_files, tmp_path):
    rows = [f"{i},{'Infinity' if i == 7 else i / 4},{i},{int(i > 40)}\n" for i in range(80)]
    (tmp_path / "own.csv").write_text(text := " Length,Bytes/s, Length, y\n" + "".join(rows))
    frame = pd.read_csv(tmp_path / "own.csv").drop(index=7)
    labels = frame.pop(" y")
    data = from_files(ESTIMATORS["xgboost"]().fit(frame, labels), text).dataset
    pd.testing.assert_frame_equal(data.frame, frame)
    assert "Left out 1 rows with an infinity in Bytes/s." in data.log


def test_a_function_gets_what_pandas_reads(from_files, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "own", SimpleNamespace(decide=lambda rows: rows[" zip"] > 0))
    text = "term, zip,flag,grade,y\n" + " 36,02139,True,1,0\n 60 m,01001,,?,1\nNA,1,False,2,1\n" * 9
    frame = from_files("own:decide", text).dataset.frame
    pd.testing.assert_frame_equal(frame, pd.read_csv(tmp_path / "t.csv").drop(columns="y"))


def test_a_class_called_none_keeps_its_rows(from_files):
    frame, labels = table(["a", "b"])
    labels = labels.map({0: "None", 1: " DoS"})
    data = from_files(one_hot().fit(frame, labels), (frame, labels)).dataset
    assert data.labels.tolist() == labels.tolist()


def test_columns_are_dropped_for_a_model_fitted_on_an_array(from_files):
    frame, labels = table([1, 2, 3])
    model = ESTIMATORS["xgboost"]().fit(frame.to_numpy(), labels).get_booster()
    text = frame.assign(y=labels).to_csv()
    with pytest.raises(InputError, match=r"2 unnamed columns.*Unnamed: 0.*dataset\.drop"):
        _ = from_files(model, text).dataset
    pd.testing.assert_frame_equal(
        from_files(model, text, "dataset.drop=['Unnamed*']").dataset.frame, frame
    )


def test_a_table_is_read_again_for_another_model(from_files):
    for levels in (["10", "20"], [10, 20]):
        frame, labels = table(levels)
        space = from_files(one_hot().fit(frame, labels), (frame, labels))
        pd.testing.assert_frame_equal(space.dataset.frame, frame)


def test_decimal_objects_are_numbers():
    frame = pd.DataFrame({"x": [Decimal(i) / 100 for i in range(ROWS)]})
    labels = pd.Series(np.arange(ROWS) > 100).astype(int)
    model = ESTIMATORS["tree"]().fit(frame, labels)
    assert_all_evade(audit(model, (frame, labels), schema=None, attack="exact"), model.predict)
