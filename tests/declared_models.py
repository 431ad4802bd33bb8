"""Seeded models of every format, each with the prediction function that its owner would call."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import tabprobe

CATEGORY = "job"
SKLEARN_ESTIMATORS = {
    "tree": lambda: DecisionTreeClassifier(max_depth=5, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=4, learning_rate=1, random_state=0),
    "linear": LogisticRegression,
}
BOOSTERS = {
    "xgboost": lambda: XGBClassifier(n_estimators=4, max_depth=3, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(
        n_estimators=4, num_leaves=6, learning_rate=0.6, min_child_samples=4, n_jobs=1, verbose=-1
    ),
    "histogram": lambda: HistGradientBoostingClassifier(
        max_iter=3, learning_rate=0.6, max_depth=3, min_samples_leaf=4
    ),
}
ESTIMATORS = SKLEARN_ESTIMATORS | BOOSTERS


@dataclass
class UserModel:
    """A fitted model.

    Args:
        audited: What is passed to `evaluate`.
        predict: Gives the labels for a DataFrame, without tabprobe.
    """

    audited: object
    predict: Callable[[pd.DataFrame], np.ndarray]


def build_pipeline(frame, choose, estimators=ESTIMATORS, get_key=lambda name: name):
    """An unfitted scikit-learn pipeline. `get_key` maps a column name to its selector."""
    name = choose(estimators)
    numeric_steps = choose(["impute", "scale", *["passthrough"] * (name in BOOSTERS)])
    if name == "linear" or numeric_steps == "scale":
        numeric_steps = make_pipeline(SimpleImputer(), StandardScaler())
    elif numeric_steps == "impute" or frame["x"].dtype == object:
        numeric_steps = SimpleImputer()
    encoder = OneHotEncoder(sparse_output=False)
    if choose(["one-hot", "ordinal"]) == "ordinal":
        encoder = OrdinalEncoder()
    branches = [(numeric_steps, [get_key(column) for column in frame if column != CATEGORY])]
    if CATEGORY in frame:
        branches.append((encoder, [get_key(CATEGORY)]))
    return make_pipeline(make_column_transformer(*branches), estimators[name]())


def fit_pipeline(frame, labels, choose, directory):
    model = build_pipeline(frame, choose).fit(frame, labels)
    return UserModel(model, model.predict)


def fit_array_pipeline(frame, labels, choose, directory):
    model = build_pipeline(frame, choose, get_key=frame.columns.get_loc)
    model.fit(frame.to_numpy(), labels)
    return UserModel(model, lambda rows: model.predict(rows.to_numpy()))


def fit_booster(frame, labels, choose, directory):
    model = BOOSTERS[choose(BOOSTERS)]().fit(frame, labels)
    return UserModel(model, model.predict)


def fit_category_encoders(frame, labels, choose, directory):
    library = pytest.importorskip("category_encoders")
    encoder = getattr(library, choose(["OneHotEncoder", "OrdinalEncoder", "TargetEncoder"]))
    return _fit_after_steps([encoder(cols=[CATEGORY])], frame, labels, choose)


def fit_feature_engine(frame, labels, choose, directory):
    library = pytest.importorskip("feature_engine.encoding")
    encoder = getattr(library, choose(["OneHotEncoder", "OrdinalEncoder", "MeanEncoder"]))
    steps = [encoder(variables=[CATEGORY], ignore_format=True)]
    return _fit_after_steps(steps, frame, labels, choose)


def _fit_after_steps(steps, frame, labels, choose):
    estimator = ESTIMATORS[choose(ESTIMATORS)]()
    model = make_pipeline(*steps, SimpleImputer(), StandardScaler(), estimator).fit(frame, labels)
    return UserModel(model, model.predict)


def fit_onnx(frame, labels, choose, directory):
    onnxruntime = pytest.importorskip("onnxruntime")
    skl2onnx = pytest.importorskip("skl2onnx")
    tensor_types = skl2onnx.common.data_types
    dtypes = dict.fromkeys(frame, np.float32)
    input_types = {name: tensor_types.FloatTensorType([None, 1]) for name in frame}
    has_codes = frame[CATEGORY].dtype.kind == "i"
    dtypes[CATEGORY] = np.int64 if has_codes else object
    category_type = tensor_types.Int64TensorType if has_codes else tensor_types.StringTensorType
    input_types[CATEGORY] = category_type([None, 1])
    pipeline = build_pipeline(frame, choose, SKLEARN_ESTIMATORS).fit(frame, labels)
    graph = skl2onnx.convert_sklearn(pipeline, initial_types=list(input_types.items()))
    path = directory / "model.onnx"
    path.write_bytes(graph.SerializeToString())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)

    def predict(rows):
        inputs = {name: rows[[name]].to_numpy(dtype) for name, dtype in dtypes.items()}
        return session.run(None, inputs)[0]

    return UserModel(tabprobe.load_model(path), predict)


def fit_torch(frame, labels, choose, directory):
    """A random hidden layer, with its output layer fitted by logistic regression."""
    torch = pytest.importorskip("torch")
    dtype = choose([torch.float32, torch.float64])

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.tensor(frame.astype(float).mean().to_numpy()))
            self.register_buffer("scale", torch.tensor(frame.astype(float).std().to_numpy()))
            self.hidden = torch.nn.Linear(frame.shape[1], 8)
            self.output = torch.nn.Linear(8, 2)

        def embed(self, inputs):
            return self.hidden(((inputs - self.mean) / self.scale).nan_to_num(2.0)).tanh()

        def forward(self, inputs):
            return self.output(self.embed(inputs))

    def to_tensor(rows):
        return torch.tensor(rows.to_numpy(float), dtype=dtype)

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = Network().to(dtype).eval().requires_grad_(False)
    head = LogisticRegression().fit(network.embed(to_tensor(frame)).numpy(), labels)
    network.output.weight.copy_(torch.tensor(np.vstack([-head.coef_, head.coef_])))
    network.output.bias.copy_(torch.tensor(np.hstack([-head.intercept_, head.intercept_])))
    return UserModel(network, lambda rows: network(to_tensor(rows)).argmax(dim=1).numpy())


def fit_mlflow(frame, labels, choose, directory):
    import mlflow

    path = str(directory / "model")
    mlflow.sklearn.save_model(
        build_pipeline(frame, choose).fit(frame, labels),
        path,
        signature=mlflow.models.infer_signature(frame),
        serialization_format="cloudpickle",
        pip_requirements=[],
    )
    deployed = mlflow.pyfunc.load_model(path)
    return UserModel(tabprobe.load_model(path, allow_pickle=True), deployed.predict)


MODEL_FORMATS = {
    "pipeline": fit_pipeline,
    "array": fit_array_pipeline,
    "booster": fit_booster,
    "category_encoders": fit_category_encoders,
    "feature_engine": fit_feature_engine,
    "onnx": fit_onnx,
    "torch": fit_torch,
    "mlflow": fit_mlflow,
}
NUMERIC_ONLY_FORMATS = ("booster", "torch")
OBJECT_DTYPE_FORMATS = ("pipeline", "array", "torch")
