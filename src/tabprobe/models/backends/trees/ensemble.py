"""Any library's trees in one form, which still speaks of the library's own inputs."""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Ensemble:
    """The nodes of all trees end to end, with children as positions in the whole.

    Args:
        roots: Each tree's first node.
        first_output: The first output that each tree adds to.
        leaf: Which nodes are leaves.
        feature: The input that each node tests.
        threshold: What it compares that input with.
        left: Its left child.
        right: Its right child.
        missing_right: Whether a missing input goes right.
        values: What each leaf adds to the outputs.
        cover: The weight of training rows that reached each node.
        base: Each output's score before any tree.
        category_tests: By node, the listed codes, and whether they go right.
        equal_goes_right: Whether an input equal to the threshold goes right.
        float32_inputs: Whether the library rounds inputs to float32.
        float32_sums: Whether it sums in float32.
        averaged: Whether it divides the sums by the number of trees.
        absent_is_missing: Whether a sparse matrix's zeros count as missing.
        log_odds: What a booster's margin is multiplied by to give log-odds, or None if the margin
            is given out as it is.
    """

    roots: np.ndarray
    first_output: np.ndarray
    leaf: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    missing_right: np.ndarray
    values: np.ndarray
    cover: np.ndarray
    base: np.ndarray
    category_tests: dict[int, tuple[np.ndarray, bool]] = field(default_factory=dict)
    equal_goes_right: bool = False
    float32_inputs: bool = True
    float32_sums: bool = False
    averaged: bool = False
    absent_is_missing: bool = False
    log_odds: float | None = 1.0

    def goes_right(self, threshold: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Whether inputs with these `values` go right at a `threshold`, by the library's rules."""
        if self.float32_inputs:
            values = values.astype(np.float32)
        return values >= threshold if self.equal_goes_right else values > threshold

    def as_one_margin(self) -> Ensemble:
        """Two classes' scores as one, in second place: their difference, or a share of votes."""
        if self.first_output.all():
            return self
        signs = np.array([0.0 if self.averaged else -1.0, 1.0])
        first = np.repeat(self.first_output, np.diff(self.roots, append=len(self.leaf)))
        weights = signs[first[:, None] + np.arange(self.values.shape[1])]
        return replace(
            self,
            values=(self.values * weights).sum(axis=1, keepdims=True),
            first_output=np.ones_like(self.first_output),
            base=np.array([0.0, self.base @ signs]),
        )

    def probability(self, margins: np.ndarray) -> np.ndarray:
        """Of the second class, rounded as the library rounds it."""
        dtype = np.float32 if self.float32_sums else np.float64
        margins = margins.astype(dtype)
        if self.averaged or self.log_odds is None:
            return margins
        return 1 / (1 + np.exp(-self.log_odds * margins.astype(float)).astype(dtype))
