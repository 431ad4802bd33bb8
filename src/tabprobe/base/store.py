"""Reuse of prepared data, trained models and fitted detectors, by fingerprint."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from tabprobe.base.plain import NotSavable, load_plain, save_plain
from tabprobe.base.sources import package_digest

ABSENT: Any = object()
LIBRARIES = ("numpy", "pandas", "scikit-learn", "torch", "lightgbm", "treelite")


@cache
def software() -> tuple[str, ...]:
    """The code that shapes a stored object: ours, and the libraries' versions."""
    return (package_digest(), *map(version, (*LIBRARIES, "xgboost")))


def fingerprint(*parts: object) -> str:
    """A digest of tables, arrays and anything else whose `repr` says all about it."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, pd.DataFrame | pd.Series):
            digest.update(repr(list(pd.DataFrame(part).dtypes.astype(str).items())).encode())
            part = pd.util.hash_pandas_object(part).to_numpy()
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()[:20]


def content_digest(path: Path) -> str:
    """Of a file, or of all those in a folder."""
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
        digest.update(str(file.relative_to(path)).encode())
        with file.open("rb") as contents:
            digest.update(hashlib.file_digest(contents, "sha256").digest())
    return digest.hexdigest()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a scratch path that becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@dataclass(frozen=True)
class Store:
    """Keeps objects in files that run no code when they are loaded.

    Args:
        cache: The folder to keep them in. Without one, nothing is kept.
        published: The outputs of the `prepare` and `train` tasks, which DVC versions.
    """

    cache: Path | None = None
    published: Path | None = None

    def get[T](
        self, name: str, key: tuple[object, ...], build: Callable[[], T], *, publish: bool = False
    ) -> T:
        """The stored object, or else a new one. One that has no plain form is built each time.

        Args:
            name: The subfolder for objects of this kind.
            key: All that shapes the object, to be fingerprinted.
            build: Makes the object.
            publish: Whether to keep it in `published` too.
        """
        if self.cache is None:
            return build()
        file = Path(name, f"{fingerprint(*key, software())}.npz")
        cached = self.cache / file
        published = (self.published or self.cache) / file
        if (value := _load(published)) is not ABSENT:
            return value
        # A cache that is full or read-only must not end a run, which can do without it.
        with ExitStack() as held:
            with suppress(OSError):  # Jobs that want one object wait for the first to build it.
                cached.parent.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(cached.with_suffix(".lock")))
            if (value := _load(cached)) is ABSENT:
                value = build()
                with suppress(OSError):
                    _save(value, cached)
            if publish:
                _save(value, published)
        return value


def _load(path: Path) -> Any:
    """A file that is cut short, corrupt or refused is as good as none."""
    try:
        return load_plain(path)
    except Exception:
        return ABSENT


def _save(value: object, path: Path) -> None:
    with suppress(NotSavable), atomic(path) as scratch:
        save_plain(value, scratch, compressed=False)
