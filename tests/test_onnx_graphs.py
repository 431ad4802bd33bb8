"""An ONNX graph's own types, shapes and operators decide how it is audited."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier

import tabprobe
from tabprobe import InputError
from tabprobe.data.labelled import Labelled
from tabprobe.models.wrapping import wrap_model

pytest.importorskip("onnxruntime")
onnx = pytest.importorskip("onnx")
skl2onnx = pytest.importorskip("skl2onnx")
types = pytest.importorskip("skl2onnx.common.data_types")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 2)).round(2), columns=["a", "b"])
X["job"] = RNG.choice([10, 20, 70], 200)
Y = (X["a"] + X["b"] + (X["job"] == 20) > 0.5).astype(int)
NUMBERS = X[["a", "b"]]
FLOAT = onnx.TensorProto.FLOAT


def load_graph(directory, graph):
    (path := directory / "model.onnx").write_bytes(graph.SerializeToString())
    return tabprobe.load_model(path)


def build_graph(nodes, inputs, constants, output_names=("scores",)):
    graph = onnx.helper.make_graph(
        nodes,
        "graph",
        [onnx.helper.make_tensor_value_info(*entry) for entry in inputs],
        [onnx.helper.make_empty_tensor_value_info(name) for name in output_names],
        [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("ai.onnx.ml", 3)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)


def build_model(graph, table, labels=Y, **options):
    data = Labelled.of((table, labels), "X")
    return wrap_model(graph, data, data, n_jobs=1, **options)


def get_levels(model):
    return {feature.name: feature.levels for feature in model.schema.features if feature.levels}


@pytest.mark.parametrize(
    ("batch_size", "options"),
    [(1, {}), (7, {}), (7, {"zipmap": False, "output_class_labels": True})],
)
def test_static_batch_size_is_split_and_padded(batch_size, options, tmp_path):
    estimator = LogisticRegression().fit(NUMBERS.to_numpy(), Y)
    inputs = [("input", types.FloatTensorType([batch_size, 2]))]
    graph = skl2onnx.convert_sklearn(estimator, initial_types=inputs, options=options)
    model = build_model(load_graph(tmp_path, graph), NUMBERS)
    expected = estimator.predict_proba(NUMBERS.to_numpy())
    np.testing.assert_array_equal(model.predict(NUMBERS), expected.argmax(axis=1))
    np.testing.assert_allclose(model.scores(NUMBERS.to_numpy()), expected, atol=1e-5)


def test_input_without_batch_axis_receives_one_row(tmp_path):
    nodes = [
        onnx.helper.make_node("MatMul", ["row", "weights"], ["logits"]),
        onnx.helper.make_node("Neg", ["logits"], ["embedding"]),
    ]
    constants = {"weights": np.array([[0, 1], [0, 2]], "float32")}
    graph = build_graph(nodes, [("row", FLOAT, [2])], constants, ["logits", "embedding"])
    model = build_model(load_graph(tmp_path, graph), NUMBERS)
    np.testing.assert_array_equal(model.predict(NUMBERS), X["a"] + 2 * X["b"] > 0)


@pytest.mark.parametrize("has_one_input", [False, True])
@pytest.mark.parametrize("encoder_class", [OneHotEncoder, OrdinalEncoder, TargetEncoder])
def test_encoded_integer_codes_are_the_columns_levels(encoder_class, has_one_input, tmp_path):
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder_class())
    steps = make_column_transformer((StandardScaler(), [0, 1]), (encoder, [2]))
    estimator = make_pipeline(steps, LogisticRegression()).fit(X, Y)
    inputs = [(name, types.FloatTensorType([None, 1])) for name in NUMBERS]
    inputs.append(("job", types.Int64TensorType([None, 1])))
    if has_one_input:
        inputs = [("input", types.FloatTensorType([None, 3]))]
    graph = load_graph(tmp_path, skl2onnx.convert_sklearn(estimator, initial_types=inputs))
    is_included = X["job"] != 70
    model = build_model(graph, X[is_included], Y[is_included])
    assert get_levels(model) == {"job": (10, 20, 70)}


def test_embedding_indices_are_the_columns_levels(tmp_path):
    nodes = [
        onnx.helper.make_node("Gather", ["rows", "index"], ["column"], axis=1),
        onnx.helper.make_node("Cast", ["column"], ["codes"], to=onnx.TensorProto.INT64),
        onnx.helper.make_node("Gather", ["table", "codes"], ["scores"]),
    ]
    constants = {"index": np.array(2), "table": np.eye(4, 2, dtype="float32")}
    graph = load_graph(tmp_path, build_graph(nodes, [("rows", FLOAT, [None, 3])], constants))
    assert get_levels(build_model(graph, X.assign(job=Y))) == {"job": (0, 1, 2, 3)}
    assert get_levels(build_model(graph, X.assign(job=Y + RNG.random(200)))) == {}


@pytest.mark.parametrize("order", [["a", "b", "job"], ["a", "job", "b"], ["job", "a", "b"]])
@pytest.mark.parametrize("job_dtype", [str, int])
def test_inputs_with_several_columns_are_filled_by_dtype(job_dtype, order, tmp_path):
    table = X.assign(job=X["job"].map("code {}".format)) if job_dtype is str else X
    steps = make_column_transformer((StandardScaler(), [0, 1]), (OneHotEncoder(), [2]))
    estimator = make_pipeline(steps, LogisticRegression()).fit(table, Y)
    code_type = types.StringTensorType if job_dtype is str else types.Int64TensorType
    inputs = [("numbers", types.FloatTensorType([None, 2])), ("codes", code_type([None, 1]))]
    graph = load_graph(tmp_path, skl2onnx.convert_sklearn(estimator, initial_types=inputs))
    model = build_model(graph, table[order])
    np.testing.assert_array_equal(model.predict(table), estimator.predict(table))
    assert any("numbers: a, b; codes: job" in note for note in model.classifier.notes)
    with pytest.raises(InputError, match="take 3 columns, but the table has 4"):
        build_model(graph, table.assign(extra=1))


def test_encoded_columns_of_one_input_are_identified_by_their_levels(tmp_path):
    table = X.assign(job=X["job"].astype(str), zone=np.where(Y == 1, "02139", "94110"))
    steps = make_column_transformer((StandardScaler(), [0, 1]), (OneHotEncoder(), [2, 3]))
    estimator = make_pipeline(steps, LogisticRegression()).fit(table, Y)
    inputs = [("x", types.FloatTensorType([None, 2])), ("codes", types.StringTensorType([None, 2]))]
    graph = load_graph(tmp_path, skl2onnx.convert_sklearn(estimator, initial_types=inputs))
    parsed = table[["zone", "a", "job", "b"]].astype({"zone": int, "job": int})
    model = build_model(graph, parsed)
    np.testing.assert_array_equal(model.predict(parsed), estimator.predict(table))


@pytest.mark.parametrize("element_type", ["INT64", "INT32", "UINT8", "BOOL"])
def test_integer_input_rejects_missing_and_fractional_values(element_type, tmp_path):
    nodes = [
        onnx.helper.make_node("Cast", ["flag"], ["number"], to=FLOAT),
        onnx.helper.make_node("Add", ["number", "a"], ["scores"]),
    ]
    inputs = [("flag", getattr(onnx.TensorProto, element_type), [None]), ("a", FLOAT, [None])]
    graph = load_graph(tmp_path, build_graph(nodes, inputs, {}))
    table = X[["a"]].assign(flag=Y.astype(float))
    np.testing.assert_array_equal(build_model(graph, table).predict(table), X["a"] + Y > 0)
    for value, description in ((np.nan, "a missing value"), (0.5, r"0\.5")):
        with pytest.raises(InputError, match=f"'flag' as .*cannot represent {description}"):
            build_model(graph, table.assign(flag=[value, 1.0] * 100))


@pytest.mark.parametrize(
    "estimator", [GradientBoostingRegressor(n_estimators=5), SVR(), BayesianRidge()], ids=str
)
def test_regressor_is_recognized_under_any_output_name(estimator, tmp_path):
    estimator.fit(NUMBERS.to_numpy(), Y)
    has_deviation = isinstance(estimator, BayesianRidge)
    names = ["score", "deviation"] if has_deviation else ["score"]
    converted = skl2onnx.convert_sklearn(
        estimator,
        initial_types=[("input", types.FloatTensorType([None, 2]))],
        final_types=[(name, types.FloatTensorType([None, 1])) for name in names],
        options={"return_std": True} if has_deviation else None,
    )
    converted.producer_name = "optimizer"
    graph = load_graph(tmp_path, converted)
    with pytest.raises(InputError, match="is a regressor"):
        build_model(graph, NUMBERS)
    np.testing.assert_allclose(graph(NUMBERS)[:, 0], estimator.predict(NUMBERS.values), atol=1e-4)


def test_regressor_operator_before_a_sigmoid_is_a_classifier(tmp_path):
    nodes = [
        onnx.helper.make_node(
            "LinearRegressor", ["rows"], ["margin"], domain="ai.onnx.ml", coefficients=[1.0, 0.0]
        ),
        onnx.helper.make_node("Sigmoid", ["margin"], ["scores"]),
    ]
    graph = load_graph(tmp_path, build_graph(nodes, [("rows", FLOAT, [None, 2])], {}))
    np.testing.assert_array_equal(build_model(graph, NUMBERS).predict(NUMBERS), X["a"] > 0)


def get_bounds(model):
    return {feature.name: (feature.low, feature.high) for feature in model.schema.features}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("scaler", ["passthrough", StandardScaler(), MinMaxScaler()], ids=str)
def test_bounds_cover_tree_thresholds(scaler, dtype, tmp_path):
    table = X[["job", "b"]].assign(age=np.arange(200) % 50 + 20, flag=np.arange(200) % 2)
    labels = ((table["age"] > 60) | ((table["age"] < 24) & (table["flag"] == 1))).astype(int)
    steps = make_column_transformer((OneHotEncoder(), [0]), (scaler, [1, 2, 3]))
    estimator = make_pipeline(steps, DecisionTreeClassifier()).fit(table.to_numpy(), labels)
    graph = load_graph(tmp_path, skl2onnx.to_onnx(estimator, table.to_numpy(dtype)[:1]))
    is_included = table["age"].between(30, 50)
    bounds = get_bounds(build_model(graph, table[is_included], labels[is_included]))
    assert (bounds["age"], bounds["flag"]) == ((23, 61), (0, 1))


@pytest.mark.parametrize(("operator", "expected"), [("Less", 30), ("Greater", 31)])
def test_bounds_cover_comparisons(operator, expected, tmp_path):
    nodes = [onnx.helper.make_node(operator, ["rows", "threshold"], ["scores"])]
    graph = build_graph(nodes, [("rows", FLOAT, [None, 1])], {"threshold": np.float32(30)})
    model = build_model(load_graph(tmp_path, graph), pd.DataFrame({"age": range(10)}), None)
    assert get_bounds(model) == {"age": (0, expected)}


def test_imputed_marker_sets_no_bound(tmp_path):
    table = NUMBERS.assign(age=[-999, 20, 30, 40] * 50)
    estimator = make_pipeline(SimpleImputer(missing_values=-999.0), LogisticRegression())
    estimator.fit(table.to_numpy(), Y)
    graph = load_graph(tmp_path, skl2onnx.to_onnx(estimator, table.to_numpy("float32")[:1]))
    model = build_model(graph, table)
    assert get_bounds(model)["age"] == (20, 40)
    actual = model.labels(model.schema.encode(table))
    np.testing.assert_array_equal(actual, estimator.predict(table.to_numpy()))


def build_dense_graph(directory, weights, bias):
    nodes = [
        onnx.helper.make_node("MatMul", ["rows", "weights"], ["products"]),
        onnx.helper.make_node("Add", ["products", "bias"], ["scores"]),
    ]
    constants = {"weights": np.float32(weights)[:, None], "bias": np.float32([bias])}
    return load_graph(directory, build_graph(nodes, [("rows", FLOAT, [None, 2])], constants))


@pytest.mark.parametrize(("weight", "labels"), [(0.25, Y), (0.05, Y), (0.05, None)])
def test_network_that_estimates_the_label_is_a_regressor(weight, labels, tmp_path):
    graph = build_dense_graph(tmp_path, [weight, weight], 0.49)
    with pytest.raises(InputError, match="like a regressor"):
        build_model(graph, NUMBERS, labels)


def test_dense_output_is_a_logit_even_between_0_and_1(tmp_path):
    graph = build_dense_graph(tmp_path, [0.05, 0], 0.2)
    model = build_model(graph, NUMBERS, None, classes=[0, 1])
    assert model.predict(pd.DataFrame({"a": [0.0, -5.0], "b": 0.0})).tolist() == [1, 0]


def test_converted_graph_with_only_probabilities_is_a_classifier(tmp_path):
    rows = NUMBERS.to_numpy("float32")
    estimator = GaussianNB().fit(rows, Y)
    graph = skl2onnx.to_onnx(estimator, rows[:1], options={"zipmap": False})
    del graph.graph.output[0]
    model = build_model(load_graph(tmp_path, graph), NUMBERS)
    np.testing.assert_array_equal(model.predict(NUMBERS), estimator.predict(rows))
