"""Attacking again with the most used fields locked, as if someone verified them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.attacks.base import Attack
from tabprobe.base.statistics import weighted_interval
from tabprobe.oracle.problem import Problem
from tabprobe.results.challenge import counterexamples
from tabprobe.results.claims import check_claims
from tabprobe.results.weak_spots.fields import Fields
from tabprobe.runner.runner import run_all
from tabprobe.schema.decimals import is_beyond, is_within

MAX_VERIFIED = 3


@dataclass
class Verifying:
    """Follows some evaded rows while one field after another is locked.

    A row is attacked again only if every evasion that is known for it uses a locked field.

    Args:
        problem: The rows, each of which has an evasion within `size`.
        original: The same rows as the user gave them.
        fields: The fields of their schema.
        attack: The attack to run again.
        size: The size of edit that counts.
        used: The `Fields.reliance` of each row's current evasion.
        alone: A (rows, fields) array of the smallest known evasion by that field alone.
        proven: Per row, whether it is proven to have no evasion any more.
    """

    problem: Problem
    original: pd.DataFrame
    fields: Fields
    attack: Attack
    size: float
    used: np.ndarray
    alone: np.ndarray
    proven: np.ndarray

    def lines(self, evaded: int, attacked: int) -> Iterator[dict[str, Any]]:
        """A line for no verified field, and one for each further field while any row is evaded.

        Args:
            evaded: The number of evaded rows, of which those here are a random sample.
            attacked: The number of rows that the shares are of.
        """
        locked: list[int] = []
        weights = np.full(len(self.used), evaded / len(self.used) / attacked)
        searches = 0
        while True:
            falls = self.used.sum(axis=1) > 0
            low, high = weighted_interval(falls, weights, attacked)
            yield {
                "verified": tuple(map(self.fields.name, locked)),
                "share": falls.mean() * evaded / attacked,
                "low": low,
                "high": high,
                "followed": len(falls),
                "evaded": int(falls.sum()),
                "proven": int(self.proven.sum()),
                "attacked_again": searches,
            }
            if len(locked) == MAX_VERIFIED or not falls.any():
                return
            locked.append(int(self.used.sum(axis=0).argmax()))
            searches = self._lock(locked)

    def _lock(self, locked: list[int]) -> int:
        """Find new evasions for the rows that lost theirs, and give the number of searches."""
        self.alone[:, locked] = np.inf
        lost = self.used[:, locked].any(axis=1)
        self.used[lost] = False
        has_other = lost & is_within(self.alone.min(axis=1), self.size)
        self.used[has_other, self.alone[has_other].argmin(axis=1)] = True
        due = np.flatnonzero(lost & ~has_other)
        if len(locked) == len(self.fields):  # Nothing is left to edit.
            self.proven[due] = True
            return 0
        if len(due):
            self._attack_again(due, locked)
        return len(due)

    def _attack_again(self, due: np.ndarray, locked: list[int]) -> None:
        model = replace(self.problem.model, schema=self.fields.locked(locked))
        problem = replace(self.problem.part(due), model=model)
        records = run_all(problem, self.attack.prepare(problem))
        # Only proofs are claimed here, so a mere search spends no queries on the inferred limits.
        epsilons = [self.size] if any(record.certificate for record in records) else []
        claims = check_claims(problem, records, self.original.iloc[due], epsilons)
        records = claims.records
        verified = claims.verified
        found = np.array([record.best for record in records])
        found[verified.evaded] = verified.rows[verified.evaded]
        # As in the run itself, a row does not hold just because its evasion was not repeated.
        holds = ~is_within(problem.metric(problem.originals, found), self.size)
        holds |= np.isinf([record.distance for record in records])
        proofs = [
            own for own in records if holds[own.index] and is_beyond(own.lower_bound, self.size)
        ]
        refuting = counterexamples(problem, proofs, up_to=self.size)
        self.proven[due[[record.index for record in proofs]]] = not refuting
        for index, row in refuting.items():
            found[index], holds[index] = row, False
        self.used[due[~holds]] = self.fields.reliance(problem.originals, found)[~holds]
