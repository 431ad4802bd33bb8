"""Starting in this process, and calling in worker processes only if the run will be long."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import ceil
from threading import Lock

from tabprobe.base.clock import working_seconds
from tabprobe.base.parallel import on_one_core, wait_for
from tabprobe.runner.answers import Answers
from tabprobe.runner.ledger import Ledger
from tabprobe.runner.merging import rows_in_flight
from tabprobe.runner.parcel import Parcel
from tabprobe.runner.processes import Pool
from tabprobe.runner.records import Record, Search
from tabprobe.runner.threads import on_threads, work
from tabprobe.runner.worker import Task
from tabprobe.runner.worklist import Progress, Worklist

TRIAL_SECONDS = 0.3
START_UP_SECONDS = 2.5
MIN_ROWS = 8
"""The fewest rows that are worth a process."""


class Trial:
    """Attacks rows on one thread, and forecasts from its first moments how long all will take.

    Args:
        ledger: Takes the progress.
        search: The attack on one row.

    Attributes:
        seconds_per_row: The forecast, once there is one.
    """

    def __init__(self, ledger: Ledger, search: Search) -> None:
        own = ledger.worklist(search, ledger.unfinished(), ledger.transcripts())
        self._ledger, self._worklist = ledger, replace(own, report=self._note, keeps_answers=True)
        self._started: float | None = None
        self._queries = 0
        self.seconds_per_row = 0.0

    def run(self, is_worth_moving: Callable[[float], bool]) -> None:
        """To the end, unless the forecast of the seconds that are left `is_worth_moving` for."""
        is_decided = False

        def until() -> bool:
            nonlocal is_decided
            if is_decided or not self.seconds_per_row:
                return False
            is_decided = True
            if is_worth_moving(self.seconds_per_row * len(self._ledger.unfinished())):
                return True
            self._worklist.keeps_answers = bool(self._ledger.checkpoint)
            return False

        on_threads(self._worklist, 1, until)

    def _note(self, progress: Progress) -> None:
        ledger, budget = self._ledger, self._ledger.problem.budget
        ledger.add(progress)
        if isinstance(progress, Answers) and not ledger.checkpoint:
            ledger.unsaved.append(progress)
        if self._started is None:  # Until the first answers, the time goes to loading code.
            self._started = working_seconds()
        elif isinstance(progress, Record):
            self._queries += budget - progress.queries
        elif isinstance(progress, Answers) and not self.seconds_per_row:
            self._queries += len(progress.labels)
            if (seconds := working_seconds() - self._started) > TRIAL_SECONDS:
                self.seconds_per_row = seconds / self._queries * budget


class Dealer:
    """Deals rows to processes such that all end at about the same time, though workers start late.

    Args:
        ledger: Has the unfinished rows.
        processes: How many take part. Number 0 is this one.
        seconds_per_row: A first estimate for one process.
    """

    def __init__(self, ledger: Ledger, processes: int, seconds_per_row: float) -> None:
        self._rows, self._transcripts = ledger.unfinished(), ledger.transcripts()
        self._most, self._seconds_per_row = rows_in_flight(ledger.problem), seconds_per_row
        # Per process, when it began its last task, and the rows of that.
        self._begun = [(working_seconds() + START_UP_SECONDS, 0)] * processes
        self._lock = Lock()

    def tasks(self, process: int) -> Iterator[Task]:
        """The next task is cut when the last is done, and by how long that took."""
        while rows := self._take(process):
            started = working_seconds()
            yield Task.of(rows, self._transcripts)
            self._seconds_per_row = max(1e-9, (working_seconds() - started) / len(rows))

    def stop(self) -> None:
        """Deal no more."""
        with self._lock:
            self._rows = []

    def _take(self, process: int) -> list[int]:
        with self._lock:
            self._begun[process] = (now := working_seconds()), 0
            pace = self._seconds_per_row
            owed = sum(max(0, rows - (now - start) / pace) for start, rows in self._begun)
            share = max(MIN_ROWS, (len(self._rows) + owed) / len(self._begun))
            if share > 0.8 * len(self._rows):  # A small rest would cost as many calls as a large.
                share = max(1, len(self._rows))
            size = ceil(share / ceil(share / self._most))
            rows, self._rows = self._rows[:size], self._rows[size:]
            self._begun[process] = now, len(rows)
            return rows


def share(ledger: Ledger, search: Search, parcel: Parcel, dealer: Dealer, workers: int) -> None:
    """Attack the unfinished rows in this process and in `workers` others."""
    own: list[Worklist] = []

    def work_here() -> None:
        with on_one_core():
            for task in dealer.tasks(0):
                own[:] = [ledger.worklist(search, task.rows, task.transcripts)]
                if not is_over:
                    work(own[0])

    def feed(process: int) -> None:
        pool.warm_up().result()
        for task in dealer.tasks(process):
            pool.submit(task).result()

    is_over = False
    with ThreadPoolExecutor(1 + workers) as threads, Pool(ledger, parcel, workers) as pool:
        try:
            feeders = [threads.submit(feed, process) for process in range(1, 1 + workers)]
            wait_for([pool.receiver, threads.submit(work_here), *feeders], ledger.is_complete)
        finally:
            is_over = True
            dealer.stop()
            for worklist in own:
                worklist.stop()
