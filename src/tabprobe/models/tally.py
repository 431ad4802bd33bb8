"""Counting every row that is sent to a user's model, by the stage of the run that sent it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import pandas as pd

STAGES = ("setup", "attack", "detectors", "checks", "report")
RETRIES = "retries"

_lock = Lock()
_reported: ContextVar[Counter[bool] | None] = ContextVar("reported", default=None)


@dataclass(eq=False)
class Tally:
    """The rows that one run has sent to its model. A pickled copy starts from zero.

    Args:
        stage: Which of STAGES is under way.
        counts: The rows so far, by stage. Rows that were sent again are under RETRIES.
    """

    stage: str = STAGES[0]
    counts: Counter[str] = field(default_factory=Counter)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tally, (self.stage,)

    @contextmanager
    def during(self, stage: str) -> Iterator[None]:
        """Put the rows that are sent inside the block down to `stage`."""
        before, self.stage = self.stage, stage
        try:
            yield
        finally:
            self.stage = before

    def add(self, counts: Mapping[str, int]) -> None:
        """Count more rows, such as those that a copy in another process took."""
        with _lock:
            self.counts.update(counts)

    def take(self) -> dict[str, int]:
        """The counts so far, which then start again from zero."""
        with _lock:
            taken, self.counts = dict(self.counts), Counter()
        return taken

    @property
    def metrics(self) -> dict[str, float]:
        parts = {f"rows_sent/{part}": float(self.counts[part]) for part in (*STAGES, RETRIES)}
        return {"rows_sent": sum(parts.values()), **parts}


@dataclass(frozen=True)
class Counted:
    """A function of rows whose calls are counted, whether or not they succeed.

    Args:
        function: Asks the model.
        tally: Where to count.
    """

    function: Callable[[pd.DataFrame], Any]
    tally: Tally

    def __call__(self, frame: pd.DataFrame) -> Any:
        reported: Counter[bool] = Counter()
        token = _reported.set(reported)
        try:
            return self.function(frame)
        finally:
            _reported.reset(token)
            first = reported[False] if reported else len(frame)
            self.tally.add({self.tally.stage: first})  # The stage itself may be RETRIES.
            self.tally.add({RETRIES: reported[True]})


def report_sent(rows: int, again: bool) -> None:
    """Say what really went out in the call under way, which only a remote model's client knows.

    Args:
        rows: The rows of one request, or 0 if it never reached the server.
        again: Whether the server has been sent these rows before.
    """
    if (reported := _reported.get()) is not None:
        reported[again] += rows
