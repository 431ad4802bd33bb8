"""numba's cache of machine code, such that a damaged, full or read-only one only costs time."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import caching
from numba.misc.appdirs import user_cache_dir

from tabprobe.base import clock

MAX_WAIT_SECONDS = 120


class Locator(caching.UserProvidedCacheLocator):
    """Accepts a folder that cannot be written to, since it may hold code already."""

    def ensure_cache_path(self) -> None:
        """The folder is made when there is something to save."""

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        """The folder is named after the code, so a moved or copied project can use it too."""
        return ""


class _Files(caching.IndexDataCacheFile):
    """A file that cannot be read counts as absent, and one that cannot be written is left out."""

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            return super().load(key)
        return None

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):
            Path(self._cache_path).mkdir(parents=True, exist_ok=True)
            super().save(key, data)


@contextmanager
def kept_in(source: Path, name: str) -> Iterator[None]:
    """Set where the functions that are decorated in this block keep their code.

    Args:
        source: The file that defines them.
        name: The name of their cache's folder.
    """
    # The cache holds pickles, so a .numba_config.yaml in the working folder may not place it.
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or _default_root(source.parent))
    with ExitStack() as restore:
        for owner, setting, value in (
            (numba.config, "CACHE_DIR", str(root / name)),
            (numba.config, "CACHE_LOCATOR_CLASSES", f"{__name__}.Locator"),
            (caching, "IndexDataCacheFile", _Files),
        ):
            restore.callback(setattr, owner, setting, getattr(owner, setting))
            setattr(owner, setting, value)
        yield


def is_worth_filling(dispatcher: Any) -> bool:
    """Whether a function has no code in its cache yet, and some could be saved there."""
    folder = dispatcher.stats.cache_path
    is_empty = bool(folder) and not dispatcher._cache._cache_file._load_index()
    return is_empty and _is_writable(Path(folder).absolute())


@contextmanager
def one_compiler_at_a_time(dispatcher: Any) -> Iterator[None]:
    """Wait for any other process that is compiling this function, so that its code can be used."""
    with ExitStack() as held:
        with suppress(OSError):  # Its Timeout is one too.
            if not dispatcher.is_compiling and is_worth_filling(dispatcher):
                lock = FileLock(Path(dispatcher.stats.cache_path, f"{dispatcher.__name__}.lock"))
                with clock.stopped():
                    held.enter_context(lock.acquire(MAX_WAIT_SECONDS))
        yield


@cache
def _default_root(package: Path) -> Path:
    """Beside the bytecode, unless only the user's own cache folder can be written to."""
    beside = package / "__pycache__"
    return next(filter(_is_writable, (beside, Path(user_cache_dir("tabprobe")))), beside)


def _is_writable(folder: Path) -> bool:
    nearest = next((path for path in (folder, *folder.parents) if os.access(path, os.F_OK)), folder)
    return folder.is_absolute() and os.access(nearest, os.W_OK)
