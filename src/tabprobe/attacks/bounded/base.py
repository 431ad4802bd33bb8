"""What the attacks that search within `epsilon` share."""

from dataclasses import dataclass, replace
from typing import ClassVar

from tabprobe.attacks.base import Attack
from tabprobe.base.settings import UpperLimit
from tabprobe.oracle.problem import Problem

DEFAULT_EPSILON = 0.5


@dataclass(frozen=True, kw_only=True)
class Bounded(Attack):
    """An attack that asks about no row farther than the run's largest `epsilon`.

    Args:
        gate_distance: A further size to search within. A gate sets it.
    """

    gate_distance: UpperLimit | None = None
    norms: ClassVar[tuple[str, ...]] = ("l2", "linf")

    def sizes(self, problem: Problem) -> tuple[float, ...]:
        """The sizes of edit to search within, in rising order."""
        of_gate = () if self.gate_distance is None else (float(self.gate_distance),)
        return tuple(sorted({*problem.epsilon, *of_gate})) or (DEFAULT_EPSILON,)

    def searches_within(self, problem: Problem) -> float:
        return self.sizes(problem)[-1]

    def for_gate(self, distance: float | None) -> Attack:
        return replace(self, gate_distance=distance)
