"""How easily is a tabular classifier evaded by realistic edits, and would anyone notice?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tabprobe.base.errors import InputError, ModelError

if TYPE_CHECKING:
    from tabprobe.base.presets import make
    from tabprobe.contract import check_attack, check_detector
    from tabprobe.defenses.guard import load_guard
    from tabprobe.evaluation import evaluate
    from tabprobe.models.backends.http.endpoint import Endpoint
    from tabprobe.models.files import load_model
    from tabprobe.models.loading.xgboost_models import trained_with
    from tabprobe.results.result import Result

__all__ = [
    "Endpoint",
    "InputError",
    "ModelError",
    "Result",
    "check_attack",
    "check_detector",
    "evaluate",
    "load_guard",
    "load_model",
    "make",
    "trained_with",
]

# Imported on first use, so that `import tabprobe` and `--help` stay instant.
_HOMES = {
    "Endpoint": "models.backends.http.endpoint",
    "Result": "results.result",
    "check_attack": "contract",
    "check_detector": "contract",
    "evaluate": "evaluation",
    "load_guard": "defenses.guard",
    "load_model": "models.files",
    "make": "base.presets",
    "trained_with": "models.loading.xgboost_models",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tabprobe' has no attribute {name!r}")
    return getattr(import_module(f"tabprobe.{_HOMES[name]}"), name)
