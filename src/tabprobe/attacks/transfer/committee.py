"""Crafting with a label-only attack on the attacker's own tree ensembles, summed into one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tabprobe.attacks.base import Attack
from tabprobe.attacks.transfer.surrogates import usual_margin
from tabprobe.base.errors import InputError
from tabprobe.base.presets import preset
from tabprobe.models.backends.trees.backend import TreeBackend
from tabprobe.models.backends.trees.forest import Forest
from tabprobe.models.backends.trees.summing import weighted_sum
from tabprobe.models.model import Model
from tabprobe.models.training.targets import Trainer
from tabprobe.oracle.problem import Problem
from tabprobe.runner.runner import run_all

VALUES_TRIED = 30
MARGIN_SHARES = (1.0, 0.8, 0.6, 0.4, 0.2, 0.0)


def as_committee(members: Mapping[str, Mapping[str, Any]]) -> tuple[Trainer, ...]:
    """From the names of files in conf/model, each with the parameters to change."""
    return tuple(Trainer.of(preset("model", name), params) for name, params in members.items())


def craft_on_committee(
    problem: Problem, members: Sequence[Model], attack: Attack, margin: float
) -> tuple[np.ndarray, np.ndarray]:
    """The crafted rows, and whether each fools the committee.

    Args:
        problem: The rows to attack.
        members: The attacker's tree ensembles.
        attack: The attack to run on their sum.
        margin: How far a row must pass the boundary, as a multiple of the usual margin of the
            attacker's own rows. Where it cannot, less is asked.
    """
    committee = _committee(members, problem)
    rows = problem.originals.copy()
    found = np.zeros(len(problem.originals), bool)
    for goal in np.unique(problem.criterion.goals, axis=0):
        start = _deepest(committee, problem, goal)
        for share in MARGIN_SHARES:
            waiting = np.flatnonzero(~found & (problem.criterion.goals == goal).all(axis=1))
            if not len(waiting):
                break
            forest = committee.replace(base=committee.base - share * margin * goal)
            local = replace(
                problem.part(waiting),
                model=replace(members[0], backend=TreeBackend(forest)),
                budget=attack.budget,
                starts=np.tile(start, (len(waiting), 1)),
            )
            for record in run_all(local, attack.prepare(local)):
                rows[waiting[record.index]] = record.best
                found[waiting[record.index]] = record.distance < np.inf
    return rows, found


def _deepest(forest: Forest, problem: Problem, goal: np.ndarray) -> np.ndarray:
    """A start far inside the goal, by coordinate ascent: few real rows clear a wide margin."""

    def best_of(rows: np.ndarray) -> np.ndarray:
        scores = forest.scores(rows)
        return rows[np.argmax(scores[:, goal].max(axis=1) - scores[:, ~goal].max(axis=1))]

    row = best_of(problem.attacker_rows)
    for column in np.tile(np.flatnonzero(problem.schema.free), 2):
        values = np.unique(problem.attacker_rows[:, column])
        values = values[~np.isnan(values)][:: len(values) // VALUES_TRIED + 1]
        trials = np.tile(row, (len(values) + 1, 1))
        trials[1:, column] = values
        row = best_of(trials)
    return row


def _committee(members: Sequence[Model], problem: Problem) -> Forest:
    """Each member is scaled so that their usual margins add up to 1."""
    forests = [member.backend.forest for member in members if member.traits.trees]
    outputs = {len(forest.base) for forest in forests}
    if len(forests) < len(members) or outputs != {len(problem.model.classes)}:
        raise InputError("the committee needs tree ensembles, and attacker's rows of every class")
    margins = [usual_margin(forest.scores(problem.attacker_rows)) for forest in forests]
    return weighted_sum(forests, [1 / (margin * len(forests)) for margin in margins])
