"""Loading an MLflow model so that it predicts what `mlflow.pyfunc` would.

For the flavors of the supported libraries, the library's own object is loaded, so that it passes
the same checks as any model file and can be compiled. Any other model is called through MLflow.
"""

import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from tabprobe.base.errors import InputError, listed
from tabprobe.base.pointer_files import validate_not_pointer
from tabprobe.models.backends.linear.compile import is_linear
from tabprobe.models.inspection.inputs import get_fitted_columns, inner_estimators, library_of
from tabprobe.models.inspection.layers import CALIBRATOR, SEARCHES, THRESHOLDS, sklearn_name
from tabprobe.models.loading.file_types import detect_file_type
from tabprobe.models.loading.formats import (
    import_extra,
    read_model_file,
    read_xgboost_booster,
    refuse_code,
)
from tabprobe.models.loading.mlflow_signatures import PyfuncModel, parse_section, parse_signature
from tabprobe.models.loading.onnx_graph import Onnx
from tabprobe.models.signature import ColumnSpec, Signature, set_signature

MLMODEL = "MLmodel"
PYFUNC = "python_function"
OWN_LOADER = "tabprobe.models.files"
NATIVE_FLAVORS = ("sklearn", "xgboost", "lightgbm", "catboost", "onnx", "pytorch")
PATH_KEYS = ("data", "model_data", "pickled_model", "model_path", "python_model")
XGBOOST_BOOSTER = "xgboost.core.Booster"
XGBOOST_CLASSES = (
    XGBOOST_BOOSTER,
    *(f"xgboost.sklearn.XGB{name}" for name in ("Model", "Classifier", "Regressor", "Ranker")),
    *(f"xgboost.sklearn.XGBRF{name}" for name in ("Classifier", "Regressor")),
)
# Besides the linear models, these predict the class with the highest probability.
ARGMAX_ESTIMATORS = (
    *("DecisionTree", "ExtraTree", "RandomForest", "GradientBoosting", "HistGradientBoosting"),
    CALIBRATOR,
)
REGISTRY_VARIABLE = "MLFLOW_REGISTRY_URI"
TRACKING_VARIABLE = "MLFLOW_TRACKING_URI"


def download_model(uri: str, tracking_uri: str | None) -> Path:
    """Return a local path of the artifacts at a `runs:/` or `models:/` URI.

    Args:
        uri: The model's URI.
        tracking_uri: The store to look it up in, or None for the one that MLflow is set to.
    """
    import mlflow

    if tracking_uri is None:
        return Path(mlflow.artifacts.download_artifacts(uri))
    configured_registry = os.environ.get(REGISTRY_VARIABLE)
    try:
        return _download_from_store(uri, tracking_uri, tracking_uri)
    except mlflow.exceptions.MlflowException as error:
        if not configured_registry or error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return _download_from_store(uri, tracking_uri, configured_registry)


def _download_from_store(uri: str, tracking_uri: str, registry_uri: str) -> Path:
    """MLflow resolves `models:/` in its global stores, whichever ones it is passed."""
    import mlflow

    with ExitStack() as stack:
        for name in (TRACKING_VARIABLE, REGISTRY_VARIABLE):
            stack.callback(_restore_variable, name, os.environ.get(name))
        stack.callback(mlflow.set_registry_uri, os.environ.get(REGISTRY_VARIABLE))
        is_set = mlflow.is_tracking_uri_set()
        stack.callback(mlflow.set_tracking_uri, mlflow.get_tracking_uri() if is_set else None)
        mlflow.set_tracking_uri(tracking_uri)
        mlflow.set_registry_uri(registry_uri)
        return Path(mlflow.artifacts.download_artifacts(uri))


def _restore_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def load_mlflow_model(directory: Path, allow_pickle: bool) -> Any:
    """Return the model in an MLflow model directory, with its signature attached.

    Args:
        directory: Holds the MLmodel file.
        allow_pickle: Whether to load formats that run code.
    """
    validate_not_pointer(directory / MLMODEL)
    metadata = yaml.safe_load((directory / MLMODEL).read_bytes())
    flavors = metadata.get("flavors") if isinstance(metadata, dict) else None
    if not isinstance(flavors, dict) or not flavors:
        raise InputError(f"{directory / MLMODEL} lists no `flavors`, so it describes no model")
    _validate_files(directory, flavors)
    loader = flavors.get(PYFUNC, {}).get("loader_module", f"mlflow.{next(iter(flavors))}")
    name = next((name for name in flavors if loader == f"mlflow.{name}"), "")
    parameters = {entry["name"]: entry["default"] for entry in parse_section(metadata, "params")}
    flavor = flavors.get(PYFUNC, {}) | flavors.get(name, {})
    if loader != OWN_LOADER and not _is_native(name, flavor, parameters):
        has_own_code = loader.startswith("mlflow.pyfunc") or not loader.startswith("mlflow.")
        cause = "with its own Python code" if has_own_code else f"that only {loader} can load"
        if not _is_plain_xgboost(name, flavor) or flavors.get(PYFUNC, {}).get("code"):
            refuse_code(directory, allow_pickle, f"is an MLflow model {cause}")
        return PyfuncModel(import_module("mlflow.pyfunc").load_model(str(directory)), metadata)
    if allow_pickle and flavor.get("code"):  # These were logged as `code_paths`.
        sys.path.insert(0, str((directory / flavor["code"]).resolve()))
    path = _get_model_path(directory, flavor)
    if name == "xgboost":
        model = _load_xgboost(path, flavor, parameters, allow_pickle)
    elif name == "catboost" and flavor.get("model_type") == "CatBoost":
        detect_file_type(path)
        model = import_extra("catboost", "catboost").CatBoost()
        model.load_model(path, flavor.get("save_format", "cbm"))
    else:
        model = read_model_file(path, allow_pickle)
    if "proba" in flavor.get("predict_fn", ""):
        model = _decide_by_probability(model)
    return _attach_signature(model, parse_signature(metadata))


def _validate_files(directory: Path, flavors: Mapping[str, Any]) -> None:
    for flavor in flavors.values():
        for name in filter(None, map(flavor.get, PATH_KEYS)):
            if not (directory / name).exists():
                raise InputError(
                    f"the MLflow model {directory} lacks {name}, which {MLMODEL} names"
                )
            if (directory / name).is_file():
                validate_not_pointer(directory / name)


def _is_native(name: str, flavor: Mapping[str, Any], parameters: Mapping[str, Any]) -> bool:
    """Whether the library's object predicts the same, given the signature's default parameters."""
    if name not in NATIVE_FLAVORS:
        return False
    if name == "xgboost":
        supported = {"iteration_range", "validate_features"}
        return _is_plain_xgboost(name, flavor) and parameters.keys() <= supported
    return not (name == "pytorch" and parameters)


def _is_plain_xgboost(name: str, flavor: Mapping[str, Any]) -> bool:
    """Whether MLflow instantiates one of XGBoost's own classes, which runs no stored code."""
    return name == "xgboost" and flavor.get("model_class", XGBOOST_BOOSTER) in XGBOOST_CLASSES


def _get_model_path(directory: Path, flavor: Mapping[str, Any]) -> Path:
    path = directory / next(filter(None, map(flavor.get, PATH_KEYS)))
    if not path.is_dir():
        return path
    names = ("model.pth", "model.pt2")
    if existing := next((path / name for name in names if (path / name).is_file()), None):
        return existing
    raise InputError(f"the MLflow model {directory} lacks one of {listed(names)} in {path.name}")


def _load_xgboost(
    path: Path, flavor: Mapping[str, Any], parameters: Mapping[str, Any], allow_pickle: bool
) -> Any:
    """A Booster predicts with all of its trees, and a wrapper stops at the best iteration."""
    start, stop = parameters.get("iteration_range", (0, 0))
    if flavor.get("model_class", XGBOOST_BOOSTER) != XGBOOST_BOOSTER and not stop:
        model = read_model_file(path, allow_pickle)
    else:
        detect_file_type(path)
        model = read_xgboost_booster(path)
        if start or stop:
            model = model[start : stop or None]
        model.set_attr(best_iteration=None, best_score=None)
    model.missing_is_known = True  # MLflow reads only NaN as missing, whatever training did.
    return model


def _decide_by_probability(model: Any) -> Any:
    """Return a model that predicts the most probable class, since MLflow serves no labels."""
    while sklearn_name(model) in THRESHOLDS:
        model = next(inner_estimators(model))
    if not _predicts_argmax(model):
        vars(model)["predict"] = partial(_predict_most_probable, model)
    return model


def _predicts_argmax(model: Any) -> bool:
    name = sklearn_name(model) or ""
    if name == "Pipeline":
        return _predicts_argmax(model[-1])
    if name in (*SEARCHES, "FrozenEstimator"):
        return _predicts_argmax(next(inner_estimators(model)))
    if library_of(model) == "catboost":
        return len(model.classes_) > 2 or model.get_probability_threshold() == 0.5
    is_booster = library_of(model) in ("xgboost", "lightgbm")
    return is_booster or is_linear(model) or name.startswith(ARGMAX_ESTIMATORS)


def _predict_most_probable(model: Any, inputs: Any) -> np.ndarray:
    return np.asarray(model.classes_)[model.predict_proba(inputs).argmax(axis=1)]


def _attach_signature(model: Any, signature: Signature | None) -> Any:
    """MLflow passes the signature's columns in its order, which some libraries match by name."""
    if signature is None:
        return model
    if isinstance(model, Onnx):  # The graph declares the dtypes, and names several inputs itself.
        has_one_input = len(model.session.inputs) == 1
        return replace(model, columns=tuple(signature.names) or None) if has_one_input else model
    fitted_names = get_fitted_columns(model)
    specs = {spec.name: spec for spec in signature.columns}
    if not _reads_by_index(model) and specs.keys() & set(fitted_names):
        # A ColumnTransformer also accepts a signature without the columns that it drops.
        signature = Signature(
            tuple(specs.get(name, ColumnSpec(name, None)) for name in fitted_names)
        )
    elif fitted_names and len(fitted_names) != len(signature.columns):
        raise InputError(
            f"the MLflow signature has {len(signature.columns)} input columns, but the model was "
            f"fitted on {len(fitted_names)}: {listed(fitted_names)}"
        )
    set_signature(model, signature)
    return model


def _reads_by_index(model: Any) -> bool:
    """LightGBM stores its columns' names, but does not compare them when it predicts."""
    if sklearn_name(model) == "Pipeline":
        return _reads_by_index(model[0])
    return library_of(model) == "lightgbm" or any(map(_reads_by_index, inner_estimators(model)))
