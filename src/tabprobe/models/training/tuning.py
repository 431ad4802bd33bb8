"""Tuning a target's hyperparameters by cross-validation, with Optuna."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedGroupKFold

from tabprobe.base.progress import bar
from tabprobe.models.training.targets import Trainer

FINISHED = (optuna.trial.TrialState.COMPLETE, optuna.trial.TrialState.PRUNED)


def folds_of(
    labels: pd.Series, groups: np.ndarray, count: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Copies of an oversampled row share a group, so that none is on both sides of a fold."""
    folds = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    return list(folds.split(labels, labels, groups))


@dataclass(frozen=True)
class Tuning:
    """A search for a target's hyperparameters.

    Args:
        trainer_with: Gives the Trainer for some values of them.
        space: Per parameter, its `choices`, or its `low`, `high` and perhaps `log`.
        frame: The training rows.
        labels: Their labels.
        folds: The training and test positions of each fold.
        seed: For the sampler.
        n_jobs: The threads for each fit.
    """

    trainer_with: Callable[[Mapping[str, Any]], Trainer]
    space: Mapping[str, Mapping[str, Any]]
    frame: pd.DataFrame
    labels: pd.Series
    folds: list[tuple[np.ndarray, np.ndarray]]
    seed: int
    n_jobs: int

    def run(
        self, study: optuna.Study, trials: int, on_trial: Callable[[optuna.trial.FrozenTrial], None]
    ) -> None:
        """Until the study has `trials` finished ones, whether from now or before."""
        done = len(study.get_trials(states=FINISHED))
        with bar("Tuning", max(0, trials - done)) as advance:
            for number in range(done, trials):
                # Seeded by trial, so that a resumed study goes on as a whole one would.
                study.sampler = optuna.samplers.TPESampler(seed=self.seed + number)
                study.optimize(self._loss, n_trials=1, callbacks=[lambda _, trial: on_trial(trial)])
                advance()

    def _loss(self, trial: optuna.Trial) -> float:
        """Class-balanced log loss, reported fold by fold so that a poor trial stops."""
        suggested = {name: _suggest(trial, name, own) for name, own in self.space.items()}
        trainer = self.trainer_with(suggested)
        classes, positions, counts = np.unique(
            self.labels.to_numpy(), return_inverse=True, return_counts=True
        )
        losses = []
        for train, test in self.folds:
            model = trainer.fit(self.frame.iloc[train], self.labels.iloc[train], self.n_jobs)
            scores = np.zeros((len(test), len(classes)))
            scores[:, np.unique(positions[train])] = model.predict_proba(self.frame.iloc[test])
            scores /= scores.sum(axis=1, keepdims=True)
            weights = 1 / counts[positions[test]]
            losses.append(
                log_loss(positions[test], scores, sample_weight=weights, labels=range(len(classes)))
            )
            trial.report(float(np.mean(losses)), len(losses))
            if trial.should_prune():
                raise optuna.TrialPruned
        return float(np.mean(losses))


def _suggest(trial: optuna.Trial, name: str, space: Mapping[str, Any]) -> Any:
    if "choices" in space:
        return trial.suggest_categorical(name, space["choices"])
    whole = isinstance(space["low"], int) and isinstance(space["high"], int)
    return (trial.suggest_int if whole else trial.suggest_float)(name, **space)
