"""How compiled code hands rows to a model, without knowing what kind of model it is."""

from dataclasses import dataclass

import numpy as np

from tabprobe.base.compiled import compiled
from tabprobe.base.struct import Floats, Ints, Matrix, Struct
from tabprobe.models.backends.trees.simd import SIMD_WIDTH, aligned_zeros


class Queries(Struct):
    """The rows that are to be asked about, and the model's answers.

    Attributes:
        width: The number of columns.
        buffer: The memory behind `batch`.
        labels: Per row, the position of the class that the model answered, or NO_LABEL.
        cuts: Where classes are ranges of the back end's score, the highest in each but the last.
        count: How many rows are waiting for an answer.
        first_id: The number of the first of them among all that its search has asked.
        scored: Whether `outputs` is wanted too.
        outputs: Per row, what the back end computed, or NaN if the row was refused.
    """

    width: int
    buffer: Floats
    labels: Ints
    cuts: Floats
    count: int = 0
    first_id: int = 0
    scored: bool = False
    outputs: Matrix = np.zeros((0, 0))

    @classmethod
    def empty(cls, width: int, capacity: int, cuts: np.ndarray) -> Queries:
        """Room for `capacity` rows of `width` columns, and for vector loads past the last one."""
        buffer = aligned_zeros(width * capacity + SIMD_WIDTH)
        return cls(width=width, buffer=buffer, labels=np.zeros(capacity, int), cuts=cuts)

    @compiled
    def batch(self, count: int) -> np.ndarray:
        """The buffer as a (features, count) array."""
        return self.buffer[: self.width * count].reshape(self.width, count)

    @compiled
    def keep_outputs(self, outputs: np.ndarray, first: int) -> None:
        """If they are wanted, take them from an (outputs, rows) array, from row `first` on."""
        for i in range(self.count if self.scored else 0):
            for k in range(len(outputs)):
                self.outputs[i, k] = outputs[k, first + i]


@dataclass(frozen=True)
class Responder:
    """A function that compiled code can call to have Queries answered.

    Args:
        hook: The address of a function of the engine and the queries, which fills in the answers.
        engine: The compiled model, if the function needs one.
    """

    hook: int
    engine: Struct | None = None
