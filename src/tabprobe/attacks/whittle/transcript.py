"""The latest queries of one row's search, with their answers."""

import numpy as np

from tabprobe.base.compiled import internal
from tabprobe.base.struct import Floats, Ints, Matrix, Struct

MAX_ROWS = 512
MAX_CELLS = 2**17
HASHES = 2**13


class Transcript(Struct):
    """A ring in which query number i lies at i modulo its length.

    Attributes:
        rows: The valid rows that were asked about.
        answers: Their `Sparsifier.answer`.
        totals: Their `Sparsifier.total`.
        count: How many queries were ever added.
        hashes: A table of the hashes of rows that were proposed before.
    """

    rows: Matrix
    answers: Floats
    totals: Floats
    count: int = 0
    hashes: Ints

    @classmethod
    def empty(cls, width: int) -> Transcript:
        """For rows of so many columns."""
        length = min(MAX_ROWS, max(64, MAX_CELLS // width))
        return cls(
            rows=np.empty((length, width)),
            answers=np.empty(length),
            totals=np.empty(length),
            hashes=np.zeros(HASHES, int),
        )

    @internal
    def add(self, row: np.ndarray, answer: float, total: float) -> None:
        """Keep a query in place of the oldest."""
        slot = self.count % len(self.answers)
        kept = self.rows[slot]
        for j in range(len(row)):
            kept[j] = row[j]
        self.answers[slot], self.totals[slot] = answer, total
        self.count += 1

    @internal
    def latest(self, count: int, most: float) -> Ints:
        """Where the last `count` queries with a total of at most `most` lie, oldest first."""
        slots, length = np.empty(count, np.int64), len(self.answers)
        for i in range(self.count - 1, max(0, self.count - length) - 1, -1):
            if count and self.totals[i % length] <= most:
                slots[count - 1], count = i % length, count - 1
        return slots[count:]
