"""Compiling on a second core. numba has one lock for all threads, so that takes a second process.

The process leaves its machine code in the cache. If it fails or is late, only time is lost.
"""

import gc
import inspect
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pkgutil import resolve_name
from threading import Thread
from typing import Any

from tabprobe.base.code_cache import is_worth_filling


@cache  # This also keeps the process's pipe open.
def compile_elsewhere(*functions: Any) -> subprocess.Popen[bytes] | None:
    """Start to compile those of the functions that are not in the cache yet, in the order given.

    Args:
        functions: The package's own `@compiled` functions, whose arguments are all Structs.
    """
    names = [f"{own.__module__}:{own.__name__}" for own in functions if is_worth_filling(own)]
    with suppress(OSError):
        if names and sys.executable:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *names],  # -P leaves out the working folder.
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
    return None


def _end_with_the_parent() -> None:
    """The system closes the pipe, however the parent ends."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    gc.set_threshold(1_000_000)  # numba makes millions of objects, and scanning them is slow.
    Thread(target=_end_with_the_parent, daemon=True).start()
    for function in map(resolve_name, sys.argv[1:]):
        arguments = inspect.signature(function.py_func).parameters.values()
        function.compile(tuple(argument.annotation.numba_type for argument in arguments))
