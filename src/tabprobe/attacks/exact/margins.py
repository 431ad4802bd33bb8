"""The goal in the solver's terms: what each leaf adds to margins that must reach 0."""

from dataclasses import dataclass

import numpy as np

from tabprobe.models.backends.trees.forest import Forest
from tabprobe.schema.criterion import TINY, Way

FORBIDDEN_GAIN = -1e30


@dataclass(frozen=True)
class LeafGains:
    """A forest's leaves under some weights on its outputs, scaled so that the largest is 1.

    Args:
        forest: The trees.
        gains: A row for an allowed leaf, one for a forbidden leaf, and one for each node.
        unit: What one unit of gain is in the trees' own sums.
        largest: Per margin, the most that the sizes of a row's leaves can add up to.
        spacing: Per margin, the step in which it moves if leaves are whole votes, or else 0.
        typical: The size of a typical gain.
    """

    forest: Forest
    gains: np.ndarray
    unit: float
    largest: np.ndarray
    spacing: np.ndarray
    typical: float

    @classmethod
    def of(cls, forest: Forest, weights: np.ndarray) -> LeafGains:
        """`weights` has a row for each margin."""
        values, leaf = forest.output_values(), forest.nodes["leaf"]
        gains = values @ weights.T
        largest = np.maximum.reduceat(np.abs(values) @ np.abs(weights.T), forest.roots).sum(axis=0)
        whole, odd = ((gains[leaf] % step == rest).all(axis=0) for step, rest in ((1, 0), (2, 1)))
        unit = float(np.abs(gains).max()) or 1.0
        special = np.outer([0, FORBIDDEN_GAIN], np.ones(len(weights)))
        typical = float(np.median(np.abs(gains[leaf]))) / unit or 1.0
        return cls(
            forest, np.vstack([special, gains / unit]), unit, largest, whole * (1 + odd), typical
        )

    def base(self, way: Way, lenient: bool = True) -> np.ndarray:
        """Each margin without any leaf. If `lenient`, rounding counts in the attacker's favour."""
        forest, bases = self.forest, []
        for (weights, offset), largest, spacing in zip(
            way, self.largest, self.spacing, strict=True
        ):
            base = weights @ forest.base + offset * forest.divisor
            slack = (forest.rounding + 1e-11) * (
                largest + np.abs(weights) @ np.abs(forest.base) + abs(base)
            )
            if spacing and not forest.base.any() and offset in (0, -TINY):
                # Whole votes add up exactly. An offset below 0 says that a tie is not enough.
                needed = int(offset < 0)
                base = -(needed + (len(forest.roots) - needed) % spacing)
            bases.append((base + (slack if lenient or spacing else -slack)) / self.unit)
        return np.array(bases)
