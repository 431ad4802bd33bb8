"""Imports from the working folder: only of modules that the user named, and of their helpers.

With the folder on `sys.path`, any library that tries an optional import, such as `import cupy`,
would run a file of that name.
"""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType
from typing import Any

from tabprobe.base import sources

NAMING_KEYS = ("_target_", "estimator", "reader")
# These import on behalf of their caller.
IMPORTERS = ("importlib", "_frozen_importlib", "_frozen_importlib_external", "pkgutil")
# A pickle that is being loaded is running already, and names the user's own classes.
UNPICKLERS = ("pickle", "joblib.numpy_pickle", "torch.serialization", "dill._dill")


def named_code(settings: Mapping[str, Any]) -> list[str]:
    """The dotted names of the classes and functions that a run is told to use.

    Args:
        settings: The run's settings, which come from the command line and its config files.
    """
    path = str(settings["model"].get("path"))
    return sorted({*_names_in(settings), *re.findall(r"^[\w.]+:[\w.]+$", path)})


def _names_in(value: Any, key: object = None) -> Iterator[str]:
    if isinstance(value, Mapping):
        for inner_key, inner in value.items():
            yield from _names_in(inner, inner_key)
    elif isinstance(value, list):
        for inner in value:
            yield from _names_in(inner)
    elif key in NAMING_KEYS and isinstance(value, str):
        yield value


def allow_imports(settings: Mapping[str, Any]) -> None:
    """Let the modules that the settings name be found in the working folder.

    Args:
        settings: The run's settings.
    """
    if settings["model"].get("allow_pickle"):  # The user trusts the model with any code.
        sys.path.append(str(Path.cwd()))
    named = {re.split(r"[.:]", name)[0] for name in named_code(settings)}
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _Finder)]
    sys.meta_path.append(_Finder(Path.cwd(), named))


class _Finder(MetaPathFinder):
    """It comes last, so a file in the folder never stands in for an installed package."""

    def __init__(self, folder: Path, named: set[str]) -> None:
        self.folder, self.named = folder, named

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if path is None and (name in self.named or self._may_import(sys._getframe(1))):
            return PathFinder.find_spec(name, [str(self.folder)])
        return None

    def _may_import(self, frame: FrameType) -> bool:
        """Whether the code that asks for a module is itself the user's."""
        while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in IMPORTERS:
            frame = frame.f_back
        module, file = (frame.f_globals.get(key) or "?" for key in ("__name__", "__file__"))
        if module in (*UNPICKLERS, sources.__name__):  # `sources` reads files, and runs none.
            return True
        home = self.folder / module.split(".")[0]
        return file == f"{home}.py" or home in Path(file).parents
