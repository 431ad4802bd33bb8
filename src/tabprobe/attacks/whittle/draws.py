"""Drawing margins from a Process, and learning from the draws which segments matter."""

import numpy as np

from tabprobe.attacks.chart import BANK_SIZE, MAX_PROBES, noise_bank
from tabprobe.attacks.whittle.kernel import accumulate
from tabprobe.attacks.whittle.process import Process
from tabprobe.base.compiled import internal, internal_vectorised
from tabprobe.base.struct import Floats, SingleMatrix, Singles, Struct

LEAST_HEAT = 1.1
AVERAGING = 0.1
MIN_DRAWS = 8
# The prior counts as so many gains that were measured and came out as expected.
SEGMENT_PRIOR = 0.13
COLUMN_PRIOR = 1.0
MAX_SEGMENT_RELEVANCE = 60.0
MIN_COLUMN_RELEVANCE = 0.2
MAX_COLUMN_RELEVANCE = 7.0


class Draws(Struct):
    """The posterior mean and one draw. Matrices have the shape of the segments'.

    Attributes:
        process: What is drawn from.
        bank: The Gaussian numbers of `noise_bank`.
        constant: The expected margin of the original.
        mean: The expected gain of going to the end of the segment.
        drawn: The drawn gain of that.
        pull: How much the answers pull at the segment's own gain.
        certainty: How much they have lessened its doubt, as estimated from the draws.
        count: The draws since `learn_relevance`.
        gains: Room for each segment's own gain.
        errors: Room for what a draw from the prior pulls at it.
    """

    process: Process
    bank: Singles
    constant: float = 0.0
    mean: SingleMatrix
    drawn: SingleMatrix
    pull: SingleMatrix
    certainty: SingleMatrix
    count: int = 0
    gains: SingleMatrix
    errors: SingleMatrix

    @classmethod
    def of(cls, process: Process) -> Draws:
        """With room for the segments of a process."""
        names = ("mean", "drawn", "pull", "certainty", "gains", "errors")
        matrices = np.zeros((len(names), *process.kernel.variance.shape), np.float32)
        return cls(process=process, bank=noise_bank(), **dict(zip(names, matrices, strict=True)))

    @internal
    def expect(self) -> None:
        """Bring `constant` and `mean` up to date with the observations."""
        self.constant = self.process.kernel.gains_for(self.process.weights, self.pull, self.gains)
        accumulate(self.gains, self.mean)

    @internal_vectorised
    def draw(self, temperature: float) -> None:
        """Fill `drawn`, by correcting a draw from the prior (Matheron's rule). Call `expect` first.

        At a low temperature only some columns are drawn, and the others keep their mean. Drawing
        all of many columns gives rows that are far from good, and whose answers say little.
        """
        process, segments = self.process, self.process.kernel.segments
        _draw_prior(self)
        process.kernel.gains_for(process.solve(_answers_to_draw(self))[0], self.errors, self.gains)
        self.count += 1
        rate = np.float32(max(AVERAGING, 1 / self.count))
        certainty, errors = self.certainty.reshape(-1), self.errors.reshape(-1)
        for cell in range(len(errors)):
            certainty[cell] += rate * (errors[cell] * errors[cell] - certainty[cell])
        accumulate(self.gains, self.errors)
        heats, heat = np.zeros(len(segments.side), np.float32), max(temperature, LEAST_HEAT)
        for place in range(len(segments.columns)):
            if segments.sparsifier.oracle.random() < (temperature / heat) ** 2.3:
                for move in range(segments.first_move[place], segments.first_move[place + 1]):
                    heats[move] = heat * process.unit
        for k in range(len(self.mean)):
            drawn, mean, correction = self.drawn[k], self.mean[k], self.errors[k]
            for move in range(len(heats)):
                drawn[move] = mean[move] + heats[move] * (drawn[move] - correction[move])

    @internal
    def learn_relevance(self) -> None:
        """Widen the prior where gains were found, and narrow it where none were (MacKay's rule).

        Trees step at few values of few columns, which a plain Gaussian prior does not expect.
        """
        kernel, segments = self.process.kernel, self.process.kernel.segments
        has_enough, self.count = self.count > MIN_DRAWS, 0
        for place in range(len(segments.columns) if has_enough else 0):
            j, found, measured = segments.columns[place], 0.0, 0.0
            for move in range(segments.first_move[place], segments.first_move[place + 1]):
                for k in range(1, len(self.mean)):
                    variance, old = kernel.variance[k, move], segments.relevance[k, move]
                    square = variance * (self.pull[k, move] / self.process.unit) ** 2
                    share = min(1.0, variance * self.certainty[k, move])
                    found, measured = found + square, measured + share
                    new = (SEGMENT_PRIOR + square * old) / (SEGMENT_PRIOR + share)
                    segments.relevance[k, move] = min(new, MAX_SEGMENT_RELEVANCE)
            new = (COLUMN_PRIOR + found * kernel.relevance[j]) / (COLUMN_PRIOR + measured)
            kernel.relevance[j] = min(max(new, MIN_COLUMN_RELEVANCE), MAX_COLUMN_RELEVANCE)

    @internal
    def noise(self) -> Singles:
        """At least MAX_PROBES Gaussian numbers."""
        return self.bank[self.process.kernel.segments.sparsifier.oracle.below(BANK_SIZE) :]


@internal_vectorised
def _draw_prior(draws: Draws) -> None:
    """Into `gains`, and their sums into `drawn`."""
    gains, variances = draws.gains.reshape(-1), draws.process.kernel.variance.reshape(-1)
    for start in range(0, len(gains), MAX_PROBES):
        part, variance, noise = gains[start : start + MAX_PROBES], variances[start:], draws.noise()
        for cell in range(len(part)):
            part[cell] = np.sqrt(variance[cell]) * noise[cell]
    accumulate(draws.gains, draws.drawn)


@internal_vectorised
def _answers_to_draw(draws: Draws) -> Floats:
    """What each observation would have been, were the draw from the prior true."""
    kernel, sums, gains = draws.process.kernel, draws.drawn.reshape(-1), draws.gains.reshape(-1)
    first, cells, beyond = kernel.first_entry, kernel.cell, kernel.beyond
    answers, noise = np.empty(kernel.count), draws.noise()
    for i in range(kernel.count):
        total = np.float32(0)
        for entry in range(np.uint64(first[i]), np.uint64(first[i + 1])):
            cell = np.uint64(cells[entry])
            total += sums[cell] - beyond[entry] * gains[cell]
        answers[i] = total + draws.process.noise[i] * noise[i]
    return answers
