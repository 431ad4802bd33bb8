"""The Result of the rows that had finished when a run was stopped, even by its model's failure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tabprobe.base.errors import ModelError
from tabprobe.detectors.assessment import Monitoring
from tabprobe.models.classifier import NO_LABEL
from tabprobe.models.model import Model
from tabprobe.results.assembly import assemble
from tabprobe.results.result import Result
from tabprobe.results.selection import AttackSet
from tabprobe.runner.records import Record
from tabprobe.schema.criterion import Criterion

NOT_ASKED_AGAIN = "The model could not be asked again, so no evasion had its final check."


def partial_result(
    chosen: AttackSet, records: Sequence[Record], test: pd.DataFrame, metrics: Mapping[str, float]
) -> Result:
    """It has no detector scores. It has no proofs either, as the model has yet to challenge them.

    Args:
        chosen: All rows that were chosen.
        records: Those of the finished rows, in order.
        test: All test rows, as the user gave them.
        metrics: What earlier stages measured.
    """
    model, finished = chosen.problem.model, chosen.finished([own.index for own in records])
    records = [replace(record, certificate=None) for record in records]
    stopped = f"The run was stopped with {len(records):,} of {chosen.attacked.sum():,} rows done."
    try:
        return assemble(
            finished, records, test, Monitoring(model), metrics, [stopped], is_finished=False
        )
    except ModelError:
        silent = _Silent(
            model.classifier,
            model.schema,
            model.backend,
            cuts=model.cuts,
            trusted=_is_direct(model),
        )
        finished = replace(finished, problem=replace(finished.problem, model=silent))
        result = assemble(
            finished, records, test, Monitoring(silent), metrics, [], is_finished=False
        )
    is_known = finished.problem.criterion.goals.sum(axis=1) == 1
    rows = result.rows.assign(adversarial_label=result.rows["adversarial_label"].where(is_known))
    return replace(result, rows=rows, model=model, checks=[], warnings=[stopped, NOT_ASKED_AGAIN])


def _is_direct(model: Model) -> bool:
    """Whether the searches had their answers from the user's own object, and not by chance."""
    return model.opaque and not model.confirmations


@dataclass(frozen=True, kw_only=True)
class _Silent(Model):
    """Asks nothing. An evasion stands only if the search's own answers can be `trusted`."""

    trusted: bool

    def labels(
        self, rows: np.ndarray, query_ids: np.ndarray | None = None, cuts: np.ndarray | None = None
    ) -> np.ndarray:
        return np.full(len(rows), NO_LABEL)

    def predict_scores(self, frame: pd.DataFrame) -> np.ndarray:
        return np.full(len(frame), np.nan)

    def verdicts(self, frame: pd.DataFrame, criterion: Criterion) -> np.ndarray:
        return np.where(self.trusted, criterion.goals.argmax(axis=1), NO_LABEL)
