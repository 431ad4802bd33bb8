"""Attacking a model and its hardened copy alike, on the same held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tabprobe.attacks.base import Attack, as_attack
from tabprobe.attacks.single_edits import Edits
from tabprobe.defenses.jumps import fooling_jumps, jumps_of
from tabprobe.oracle.problem import Problem
from tabprobe.results.challenge import counterexamples
from tabprobe.results.claims import check_claims
from tabprobe.results.hardening import CASES, JUMP
from tabprobe.results.selection import Selection
from tabprobe.runner.runner import run_all
from tabprobe.schema.criterion import Criterion

PROOF_SECONDS = 120
MIN_QUERIES = 1_000


def judges(problems: Sequence[Problem], own: Attack, size: float) -> list[Attack]:
    """The strongest attacks that apply to the models of all `problems`.

    Args:
        problems: The same rows under each model.
        own: The run's attack. Where there are no proofs, it may know something that `auto` lacks.
        size: The largest edit that matters.
    """
    traits, norm = [problem.model.traits for problem in problems], problems[0].norm
    exact = as_attack({"name": "exact", "total_time": PROOF_SECONDS})
    if all(exact.fits(model, norm) for model in traits):
        return [exact.for_gate(size) if np.isfinite(size) else exact]
    budget = max(problems[0].budget, MIN_QUERIES)
    auto = replace(as_attack("auto").offered_scores(own.scores), budget=budget)
    is_covered = type(own) in (type(as_attack(name)) for name in ("auto", "default", "whittle"))
    fits = all(own.fits(model, norm) for model in traits)
    return [auto, replace(own, budget=budget)] if fits and not is_covered else [auto]


@dataclass(frozen=True)
class BeforeAndAfter:
    """Two models on the same test rows.

    Args:
        before: The problem of all test rows under the given model.
        after: The same under the hardened one.
        test: The rows as the user gave them.
        held_out: Which of them the hardening did not train on.
        count: The most rows to attack in each case.
        attacks: Each row counts with the smallest edit that any of these finds.
        epsilons: The sizes at which the models are compared, in ascending order.
    """

    before: Problem
    after: Problem
    test: pd.DataFrame
    held_out: np.ndarray
    count: int
    attacks: Sequence[Attack]
    epsilons: Sequence[float]

    def measure(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The `rows` and the `jumps` of a Hardening."""
        jumps = jumps_of(self.before)
        old, new = self._chosen(self.before), self._chosen(self.after)
        # A change is counted from each model's own prediction; any other goal stays as it was.
        same = self.after if self.after.model.traits.relative else self.before
        before = self._attacked(self.before, [(self.before, old)], jumps)
        after = self._attacked(self.after, [(same, old), (self.after, new)], jumps)
        tables, fooled = zip(*before, *after, strict=True)
        rows = pd.concat(own.assign(case=case) for case, own in zip(CASES, tables, strict=True))
        shares = [old.to_numpy() @ own / (old.sum() or 1) for own in fooled[:2]]
        return rows, self._named(jumps).assign(before=shares[0], after=shares[1])

    def _chosen(self, problem: Problem) -> pd.Series:
        """The weights of the rows that a run would attack, by their positions."""
        answers = problem.model.classifier.on_sample
        if not ((answers == problem.labels) & problem.criterion.in_scope & self.held_out).any():
            return pd.Series(np.zeros(0), np.zeros(0, int))
        chosen = Selection(self.count).choose(problem, answers, self.test.index, self.held_out)
        return pd.Series(chosen.weights, chosen.positions)

    def _attacked(
        self, problem: Problem, cases: list[tuple[Problem, pd.Series]], jumps: Edits
    ) -> list[tuple[pd.DataFrame, np.ndarray]]:
        """Per case, its table and which jumps fool each row. Cases share their searches."""
        positions = np.concatenate([weights.index for _, weights in cases])
        parts = [aimed.criterion.part(weights.index.to_numpy()) for aimed, weights in cases]
        joined = {
            name: np.concatenate([getattr(own, name) for own in parts]) for name in Criterion.fields
        }
        keys = np.column_stack([positions, joined["goals"]])
        _, first, copies = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        distinct = replace(
            problem.part(positions[first]), criterion=Criterion(**joined).part(first)
        )
        table, fooled = self._searched(distinct, positions[first], jumps)
        table, fooled = table.iloc[copies.ravel()], fooled[copies.ravel()]
        table = table.set_axis(self.test.index[positions]).assign(
            label=pd.Index(problem.model.classes)[joined["labels"]],
            weight=np.concatenate([weights for _, weights in cases]),
        )
        split = np.split(np.arange(len(table)), [len(cases[0][1])])[: len(cases)]
        return [(table.iloc[own], fooled[own]) for own in split]

    def _searched(
        self, problem: Problem, positions: np.ndarray, jumps: Edits
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """A row that meets its goal with no edit at all is evaded, at a distance of 0."""
        answers = problem.model.classifier.on_sample[positions].astype(np.int64)
        left = np.flatnonzero(~problem.criterion.are_met(np.arange(len(positions)), answers))
        distances, bounds = np.zeros((2, len(positions)))
        sizes = np.zeros((len(positions), len(jumps)))
        if len(left):
            rest, frame = problem.part(left), self.test.iloc[positions[left]]
            found = np.array(
                [_smallest(rest, frame, attack, self.epsilons) for attack in self.attacks]
            )
            own_predict = rest.model.without_engine("it has the last word on each evasion")
            sizes[left] = fooling_jumps(replace(rest, model=own_predict), jumps)
            distances[left] = np.column_stack([*found[:, 0], sizes[left]]).min(axis=1)
            bounds[left] = np.fmax.reduce(found[:, 1])
        fooled = np.isfinite(sizes)
        table = {"distance": distances, "lower_bound": bounds, JUMP: fooled.any(axis=1)}
        return pd.DataFrame(table), fooled

    def _named(self, jumps: Edits) -> pd.DataFrame:
        features = [self.before.schema.features[j] for j in jumps.columns]
        values = [
            None if np.isnan(value) else own.decode(np.array([value]))[0]
            for own, value in zip(features, jumps.values, strict=True)
        ]
        names = pd.Series([own.name for own in features], dtype=object)
        return pd.DataFrame({"column": names, "value": pd.Series(values, dtype=object)})


def _smallest(
    problem: Problem, frame: pd.DataFrame, attack: Attack, epsilons: Sequence[float]
) -> np.ndarray:
    """Each row's distance to an evasion, and then any bound. An unconfirmed one is not robust."""
    problem = replace(problem, budget=attack.budget)
    records = run_all(problem, attack.prepare(problem))
    if counterexamples(problem, records):
        asked = replace(problem, model=problem.model.without_engine("it broke a proof"))
        return _smallest(asked, frame, as_attack("whittle"), epsilons)
    claims = check_claims(problem, records, frame, epsilons)
    bounds = [record.lower_bound if record.certificate else np.nan for record in claims.records]
    return np.array([np.minimum(claims.distances, claims.out_of_schema_distances), bounds])
