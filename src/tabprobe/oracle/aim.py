"""From which answers to which the attacker wants to move rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tabprobe.base.errors import InputError
from tabprobe.models.model import Model
from tabprobe.schema.criterion import ANY_CLASS, Criterion


@dataclass(frozen=True)
class Aim:
    """A run's `source` and `target`, which hold for any rows and any model of the same classes.

    Args:
        source: The only class or band to attack, or None for all.
        target: The class or band to reach, or None for any other.
    """

    source: Any = None
    target: Any = None

    def criterion(self, model: Model, labels: np.ndarray, scores: np.ndarray) -> Criterion:
        """What counts as fooled for some rows.

        Args:
            model: Gives the classes, or the bands and the goal.
            labels: Each row's own class, by position.
            scores: Each row's score, where the model has bands or a goal.
        """
        bands, classes = model.bands, np.arange(len(model.classes))
        wanted = ANY_CLASS if self.target is None else model.position(self.target)
        source = None if self.source is None else model.position(self.source)
        if wanted == source:
            raise InputError(f"`source` and `target` are both {self.target!r}")
        goals = np.array(bands.goals) if bands and bands.goals else classes >= 0
        sources = ~goals if bands and bands.goals else goals
        sources = sources if source is None else sources & (classes == source)
        if not sources.any() or (wanted != ANY_CLASS and not goals[wanted]):
            raise InputError("`source` must lie outside the `goal`, and `target` inside it")
        edges = bands.edges_for(scores) if bands else None
        return Criterion.of(labels, len(classes), wanted, edges).between(sources, goals)
