"""Turning what a user passes to `evaluate` into a model, a problem and fitted detectors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError
from tabprobe.base.store import Store
from tabprobe.data.labelled import Labelled
from tabprobe.detectors.assessment import Monitoring
from tabprobe.detectors.base import Detector
from tabprobe.detectors.monitor import fit_monitors
from tabprobe.models.classifier import NO_LABEL
from tabprobe.models.loading.rejected_levels import drop_rejected_rows
from tabprobe.models.model import Model
from tabprobe.models.wrapping import wrap_model
from tabprobe.oracle.aim import Aim
from tabprobe.oracle.constraints import compile_constraints
from tabprobe.oracle.learned import Learner
from tabprobe.oracle.problem import Problem
from tabprobe.schema.bands import Bands, band_of
from tabprobe.schema.criterion import Criterion
from tabprobe.schema.declaration import Declaration

MAX_FITTING_ROWS = 30_000
MAX_HELD_OUT_ROWS = 5_000
# A model that has to be called is asked to decide on only so many of the attacker's rows.
MAX_ASKED_ROWS = 2_000


@dataclass(frozen=True)
class Inputs:
    """The tables and settings of one evaluation. `evaluate` describes each."""

    test: Labelled
    reference: Labelled
    attacker: Labelled | None = None
    calibration: Labelled | None = None
    declaration: Declaration = None
    threshold: float | None = None
    classes: Sequence[Any] | None = None
    bands: Bands | None = None
    source: Any = None
    epsilon: tuple[float, ...] = ()
    gate_distance: float | None = None
    seed: int = 0
    n_jobs: int = -1
    store: Store = field(default_factory=Store)
    own_store: Store = field(default_factory=Store)
    """Serves this run alone, when it is resumed, so it may hold what an opaque model shaped."""

    def wrap_model(self, model: Any) -> Model:
        """The user's model behind the package's interface, with its schema."""
        others = [table for table in (self.attacker, self.calibration) if table]
        tables = self.test, self.reference, others, self.declaration
        return wrap_model(model, *tables, self.threshold, self.classes, self.n_jobs, self.bands)

    def drop_rejected_rows(self, model: Model) -> Inputs:
        """Return these inputs without the benign rows that have a level which `model` rejects."""
        rejected = model.classifier.rejected_levels
        if self.reference is self.test:  # The model has answered these rows.
            reference = self.test
        else:
            reference = drop_rejected_rows(self.reference, rejected)
        return replace(
            self,
            reference=reference,
            attacker=self.attacker and drop_rejected_rows(self.attacker, rejected),
            calibration=self.calibration and drop_rejected_rows(self.calibration, rejected),
        )

    @property
    def attacks_decisions(self) -> bool:
        """Whether the model's own decisions are attacked, as no labels say which are right."""
        return not self._has_classes(self.test)

    def _has_classes(self, table: Labelled) -> bool:
        """With bands, labels are classes only if they are the bands' names."""
        if table.labels is None or not self.bands:
            return table.labels is not None
        return not self.bands.goals and bool(table.labels.isin(self.bands.names).all())

    def build_problem(
        self, model: Model, target: Any, norm: str, budget: int, learner: Learner
    ) -> Problem:
        """The problem of attacking every test row."""
        schema, own = model.schema, self.attacker or self.reference
        criterion = self._criterion(model, target)
        own = own.sample(MAX_FITTING_ROWS, self.seed)
        rows = schema.encode(own.frame)
        learned = {}
        for dependent in (d for d in schema.dependents if not d.formula):
            key = (learner, schema, dependent, rows)
            fit = partial(learner.fit, schema, dependent, rows)
            learned[dependent.column] = self.store.get("dependents", key, fit)
        if self._has_classes(own):
            labels, scores = model.positions(own.labels), None
        else:
            rows, labels, scores = _decided(rows, model)
        return Problem(
            model=model,
            constraints=compile_constraints(schema, learned),
            originals=schema.encode(self.test.frame),
            criterion=criterion,
            attacker_rows=rows,
            attacker_labels=labels,
            norm=norm,
            budget=budget,
            seed=self.seed,
            store=self.store,
            attacker_scores=scores,
            epsilon=self.epsilon,
            gate_distance=self.gate_distance,
            has_reference=self.reference is not self.test,
        )

    def _criterion(self, model: Model, target: Any) -> Criterion:
        classifier = model.classifier
        labels = (
            classifier.on_sample if self.attacks_decisions else model.positions(self.test.labels)
        )
        return Aim(self.source, target).criterion(model, labels, classifier.sample_scores)

    def fit_detectors(
        self, detectors: Mapping[str, Detector], model: Model, on_test_rows: bool
    ) -> Monitoring:
        """Fit and calibrate detectors. Test rows, or else held-out ones, are their benign rows."""

        def sample(table: Labelled, count: int) -> np.ndarray:
            return model.schema.encode(table.sample(count, self.seed).frame)

        if not detectors:
            return Monitoring(model)
        if model.traits.relative:  # Benign rows all have their own score, so they are one class.
            detectors = {name: replace(own, pooled=True) for name, own in detectors.items()}
        rows = sample(self.reference, MAX_FITTING_ROWS + 2 * MAX_HELD_OUT_ROWS)
        most = int(min(MAX_HELD_OUT_ROWS, *(d.affordable_rows(model) for d in detectors.values())))
        fifth = min(most, len(rows) // 5)
        if not fifth:
            raise InputError("detectors need at least 5 distinct reference rows")
        known = None
        if on_test_rows:  # The model has answered these already.
            answered = Labelled(self.test.frame, pd.Series(model.classifier.on_sample))
            answered = answered.sample(most, self.seed)
            benign, known = model.schema.encode(answered.frame), np.asarray(answered.labels)
        else:
            benign, rows = np.split(rows, [fifth])
        if self.calibration:
            held_out = sample(self.calibration, most)
        else:
            held_out, rows = np.split(rows, [fifth])
        rows = rows[:MAX_FITTING_ROWS]
        key = (detectors, *model.identity, model.schema, rows, held_out, self.seed)
        fit = partial(fit_monitors, detectors, model, rows, held_out, self.seed)
        store = self.store_for(model, detectors.values())
        return Monitoring(model, store.get("detectors", key, fit), benign, known)

    def store_for(self, model: Model, makers: Iterable[object]) -> Store:
        """Where to keep what `makers` fit for `model`.

        A user's own class, or an opaque model, can change without its settings showing it.
        """
        built_in = all(type(maker).__module__.startswith("tabprobe.") for maker in makers)
        if not built_in:
            return Store()
        return self.store if model.identity else self.own_store


def _decided(rows: np.ndarray, model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The rows that the model was asked about, its decisions, and its scores where they matter."""
    rows = rows[:MAX_ASKED_ROWS] if model.opaque else rows
    if model.bands and model.bands.change:
        scores = model.single_scores(rows)
        return rows, band_of(scores, model.bands.edges), scores
    labels = model.labels(rows)
    return rows[labels != NO_LABEL], labels[labels != NO_LABEL], None
