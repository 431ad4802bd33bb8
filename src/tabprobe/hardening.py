"""Training a model again with a defence, and judging the outcome on rows that it never saw."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.attacks.base import Attack
from tabprobe.base.errors import InputError
from tabprobe.base.progress import bar
from tabprobe.defenses.base import Defense
from tabprobe.defenses.overlap import compute_record_keys
from tabprobe.defenses.radius import with_radius
from tabprobe.defenses.retraining import wrapped_like
from tabprobe.defenses.training import Training
from tabprobe.inputs import Inputs
from tabprobe.models.model import Model
from tabprobe.oracle.aim import Aim
from tabprobe.oracle.problem import Problem
from tabprobe.results.before_and_after import BeforeAndAfter, judges
from tabprobe.results.hardening import Hardening
from tabprobe.results.quality import quality
from tabprobe.results.result import Result
from tabprobe.results.selection import Selection

MAX_JUDGED_ROWS = 2_000
HELD_OUT_SHARE = 0.25
TRAINED_ON_TEST_ROWS = (
    "Most reference rows are test rows too, so hardening trained on some that were attacked. Only "
    "the comparison before and after hardening leaves those out; give a separate `reference`."
)


@dataclass(frozen=True)
class Retraining:
    """One run's hardening.

    Args:
        inputs: The user's tables.
        defense: A defence that retrains.
        problem: That of all test rows, with the user's model.
        aim: What the attacker wants.
    """

    inputs: Inputs
    defense: Defense
    problem: Problem
    aim: Aim

    def hardened(self) -> Model:
        """The model that the defence makes of the user's, from the reference rows."""
        estimator, test = self._retrained[0], self.inputs.test.frame
        return wrapped_like(self.problem.model, estimator, self._training.originals, test)

    @cached_property
    def _retrained(self) -> tuple[Any, float]:
        self.defense.check_estimator(self.problem.model.classifier.original)
        training, model = self._training, self.problem.model
        learned = (tree.values for own in training.constraints.dependents for tree in own.forest)
        threat = model.schema, training.norm, self.aim, training.radius, training.largest_jump
        rows = training.originals, training.labels, pd.Series(training.outcomes)
        key = (self.defense, training.seed, _recipe(model), *model.identity, *threat, *learned)
        store = self.inputs.store_for(model, [self.defense])
        return store.get("hardened", (*key, *rows), partial(self.defense.retrain_within, training))

    def judged(
        self, result: Result, after: Problem, attack: Attack, select: Selection | None
    ) -> Result:
        """The result with the comparison before and after.

        Args:
            result: That of the hardened model.
            after: The problem of all test rows, with that model.
            attack: The run's attack.
            select: How the run chose its rows, if it did.
        """
        with bar("Comparing before and after"):
            hardening = self._compared(after, attack, select.rows if select else MAX_JUDGED_ROWS)
        overlaps = [] if self._held_out.all() else [TRAINED_ON_TEST_ROWS]
        return replace(
            result,
            hardening=hardening,
            metrics=result.metrics | hardening.metrics,
            warnings=[*result.warnings, *overlaps, *hardening.warnings],
        )

    def _compared(self, after: Problem, attack: Attack, count: int) -> Hardening:
        training, test, held_out = self._training, self.inputs.test, self._held_out
        radius = self._retrained[1]
        sizes = tuple(sorted({*training.epsilon, training.radius, radius or training.radius}))
        attacks = judges([self.problem, after], attack, sizes[-1])
        pair = BeforeAndAfter(self.problem, after, test.frame, held_out, count, attacks, sizes)
        models = {"before": self.problem.model, "after": after.model}
        unseen, has_classes = test.take(np.flatnonzero(held_out)), not self.inputs.attacks_decisions
        return Hardening(
            after.model.classifier.original,
            radius,
            training.radius,
            training.largest_jump == np.inf,
            sizes,
            tuple(type(own).__name__.lower() for own in attacks),
            *pair.measure(),
            pd.DataFrame({case: quality(own, unseen, has_classes) for case, own in models.items()}),
            pd.DataFrame({case: _decisions(own, held_out) for case, own in models.items()}),
            int(held_out.sum()),
        )

    @cached_property
    def _training(self) -> Training:
        reference, schema = self.inputs.reference, self.problem.schema
        if reference.labels is None:
            name = type(self.defense).__name__
            raise InputError(f"the {name} defence needs labels with the reference rows")
        test_keys, keys = self._row_keys
        kept = np.flatnonzero(~np.isin(keys, test_keys[self._held_out]))
        if not len(kept):
            raise InputError(
                "every reference row equals a held-out test row, so none is left to train on; "
                "give a `reference` with other rows"
            )
        rows, labels = schema.encode(reference.frame.iloc[kept]), reference.labels.iloc[kept]
        training = Training.of(self.problem, rows, labels, self.aim)
        return with_radius(training, getattr(self.defense, "radius", None))

    @cached_property
    def _held_out(self) -> np.ndarray:
        """The test rows that are kept out of training: all, unless that would leave too few."""
        test_keys, keys = self._row_keys
        if np.isin(keys, test_keys).mean() <= 2 * HELD_OUT_SHARE:
            return np.ones(len(test_keys), bool)
        order = np.random.default_rng(self.problem.seed).permutation(len(test_keys))
        return np.asarray((order < HELD_OUT_SHARE * len(order)) | ~np.isin(test_keys, keys))

    @cached_property
    def _row_keys(self) -> list[np.ndarray]:
        """For test and reference rows, a key that is equal for copies of the same record."""
        frames = self.inputs.test.frame, self.inputs.reference.frame
        return compute_record_keys(self.problem.schema, *frames)


def _recipe(model: Model) -> object:
    """Models that answer alike can still differ in how they are trained again."""
    classifier = model.classifier
    original = classifier.original
    settings: Any = original.get_params() if hasattr(original, "get_params") else None
    return type(original), settings, classifier.threshold, classifier.bands


def _decisions(model: Model, rows: np.ndarray) -> pd.Series:
    counts = np.bincount(model.classifier.on_sample[rows], minlength=len(model.classes))
    return pd.Series(counts / counts.sum(), model.classes)
