"""Detectors as a guard: a flagged row gets no label."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tabprobe.base.errors import blamed_on
from tabprobe.base.plain import load_plain, save_plain
from tabprobe.data.object_columns import convert_object_columns
from tabprobe.data.table_format import TableFormat, convert_to_pandas
from tabprobe.defenses.base import Defense
from tabprobe.detectors.monitor import Monitor
from tabprobe.models.backends.base import Scored
from tabprobe.models.classifier import NO_LABEL
from tabprobe.models.compile import compile_model
from tabprobe.models.loading.adapters import adapt, adapt_score
from tabprobe.models.model import Model
from tabprobe.schema.bands import Bands


@dataclass(frozen=True, kw_only=True)
class Reject(Defense):
    """Refuses to label a row that any of the run's detectors flags."""

    wraps: ClassVar[bool] = True
    needs_detectors: ClassVar[bool] = True

    def wrap(self, model: Model, monitors: Mapping[str, Monitor], seed: int) -> Model:
        return Guard(**vars(model), monitors=dict(monitors))


@dataclass(frozen=True, kw_only=True)
class Guard(Model):
    """A model behind its detectors.

    Args:
        monitors: The fitted detectors, by name.
    """

    monitors: dict[str, Monitor]

    def labels(
        self, rows: np.ndarray, query_ids: np.ndarray | None = None, cuts: np.ndarray | None = None
    ) -> np.ndarray:
        return self._refuse(rows, super().labels(rows, cuts=cuts))

    def answers(self, rows: np.ndarray, query_ids: np.ndarray, cuts: np.ndarray) -> Scored:
        """A row that is refused gets no scores either."""
        plain, outputs = super().answers(rows, query_ids, cuts)
        labels = self._refuse(rows, plain)
        return labels, np.where((labels != plain)[:, None], np.nan, outputs)

    def predict(self, frame: pd.DataFrame, edges: np.ndarray | None = None) -> np.ndarray:
        return self._refuse(self.schema.encode(frame), super().predict(frame, edges))

    def _refuse(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        labels = labels.copy()
        for monitor in self.monitors.values():
            passed = np.flatnonzero(labels != NO_LABEL)
            labels[passed[monitor.flags(self, rows[passed], labels[passed])]] = NO_LABEL
        return labels

    def score(self, frame: Any) -> pd.DataFrame:
        """Per row: the model's label, each detector's score and flag, and whether it is refused.

        Args:
            frame: A table of any type that `evaluate` takes.
        """
        (frame,), _ = convert_object_columns([convert_to_pandas(frame)[0]])
        rows = self.schema.encode(frame, unknown_as_missing=True)
        labels = super().predict(frame)
        table = pd.DataFrame({"label": np.array(self.classes)[labels]}, frame.index)
        table["refused"] = False
        for name, monitor in self.monitors.items():
            table[f"{name}_score"] = scores = monitor.scores(self, rows, labels)
            table[f"{name}_flag"] = scores > monitor.thresholds[labels]
            table["refused"] |= table[f"{name}_flag"]
        return table

    def save(self, path: Path, sample: np.ndarray) -> None:
        """Everything but the model. `sample` holds encoded rows on which to probe it at loading."""
        contents = {
            "classes": list(self.classes),
            "threshold": self.classifier.threshold,
            "bands": self.bands and asdict(self.bands),
            "schema": self.schema,
            "monitors": self.monitors,
            "sample": sample,
            "table_format": self.classifier.table_format.serialize(),
        }
        save_plain(contents, path)


def load_guard(path: str | Path, model: Any) -> Guard:
    """A guard that a `defense=reject` run saved.

    Args:
        path: Its file.
        model: The model that it was fitted for.
    """
    with blamed_on(f"cannot read the guard {path}"):
        saved = load_plain(Path(path))
    schema, sample = saved["schema"], saved["sample"]
    frame = schema.decode(sample)[schema.inputs]
    table_format = TableFormat.deserialize(saved.get("table_format", {}))
    if bands := saved.get("bands"):
        classifier = adapt_score(model, frame, Bands(**bands), schema.shape, table_format)
    else:
        classifier = adapt(
            model, frame, saved["classes"], saved["threshold"], table_format=table_format
        )
    return Guard(**vars(compile_model(classifier, schema, sample)), monitors=saved["monitors"])
