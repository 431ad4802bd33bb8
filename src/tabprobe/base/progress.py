"""Progress bars. They draw only inside `shown()`, so the Python API stays silent."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

_is_shown = ContextVar("is_shown", default=False)
_display = Progress(
    *Progress.get_default_columns(),
    MofNCompleteColumn(),
    console=Console(stderr=True),
    transient=True,
)


@contextmanager
def shown() -> Iterator[None]:
    token = _is_shown.set(True)
    try:
        with _display if _display.console.is_terminal else nullcontext():
            yield
    finally:
        _is_shown.reset(token)


def announce(text: str) -> None:
    """Say what is about to happen: to the `tabprobe` logger, and inside `shown()` on a line."""
    logging.getLogger("tabprobe").info(text)
    if _is_shown.get():
        print(text, flush=True)


@contextmanager
def bar(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Yields a function to call after each finished item."""
    task = _display.add_task(escape(description), total=total)
    try:
        yield lambda: _display.advance(task)
    finally:
        _display.remove_task(task)


def track[T](items: Sequence[T], description: str) -> Iterator[T]:
    with bar(description, len(items)) as advance:
        for item in items:
            yield item
            advance()
