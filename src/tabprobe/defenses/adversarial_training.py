"""Retraining on adversarial rows: in rounds for any estimator, and by PGD for networks."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from tabprobe.attacks.base import Attack, as_attack
from tabprobe.base.errors import InputError
from tabprobe.base.presets import resolved_by
from tabprobe.base.progress import track
from tabprobe.base.settings import PositiveFraction, PositiveInt, UpperLimit
from tabprobe.defenses.base import Defense
from tabprobe.defenses.holes import with_holes_spread
from tabprobe.defenses.pgd import trained_with_pgd
from tabprobe.defenses.random_edits import random_edits, shortened, stretched
from tabprobe.defenses.retraining import Refitting, wrapped_like
from tabprobe.defenses.training import Training
from tabprobe.defenses.validation import Split, is_worthwhile
from tabprobe.models.model import Model
from tabprobe.models.training.refitting import require_refittable
from tabprobe.runner.runner import run_all
from tabprobe.schema.decimals import is_within

HALVINGS = 3
MAX_CELLS_PER_ROUND = 2_000_000


@dataclass(frozen=True, kw_only=True)
class AdversarialTraining(Defense):
    """Trains a model again on adversarial rows (Madry and others, 2018).

    Each round takes some training rows, replaces each by the edit of it that the latest model gets
    most wrong, gives some of them the new categories and blanks that evade, and fits the model
    again. As rows are replaced and not added, the table keeps its size and its share of each class,
    and no row has a copy in another fold of a cross-validation.

    Args:
        radius: The largest edit to train on, in the run's norm. With None it is the run's largest
            `epsilon`, or else it is measured.
        rounds: How often to attack the model and fit it again.
        share: The share of the training rows that all rounds together edit.
        draws: The random edits that are tried on each of those rows.
        rows_per_round: The most rows that `attack` searches in one round.
        attack: The attack that looks for evasions to train on.
        queries: Its budget for each row.
        pgd_steps: For a network under L2 or L∞, the gradient steps on each batch.
    """

    radius: UpperLimit | None
    rounds: PositiveInt
    share: PositiveFraction
    draws: PositiveInt
    rows_per_round: PositiveInt
    attack: Attack = resolved_by(as_attack)
    queries: PositiveInt
    pgd_steps: PositiveInt
    retrains: ClassVar[bool] = True

    def check_estimator(self, estimator: Any) -> None:
        require_refittable(estimator)

    def retrain(self, training: Training) -> Any:
        return self.retrain_within(training)[0]

    def retrain_within(self, training: Training) -> tuple[Any, float]:
        """A radius that would ruin the model is halved, and in the end only jumps are left."""
        split = Split.of(training, np.random.default_rng(training.seed))
        if not len(split.editable):
            raise InputError("retraining needs more reference rows than there are categories")
        refitting = Refitting.of(training)
        jumps_alone = cache(lambda: self._trained(replace(training, radius=0.0), split, 1))
        for radius in dict.fromkeys(training.radius / 2**k for k in range(HALVINGS + 1)):
            trial = replace(training, radius=radius)
            model, rows = self._trained(trial, split, self.rounds)
            validation = trial.part(split.validation)
            # The given model has seen those rows, so it is too strict a baseline, but needs no fit.
            passes = is_worthwhile(model, training.model, validation)
            if passes or is_worthwhile(model, jumps_alone()[0], validation):
                break
        else:
            radius, (model, rows) = 0.0, jumps_alone()
        if _takes_pgd(training):
            return model.classifier.original, radius
        return refitting.as_given(refitting.fitted_on(rows)), radius

    def _trained(self, training: Training, split: Split, rounds: int) -> tuple[Model, np.ndarray]:
        """The model that was fitted without the validation rows, and the whole edited table."""
        random, rows = np.random.default_rng(training.seed), training.originals.copy()
        most = min(self.share * len(rows), self.rounds * MAX_CELLS_PER_ROUND / rows.shape[1])
        chosen = split.editable[: int(np.ceil(most))]
        fitted = np.setdiff1d(np.arange(len(rows)), split.validation)
        if _takes_pgd(training):  # A gradient does not lead to a blank, and seldom to a category.
            rows[chosen] = with_holes_spread(
                training.part(chosen), rows[chosen], rows[chosen], random
            )
            network = trained_with_pgd(
                replace(training, originals=rows).part(fitted), self.pgd_steps
            )
            return wrapped_like(training.model, network, rows), rows
        refitting, latest = Refitting.of(training.part(fitted)), training
        for turn in track(np.array_split(chosen, min(rounds, len(chosen))), "Hardening"):
            rows[turn] = self._worst_edits(latest.part(turn), random)
            latest = replace(training, model=refitting.fitted_on(rows[fitted]))
        return latest.model, rows

    def _worst_edits(self, training: Training, random: np.random.Generator) -> np.ndarray:
        """An evasion only just crosses the boundary, so it is also tried at the full radius."""
        evasions = self._evasions(training)
        found = shortened(training, evasions), stretched(training, evasions)
        drawn = (random_edits(training, random) for _ in range(self.draws))
        worst = training.worst_of(chain(found, drawn))
        is_near = is_within(training.metric(training.originals, evasions)[:, None], training.radius)
        near = np.where(is_near, evasions, training.originals)
        return with_holes_spread(training, worst, near, random)

    def _evasions(self, training: Training) -> np.ndarray:
        positions, problem = training.to_attack(self.rows_per_round)
        problem, edited = replace(problem, budget=self.queries), training.originals.copy()
        self.attack.check(problem.model.traits, problem.norm)
        for record in run_all(problem, self.attack.prepare(problem)) if len(positions) else ():
            edited[positions[record.index]] = record.best
        return edited


def _takes_pgd(training: Training) -> bool:
    is_ball = training.norm in ("l2", "linf") and training.radius < np.inf
    return training.model.traits.network and is_ball
