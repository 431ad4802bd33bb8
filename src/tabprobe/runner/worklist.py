"""The rows of one process as its threads see them: to take, to hand back, and to stop."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tabprobe.models.backends.queries import Responder
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.problem import Problem
from tabprobe.runner.answers import Answers, Sample, Transcript
from tabprobe.runner.records import Record, Search

Progress = Record | Answers | Sample


@dataclass
class Worklist:
    """Hands each row to one thread, and can end all searches that are under way.

    Args:
        problem: All rows of the run.
        search: The attack on one row.
        rows: The positions of those to attack here.
        report: Takes what is done, on the thread that did it.
        transcripts: By row position, the answers that a search had before it was stopped.
        keeps_answers: Whether to report the model's answers too, where Python calls it.
        stopped: Whether `stop` was called.
    """

    problem: Problem
    search: Search
    rows: Sequence[int]
    report: Callable[[Progress], None]
    transcripts: Mapping[int, Transcript] = field(default_factory=dict)
    keeps_answers: bool = False
    stopped: bool = False

    def __post_init__(self) -> None:
        self._positions = iter(self.rows)
        self._active: set[Oracle] = set()

    def oracles(self, capacity: int, responder: Responder) -> Iterator[Oracle]:
        """An oracle for each row that no other thread has taken."""
        for index in self._positions:
            oracle = self.problem.oracle(index, capacity, responder)
            self._active.add(oracle)
            if self.stopped:
                return
            yield oracle

    def attack(self, oracle: Oracle) -> None:
        """Search one row. A search that was cut short leaves no record."""
        record = Record.of(oracle, self.search)
        self._active.remove(oracle)
        if not self.stopped:
            self.report(record)

    def stop(self) -> None:
        """A search cannot be unwound through compiled code, so it is run out of budget."""
        self.stopped = True
        for oracle in list(self._active):
            oracle.budget = 0
