"""A problem and its search, packed for another process, which may be on another machine."""

import copyreg
import io
import pickle
import sys
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pkgutil import resolve_name
from threading import Lock
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
from numba.extending import is_jitted

from tabprobe.base import sources
from tabprobe.base.errors import ExecutorError, blamed_on
from tabprobe.base.pickling import PicklesCode
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Search
from tabprobe.runner.user_modules import UserModules

_opening = Lock()
_this_process = uuid.uuid4().hex


@dataclass(frozen=True)
class Parcel:
    """All that a worker needs besides the positions of its rows. It is never written to a file.

    Args:
        pickled: The problem and the search.
        modules: The user's own modules that they refer to.
        holds_users_code: Whether any of their code is neither ours nor an installed library's.
        keeps_answers: Whether the worker is to report the model's answers.
        version: The digest of tabprobe's code.
        sender: Names the process that packed it.
    """

    pickled: bytes
    modules: UserModules
    holds_users_code: bool
    keeps_answers: bool
    version: str
    sender: str

    @classmethod
    def of(cls, problem: Problem, search: Search, keeps_answers: bool) -> Parcel:
        """Raises InputError for what cannot be pickled."""
        pickler = _Pickler(file := io.BytesIO())
        with blamed_on("the model or the attack cannot be sent to workers; use executor=threads"):
            pickler.dump((problem, search))
        modules = UserModules.of(pickler.modules - {"__main__"})
        is_users = bool(modules.files) or "__main__" in pickler.modules
        version = sources.package_digest()
        return cls(file.getvalue(), modules, is_users, keeps_answers, version, _this_process)

    def open(self) -> tuple[Problem, Search]:
        """The contents, which a process unpacks only once."""
        if self.version != sources.package_digest():
            raise ExecutorError("a worker has another version of tabprobe than this process")
        with _opening, blamed_on("a worker cannot load the model or the attack", ExecutorError):
            if self.sender != _this_process:
                self.modules.install()
            return _unpickled(self.pickled)


_unpickled = lru_cache(maxsize=1)(pickle.loads)


class _Pickler(cloudpickle.Pickler):
    """Notes the modules whose code it meets."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, ModuleType):
            self.modules.add(item.__name__)
        elif isinstance(item, type | FunctionType) or is_jitted(item):
            self.modules.add(item.__module__ or "__main__")
        if is_jitted(item) and (name := _importable_name(item)):
            return resolve_name, (name,)  # A copy would have to be compiled again.
        if isinstance(item, PicklesCode):  # Its own pickling would hide what it holds.
            return copyreg.__newobj__, (type(item),), vars(item), None, None, _set_fields  # type: ignore[attr-defined]
        return super().reducer_override(item)


def _set_fields(item: object, fields: dict[str, Any]) -> None:
    vars(item).update(fields)


def _importable_name(function: Any) -> str | None:
    name = f"{function.__module__}:{function.__qualname__}"
    with suppress(AttributeError, ValueError):
        is_loaded = function.__module__ != "__main__" and function.__module__ in sys.modules
        if is_loaded and resolve_name(name) is function:
            return name
    return None
