"""Saving a trained or hardened model in its library's own format."""

from pathlib import Path
from typing import Any

from tabprobe.base.errors import blamed_on
from tabprobe.base.plain import NotSavable
from tabprobe.base.skops_files import skops_io
from tabprobe.models.inspection.inputs import booster_of, library_of

EXPORTED_NETWORK = "network.pt2"
MODEL_FILES = tuple(f"model.{suffix}" for suffix in ("npz", "ubj", "cbm", "txt", "skops", "pkl"))
SAVED_LIBRARIES = ("tabprobe", "xgboost", "catboost", "lightgbm", "sklearn")


def save_model(model: Any, folder: Path) -> Path:
    """Save `model` in `folder`, and give the file that `load_model` reads.

    It is a pickle only for an estimator of the user's own that skops cannot hold.
    """
    library = library_of(model)
    if library == "tabprobe":
        model.save(path := folder / "model.npz")
        model.export(folder / EXPORTED_NETWORK)
    elif library in ("xgboost", "catboost"):
        model.save_model(path := folder / ("model.ubj" if library == "xgboost" else "model.cbm"))
    elif library == "lightgbm":
        booster_of(model).save_model(path := folder / "model.txt")
    else:
        path = _save_estimator(model, folder)
    return path


def save_hardened(model: Any, folder: Path) -> list[Path]:
    """Save `model` in `folder` in each form that a user's code may expect, and give the files.

    A boosting library's own file loses the estimator round the booster, so that is saved too.
    """
    path = save_model(model, folder)
    if path.suffix == ".npz":
        return [path, folder / EXPORTED_NETWORK]
    is_wrapped = library_of(model) in ("xgboost", "lightgbm") and hasattr(model, "get_params")
    return [_save_estimator(model, folder), path] if is_wrapped else [path]


def _save_estimator(model: Any, folder: Path) -> Path:
    if contents := _as_skops(model):
        (path := folder / "model.skops").write_bytes(contents)
        return path
    import cloudpickle

    with blamed_on("it cannot be pickled", NotSavable):
        contents = cloudpickle.dumps(model)
    (path := folder / "model.pkl").write_bytes(contents)
    return path


def _as_skops(model: Any) -> bytes | None:
    """skops also writes some things that it cannot read back, such as a lambda."""
    try:
        contents = skops_io().dumps(model)
        skops_io().loads(contents, trusted=skops_io().get_untrusted_types(data=contents))
    except Exception:  # It passes on whatever an object's own methods raise.
        return None
    return bytes(contents)
