"""The model's answers to searches under way, which bring a stopped search back to where it was."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tabprobe.base.compiled import compiled, internal
from tabprobe.base.struct import Ints, Matrix, Struct
from tabprobe.models.backends.queries import Queries


@dataclass(frozen=True)
class Answers:
    """What one call of the model answered. It holds no value of any row.

    Args:
        batches: A line for each search that asked: its row's position, the id of its first query,
            the number of its queries, and their checksum.
        labels: The answers to all those queries, in order.
        outputs: A line for each query, of what the back end computed. It has no columns unless
            one of the searches saw scores.
    """

    batches: np.ndarray
    labels: np.ndarray
    outputs: np.ndarray


@dataclass(frozen=True)
class Sample:
    """A few queries with their answers, by which to tell later whether a model is the same.

    Args:
        rows: The rows that were asked about.
        query_ids: Their ids.
        cuts: The edges of their ranges, where the model gives one score.
        labels: The answers.
    """

    rows: np.ndarray
    query_ids: np.ndarray
    cuts: np.ndarray
    labels: np.ndarray


class Transcript(Struct):
    """The saved answers to one search. The first four attributes have an entry for each batch.

    Attributes:
        first_ids: The id of its first query, in rising order.
        counts: The number of its queries.
        checksums: That of its queries.
        starts: Where its answers begin in `labels`.
        labels: The answers.
        outputs: An (outputs, answers) array of what the back end computed, where that was kept.
        position: The next batch.
    """

    first_ids: Ints
    counts: Ints
    checksums: Ints
    starts: Ints
    labels: Ints
    outputs: Matrix
    position: int = 0

    @compiled
    def answer(self, queries: Queries) -> bool:
        """Fill in the answers, if these are the very queries that were asked at this point."""
        i = self.position
        if i == len(self.counts) or self.first_ids[i] != queries.first_id:
            return False
        if self.counts[i] != queries.count or self.checksums[i] != checksum(queries):
            return False
        for k in range(queries.count):
            queries.labels[k] = self.labels[self.starts[i] + k]
        queries.keep_outputs(self.outputs, self.starts[i])
        self.position += 1
        return True


@internal
def checksum(queries: Queries) -> int:
    """31 bits that tell one batch from another."""
    cells = queries.buffer[: queries.width * queries.count].view(np.uint64)
    total = np.uint64(0)
    for k in range(len(cells)):
        total += (cells[k] ^ (cells[k] >> np.uint64(29))) * np.uint64(2 * k + 1)
    return int(np.int64((total * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33)))


def transcripts_of(calls: Iterable[Answers], rows: Iterable[int]) -> dict[int, Transcript]:
    """By row position, the answers that its search has had.

    Args:
        calls: The model's answers, in the order in which it gave them.
        rows: The positions of the rows that are wanted.
    """
    if not (calls := list(calls)):
        return {}
    owners, first_ids, counts, checksums = np.concatenate([call.batches for call in calls]).T
    labels, starts = np.concatenate([call.labels for call in calls]), np.cumsum(counts) - counts
    outputs = _joined([call.outputs for call in calls])
    # A search that a worker began again has asked some batches twice, and the later one counts.
    keys, from_end = np.unique((owners.astype(int) << 32 | first_ids)[::-1], return_index=True)
    order, found = len(owners) - 1 - from_end, {}
    for row in np.intersect1d(owners, list(rows)).tolist():
        own = order[slice(*np.searchsorted(keys, [row << 32, row + 1 << 32]))]
        own_starts = np.cumsum(counts[own]) - counts[own]
        sources = np.repeat(starts[own] - own_starts, counts[own]) + np.arange(counts[own].sum())
        found[row] = Transcript(
            first_ids=first_ids[own],
            counts=counts[own],
            checksums=checksums[own],
            starts=own_starts,
            labels=labels[sources],
            outputs=outputs[sources].T,
        )
    return found


def _joined(outputs: list[np.ndarray]) -> np.ndarray:
    """Calls that kept no outputs get NaN."""
    width = max(own.shape[1] for own in outputs)
    blank = (own if own.size else np.full((len(own), width), np.nan) for own in outputs)
    return np.concatenate(list(blank))
