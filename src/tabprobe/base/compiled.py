"""The `@compiled` decorator: numba with the project's options and a cache that cannot go stale."""

from annotationlib import Format, get_annotations
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from numba.core.registry import CPUDispatcher

from tabprobe.base import code_cache, sources
from tabprobe.base.callees import Callee, Entry

OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": False,  # Left unset, it would be taken from whichever function calls first.
    "no_cfunc_wrapper": True,
}


def _resolve_annotations[F: Callable[..., Any]](function: F) -> F:
    """Store names that are not defined yet as forward references: numba reads the signature."""
    function.__annotations__ = get_annotations(function, format=Format.FORWARDREF)
    return function


def cached(function: Callable[..., Any], **options: Any) -> CPUDispatcher:
    """Compile a function on first use, keeping the machine code beside the module's bytecode.

    numba watches only a function's own file, but copies into it the functions that it calls. So
    the cache's folder is named after all the code that can end up in it.

    Args:
        function: The function to compile.
        options: numba's options, where they differ from OPTIONS.
    """
    # A user's function may print, which a Callee cannot.
    kind = Entry if function.__module__.startswith("tabprobe.") else CPUDispatcher
    dispatcher = kind(_resolve_annotations(function), {}, OPTIONS | options)
    source = Path(function.__code__.co_filename)
    if source.is_file():  # It is not for what is typed into a notebook or a prompt.
        name = f"{source.stem}-{sources.module_digest(function.__module__)}"
        with code_cache.kept_in(source, name):
            dispatcher.enable_caching()
    return dispatcher


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile a function, which both Python and compiled code can then call."""
    return cast(F, cached(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Like `compiled`, but always inlined into compiled callers, which saves passing arrays."""
    return cast(F, cached(function, forceinline=True))


def vectorised[F: Callable[..., Any]](function: F) -> F:
    """Like `compiled`, but free to reorder sums. The inputs must hold no NaN."""
    return cast(F, cached(function, fastmath=True))


def internal[F: Callable[..., Any]](function: F) -> F:
    """Like `compiled`, for a function that only compiled code calls."""
    return cast(F, Callee(_resolve_annotations(function), {}, OPTIONS))


def internal_vectorised[F: Callable[..., Any]](function: F) -> F:
    """Both `internal` and `vectorised`."""
    return cast(F, Callee(_resolve_annotations(function), {}, OPTIONS | {"fastmath": True}))
