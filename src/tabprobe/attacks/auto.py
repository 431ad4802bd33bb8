"""A fixed ensemble: each member in turn on the same oracle, which keeps the best row of all."""

from dataclasses import dataclass, replace
from typing import Any

from tabprobe.attacks.base import Attack, as_attack
from tabprobe.base.errors import InputError
from tabprobe.base.presets import resolved_by
from tabprobe.models.model import Traits
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Search

# Under a small budget, the last member still needs a few queries to confirm its row.
RESERVE = 50


def _named(members: list[dict[str, Any]]) -> list[tuple[str, Attack]]:
    if not members:
        raise InputError("at least one attack is needed")
    return [(member["name"], as_attack(member)) for member in members]


@dataclass(frozen=True, kw_only=True)
class Auto(Attack):
    """Runs several attacks on each row, until one proves its minimum or all have had their turn.

    Args:
        members: Each has a `name`, a `budget` and any other settings. Those that do not fit the
            model or the norm are skipped.
        scores: Whether members that can search with scores or without them are given scores.
    """

    members: list[tuple[str, Attack]] = resolved_by(_named)
    scores: bool = False

    def compile_ahead(self, model: Traits, norm: str) -> None:
        for _, attack in self.members:
            attack.compile_ahead(model, norm)

    def for_gate(self, distance: float | None) -> Attack:
        return replace(self, members=[(name, own.for_gate(distance)) for name, own in self.members])

    def up_to(self, distance: float) -> Attack:
        return replace(self, members=[(name, own.up_to(distance)) for name, own in self.members])

    def searches_within(self, problem: Problem) -> float:
        fitting = (own for _, own in self.members if own.fits(problem.model.traits, problem.norm))
        return max((own.searches_within(problem) for own in fitting), default=0.0)

    def plan(self, problem: Problem) -> Search:
        stages = [
            (name, attack.budget, attack.offered_scores(self.scores).prepare(problem))
            for name, attack in self.members
            if attack.fits(problem.model.traits, problem.norm)
        ]

        def search(oracle: Oracle) -> dict[str, Any]:
            extras: dict[str, Any] = {"found_by": ""}
            last_query = min(oracle.limit, oracle.budget)
            for number, (name, budget, stage) in enumerate(stages, 1):
                reserved = min(RESERVE, oracle.budget // 4) * (number < len(stages))
                before = oracle.distance
                oracle.limit = min(oracle.queries + budget, last_query - reserved)
                extras |= stage(oracle) or {}
                if oracle.distance < before:
                    extras["found_by"] = name
                if "certificate" in extras and extras["certificate"].proven:
                    break
            return extras

        return search
