"""Sending the waiting queries of many rows to a model together, for one that Python must call."""

from itertools import count
from math import isqrt

import numpy as np
from greenlet import getcurrent, greenlet

from tabprobe.base.compiled import compiled
from tabprobe.base.hooks import PythonHook
from tabprobe.base.struct import Ints, Struct
from tabprobe.base.waiting import pauses_end_when
from tabprobe.models.backends.queries import Queries, Responder
from tabprobe.models.classifier import NO_LABEL
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.problem import Problem
from tabprobe.runner.answers import Answers, Sample, checksum
from tabprobe.runner.worklist import Worklist

MAX_CELLS_IN_FLIGHT = 2**23
MAX_ROWS_IN_FLIGHT = 512
MIN_ROOM = 256
MIN_BATCH, MAX_BATCH = 32, 4096
MIN_CALLS = 200
SAMPLE_ROWS = 8


def rows_in_flight(problem: Problem) -> int:
    """The most searches that are under way at once on one thread."""
    return min(len(problem.originals), MAX_ROWS_IN_FLIGHT, _room(problem) // MIN_BATCH)


def _room(problem: Problem) -> int:
    return max(MIN_ROOM, MAX_CELLS_IN_FLIGHT // problem.originals.shape[1])


def run_merged(worklist: Worklist, most: int) -> None:
    """Each search runs in a greenlet, which pauses when it asks and resumes with its labels.

    Args:
        worklist: The rows.
        most: How many of them to have under way at once.
    """
    problem, pause, calls = worklist.problem, PythonHook(getcurrent().switch), count(1)
    # This depends on the whole problem alone, so a search asks the same batches wherever it runs.
    capacity = min(MAX_BATCH, _room(problem) // rows_in_flight(problem))
    oracles = worklist.oracles(capacity, Responder(pause.address))
    waiting: dict[greenlet, Oracle] = {}
    try:
        while True:
            waiting = {search: own for search, own in waiting.items() if not search.dead}
            while len(waiting) < most and (oracle := next(oracles, None)):
                waiting[search := greenlet(worklist.attack)] = oracle
                _start(search, oracle, worklist)
                if search.dead:
                    del waiting[search]
            if not waiting or worklist.stopped:
                return
            merged = MergedQueries.of(list(waiting.values()))
            while all(waiting) and not worklist.stopped:  # A greenlet is true until it ends.
                with pauses_end_when(lambda: worklist.stopped):
                    _answer(merged, worklist, next(calls))
                for search in waiting:
                    search.switch()
    finally:
        if any(waiting):
            worklist.stop()
        for search, oracle in waiting.items():
            while search:
                oracle.channel.queries.labels[:] = NO_LABEL
                search.switch()


def _start(search: greenlet, oracle: Oracle, worklist: Worklist) -> None:
    """Run a search up to its first batch that has no saved answers."""
    search.switch(oracle)
    if transcript := worklist.transcripts.get(oracle.index):
        queries = oracle.channel.queries
        while search and transcript.answer(queries):
            search.switch()
        transcript.position = 0


def _answer(merged: MergedQueries, worklist: Worklist, call: int) -> None:
    """Fill in the answers of every part, in as few calls as the model takes."""
    problem, model, start = worklist.problem, worklist.problem.model, 0
    room = model.rows_per_call
    if worklist.keeps_answers:  # A stop loses the call under way, so none may hold much of the run.
        room = min(room, len(problem.originals) * max(1, problem.budget // MIN_CALLS))
    while start < len(merged.parts):
        stop, batch, query_ids = merged.gather(start, room)
        cuts = merged.cuts(start, stop)
        if merged.is_scored(start, stop):
            labels, outputs = model.answers(batch.T, query_ids, cuts)
        else:
            labels, outputs = model.labels(batch.T, query_ids, cuts), np.empty((len(query_ids), 0))
        labels = np.require(labels, np.int64, ["C", "W"])
        merged.scatter(start, stop, labels, np.array(outputs.T, float, order="C"))
        if worklist.keeps_answers:
            worklist.report(Answers(merged.describe(start, stop), labels.astype(np.int32), outputs))
            if not start and isqrt(call) ** 2 == call and model.opaque:  # ever more rarely
                few = slice(None, None, -(-len(labels) // SAMPLE_ROWS))
                worklist.report(Sample(batch.T[few].copy(), query_ids[few], cuts[few], labels[few]))
        start = stop


class MergedQueries(Struct):
    """The queries of all paused searches.

    Attributes:
        parts: Those of each search.
        owners: The position of each search's row.
    """

    parts: tuple[Queries, ...]
    owners: Ints

    @classmethod
    def of(cls, oracles: list[Oracle]) -> MergedQueries:
        """For the searches behind these oracles."""
        parts = tuple(oracle.channel.queries for oracle in oracles)
        return cls(parts=parts, owners=np.array([oracle.index for oracle in oracles]))

    @compiled
    def gather(self, start: int, room: int) -> tuple[int, np.ndarray, np.ndarray]:
        """From `start` on, as many parts as fit: where they end, their rows, and each row's id."""
        parts = self.parts
        stop, count = start + 1, parts[start].count
        while stop < len(parts) and count + parts[stop].count <= room:
            stop, count = stop + 1, count + parts[stop].count
        batch, query_ids = np.empty((parts[start].width, count)), np.empty(count, np.int64)
        first = 0
        for part in parts[start:stop]:
            own = part.batch(part.count)
            for j in range(len(own)):
                source, target = own[j], batch[j, first:]
                for i in range(len(source)):
                    target[i] = source[i]
            for i in range(part.count):
                query_ids[first + i] = part.first_id + i
            first += part.count
        return stop, batch, query_ids

    @compiled
    def cuts(self, start: int, stop: int) -> np.ndarray:
        """For each of the rows that `gather` gave, the cuts of its own search."""
        parts, first = self.parts[start:stop], 0
        cuts = np.empty((sum([part.count for part in parts]), len(parts[0].cuts)))
        for part in parts:
            for k, cut in enumerate(part.cuts):
                cuts[first : first + part.count, k] = cut
            first += part.count
        return cuts

    @compiled
    def is_scored(self, start: int, stop: int) -> bool:
        """Whether any of the parts from `start` to `stop` wants scores."""
        scored = False
        for part in self.parts[start:stop]:
            scored |= part.scored
        return scored

    @compiled
    def scatter(self, start: int, stop: int, labels: np.ndarray, outputs: np.ndarray) -> None:
        """Hand the answers for what `gather` gave back to their parts."""
        first = 0
        for part in self.parts[start:stop]:
            for i in range(part.count):
                part.labels[i] = labels[first + i]
            part.keep_outputs(outputs, first)
            first += part.count

    @compiled
    def describe(self, start: int, stop: int) -> np.ndarray:
        """The `batches` of the Answers to what `gather` gave."""
        batches = np.empty((stop - start, 4), np.int32)
        for i in range(start, stop):
            part, line = self.parts[i], batches[i - start]
            line[0], line[1], line[2] = self.owners[i], part.first_id, part.count
            line[3] = checksum(part)
        return batches
