"""The attack that runs when none is named: a proof where the model allows one."""

from dataclasses import dataclass, replace

from tabprobe.attacks.base import Attack, as_attack
from tabprobe.base.presets import resolved_by
from tabprobe.models.model import Traits
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Search


@dataclass(frozen=True, kw_only=True)
class Default(Attack):
    """Chooses between two attacks by what the model allows.

    Args:
        proof: The attack for a model that it fits.
        gate_proof: Takes its place under a gate, which has more rows and counts only proven ones.
        otherwise: The attack for any other model.
        scores: Whether an attack that can search with scores or without them is given scores.
    """

    proof: Attack = resolved_by(as_attack)
    gate_proof: Attack = resolved_by(as_attack)
    otherwise: Attack = resolved_by(as_attack)
    scores: bool = False

    def plan(self, problem: Problem) -> Search:
        chosen = self.chosen(problem.model.traits, problem.norm)
        return chosen.offered_scores(self.scores).prepare(problem)

    def searches_within(self, problem: Problem) -> float:
        return self.chosen(problem.model.traits, problem.norm).searches_within(problem)

    def compile_ahead(self, model: Traits, norm: str) -> None:
        self.chosen(model, norm).compile_ahead(model, norm)

    def chosen(self, model: Traits, norm: str) -> Attack:
        """The attack that runs on such a model under this norm."""
        return self.proof if self.proof.fits(model, norm) else self.otherwise

    def up_to(self, distance: float) -> Attack:
        return replace(self, proof=self.proof.up_to(distance))

    def for_gate(self, distance: float | None) -> Attack:
        return replace(self, proof=self.gate_proof.for_gate(distance))
