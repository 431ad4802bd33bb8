"""The radius to harden against, where the user gives none."""

from dataclasses import replace

import numpy as np

from tabprobe.attacks.base import as_attack
from tabprobe.defenses.jumps import is_jump
from tabprobe.defenses.training import Training
from tabprobe.oracle.problem import Problem
from tabprobe.runner.runner import run_all

ROWS = 200
QUERIES = 1_000
COVERED = 0.9


def with_radius(training: Training, radius: float | None) -> Training:
    """The training with its radius: the one given, or the largest `epsilon`, or a measured one.

    A measured radius covers most of the evasions that a search finds on training rows. Stretching
    it to a new category would also let a number cross its whole range, which no useful model
    withstands. So single jumps are covered beside it.
    """
    if radius is not None or training.epsilon:
        radius = training.epsilon[-1] if radius is None else radius
        return replace(training, radius=radius, largest_jump=radius)
    order = np.random.default_rng(training.seed).permutation(len(training.originals))
    _, problem = training.part(order).to_attack(ROWS)
    return replace(training, radius=_measured(replace(problem, budget=QUERIES)))


def _measured(problem: Problem) -> float:
    attack = as_attack({"name": "whittle", "modelling": 0})
    records = run_all(problem, attack.prepare(problem)) if len(problem.labels) else []
    sizes = np.array([record.distance for record in records])
    edited = np.reshape([record.best for record in records], problem.originals.shape)
    changed = problem.schema.metric("l0").changes(problem.originals, edited) > 0
    has_jump = (changed & is_jump(problem.schema, problem.originals, edited)).any(axis=1)
    found = np.isfinite(sizes)
    # In money, a jump has a price like any other edit.
    gradual = found & ~has_jump & (problem.norm != "cost")
    sizes = sizes[gradual if gradual.any() else found]
    return _rounded_up(np.quantile(sizes, COVERED, method="higher")) if len(sizes) else np.inf


def _rounded_up(size: float) -> float:
    """To two significant digits."""
    unit = 10 ** (np.floor(np.log10(size)) - 1) if size else 1
    return float(f"{np.ceil(size / unit - 1e-9) * unit:.2g}")
