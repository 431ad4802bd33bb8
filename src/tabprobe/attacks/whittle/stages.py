"""Whittle's stages: finding a start, modelling the margin, and refining by local search."""

import numpy as np

from tabprobe.attacks.chart import Chart
from tabprobe.attacks.starts import find_start
from tabprobe.attacks.whittle.bandit import MAX_ROUND, Bandit
from tabprobe.attacks.whittle.exchange import exchange
from tabprobe.attacks.whittle.follow_boundary import follow_boundary, is_smooth
from tabprobe.attacks.whittle.jumps import try_single_jumps
from tabprobe.attacks.whittle.posterior import Posterior
from tabprobe.attacks.whittle.sampling import random_start, sample_cheaper
from tabprobe.attacks.whittle.sparsifier import TOLERANCE, Sparsifier
from tabprobe.base.compiled import compiled, internal
from tabprobe.base.struct import Ints, Struct

# Random rows cover so many columns well. With more, their share of the queries falls steeply.
FEW_COLUMNS = 5
FIRST_ROUND = 15
EXCHANGING = 0.15
"""Queries of local search after a round of modelling from labels, as a share of that round's."""


class Stages(Struct):
    """One row's search. Each stage goes on from the oracle's best row.

    Attributes:
        sparsifier: Holds the oracle and the costs of moves.
        chart: The space round the row.
        posterior: The lighter model of what each move is worth.
        nearest: The donors' positions, nearest first.
        smooth: Whether the boundary turned out to be a slope, as a network's is.
        evidence: How many estimates of its normal the best row's direction is worth.
        turn: The rounds of refining so far.
        length: The queries in the next round of modelling.
    """

    sparsifier: Sparsifier
    chart: Chart
    posterior: Posterior
    nearest: Ints
    smooth: bool = False
    evidence: float = 1.0
    turn: int = 0
    length: float = FIRST_ROUND

    @compiled
    def start(self, at_any_cost: bool) -> bool:
        """From a donor, and from every column pushed the way that the attacker's rows suggest.

        Args:
            at_any_cost: Whether to try random rows, for as long as it takes, if those fail.

        Returns:
            Whether there is an evasion to improve on.
        """
        sparsifier, slopes = self.sparsifier, self.posterior.slopes
        oracle, region = sparsifier.oracle, sparsifier.region
        pushed = region.origin.copy()
        for j in sparsifier.columns:
            if abs(slopes[j]) > 0.5 and not sparsifier.jumps(j, region.origin[j]):
                pushed[j] = region.high[j] if slopes[j] > 0 else region.low[j]
        if len(sparsifier.columns):
            sparsifier.cap(pushed, 5)
        needed = oracle.distance == np.inf
        if find_start(oracle, self.nearest if needed else self.nearest[:8], 0):
            sparsifier.cap(oracle.asked(), 4)
        try_single_jumps(sparsifier)
        if oracle.distance == np.inf and at_any_cost:
            random_start(sparsifier, self.posterior.sorted_columns)
        if oracle.distance == np.inf or not sparsifier.total(oracle.best) > 0:
            return False
        self.smooth = sparsifier.power == 2 and is_smooth(self.chart)
        return True

    @compiled
    def survey(self, queries: int) -> None:
        """A round of the lighter model, whose wide draws are better at finding the right valley."""
        if len(self.posterior.columns):
            self.posterior.reset(self.sparsifier.oracle.best, False)
            self.posterior.explore(queries)

    @compiled
    def model(self, bandit: Bandit, stop: int, settings: np.record) -> None:
        """Let the bandit choose queries, and keep the last few for sparsifying the best row.

        Args:
            bandit: The row's bandit.
            stop: The oracle's count of queries at which to end. The budget has no say in it, so a
                larger one never gives a worse row.
            settings: Whittle's `numbers`.
        """
        sparsifier, scored = self.sparsifier, bandit.process.scored
        oracle = sparsifier.oracle
        while oracle.distance > 0:
            spent = oracle.queries
            sparsifying = (25 + 0.3 * self.sliding()) * (1 if scored else 2.8)
            spare = stop - spent - min(int(sparsifying), stop // 4)
            if spare <= 0 or not oracle.left():
                break
            bandit.explore(min(int(self.length), spare))
            if oracle.queries == spent:
                break
            if not scored:
                rounds = min(EXCHANGING * self.length + self.sampling() * 2 * self.length, spare)
                sample_cheaper(
                    sparsifier, self.posterior.sorted_columns, int(self.sampling() * rounds)
                )
                exchange(sparsifier, oracle.best.copy(), self.nearest, rounds, settings)
            self.length = min(1.18 * self.length, MAX_ROUND)
        if 0 < oracle.distance < np.inf:
            row = oracle.best.copy()
            sparsifier.shrink(row, oracle.region.origin, sparsifier.columns, np.inf, TOLERANCE)
            sparsifier.revert(row, oracle.region.origin, sparsifier.columns)
            exchange(sparsifier, row, self.nearest, float(stop - oracle.queries), settings)

    @compiled
    def refine(self, stop: int, settings: np.record) -> bool:
        """Rounds of the lighter model and of local search. True if more could be gained.

        Args:
            stop: The oracle's count of queries after which no further round begins.
            settings: Whittle's `numbers`.
        """
        sparsifier, oracle = self.sparsifier, self.sparsifier.oracle
        current, learning = oracle.best.copy(), max(1, settings.learning)
        if not self.smooth:
            sparsifier.sparsify(current, np.inf, 4 * TOLERANCE)
        while oracle.left() and oracle.distance > 0:
            spent = oracle.queries
            if spent >= stop:
                return True
            _round(self, current, min(settings.growth**self.turn, 8.0) * learning, settings)
            self.turn += 1
            if oracle.queries == spent:
                break
        return False

    @compiled
    def sliding(self) -> int:
        """How many columns can move by several steps for no more than the best row costs."""
        sparsifier, count = self.sparsifier, 0
        origin, steps = sparsifier.region.origin, sparsifier.region.constraints.steps
        total = sparsifier.total(sparsifier.oracle.best)
        for j in sparsifier.columns:
            count += sparsifier.cost(j, origin[j] + 3 * steps[j]) <= total
        return count

    @internal
    def sampling(self) -> float:
        """The share of queries that random rows deserve."""
        return min(1.0, (FEW_COLUMNS / len(self.sparsifier.columns)) ** 3)


@internal
def _round(stages: Stages, current: np.ndarray, queries: float, settings: np.record) -> None:
    sparsifier, posterior, turn = stages.sparsifier, stages.posterior, stages.turn
    oracle, sampling = sparsifier.oracle, stages.sampling()
    if stages.smooth:
        stages.evidence = follow_boundary(stages.chart, 6, stages.evidence)
    if len(posterior.columns):
        if turn % settings.rounds_per_restart == 0:
            posterior.reset(oracle.best, turn // settings.rounds_per_restart % 2 == 1)
        found = posterior.explore(int(queries * (1 - 0.6 * sampling)))
        if len(found):
            sparsifier.sparsify(found, 1.3 * sparsifier.total(oracle.best), TOLERANCE)
    sample_cheaper(sparsifier, posterior.sorted_columns, int(sampling * queries))
    if sparsifier.total(oracle.best) < sparsifier.total(current):
        for j in range(len(current)):
            current[j] = oracle.best[j]
    exchange(sparsifier, current, stages.nearest, queries * (1 - 0.4 * sampling), settings)
    tolerance = TOLERANCE / (1 + turn + 1_000 * sampling**3)  # Few columns are cheap to refine.
    sparsifier.shrink(current, oracle.region.origin, sparsifier.columns, np.inf, tolerance)
