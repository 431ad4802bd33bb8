"""A clock that stands still while numba compiles, so a first run is timed like any other."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from numba.core import event

from tabprobe.base import progress


class _Clock(event.Listener):
    """Also tells the user why nothing moves. numba compiles on one thread at a time."""

    def __init__(self) -> None:
        self.depth, self.bars = 0, ExitStack()
        self.read: Callable[[], float] = time.perf_counter  # swapped whole, as any thread reads

    def on_start(self, _: event.Event | None) -> None:
        if not self.depth:
            stopped_at = self.read()
            self.read = lambda: stopped_at
            self.bars.enter_context(progress.bar("Compiling, once per installation"))
        self.depth += 1

    def on_end(self, _: event.Event | None) -> None:
        self.depth -= 1
        if not self.depth:
            self.bars.close()
            behind = time.perf_counter() - self.read()
            self.read = lambda: time.perf_counter() - behind


_clock = _Clock()
event.register("numba:compile", _clock)


@contextmanager
def stopped() -> Iterator[None]:
    """Count the block as compiling. The caller must hold numba's lock."""
    _clock.on_start(None)
    try:
        yield
    finally:
        _clock.on_end(None)


def working_seconds() -> float:
    return _clock.read()
