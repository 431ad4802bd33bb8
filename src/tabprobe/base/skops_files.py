"""Reading and writing skops files, with an exact list of the types that they may hold."""

import sys
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from tabprobe.base.errors import InputError, listed

# skops imports every package under sklearn, and these would bring in torch and Dask.
SHIMS = tuple(f"sklearn.externals.array_api_compat.{name}" for name in ("torch", "dask"))


@cache
def skops_io() -> Any:
    """The `skops.io` module, imported the quick way."""
    _say_where_ufuncs_live()
    blocked = [name for name in SHIMS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(blocked))  # type: ignore[arg-type]
    try:
        return import_module("skops.io")
    finally:
        for name in blocked:
            del sys.modules[name]


def _say_where_ufuncs_live() -> None:
    """skops would search all loaded modules for each of SciPy's, which takes most of a second."""
    import_module("scipy.special")
    for name in [name for name in sys.modules.copy() if name.startswith("scipy.special")]:
        for key, item in vars(sys.modules[name]).items():
            is_home = isinstance(item, np.ufunc) and item.__name__ == key
            if is_home and not getattr(item, "__module__", None):
                item.__module__ = name


@cache
def trusted_types() -> frozenset[str]:
    """The dotted names that we trust beyond skops's own list of scikit-learn's estimators."""
    by_module = yaml.safe_load(Path(__file__).with_name("skops_types.yaml").read_bytes())
    return frozenset(
        f"{module}.{name}" for module, names in by_module.items() for name in names.split()
    )


def untrusted(types: Iterable[str]) -> list[str]:
    """The names that are not known to be harmless.

    Args:
        types: Dotted names, as `skops.io.get_untrusted_types` gives them.
    """
    return [name for name in types if name not in trusted_types()]


def dump_trusted(estimator: Any) -> bytes | None:
    """The contents of a skops file that `load_trusted` accepts, or None if there can be none.

    Args:
        estimator: Any object with scikit-learn's interface.
    """
    try:
        contents = skops_io().dumps(estimator)
        return None if untrusted(skops_io().get_untrusted_types(data=contents)) else contents
    except Exception:  # skops passes on whatever an object's own methods raise.
        return None


def _raise_untrusted_types(names: list[str]) -> None:
    raise InputError(f"the stored model holds {listed(names, 3)}, which could run code")


def load_trusted(
    contents: bytes, check_types: Callable[[list[str]], None] | None = _raise_untrusted_types
) -> Any:
    """The estimator in a skops file, upgraded if an older scikit-learn saved it.

    Args:
        contents: The file's bytes.
        check_types: Called with the file's untrusted type names, if it has any, and must raise.
            With None, every type is trusted.
    """
    from tabprobe.base.sklearn_upgrade import track_saved_versions, upgrade_estimators
    from tabprobe.base.skops_upgrade import upgrade_archive

    contents, saved_versions = upgrade_archive(contents, keep_distributions=check_types is None)
    with track_saved_versions(saved_versions) as versions:
        type_names = skops_io().get_untrusted_types(data=contents)
        if check_types and (untrusted_names := untrusted(type_names)):
            check_types(untrusted_names)
        estimator = skops_io().loads(contents, trusted=type_names)
        upgrade_estimators(estimator, versions)
    return estimator
