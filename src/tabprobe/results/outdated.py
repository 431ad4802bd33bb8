"""Reuse of the rows that a stopped run finished under another version of tabprobe or a library.

Such a version may have inferred another schema or had a defect, so its proofs and unsuccessful
searches are void. An evasion is evidence in itself, and counts if the model confirms it again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tabprobe.oracle.history import CHECKPOINTS
from tabprobe.oracle.problem import Problem
from tabprobe.results.baseline.rerun import BOUND_TOLERANCE
from tabprobe.results.verification import verify
from tabprobe.runner.checkpoint import OutdatedRecords
from tabprobe.runner.records import Record


@dataclass(frozen=True)
class OutdatedEvasions:
    """The evasions of other versions that are valid under the current schema and model.

    Args:
        records: The smallest such evasion by row index, with its current distance and no proof.
        final_indices: The rows that need no new search.
        saved_count: How many rows those versions had finished.
    """

    records: dict[int, Record] = field(default_factory=dict)
    final_indices: frozenset[int] = frozenset()
    saved_count: int = 0

    @classmethod
    def confirm(
        cls, outdated: Sequence[OutdatedRecords], problem: Problem, original: pd.DataFrame
    ) -> OutdatedEvasions:
        """Check each saved evasion with the user's model.

        A row is searched again if it had a proof, or if its evasion exceeds some `epsilon`, at
        which the row would otherwise count as robust on the evidence of an outdated search.

        Args:
            outdated: The records of each other version.
            problem: The rows under attack.
            original: The same rows as the user gave them.
        """
        records: dict[int, Record] = {}
        final_indices = set()
        max_distance = min(problem.epsilon, default=np.inf)
        for version in outdated:
            for record in _confirm_records(version.records, problem, original):
                index = record.index
                if index not in records or record.distance < records[index].distance:
                    records[index] = replace(record, certificate=None)
                if (
                    version.is_same_run
                    and not record.certificate
                    and record.distance <= max_distance
                ):
                    final_indices.add(index)
        saved_indices = {record.index for version in outdated for record in version.records}
        return cls(records, frozenset(final_indices), len(saved_indices))

    def merge_into(self, records: Sequence[Record]) -> list[Record]:
        """Return `records`, each with the saved evasion of its row if that is smaller."""
        return [_merge_record(record, self.records.get(record.index)) for record in records]

    def find_counterexamples(self, records: Sequence[Record]) -> dict[int, np.ndarray]:
        """Return, by row index, the saved evasions that lie below a lower bound in `records`."""
        return {
            record.index: saved.best
            for record in records
            if (saved := self.records.get(record.index))
            and saved.distance < record.lower_bound * (1 - BOUND_TOLERANCE)
        }

    @property
    def notes(self) -> list[str]:
        """What the result says about the reuse."""
        if not self.saved_count:
            return []
        return [
            f"Another version of tabprobe or of a library had finished {self.saved_count} rows. "
            f"The model confirmed {len(self.records)} of their evasions again, and "
            f"{self.saved_count - len(self.final_indices)} of the rows were attacked again."
        ]


def _confirm_records(
    saved: Sequence[Record], problem: Problem, original: pd.DataFrame
) -> list[Record]:
    """Return the records of `saved` whose evasion holds, with distances in the current schema."""
    row_count, column_count = problem.originals.shape
    records = [
        record
        for record in saved
        if record.index < row_count
        and len(record.best) == column_count
        and 0 < record.distance < np.inf
        and _has_valid_codes(record, problem)
    ]
    if not records:
        return []
    indices = np.array([record.index for record in records])
    verified = verify(problem.part(indices), records, original.iloc[indices])
    distances = problem.metric(problem.originals[indices], verified.rows)
    return [
        replace(record, best=row, fallback=row, curve=_rescale_curve(record, distance))
        for record, row, distance, is_confirmed in zip(
            records, verified.rows, distances, verified.evaded, strict=True
        )
        if is_confirmed
    ]


def _has_valid_codes(record: Record, problem: Problem) -> bool:
    """Whether the record's rows can be decoded, which requires a level for each code."""
    return all(
        np.isnan(code) or 0 <= code < len(feature.levels)
        for row in (record.best, record.fallback)
        for code, feature in zip(row, problem.schema.features, strict=True)
        if feature.levels is not None
    )


def _rescale_curve(record: Record, distance: float) -> np.ndarray:
    """Return the record's curve, scaled to end at `distance`, as a column's scale may differ."""
    if len(record.curve) != len(CHECKPOINTS):
        return np.append(np.full(len(CHECKPOINTS) - 1, np.inf), distance)
    return record.curve / record.distance * distance


def _merge_record(record: Record, saved: Record | None) -> Record:
    if saved is None or saved.distance >= record.distance:
        return record
    curve = np.append(record.curve[:-1], saved.distance)
    return replace(record, best=saved.best, fallback=record.best, curve=curve)
