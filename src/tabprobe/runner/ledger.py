"""What one attack on all rows has done so far, wherever it was done."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from threading import Lock

from tabprobe.oracle.problem import Problem
from tabprobe.runner.answers import Answers, Transcript, transcripts_of
from tabprobe.runner.checkpoint import Checkpoint
from tabprobe.runner.records import Record, Search
from tabprobe.runner.worklist import Progress, Worklist


@dataclass
class Ledger:
    """Collects the records of finished rows from any thread, and passes them on to be saved.

    Args:
        problem: The rows.
        checkpoint: Where to save, if anywhere.
        records: Those of the finished rows, by position.
        on_record: Called for each new one.
        unsaved: Answers that only this object holds, for searches that are about to move.
    """

    problem: Problem
    checkpoint: Checkpoint | None = None
    records: dict[int, Record] = field(default_factory=dict)
    on_record: Callable[[], None] = lambda: None
    unsaved: list[Answers] = field(default_factory=list)
    _lock: Lock = field(default_factory=Lock)

    def is_complete(self) -> bool:
        return len(self.records) == len(self.problem.originals)

    def unfinished(self) -> list[int]:
        """The positions of the rows that have no record."""
        return [row for row in range(len(self.problem.originals)) if row not in self.records]

    def in_order(self) -> list[Record]:
        """The records, in the order of their rows."""
        return [self.records[row] for row in sorted(self.records)]

    def transcripts(self) -> dict[int, Transcript]:
        """By position, the answers that the searches of unfinished rows have had."""
        calls = self.checkpoint.answers() if self.checkpoint else self.unsaved
        return transcripts_of(calls, self.unfinished())

    def worklist(
        self, search: Search, rows: Sequence[int], transcripts: Mapping[int, Transcript]
    ) -> Worklist:
        """For attacking some rows in this process."""
        return Worklist(self.problem, search, rows, self.add, transcripts, bool(self.checkpoint))

    def add(self, progress: Progress) -> None:
        """A row that is done twice, as after the death of a worker, counts once."""
        with self._lock:
            if isinstance(progress, Record):
                if self.records.setdefault(progress.index, progress) is not progress:
                    return
                self.on_record()
            if self.checkpoint:
                self.checkpoint.save(progress)

    def add_from_worker(self, progress: Iterable[Progress], sent: Mapping[str, int]) -> None:
        """Take what another process has done, and the count of rows that it sent to the model."""
        self.problem.model.classifier.tally.add(sent)
        for item in progress:
            self.add(item)
