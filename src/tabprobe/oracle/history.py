"""How one row's best evasion improved over its search."""

import numpy as np

from tabprobe.base.compiled import compiled
from tabprobe.base.struct import Floats, Struct

CHECKPOINTS = np.unique(np.outer(10 ** np.arange(9), [1, 1.5, 2, 2.5, 3, 4, 5, 7]).astype(int))
"""Query counts at which the distance so far is recorded."""
FALLBACK_GAP = 1.001


class History(Struct):
    """The distances over time, and an earlier evasion in case the best fails the final check.

    Attributes:
        curve: The last distance that was recorded up to each of CHECKPOINTS, or infinity.
        fallback: An evasion that is clearly farther out than the best.
        next_fallback: A recent evasion, which takes that place once the best is clearly closer.
        next_distance: Its distance.
    """

    curve: Floats
    fallback: Floats
    next_fallback: Floats
    next_distance: float = np.inf

    @classmethod
    def empty(cls, origin: np.ndarray) -> History:
        """For a row that has no evasion yet."""
        curve = np.full(len(CHECKPOINTS), np.inf)
        return cls(curve=curve, fallback=origin.copy(), next_fallback=origin.copy())

    @compiled
    def record(self, row: np.ndarray, distance: float, queries: int) -> None:
        """Note a new best row, found after so many queries."""
        self.curve[min(int(np.searchsorted(CHECKPOINTS, queries)), len(CHECKPOINTS) - 1)] = distance
        if distance * FALLBACK_GAP < self.next_distance:
            for j in range(len(row)):
                self.fallback[j] = self.next_fallback[j]
                self.next_fallback[j] = row[j]
            self.next_distance = distance
