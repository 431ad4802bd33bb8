"""A model's own answer is its label, and what a file does not record is asked for."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
import xgboost
from onnx import TensorProto, helper, numpy_helper
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM
from torch import nn

import tabprobe
from tabprobe import InputError
from tabprobe.data.labelled import Labelled
from tabprobe.models.files import load_model, supplied_model
from tabprobe.models.loading.xgboost_models import trained_with
from tabprobe.models.wrapping import wrap_model

X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=list("abc"))
MARGIN = (3 * X["a"] + 3 * X["b"]).to_numpy()
Y = (MARGIN > 0).astype(int)
SMALL = {"n_estimators": 10, "max_depth": 3, "n_jobs": 1}


def opened(model, frame=X, labels=Y, rows=None, **options):
    test = Labelled.of((frame[:rows], labels[:rows]), "X")
    return wrap_model(model, test, Labelled.of((frame, labels), "X"), **options)


def assert_answers(model, expected, frame=X):
    """By the user's object and by the fastest route."""
    for positions in (model.predict(frame), model.labels(model.schema.encode(frame))):
        np.testing.assert_array_equal(np.array(model.classes)[positions], expected)


class Head(nn.Module):
    def __init__(self, ending, outputs=1):
        super().__init__()
        self.layer, self.ending = nn.Linear(3, outputs), ending
        weight = torch.tensor([[0.0, 0, 0], [3, 3, 0]])[-outputs:]
        self.layer.load_state_dict({"weight": weight, "bias": torch.zeros(outputs)})

    def forward(self, rows):
        return self.ending(self.layer(rows))


HEADS = {
    "logit": Head(nn.Identity()),
    "module": Head(nn.Sigmoid()),
    "forward": Head(lambda z: torch.sigmoid(z).squeeze(1)),
    "by_hand": Head(lambda z: 1 / (1 + torch.exp(-z))),
    "double": Head(nn.Sigmoid()).double(),
    "logits": Head(nn.Identity(), 2),
    "softmax": Head(nn.Softmax(1), 2),
    "log_softmax": Head(nn.LogSoftmax(1), 2),
    "two_sigmoids": Head(nn.Sigmoid(), 2),
}


@pytest.mark.parametrize("threshold", [None, 0.2])
@pytest.mark.parametrize("name", HEADS)
def test_torch_endings(name, threshold):
    model = opened(HEADS[name], threshold=threshold)
    assert model.traits.network
    assert_answers(model, 1 / (1 + np.exp(-MARGIN)) >= (threshold or 0.5))


def test_torch_logits_that_look_like_probabilities_on_the_test_rows():
    order = np.argsort(np.abs(MARGIN - 0.3))
    assert_answers(opened(HEADS["logit"], X.iloc[order], Y[order], rows=10), Y)


def test_a_torch_module_that_answers_labels():
    assert_answers(opened(Head(lambda z: z.argmax(1), 2)), Y)


@pytest.mark.parametrize("attack", ["whittle", "cw"])
def test_an_exported_sigmoid_is_evaded_at_its_threshold(attack, tmp_path):
    any_batch = ({0: torch.export.Dim.DYNAMIC},)
    program = torch.export.export(HEADS["module"], (torch.zeros(2, 3),), dynamic_shapes=any_batch)
    torch.export.save(program, tmp_path / "model.pt2")
    cut = np.log(0.2 / 0.8)
    own, model = (cut <= MARGIN).astype(int), load_model(tmp_path / "model.pt2", allow_pickle=True)
    result = tabprobe.evaluate(
        model, X[:4], own[:4], (X, own), attack=attack, budget=600, threshold=0.2, detectors=[]
    )
    reached = 3 * result.adversarial[["a", "b"]].sum(axis=1)
    assert ((reached >= cut) != own[:4]).all()
    np.testing.assert_allclose(reached, cut, atol=0.2)


def onnx_model(path, inputs, outputs, producer="", names=("no", "yes")):
    """Its label is the second name from a margin of 1, where its top score changes at 0."""
    pytest.importorskip("onnxruntime")
    constants = {
        "w": np.array([[0, 3], [0, 3], [0, 0]], "float32"),
        "shift": np.array([1, 0], "float32"),
        "names": np.array(names, object),
    }
    nodes = [
        helper.make_node("Concat", inputs, ["x"], axis=1),
        helper.make_node("MatMul", ["x", "w"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["shares"]),
        helper.make_node("Identity", ["scores"], ["variable"]),
        helper.make_node("Add", ["scores", "shift"], ["shifted"]),
        helper.make_node("ArgMax", ["shifted"], ["position"], axis=1, keepdims=0),
        helper.make_node("Gather", ["names", "position"], ["label"]),
        helper.make_node(
            "ZipMap", ["shares"], ["maps"], domain="ai.onnx.ml", classlabels_strings=names
        ),
    ]
    shape = [None, 3 // len(inputs)]
    graph = helper.make_graph(
        nodes,
        "classifier",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in inputs],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    saved = helper.make_model(graph, ir_version=8, opset_imports=opsets, producer_name=producer)
    path.write_bytes(saved.SerializeToString())
    return load_model(path)


@pytest.mark.parametrize(
    "outputs", [["label", "scores"], ["label", "maps"], ["shares", "position"], ["label"]]
)
def test_the_label_of_an_onnx_graph_beats_its_top_score(outputs, tmp_path):
    own = np.where(MARGIN > 1, "yes", "no")
    graph = onnx_model(tmp_path / "model.onnx", ["rows"], outputs)
    assert_answers(opened(graph, labels=own), own)
    if {"maps", "shares"} & set(outputs):
        expected = np.where(np.log(0.2 / 0.8) <= MARGIN, "yes", "no")
        assert_answers(opened(graph, labels=own, threshold=0.2), expected)
    else:
        with pytest.raises(InputError, match="with probabilities"):
            opened(graph, labels=own, threshold=0.2)


def test_onnx_inputs_that_the_converter_renamed(tmp_path):
    frame = X.set_axis(["capital-gain", "2nd income", "c"], axis=1).iloc[:, ::-1].assign(id=1)
    own = np.where(MARGIN > 1, "yes", "no")
    graph = onnx_model(tmp_path / "m.onnx", ["capital_gain", "_2nd_income", "c"], ["label", "maps"])
    assert_answers(opened(graph, frame, own), own, frame)


def test_regressors_are_refused(tmp_path):
    boosted = xgboost.XGBRegressor(**SMALL, early_stopping_rounds=2)
    boosted.fit(X, MARGIN, eval_set=[(X, MARGIN)], verbose=False).save_model(tmp_path / "m.json")
    light = lightgbm.LGBMRegressor(**SMALL, verbose=-1).fit(X, MARGIN)
    light.booster_.save_model(tmp_path / "m.txt")
    cat = (
        pytest.importorskip("catboost")
        .CatBoostRegressor(5, verbose=0, allow_writing_files=False)
        .fit(X, MARGIN)
    )
    cat.save_model(tmp_path / "m.cbm")
    linear = GridSearchCV(make_pipeline(StandardScaler(), LinearRegression()), {}).fit(X, Y)
    graph = onnx_model(tmp_path / "graph.onnx", ["rows"], ["variable"], producer="skl2onnx")
    for model in (boosted, light, cat, linear, graph, *map(load_model, tmp_path.glob("m.*"))):
        with pytest.raises(InputError, match="is a regressor"):
            opened(model)


def test_a_raw_margin_is_cut_where_the_saved_object_cuts_it(tmp_path):
    fitted = xgboost.XGBClassifier(**SMALL, objective="binary:logitraw").fit(X, Y)
    fitted.save_model(tmp_path / "model.json")
    margins = fitted.predict(X, output_margin=True)
    assert ((margins > 0) != fitted.predict(X)).any()
    assert_answers(opened(load_model(tmp_path / "model.json")), fitted.predict(X))
    bare = opened(fitted.get_booster())
    assert_answers(bare, margins > 0)
    assert "records no cut-off" in bare.classifier.notes[0]


def test_text_labels_for_numbered_classes():
    order = ["approve", "check", "review", "decline"]
    codes = np.digitize(X["a"], [0.5, 0.9, 1.3])
    fitted, labels = xgboost.XGBClassifier(**SMALL).fit(X, codes), np.array(order)[codes]
    for rows in (3, None):
        with pytest.raises(InputError, match=r"'check', 'review', 'decline'\].*model\.classes"):
            opened(fitted, labels=labels, rows=rows)
    model = opened(fitted, labels=labels, classes=order)
    assert_answers(model, np.array(order)[fitted.predict(X)])
    assert "0 = approve, 1 = check, 2 = review, 3 = decline" in model.classifier.notes[0]
    with pytest.raises(InputError, match="must hold each of the labels"):
        opened(fitted, labels=labels, classes=["approve", "check", "review", "declined"])


def test_a_match_that_fits_is_shown_in_the_result():
    labels = np.where(Y, "good", "bad")
    booster = xgboost.XGBClassifier(**SMALL).fit(X.to_numpy(), Y).get_booster()
    result = tabprobe.evaluate(booster, X[:3], labels[:3], (X, labels), budget=2, detectors=[])
    assert any("0 = bad, 1 = good" in note for note in result.notes)
    assert any("by position: a, b, c" in note for note in result.notes)
    assert not opened(xgboost.XGBClassifier(**SMALL).fit(X, Y)).classifier.notes


def test_an_outlier_detector_with_anomalies_marked_1():
    frame = pd.concat([X, X[:60] + 6], ignore_index=True)
    labels, fitted = np.repeat([0, 1], [600, 60]), OneClassSVM(nu=0.02, gamma=0.1).fit(X)
    with pytest.raises(InputError, match=r"in the order \[1, 0\]"):
        opened(fitted, frame, labels, rows=10)
    model = opened(fitted, frame, labels, rows=10, classes=[1, 0])
    assert_answers(model, fitted.predict(frame) == -1, frame)


@pytest.mark.parametrize("words", [("decline", "pass"), (-1, 1), (1, 2), (" 0", " 1")])
@pytest.mark.parametrize("rows", [1, 50])
def test_a_function_that_answers_in_other_words(words, rows):
    def decide(frame):
        return np.array(words)[(frame["a"] + frame["b"] > 0).astype(int)]

    labels = np.where(Y, "good", "bad")
    assert_answers(opened(decide, labels=labels, rows=rows), labels)
    swapped = np.where(Y, "bad", "good")
    with pytest.raises(InputError, match=r"model\.classes"):
        opened(decide, labels=swapped, rows=rows)
    for classes in (["good", "bad"], {words[1]: "bad", words[0]: "good"}):
        assert_answers(opened(decide, labels=swapped, rows=rows, classes=classes), swapped)


def test_signs_stand_for_0_and_1():
    assert_answers(opened(lambda frame: np.sign(frame["a"] + frame["b"]), rows=20), Y)


def from_file(path, **settings):
    return supplied_model({"path": path, "allow_pickle": False, **settings}, "")


def without_levels(fitted, folder):
    saved = json.loads(fitted.get_booster().save_raw("json"))
    saved["learner"]["gradient_booster"]["model"].pop("cats", None)
    (folder / "old.json").write_text(json.dumps(saved | {"version": [2, 1, 4]}))
    return folder / "old.json"


def test_the_command_takes_what_the_file_lacks(command, tmp_path):
    frame = (X + 5).round(2).assign(region=np.resize(["west", "east", "north"], 600))
    frame.loc[::7, "a"] = -999
    codes = ((frame["region"] == "east") * 2 + X["a"] > 1).astype(int)
    dtypes = {"region": pd.CategoricalDtype(["west", "east", "north"])}
    fitted = xgboost.XGBClassifier(**SMALL, enable_categorical=True, missing=-999)
    without_levels(fitted.fit(frame.astype(dtypes), codes), tmp_path)
    frame.assign(y=np.where(codes, "bad", "good")).to_csv(tmp_path / "t.csv", index=False)
    command(
        *["dataset=file", "dataset.path=t.csv", "dataset.label=y", "detector=none", "rows=5"],
        *["budget=100", "hydra.run.dir=out", "model=file", "model.path=old.json"],
        *["model.levels={region:[west,east,north]}", "model.missing=-999"],
        "model.classes=[good,bad]",
    )
    before, after = (
        fitted.predict(pd.read_parquet(tmp_path / "out" / name)[list(frame)].astype(dtypes))
        for name in ("original.parquet", "adversarial.parquet")
    )
    assert (before != after).tolist() == [True] * 5


@pytest.mark.parametrize("levels", [[1, 2, 3, 4], ["west", "east", "north", "south"]])
def test_an_xgboost_file_without_levels(levels, tmp_path):
    frame = X.assign(region=np.random.default_rng(1).choice(levels, 600))
    labels = ((frame["region"] == levels[1]) * 2 + frame["a"] > 1).astype(int)
    typed = frame.astype({"region": pd.CategoricalDtype(levels)})
    fitted = xgboost.XGBClassifier(**SMALL, enable_categorical=True).fit(typed, labels)
    path = without_levels(fitted, tmp_path)
    with pytest.raises(InputError, match=r"no levels for region.*model\.levels"):
        opened(from_file(path), frame, labels)
    with pytest.raises(InputError, match="did you mean 'region'"):
        from_file(path, levels={"regoin": levels})
    model = opened(from_file(path, levels={"region": levels}), frame, labels)
    assert model.traits.trees, model.route
    assert_answers(model, fitted.predict(typed), frame)
    assert_answers(opened(from_file(path), typed, labels), fitted.predict(typed), typed)


@pytest.mark.parametrize("mark", [0, -999])
@pytest.mark.parametrize("telling", [True, False], ids=["telling", "at_random"])
def test_an_xgboost_file_trained_with_a_number_for_missing(mark, telling, tmp_path):
    gaps = np.random.default_rng(1).random(X.shape) < (
        0.05 + 0.3 * (Y[:, None] == 0) if telling else 0.15
    )
    frame = (X + 5).mask(gaps, mark)
    fitted = xgboost.XGBClassifier(**SMALL, missing=mark).fit(frame, Y)
    fitted.save_model(path := tmp_path / "model.json")
    assert_answers(opened(fitted, frame), fitted.predict(frame), frame)
    with pytest.raises(InputError, match=rf"model\.missing={mark}"):
        opened(from_file(path), frame)
    for model in (from_file(path, missing=mark), trained_with(fitted.get_booster(), missing=mark)):
        assert_answers(opened(model, frame), fitted.predict(frame), frame)
    assert opened(from_file(path, missing="nan"), frame).traits.trees
    as_numbers = xgboost.XGBClassifier(**SMALL).fit(frame, Y)
    assert_answers(opened(as_numbers.get_booster(), frame), as_numbers.predict(frame), frame)
