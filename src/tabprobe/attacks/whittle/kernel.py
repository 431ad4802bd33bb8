"""The prior of the Process: how alike two rows' margins are, by the segments that both pass."""

import numpy as np

from tabprobe.attacks.whittle.segments import Segments
from tabprobe.base.compiled import internal, internal_vectorised
from tabprobe.base.struct import Floats, Ints, SingleMatrix, Singles, Struct
from tabprobe.schema.distance import differs

# These three are prior variances, relative to that of the segments' own gains.
CONSTANT = 20.0
TREND = 1.0
GUESS = 0.5


class Kernel(Struct):
    """The prior, and the rows that were observed under it.

    A row is a list of entries, one for each column that it edits. Line `count` of the arrays holds
    the row last passed to `place`, which is not observed yet.

    Attributes:
        segments: The moves and their segments.
        variance: Per segment, the prior variance of its gain.
        trend: Per segment, its gain from one deviation of its column's trend.
        guess: Per segment, its gain from one deviation of the suggested direction.
        sums: Those three, each summed along its moves, one under the other.
        relevance: Per column, what the answers suggest that its variances be multiplied by.
        usual: The variance of the nearer segments together, without any relevance.
        scale: The variance of the margin at a typical row.
        centre: Per move, the variance that the best row passes.
        count: The number of observed rows.
        first_entry: Per row, where its entries begin.
        cell: Per entry, the position of its segment in a flattened matrix.
        beyond: Per entry, the share of that segment that the row does not pass.
        passed: Per move and row, the variance that the row passes.
        trends: Per place and row, the trend that it passes.
        guesses: Per row, the guess that it passes.
    """

    segments: Segments
    variance: SingleMatrix
    trend: SingleMatrix
    guess: SingleMatrix
    sums: SingleMatrix
    relevance: Floats
    usual: float = 1.0
    scale: float = 1.0
    centre: Singles
    count: int = 0
    first_entry: Ints
    cell: Ints
    beyond: Singles
    passed: SingleMatrix
    trends: SingleMatrix
    guesses: Floats

    @classmethod
    def of(cls, segments: Segments, room: int) -> Kernel:
        """With room for so many rows. Call `reset` before anything else."""
        (lines, moves), columns = segments.ends.shape, len(segments.columns)
        variance, trend, guess = np.empty((3, lines, moves), np.float32)
        return cls(
            segments=segments,
            variance=variance,
            trend=trend,
            guess=guess,
            sums=np.empty((3 * lines, moves), np.float32),
            relevance=np.ones(len(segments.slopes)),
            centre=np.empty(moves, np.float32),
            first_entry=np.zeros(room + 1, int),
            cell=np.empty(room * columns, int),
            beyond=np.empty(room * columns, np.float32),
            passed=np.empty((moves, room), np.float32),
            trends=np.empty((columns, room), np.float32),
            guesses=np.empty(room),
        )

    @internal
    def reset(self, best: Floats) -> None:
        """Forget all rows, and set the prior from the segments as they now are."""
        lines, self.count = len(self.variance), 0
        self.scale = 0.15 * _set_prior(self)
        accumulate(self.variance, self.sums[:lines])
        accumulate(self.trend, self.sums[lines : 2 * lines])
        accumulate(self.guess, self.sums[2 * lines :])
        self.place(best)
        for move in range(len(self.centre)):
            self.centre[move] = self.passed[move, 0]
            self.scale += 0.5 * self.centre[move]

    @internal
    def place(self, row: Floats) -> bool:
        """Write a row into line `count`. False if it makes a change that is no move."""
        segments, sparsifier, i = self.segments, self.segments.sparsifier, self.count
        (lines, moves), entry = self.variance.shape, self.first_entry[i]
        for move in range(moves):
            self.passed[move, i] = 0.0
        self.guesses[i] = 0.0
        edits = 0
        for j in sparsifier.columns:
            edits += differs(row[j], sparsifier.region.origin[j])
        for place, j in enumerate(segments.columns):
            self.trends[place, i] = 0.0
            move = segments.move(place, row[j])
            if move < 0:
                continue
            k, beyond = segments.locate(move, row[j])
            self.cell[entry], self.beyond[entry], entry = k * moves + move, beyond, entry + 1
            self.passed[move, i] = self.sums[k, move] - beyond * self.variance[k, move]
            self.trends[place, i] = self.sums[lines + k, move] - beyond * self.trend[k, move]
            self.guesses[i] += self.sums[2 * lines + k, move] - beyond * self.guess[k, move]
        self.first_entry[i + 1] = entry
        return entry - self.first_entry[i] == edits

    @internal_vectorised
    def covariances(self) -> Floats:
        """Of the placed row with each observed one, and last with itself."""
        i, moves, guesses = self.count, len(self.centre), self.guesses
        covariances = np.zeros(i + 1)
        for entry in range(self.first_entry[i], self.first_entry[i + 1]):
            passed = self.passed[self.cell[entry] % moves]
            own = passed[i]
            for k in range(i + 1):
                covariances[k] += passed[k] if passed[k] < own else own
        for place in range(len(self.trends)):
            trends = self.trends[place]
            trend = np.float64(trends[i])
            for k in range(i + 1 if trend else 0):
                covariances[k] += trend * trends[k]
        constant, guess = CONSTANT * self.scale, guesses[i]
        for k in range(i + 1):
            covariances[k] += constant + guess * guesses[k]
        return covariances

    @internal_vectorised
    def from_centre(self) -> float:
        """The variance of the segments that the placed row passes or the best one, but not both."""
        apart = 0.0
        for move in range(len(self.centre)):
            apart += abs(self.passed[move, self.count] - self.centre[move])
        return apart

    @internal_vectorised
    def gains_for(self, weights: Floats, pull: SingleMatrix, gains: SingleMatrix) -> float:
        """Fill in each segment's gain for weights of the observed rows, and give the constant.

        `pull` gets the sum of the weights of the rows that pass each segment.
        """
        segments, weights = self.segments, weights[: self.count]
        _sum_over_segments(self, weights, pull)
        trends, guess, total = np.empty(len(self.centre), np.float32), np.float32(0), 0.0
        for place in range(len(self.trends)):
            passed, trend = self.trends[place], 0.0
            for i in range(len(weights)):
                trend += weights[i] * passed[i]
            for move in range(segments.first_move[place], segments.first_move[place + 1]):
                trends[move] = trend
        for i in range(len(weights)):
            guess, total = guess + weights[i] * self.guesses[i], total + weights[i]
        along = np.float32(guess)
        for k in range(len(gains)):
            own, pulls, variance = gains[k], pull[k], self.variance[k]
            shape, guessed = self.trend[k], self.guess[k]
            for move in range(len(trends)):
                own[move] = variance[move] * pulls[move] + trends[move] * shape[move]
                own[move] += along * guessed[move]
        return CONSTANT * self.scale * total


@internal_vectorised
def accumulate(gains: SingleMatrix, sums: SingleMatrix) -> None:
    """Sum each move's gains from the original outwards, into another matrix."""
    for move in range(gains.shape[1]):
        sums[0, move] = 0
    for k in range(1, len(gains)):
        own, before, after = gains[k], sums[k - 1], sums[k]
        for move in range(len(own)):
            after[move] = before[move] + own[move]


@internal
def _set_prior(kernel: Kernel) -> float:
    """Fill in `variance`, `trend`, `guess` and `usual`, and give the last."""
    segments, (lines, moves) = kernel.segments, kernel.variance.shape
    usual, guessed = 1e-12, 1e-30
    for move in range(moves):
        j, side, near = segments.column[move], segments.side[move], 0.0
        slope, size = side * segments.slopes[j], (1 + abs(segments.slopes[j])) ** 0.4
        trend = side * np.sqrt(TREND * size * kernel.relevance[j])
        for k in range(lines):
            share, relevance = segments.shares[k, move], segments.relevance[k, move]
            kernel.variance[k, move] = share * size * relevance * kernel.relevance[j]
            kernel.trend[k, move], kernel.guess[k, move] = share * trend, share * slope
            near += share * (k < lines // 2 and segments.costs[k, move] <= 1)
        usual, guessed = usual + near * size, guessed + (near * slope) ** 2
    strength = min(np.sqrt(GUESS * usual / guessed), 30.0)
    for k in range(lines):
        for move in range(moves):
            kernel.guess[k, move] *= strength
    kernel.usual = usual
    return usual


@internal_vectorised
def _sum_over_segments(kernel: Kernel, weights: Floats, pull: SingleMatrix) -> None:
    (lines, moves), flat = pull.shape, pull.reshape(-1)
    first, cells, beyond = kernel.first_entry, kernel.cell, kernel.beyond
    flat[:] = 0
    for i in range(len(weights)):
        weight = np.float32(weights[i])
        # Unsigned positions spare numba the test for negative ones.
        for entry in range(np.uint64(first[i]), np.uint64(first[i + 1])):
            cell, short = np.uint64(cells[entry]), weight * beyond[entry]
            flat[cell] += weight - short
            flat[cell - np.uint64(moves)] += short
    for k in range(lines - 2, 0, -1):
        own, outer = pull[k], pull[k + 1]
        for move in range(moves):
            own[move] += outer[move]
