"""Searching rows in worker processes. loky starts them afresh, as a fork would hang OpenMP."""

import gc
import os
import pickle
import signal
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, Self

from joblib.externals import loky
from joblib.externals.loky.backend import get_context

from tabprobe.base.errors import ExecutorError, blamed_on
from tabprobe.base.parallel import wait_for
from tabprobe.runner.ledger import Ledger
from tabprobe.runner.parcel import Parcel
from tabprobe.runner.worker import GRACE_SECONDS, MAX_DEATHS, ONE_THREAD, Task, end_with, tasks_for


def on_processes(ledger: Ledger, parcel: Parcel, workers: int) -> None:
    """Attack the unfinished rows in `workers` processes, and none in this one."""

    def attempt() -> None:
        tasks = tasks_for(ledger, workers)
        with Pool(ledger, parcel, min(workers, len(tasks))) as pool:
            wait_for([pool.receiver, *map(pool.submit, tasks)], until=ledger.is_complete)

    despite_deaths(ledger, attempt)


def despite_deaths(ledger: Ledger, attempt: Callable[[], None]) -> None:
    """loky gives a pool up when one of its workers dies, so `attempt` is made with a new one."""
    deaths = 0
    while not ledger.is_complete():
        finished = len(ledger.records)
        try:
            attempt()
        except loky.BrokenProcessPool as error:
            deaths = 1 if len(ledger.records) > finished else deaths + 1
            if deaths > MAX_DEATHS:
                raise ExecutorError(
                    f"workers died {deaths} times in a row; the model may crash, or memory may be "
                    "short, in which case lower n_jobs"
                ) from error


class Pool:
    """Worker processes that report to a ledger while they work.

    Args:
        ledger: Takes their progress.
        parcel: The problem and the search.
        size: How many processes to start.

    Attributes:
        receiver: Stands for the thread that takes their reports, which may fail to save them.
    """

    def __init__(self, ledger: Ledger, parcel: Parcel, size: int) -> None:
        with blamed_on("cannot start worker processes; use executor=threads", ExecutorError):
            context = get_context("loky")
            self._ours, self._theirs = context.Pipe()
            arguments = parcel, self._theirs, context.Lock(), os.getpid()
            self._executor = loky.ProcessPoolExecutor(
                size, context=context, initializer=_set_up, initargs=arguments, env=ONE_THREAD
            )
        self._running: list[Future[None]] = []
        self._thread = ThreadPoolExecutor(1)
        self.receiver = self._thread.submit(self._receive, ledger)

    def submit(self, task: Task) -> Future[None]:
        self._running.append(future := self._executor.submit(_run, task))
        return future

    def warm_up(self) -> Future[None]:
        """Done once a worker is ready for a task."""
        return self._executor.submit(_run, Task([], {}))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._ours.send_bytes(b"stop")  # No worker reads this, so that all of them see it.
            wait(self._running, GRACE_SECONDS)
        finally:
            self._executor.shutdown(kill_workers=True)
            with suppress(OSError):  # Closing with this unread would discard the last reports.
                self._theirs.recv_bytes()
            self._theirs.close()
            self._thread.shutdown()
            self._ours.close()

    def _receive(self, ledger: Ledger) -> None:
        while True:
            try:
                message = self._ours.recv_bytes()
            except EOFError, OSError:  # All workers are gone, perhaps halfway through a report.
                return
            ledger.add_from_worker(*pickle.loads(message))


_run_here: Callable[[Task], None]


def _set_up(parcel: Parcel, connection: Connection, lock: Any, parent: int) -> None:
    global _run_here
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C does.
    end_with(parent)
    gc.set_threshold(200_000)
    # loky would take the libraries that the first task loads for a leak, and replace the worker.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize

    def send(message: bytes) -> None:
        with lock:
            connection.send_bytes(message)

    _run_here = partial(Task.run, parcel=parcel, send=send, is_cancelled=connection.poll)


def _run(task: Task) -> None:
    _run_here(task)
