"""Learning, from one row's answers, what each move is worth.

The model's margin is taken to be a sum of step functions, one for each column. Each move is cut
into segments of growing length, and what a segment adds to the margin has a Gaussian posterior. A
query draws from the posterior (Thompson sampling) and takes each column to the end of the segment
where its gain most exceeds its cost at the current price. The answer updates the posterior by
assumed-density filtering, and the price drifts to keep the answers mixed.
"""

import numpy as np

from tabprobe.attacks.chart import BANK_SIZE, MAX_PROBES, noise_bank
from tabprobe.attacks.whittle.process import probit
from tabprobe.attacks.whittle.sparsifier import Sparsifier
from tabprobe.base.compiled import internal, internal_vectorised
from tabprobe.base.searching import count_below
from tabprobe.base.struct import Floats, Ints, Matrix, SingleMatrix, Singles, Struct

SEGMENTS = 14
SEGMENT_RATIO = 1.33
WANTED_SUCCESS = 0.2
TEMPERATURE = 0.72
PRICE_STEP = 0.05
NOISE = 0.09
"""Variance of the margin that a sum over columns cannot explain."""
DRIFT = 0.01
FORGETTING = 0.003
AVERAGING = 0.09
HEAD_START = 0.5
"""What is added to the prior mean of each move that the best row so far makes."""


class Posterior(Struct):
    """What each segment of each move adds to the margin. Matrices are (segments, moves).

    Attributes:
        sparsifier: Holds the oracle and the costs of moves.
        columns: The ordered columns that can move. Each has a move down and a move up.
        sorted_columns: Each column's values in the attacker's rows, sorted.
        slopes: Per column, how much higher the goal classes lie in those rows.
        bank: The Gaussian numbers of `noise_bank`.
        values: The column's value at the end of the segment.
        costs: The cost of that value, as a share of the best row's.
        mean: The posterior mean.
        variance: The posterior variance.
        first_variance: The prior variance, to which it slowly returns.
        usual: How often recent queries took the segment. Centring on this decorrelates the inputs.
        rest: The row to which moves are added.
        bias: The mean of the margin of a usual query.
        bias_variance: Its variance.
        price: How much margin a move must gain for each unit of cost.
        answers: The number of answers since the last reset.
    """

    sparsifier: Sparsifier
    columns: Ints
    sorted_columns: Matrix
    slopes: Floats
    bank: Singles
    values: Matrix
    costs: SingleMatrix
    mean: SingleMatrix
    variance: SingleMatrix
    first_variance: SingleMatrix
    usual: SingleMatrix
    rest: Floats
    bias: float = 0.0
    bias_variance: float = 0.0
    price: float = 0.0
    answers: int = 0

    @classmethod
    def of(cls, sparsifier: Sparsifier, sorted_columns: Matrix, slopes: Floats) -> Posterior:
        """With room for the ordered columns that can move. Call `reset` before exploring."""
        region = sparsifier.region
        slides = ~region.constraints.nominal & ~np.isnan(region.origin)
        columns = sparsifier.columns[slides[sparsifier.columns]]
        shape = (SEGMENTS, 2 * len(columns))
        costs, mean, variance, first_variance, usual = np.empty((5, *shape), np.float32)
        return cls(
            sparsifier=sparsifier,
            columns=columns,
            sorted_columns=sorted_columns,
            slopes=slopes,
            bank=noise_bank(),
            values=np.empty(shape),
            costs=costs,
            mean=mean,
            variance=variance,
            first_variance=first_variance,
            usual=usual,
            rest=region.origin.copy(),
        )

    @internal
    def reset(self, best: np.ndarray, keep_jumps: bool) -> None:
        """Start afresh, with moves that reach about as far as `best` lies."""
        sparsifier, region = self.sparsifier, self.sparsifier.region
        total = sparsifier.total(best)
        for j in range(len(best)):
            kept = keep_jumps and sparsifier.jumps(j, best[j])
            self.rest[j] = best[j] if kept else region.origin[j]
        reach = sparsifier.reach(total)
        for move in range(self.values.shape[1]):
            _cut_move(self, move, reach)
        spread = max(np.sqrt(self.variance.sum() / self.values.shape[1]), 1e-9)
        for move in range(self.values.shape[1]):
            j = self.columns[move // 2]
            unplaced = (best[j] - region.origin[j]) * (2 * (move % 2) - 1) > 0
            for k in range(SEGMENTS):
                self.mean[k, move] /= spread
                self.variance[k, move] /= spread**2
                size = sparsifier.change(j, self.values[k, move])
                if unplaced and (size >= sparsifier.change(j, best[j]) or k == SEGMENTS - 1):
                    self.values[k, move], unplaced = best[j], False
                    self.mean[k, move] += HEAD_START
                cost = sparsifier.cost(j, self.values[k, move])
                self.costs[k, move] = min(cost / total, 1e6)
                self.first_variance[k, move] = self.variance[k, move]
                self.usual[k, move] = 0.0
        self.bias = 0.0
        self.bias_variance = 10.0
        self.price = 10.0
        self.answers = 0

    @internal
    def explore(self, queries: int) -> np.ndarray:
        """The closest fooling row of `queries` draws; empty if there was none."""
        oracle = self.sparsifier.oracle
        closest = np.empty(0)
        closest_size = np.inf
        taken = np.empty(self.values.shape[1], np.float32)
        for _ in range(min(queries, oracle.left())):
            fooled = self.sparsifier.ask(_row_for(self, taken, _draw(self, taken)))
            if fooled and oracle.sizes[0] < closest_size:
                closest, closest_size = oracle.asked(), oracle.sizes[0]
            self.answers += 1
            _learn(self, taken, 1.0 if fooled else -1.0)
            step = max(PRICE_STEP, 2 / (self.answers + 2)) * max(2, self.sparsifier.power)
            self.price = min(max(self.price * np.exp(step * (fooled - WANTED_SUCCESS)), 1e-6), 1e9)
        for move in range(len(taken)):
            j = self.columns[move // 2]
            self.sparsifier.promise[2 * j + move % 2] = 0.03 + self.usual[0, move]
        return closest


@internal
def _cut_move(posterior: Posterior, move: int, reach: float) -> None:
    """Cut a move into segments, whose priors grow with the share of the data that they span."""
    region = posterior.sparsifier.region
    j = posterior.columns[move // 2]
    side = 2 * (move % 2) - 1
    origin = region.origin[j]
    weight = region.constraints.weights[j]
    room = posterior.sparsifier.room(j, side)
    top = min(0.8 * posterior.sparsifier.gap_for(j, side, reach), room)
    data = posterior.sorted_columns[j]
    slope = posterior.slopes[j]
    last = 0.0
    passed = count_below(data, origin + side * 1e-9 / weight)
    for k in range(SEGMENTS):
        gap = posterior.sparsifier.rounded_gap(j, side, top / SEGMENT_RATIO ** (SEGMENTS - 1 - k))
        share = 0.0
        if gap > last:
            reached = count_below(data, origin + side * (gap + 1e-9 / weight))
            share = (abs(reached - passed) + 0.5) / len(data) + 0.07 * (gap - last) * weight
            last, passed = gap, reached
        posterior.values[k, move] = origin + side * gap
        posterior.mean[k, move] = side * slope * share
        posterior.variance[k, move] = 0.6 * share * (1 + abs(slope)) ** 0.7


@internal_vectorised
def _draw(posterior: Posterior, taken: np.ndarray) -> np.ndarray:
    """Per move, its drawn gain less its cost. `taken` gets the segments that it covers."""
    gain = np.zeros(len(taken), np.float32)
    surplus = np.zeros(len(taken), np.float32)
    price = np.float32(posterior.price)
    taken[:] = 0
    temperature = np.float32(TEMPERATURE)
    for k in range(SEGMENTS):
        noise = posterior.bank[posterior.sparsifier.oracle.below(BANK_SIZE) :]
        covered = np.float32(k + 1)
        for start in range(0, len(taken), MAX_PROBES):  # The bank has that many after any offset.
            mean, variance = posterior.mean[k, start:], posterior.variance[k, start:]
            costs = posterior.costs[k, start:]
            gains, surpluses, counts = gain[start:], surplus[start:], taken[start:]
            for move in range(min(len(gains), MAX_PROBES)):
                gains[move] += mean[move] + temperature * np.sqrt(variance[move]) * noise[move]
                net = gains[move] - price * costs[move]
                counts[move] = covered if net > surpluses[move] else counts[move]
                surpluses[move] = net if net > surpluses[move] else surpluses[move]
    for down in range(0, len(taken), 2):
        loser = down + (surplus[down + 1] <= surplus[down])
        taken[loser] = surplus[loser] = 0
    return surplus


@internal
def _row_for(posterior: Posterior, taken: np.ndarray, surplus: np.ndarray) -> np.ndarray:
    """The row that makes the moves in `taken`, or under `max_edits` those of most surplus."""
    row, spare = posterior.rest.copy(), posterior.sparsifier.spare_edits(posterior.rest)
    if spare < len(posterior.columns):
        for move in np.argsort(-surplus.astype(np.float64), kind="mergesort")[spare:]:
            taken[move] = 0
    for move in range(len(taken)):
        if taken[move]:
            row[posterior.columns[move // 2]] = posterior.values[int(taken[move]) - 1, move]
    return row


@internal_vectorised
def _learn(posterior: Posterior, taken: np.ndarray, answer: float) -> None:
    """One probit update; `answer` is 1 if the row fooled the model, and else -1."""
    one, zero = np.float32(1), np.float32(0)
    expected = doubt = zero
    for k in range(SEGMENTS):
        mean, variance = posterior.mean[k], posterior.variance[k]
        usual = posterior.usual[k]
        level = np.float32(k)
        for move in range(len(taken)):
            novelty = (one if taken[move] > level else zero) - usual[move]
            expected += novelty * mean[move]
            doubt += novelty * novelty * variance[move]
    spread = doubt + posterior.bias_variance + NOISE
    pull, shrinkage = probit(answer * (posterior.bias + expected) / np.sqrt(spread))
    push, narrowing = np.float32(answer * pull / np.sqrt(spread)), np.float32(shrinkage / spread)
    rate = np.float32(max(AVERAGING, 1 / posterior.answers))
    forgetting = np.float32(FORGETTING)
    posterior.bias += float(push * posterior.bias_variance + rate * (expected + push * doubt))
    posterior.bias_variance += DRIFT - posterior.bias_variance**2 * float(narrowing)
    for k in range(SEGMENTS):
        mean, variance = posterior.mean[k], posterior.variance[k]
        usual = posterior.usual[k]
        level = np.float32(k)
        first = posterior.first_variance[k]
        for move in range(len(taken)):
            novelty = (one if taken[move] > level else zero) - usual[move]
            old = variance[move]
            mean[move] += novelty * old * push
            widening = forgetting * (first[move] - old) - old * old * narrowing
            variance[move] = old + novelty * novelty * widening
            # Left to decay, it would reach denormal numbers, which are slow.
            usual[move] = max(usual[move] + rate * novelty, np.float32(1e-6))
