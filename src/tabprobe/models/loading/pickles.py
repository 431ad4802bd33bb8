"""Loading a trusted pickle or joblib file, which older libraries may have saved."""

from pathlib import Path
from typing import Any

from joblib.numpy_pickle import NumpyUnpickler
from joblib.numpy_pickle_utils import _validate_fileobject_and_memmap

from tabprobe.base.sklearn_upgrade import (
    LEGACY_NAMES,
    TREE_CLASS,
    create_tree,
    track_saved_versions,
    upgrade_estimators,
)


class _UpgradingUnpickler(NumpyUnpickler):
    def find_class(self, module: str, name: str) -> Any:
        dotted_name = f"{module}.{name}"
        if dotted_name == TREE_CLASS:
            return create_tree
        if dotted_name in LEGACY_NAMES:
            module, _, name = LEGACY_NAMES[dotted_name].rpartition(".")
        return super().find_class(module, name)


def load_pickle(path: Path) -> Any:
    """Return the object in the file at `path`, which may be compressed. This runs its code."""
    with (
        path.open("rb") as file,
        _validate_fileobject_and_memmap(file, str(path)) as (stream, _),
        track_saved_versions() as versions,
    ):
        model = _UpgradingUnpickler(str(path), stream, ensure_native_byte_order=True).load()
        upgrade_estimators(model, versions)
    return model
