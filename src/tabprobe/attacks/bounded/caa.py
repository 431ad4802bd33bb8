"""The Constrained Adaptive Attack: gradients first, and a genetic search for the rows left."""

from dataclasses import dataclass, replace

from tabprobe.attacks.auto import Auto
from tabprobe.attacks.base import Attack, as_attack
from tabprobe.attacks.bounded.base import Bounded
from tabprobe.base.presets import resolved_by
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Search


@dataclass(frozen=True, kw_only=True)
class Caa(Bounded):
    """CAPGD, and then MOEVA wherever some `epsilon` is still without an evasion.

    On a model without gradients, MOEVA runs alone. The column `found_by` names the stage.

    Simonetto, Ghamizi and Cordy, "Constrained Adaptive Attack: Effective Adversarial Attack Against
    Deep Neural Networks for Tabular Data", NeurIPS 2024.

    Args:
        budget: Queries per row for both stages, when the caller gives none.
        capgd: The first stage.
        moeva: The second stage, which may use all the queries that are left.
    """

    capgd: Attack = resolved_by(as_attack)
    moeva: Attack = resolved_by(as_attack)
    scores = True

    def plan(self, problem: Problem) -> Search:
        stages = [("capgd", self.capgd), ("moeva", replace(self.moeva, budget=problem.budget))]
        return Auto(members=stages).plan(replace(problem, epsilon=self.sizes(problem)))
