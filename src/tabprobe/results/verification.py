"""The one place where success is decided: by the user's own model, on rows as they are exported."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabprobe.models.classifier import NO_LABEL
from tabprobe.oracle.problem import Problem
from tabprobe.results.validity import is_valid
from tabprobe.runner.records import Record


@dataclass(frozen=True)
class Verified:
    """What the final check made of each attacked row.

    Args:
        rows: The evasion, or else the original.
        answers: The class that each row evades to, or NO_LABEL.
    """

    rows: np.ndarray
    answers: np.ndarray

    @property
    def evaded(self) -> np.ndarray:
        return self.answers != NO_LABEL


def verify(problem: Problem, records: Sequence[Record], original: pd.DataFrame) -> Verified:
    """Check each row's best evasion and, if that fails, its fallback.

    Args:
        problem: The attacked rows.
        records: What the attack found for each.
        original: The same rows as the user gave them.
    """
    schema, before = problem.schema, problem.originals
    rows, answers = before.copy(), np.full(len(before), NO_LABEL)
    for kind in ("best", "fallback"):
        candidates = np.reshape([getattr(record, kind) for record in records], before.shape)
        edited = schema.distances(before, candidates, "l0") > 0
        if len(due := np.flatnonzero(edited & (answers == NO_LABEL))):
            checked = confirm(problem.part(due), candidates[due], original.iloc[due])
            rows[due], answers[due] = checked.rows, checked.answers
    return Verified(rows, answers)


def confirm(problem: Problem, candidates: np.ndarray, original: pd.DataFrame) -> Verified:
    """Export one edit of each row, and see whether it is valid and fools the user's own model.

    Args:
        problem: The rows.
        candidates: Their edits, encoded.
        original: The same rows as the user gave them.
    """
    schema, before = problem.schema, problem.originals
    exported = schema.rewrite(original, before, candidates)
    stored, verdicts = schema.encode(exported), problem.model.verdicts(exported, problem.criterion)
    passed = (verdicts != NO_LABEL) & is_valid(schema, before, stored)
    return Verified(np.where(passed[:, None], stored, before), np.where(passed, verdicts, NO_LABEL))
