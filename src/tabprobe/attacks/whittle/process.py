"""A Gaussian process for the margin near one row, given the answers so far.

The margin is a constant plus a gain for each segment that a row passes. A priori the gains are
independent, but for a trend along each column and one in the direction that the attacker's rows
suggest. A score is observed as it is, and a label through a probit. Unlike `Posterior`, this keeps
all correlations, so it learns more from each answer and takes longer over it.
"""

import math

import numpy as np

from tabprobe.attacks.chart import dot
from tabprobe.attacks.whittle.kernel import Kernel
from tabprobe.base.compiled import internal, internal_vectorised
from tabprobe.base.struct import Floats, Struct

LABEL_NOISE = 0.002
SCORE_NOISE = 0.0002
INTERACTIONS = 0.002
"""More noise for a row far from the best one, since columns do not quite add up."""
LEAST_PULL = 0.03
"""A label that moves the mean by fewer deviations than this is not worth keeping."""


class Process(Struct):
    """The observations, in a form to which one more is added in quadratic time.

    Attributes:
        kernel: The prior, and the observed rows.
        scored: Whether answers are margins, and not labels.
        inverse: The inverse of the covariance's Cholesky factor, its lines laid end to end.
        weights: The inverse covariance times the answers.
        noise: Per observation, the deviation of its noise.
        unit: The margin that one deviation of the prior stands for.
    """

    kernel: Kernel
    scored: bool
    inverse: Floats
    weights: Floats
    noise: Floats
    unit: float = 1.0

    @classmethod
    def of(cls, kernel: Kernel, scored: bool) -> Process:
        """With room for as many observations as the kernel has."""
        room = len(kernel.guesses)
        return cls(
            kernel=kernel,
            scored=scored,
            inverse=np.empty(room * (room + 1) // 2),
            weights=np.empty(room),
            noise=np.empty(room),
        )

    @internal
    def predict(self, row: Floats) -> tuple[float, float, Floats]:
        """The mean and variance of a row's margin, and each observation's part in that mean.

        The variance is infinite for a row that makes a change that is no move.
        """
        kernel = self.kernel
        if not kernel.place(row):
            return 0.0, np.inf, np.empty(0)
        covariances = kernel.covariances()
        solved, explained = self.solve(covariances)
        mean = dot(self.weights[: kernel.count], covariances)
        return mean, max(0.0, covariances[-1] - explained), solved

    @internal
    def observe(self, row: Floats, answer: float) -> None:
        """Condition on a row's answer, as the Transcript gives it."""
        self.update(self.predict(row), answer)

    @internal
    def update(self, prediction: tuple[float, float, Floats], answer: float) -> None:
        """`observe` the row for which `predict` was last called, given what that returned."""
        (mean, variance, solved), kernel, i = prediction, self.kernel, self.kernel.count
        if variance == np.inf or i == len(self.weights) - 1:
            return
        noise = SCORE_NOISE if self.scored else LABEL_NOISE
        noise += INTERACTIONS * (kernel.from_centre() / kernel.scale) ** 2
        spread = variance + noise * kernel.scale
        push = (answer - mean) / spread
        if not self.scored:
            pull, shrinkage = probit(answer * mean / np.sqrt(spread))
            if pull < LEAST_PULL:
                return
            push, spread = answer * pull / np.sqrt(spread), spread / shrinkage
        solved[i], self.weights[i], self.noise[i] = -1.0, 0.0, np.sqrt(spread - variance)
        line, weights, size = self.inverse[i * (i + 1) // 2 :], self.weights, -1 / np.sqrt(spread)
        for k in range(i + 1):
            line[k] = solved[k] * size
            weights[k] -= push * solved[k]
        kernel.count += 1

    @internal_vectorised
    def solve(self, values: Floats) -> tuple[Floats, float]:
        """The inverse covariance times `values`, and that times `values` again."""
        solved, explained = np.zeros(self.kernel.count + 1), 0.0
        for i in range(self.kernel.count):
            line, part = self.inverse[i * (i + 1) // 2 :], 0.0
            for k in range(i + 1):
                part += line[k] * values[k]
            for k in range(i + 1):
                solved[k] += part * line[k]
            explained += part * part
        return solved, explained


@internal
def probit(z: float) -> tuple[float, float]:
    """How far a label moves a Gaussian margin's mean, and by what share it cuts its variance.

    Args:
        z: By how many deviations the mean lay on the label's side.
    """
    z = max(z, -2.5)  # No model is so right that one surprise should overturn it.
    pull = np.exp(-z * z / 2) / np.sqrt(np.pi / 2) / math.erfc(-z / np.sqrt(2))
    return pull, pull * (pull + z)
