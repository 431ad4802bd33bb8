"""What a worker does, in a pool of processes or on a Dask cluster, and how rows are dealt to it."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import ceil
from queue import SimpleQueue
from threading import Thread

import cloudpickle
import numpy as np

from tabprobe.runner.answers import Transcript
from tabprobe.runner.ledger import Ledger
from tabprobe.runner.merging import MAX_ROWS_IN_FLIGHT, rows_in_flight
from tabprobe.runner.parcel import Parcel
from tabprobe.runner.threads import on_threads
from tabprobe.runner.worklist import Progress, Worklist

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")} | {
    "VECLIB_MAXIMUM_THREADS": "1"
}
"""The environment of a worker, which has one core to itself."""
TASKS_PER_WORKER = 8
MAX_DEATHS = 3
GRACE_SECONDS = 3
"""How long workers get for their last reports once a run is stopped."""


@dataclass(frozen=True)
class Task:
    """Some rows for one worker.

    Args:
        rows: Their positions.
        transcripts: The answers that their searches have had already.
    """

    rows: list[int]
    transcripts: Mapping[int, Transcript]

    @classmethod
    def of(cls, rows: list[int], transcripts: Mapping[int, Transcript]) -> Task:
        """With only those of `transcripts` that belong to `rows`."""
        return cls(rows, {row: transcripts[row] for row in rows if row in transcripts})

    def run(
        self, parcel: Parcel, send: Callable[[bytes], None], is_cancelled: Callable[[], bool]
    ) -> None:
        """Attack the rows, and report all the while, so that a death loses next to nothing.

        Args:
            parcel: The problem and the search.
            send: Takes the pickled arguments of `Ledger.add_from_worker`.
            is_cancelled: Whether the run has been stopped.
        """
        problem, search = parcel.open()
        done: SimpleQueue[Progress] = SimpleQueue()

        def report() -> bool:
            progress = [done.get() for _ in range(done.qsize())]
            if (sent := problem.model.classifier.tally.take()) or progress:
                send(cloudpickle.dumps((progress, sent)))
            return is_cancelled()

        arguments = self.rows, done.put, self.transcripts, parcel.keeps_answers
        try:
            on_threads(Worklist(problem, search, *arguments), 1, until=report)
        finally:
            report()


def tasks_for(ledger: Ledger, workers: int) -> list[Task]:
    """The unfinished rows, in equal parts.

    Small parts even out the load. But where queries are merged, each part pays for as many calls
    of the model as a search has rounds, so those parts are as large as they can be.
    """
    rows, transcripts, problem = ledger.unfinished(), ledger.transcripts(), ledger.problem
    if problem.model.responder:
        each = max(TASKS_PER_WORKER, ceil(len(rows) / workers / MAX_ROWS_IN_FLIGHT))
    else:
        each = ceil(len(rows) / workers / rows_in_flight(problem))
    parts = np.array_split(rows, min(len(rows), workers * each))
    return [Task.of(part.tolist(), transcripts) for part in parts]


def end_with(parent: int) -> None:
    """End this process once the process `parent` is gone, even if that was killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    Thread(target=watch, daemon=True).start()
