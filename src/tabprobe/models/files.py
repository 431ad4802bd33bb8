"""Loading a user's model from a file, from MLflow, or by name."""

import re
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from tabprobe.base.errors import InputError, blamed_on
from tabprobe.models.loading.file_types import KERAS_ADVICE
from tabprobe.models.loading.formats import read_model_file
from tabprobe.models.loading.mlflow_models import MLMODEL, download_model, load_mlflow_model
from tabprobe.models.loading.xgboost_models import trained_with

HUB = "hf://"


def supplied_model(settings: Mapping[str, Any], tracking_uri: str) -> Any:
    """The model that the settings of `model=file` describe.

    Args:
        settings: Those of `conf/model/file.yaml`.
        tracking_uri: The MLflow store in which to look up a URI.
    """
    model = load_model(str(settings["path"]), settings["allow_pickle"], tracking_uri)
    levels, missing = settings.get("levels") or None, settings.get("missing")
    return model if levels is None and missing is None else trained_with(model, levels, missing)


def load_model(
    path: str | Path, allow_pickle: bool = False, tracking_uri: str | None = None
) -> Any:
    """A saved model, in a form that `evaluate` takes.

    Args:
        path: A model file, an MLflow model's URI or folder, `module:function`, or a pretrained
            image classifier as `hf://OWNER/NAME` or as a folder.
        allow_pickle: Whether to load formats that run code.
        tracking_uri: The MLflow store in which to look up a URI.
    """
    path, file = str(path), Path(path).expanduser()
    with blamed_on(f"cannot load the model {path}"):
        if path.startswith(("runs:/", "models:/")):
            file = download_model(path, tracking_uri)
        if path.startswith(HUB):
            return _pretrained(path.removeprefix(HUB), allow_pickle)
        if file.name == MLMODEL and file.is_file():
            file = file.parent
        if file.is_dir():
            return _load_directory(file, allow_pickle)
        if file.is_file():
            return read_model_file(file, allow_pickle)
        if re.fullmatch(r"[\w.]+:[\w.]+", path):
            return resolve_name(path)
    raise InputError(f"there is no model file {path}")


def _pretrained(name: str, allow_pickle: bool) -> Any:
    from tabprobe.models.loading.pretrained import load_pretrained

    return load_pretrained(name, allow_pickle)


def _load_directory(directory: Path, allow_pickle: bool) -> Any:
    if (directory / MLMODEL).is_file():
        return load_mlflow_model(directory, allow_pickle)
    if (directory / "saved_model.pb").is_file() or (directory / "model.weights.h5").is_file():
        raise InputError(
            f"{directory} is a TensorFlow or Keras model, which is not supported; {KERAS_ADVICE}"
        )
    if (directory / "config.json").is_file():
        return _pretrained(str(directory), allow_pickle)
    candidates = [
        *(path.parent for path in directory.glob(f"*/{MLMODEL}")),
        *directory.glob("model.*"),
    ]
    hint = f"; did you mean {min(candidates)}?" if candidates else ""
    raise InputError(f"{directory} is a directory without an {MLMODEL} file{hint}")


def _load_pyfunc(path: str) -> Any:
    """MLflow's way in to the networks that runs log."""
    return read_model_file(Path(path), allow_pickle=False)
