"""A reader for each format of model file. None runs code from a file unless it is allowed to."""

import json
import re
import zipfile
from codecs import BOM_UTF8
from importlib import import_module
from pathlib import Path
from typing import Any

from tabprobe.base.errors import InputError, listed
from tabprobe.base.skops_files import load_trusted
from tabprobe.models.loading.file_types import detect_file_type
from tabprobe.models.loading.onnx_graph import Onnx, Session
from tabprobe.models.loading.xgboost_models import gives_raw_margins, objective

# torch.save's non-zip format starts with a pickle of this number.
LEGACY_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
NO_NETWORK = "holds weights without their network; save it with torch.export"


def refuse_code(path: Path, allow_pickle: bool, what: str = "is a pickle") -> None:
    """Raises an InputError unless the user trusts a file whose loading runs code.

    Args:
        path: The file.
        allow_pickle: Whether the user trusts it.
        what: What about the file runs code, for the message.
    """
    if not allow_pickle:
        raise InputError(
            f"{path} {what}, and loading it runs code; if you trust it, set model.allow_pickle=true"
        )


def import_extra(module: str, extra: str) -> Any:
    """Import `module`, or raise an InputError that names the `extra` which installs it."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"this model needs {module}: install tabprobe with its `{extra}` extra"
        ) from None


def read_model_file(path: Path, allow_pickle: bool) -> Any:
    """The model in a file. The format is told by content, as one suffix serves many.

    Args:
        path: The file.
        allow_pickle: Whether to load formats that run code.
    """
    match file_type := detect_file_type(path):
        case "xgboost":
            return _from_xgboost(path)
        case "lightgbm":
            return _from_lightgbm(path)
        case "catboost" | "catboost_json":
            return _from_catboost(path, "cbm" if file_type == "catboost" else "json")
        case "onnx":
            import_extra("onnxruntime", "onnx")
            import_extra("onnx", "onnx")
            return Onnx(Session(path.read_bytes(), path.resolve().parent))
        case "skops":
            return _restore_sklearn_config(_read_skops(path, allow_pickle))
        case "network":
            from tabprobe.models.training.neural_classifier import NeuralClassifier

            return NeuralClassifier.load(path)
        case "torch_export":
            refuse_code(path, allow_pickle, "is a torch.export archive, which stores Python source")
            from tabprobe.models.loading.torch_exports import ExportedModule

            return ExportedModule(path.read_bytes())
        case "torch_pickle":
            return _read_torch_pickle(path, allow_pickle)
        case "pickle":
            refuse_code(path, allow_pickle)
            from tabprobe.models.loading.pickles import load_pickle

            model = load_pickle(path)
            if isinstance(model, int) and model == LEGACY_TORCH_MAGIC:
                return _load_torch_module(path)
            return _restore_sklearn_config(model)


def read_xgboost_booster(path: Path) -> Any:
    """Return the Booster in an XGBoost JSON or UBJSON file, with all of its trees."""
    import xgboost

    return xgboost.Booster(model_file=_read_xgboost_bytes(path))


def _read_xgboost_bytes(path: Path) -> bytearray:
    contents = path.read_bytes().removeprefix(BOM_UTF8).strip()
    if not contents.endswith(b"}"):
        raise InputError(f"the XGBoost model {path} is truncated")
    # XGBoost tells JSON from UBJSON by the second byte, so it misreads an indented file.
    return bytearray(re.sub(rb"^\{\s+", b"{", contents, count=1))


def _from_catboost(path: Path, file_format: str) -> Any:
    catboost = import_extra("catboost", "catboost")
    classifier = catboost.CatBoostClassifier().load_model(path, file_format)
    if len(classifier.classes_):
        return classifier
    return catboost.CatBoostRegressor().load_model(path, file_format)


def _from_lightgbm(path: Path) -> Any:
    """LightGBM aborts the process if a tree is not where the header's sizes put it."""
    text = path.read_text(encoding="utf-8-sig")
    if "\nend of trees" not in text:
        raise InputError(f"the LightGBM model {path} is cut short")
    unsized = re.sub(r"^tree_sizes=.*\n", "", text, count=1, flags=re.M)
    return import_module("lightgbm").Booster(model_str=unsized)


def _from_xgboost(path: Path) -> Any:
    import xgboost

    booster = read_xgboost_booster(path)
    saved_by = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    is_raw = gives_raw_margins(booster)
    # Only a wrapper stops at the best iteration, and cuts a raw margin where it did in training.
    if not hasattr(booster, "best_iteration") and not (is_raw and saved_by == "classifier"):
        return booster
    classifies = objective(booster).startswith(("binary:", "multi:")) and not is_raw
    classifies = saved_by == "classifier" if saved_by else classifies
    wrapper = xgboost.XGBClassifier() if classifies else xgboost.XGBRegressor()
    wrapper.load_model(_read_xgboost_bytes(path))
    wrapper.missing_is_known = False
    return wrapper


def _restore_sklearn_config(model: Any) -> Any:
    from tabprobe.models.loading.transform_output import restore_transform_output

    return restore_transform_output(model)


def _read_skops(path: Path, allow_pickle: bool) -> Any:
    def reject_types(names: list[str]) -> None:
        refuse_code(path, False, f"holds {listed(names, 3)}")

    return load_trusted(path.read_bytes(), None if allow_pickle else reject_types)


def _read_torch_pickle(path: Path, allow_pickle: bool) -> Any:
    import torch

    with zipfile.ZipFile(path) as archive:
        is_torchscript = any(name.endswith("/constants.pkl") for name in archive.namelist())
    if is_torchscript or torch.serialization.get_unsafe_globals_in_checkpoint(path):
        refuse_code(
            path, allow_pickle, "is a TorchScript archive" if is_torchscript else "is a pickle"
        )
        return _load_torch_module(path)
    raise InputError(f"{path} {NO_NETWORK}")


def _load_torch_module(path: Path) -> Any:
    import torch

    module = torch.load(path, "cpu", weights_only=False)
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"{path} {NO_NETWORK}")
    return module
