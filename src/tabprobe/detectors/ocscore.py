"""OC-score (Devos and others, 2023): how unusual a row's combination of leaves is."""

from dataclasses import dataclass

import numpy as np

from tabprobe.base.compiled import compiled
from tabprobe.base.parallel import in_chunks
from tabprobe.detectors.base import Detector
from tabprobe.models.model import Model, Traits


@dataclass(frozen=True, kw_only=True)
class OcScore(Detector):
    """Scores a row by the number of trees in which its leaf is not the nearest benign row's."""

    def unmet_need(self, model: Traits) -> str | None:
        return None if model.trees else "a tree ensemble on the engine"

    def fit(self, model: Model, rows: np.ndarray, label: int, seed: int) -> NearestLeaves:
        return NearestLeaves(np.unique(_leaves(model, rows), axis=0))


@dataclass(frozen=True)
class NearestLeaves:
    """The leaves that benign rows reach.

    Args:
        reference: A line for each distinct combination, with a leaf for each tree.
    """

    reference: np.ndarray

    def __call__(self, model: Model, rows: np.ndarray) -> np.ndarray:
        leaves = _leaves(model, rows)
        return in_chunks(lambda part: _nearest(part, self.reference), leaves, 64, model.n_jobs)


def _leaves(model: Model, rows: np.ndarray) -> np.ndarray:
    forest = model.backend.forest
    narrowest = np.min_scalar_type(np.diff(forest.roots, append=len(forest.nodes)).max())
    return (forest.leaves(rows, model.n_jobs) - forest.roots).astype(narrowest)


@compiled
def _nearest(leaves: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each row's smallest Hamming distance to a reference row."""
    nearest = np.full(len(leaves), np.inf)
    for k in range(len(reference)):
        for i in range(len(leaves)):
            differing = np.int32(0)
            for tree in range(leaves.shape[1]):
                differing = np.int32(differing + (leaves[i, tree] != reference[k, tree]))
            nearest[i] = min(nearest[i], differing)
    return nearest
