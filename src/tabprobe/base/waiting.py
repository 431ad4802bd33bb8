"""Waits that end when the run does. Ctrl-C reaches only the main thread."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar

from tabprobe.base.parallel import TICK_SECONDS

_is_stopped: ContextVar[Callable[[], bool]] = ContextVar("is_stopped", default=lambda: False)


@contextmanager
def pauses_end_when(is_stopped: Callable[[], bool]) -> Iterator[None]:
    """Make this thread's pauses in the block raise CancelledError once `is_stopped` is true."""
    token = _is_stopped.set(is_stopped)
    try:
        yield
    finally:
        _is_stopped.reset(token)


def pause(seconds: float) -> None:
    """Sleep for so many `seconds`, unless the run is stopped first."""
    end = time.monotonic() + seconds
    while not _is_stopped.get()():
        if (left := end - time.monotonic()) <= 0:
            return
        time.sleep(min(left, TICK_SECONDS))
    raise CancelledError
