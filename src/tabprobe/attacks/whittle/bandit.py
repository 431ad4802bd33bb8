"""Thompson sampling: draw a margin from the Process, and ask about the row that it favours."""

import numpy as np

from tabprobe.attacks.whittle.draws import Draws
from tabprobe.attacks.whittle.kernel import Kernel
from tabprobe.attacks.whittle.knapsack import Knapsack
from tabprobe.attacks.whittle.process import Process
from tabprobe.attacks.whittle.sampling import is_new
from tabprobe.attacks.whittle.segments import Segments
from tabprobe.attacks.whittle.sparsifier import Sparsifier
from tabprobe.base.compiled import internal
from tabprobe.base.struct import Floats, Struct

MAX_ROUND = 60
MAX_REPLAYED = 200
FARTHEST_REPLAYED = 4.0
"""As a multiple of the best row's distance."""
# A row's budget is drawn from a range of multiples of the best row's distance. A label says most
# about a row that may well fool, so those rows may be farther than the best.
LABEL_LOW = 0.95
LABEL_HIGH = 1.22
SCORE_LOW = 0.92
SCORE_HIGH = 0.995
GREEDY_SHARE = 0.22
"""The share of rows that follow the mean, and no draw."""
MIN_TEMPERATURE = 0.2
MAX_TEMPERATURE = 1.4
WANTED_SUCCESS = 0.25
WANTED_LOSS = 0.08
"""With scores, the share of the original's margin that a draw may be expected to give away."""
SURE = 1.5
"""An answer is foregone if the mean lies so many deviations from the boundary."""
SKIPS = 1.0
"""The most rows that are passed over for each one that is asked."""
UNIT = 0.38


class Bandit(Struct):
    """Chooses queries by a Process, in rounds that each fit it anew to the Transcript.

    Attributes:
        sparsifier: Holds the oracle and the transcript.
        segments: The moves and their segments.
        process: The model of the margin.
        draws: The draws from it.
        knapsack: Turns a draw into a row.
        own_answer: The original's answer.
        temperature: How freely draws stray from the mean.
        greedy_margin: The expected margin of recent rows that followed the mean, at most 0.
        ramp: A cap on the next row's distance, as a share of the best row's. With scores it starts
            low, since small edits say which way to go before a far start has settled it.
    """

    sparsifier: Sparsifier
    segments: Segments
    process: Process
    draws: Draws
    knapsack: Knapsack
    own_answer: float
    temperature: float = 0.5
    greedy_margin: float = 0.0
    ramp: float

    @classmethod
    def of(cls, segments: Segments, own_margin: float | None) -> Bandit:
        """For one row.

        Args:
            segments: Its moves.
            own_margin: The original's margin, or None if there are only labels.
        """
        kernel = Kernel.of(segments, MAX_REPLAYED + MAX_ROUND + 3)
        draws = Draws.of(Process.of(kernel, scored=own_margin is not None))
        return cls(
            sparsifier=segments.sparsifier,
            segments=segments,
            process=draws.process,
            draws=draws,
            knapsack=Knapsack.of(draws),
            own_answer=own_margin if own_margin and -np.inf < own_margin < 0 else -1.0,
            ramp=np.inf if own_margin is None else 0.17,
        )

    @internal
    def explore(self, queries: int) -> None:
        """One round of at most so many queries. It ends early once the best row is much closer."""
        oracle, stop = self.sparsifier.oracle, self.sparsifier.oracle.queries + queries
        if not len(self.segments.columns):
            return
        _fit(self)
        skips, is_stale = 0, True
        while oracle.queries < stop and oracle.left() and skips < (SKIPS + 2) * queries:
            budget = _best_total(self) / self.segments.total
            if budget < self.sparsifier.total_for(0.45):
                break
            if is_stale:
                self.draws.expect()
            is_greedy = is_stale and oracle.random() < GREEDY_SHARE
            row = _propose(self, budget, is_greedy)
            may_skip = skips < SKIPS * (oracle.queries + queries - stop + 3)
            is_stale = is_new(self.sparsifier, row) and _try(self, row, may_skip)
            skips += not is_stale
            _adjust_temperature(self, 0.3 * (not is_stale and not is_greedy))
        self.draws.learn_relevance()


@internal
def _fit(bandit: Bandit) -> None:
    """Condition the Process on the latest queries that are not far beyond the best row."""
    process, sparsifier, transcript = (
        bandit.process,
        bandit.sparsifier,
        bandit.sparsifier.transcript,
    )
    best, gain = sparsifier.oracle.best, -bandit.own_answer
    best_total = sparsifier.total(best) if sparsifier.oracle.distance < np.inf else np.inf
    bandit.segments.cut(best, _best_total(bandit))
    process.kernel.reset(best)
    process.observe(sparsifier.region.origin, bandit.own_answer)
    if not process.scored:
        process.observe(best, 1.0)
    most = best_total * sparsifier.total_for(FARTHEST_REPLAYED)
    for slot in transcript.latest(MAX_REPLAYED, most):
        answer = _usable(bandit, transcript.answers[slot])
        process.observe(transcript.rows[slot], answer)
        if transcript.totals[slot] == best_total:
            gain = max(gain, answer - bandit.own_answer)
    # Judged by the errors so far, the unit would shrink to nothing wherever the model is flat.
    process.unit = UNIT * gain / np.sqrt(process.kernel.usual) if process.scored else 1.0


@internal
def _propose(bandit: Bandit, budget: float, is_greedy: bool) -> Floats:
    draws, knapsack, scored = bandit.draws, bandit.knapsack, bandit.process.scored
    low, high = (SCORE_LOW, SCORE_HIGH) if scored else (LABEL_LOW, LABEL_HIGH)
    bandit.ramp *= 1.06
    multiple = (low + (high - low) * bandit.sparsifier.oracle.random()) * min(1.0, bandit.ramp)
    if not is_greedy:
        draws.draw(bandit.temperature)
    gains = draws.mean if is_greedy else draws.drawn
    row = knapsack.fill(gains, budget * bandit.sparsifier.total_for(multiple))
    if is_greedy:
        bandit.greedy_margin += 0.5 * (min(0.0, knapsack.margin) - bandit.greedy_margin)
    elif scored:
        is_good = bandit.greedy_margin - knapsack.margin < WANTED_LOSS * abs(draws.constant)
        _adjust_temperature(bandit, is_good - 0.5)
    return row


@internal
def _try(bandit: Bandit, row: Floats, may_skip: bool) -> bool:
    """Ask about a valid row and learn from it, unless the answer is foregone. True if asked."""
    process, sparsifier = bandit.process, bandit.sparsifier
    prediction = mean, variance, _ = process.predict(row)
    is_sure = abs(mean) > SURE * np.sqrt(variance) * process.unit
    is_dull = not process.scored or variance < 0.01 * process.kernel.usual
    is_closer = mean > 0 and sparsifier.total(row) < sparsifier.total(sparsifier.oracle.best)
    if may_skip and is_sure and is_dull and not is_closer:
        return False
    fooled = sparsifier.ask(row)
    process.update(prediction, _usable(bandit, sparsifier.answer()))
    if not process.scored:
        _adjust_temperature(bandit, fooled - WANTED_SUCCESS)
    return True


@internal
def _adjust_temperature(bandit: Bandit, push: float) -> None:
    temperature = bandit.temperature * np.exp(0.3 * push)
    bandit.temperature = min(max(temperature, MIN_TEMPERATURE), MAX_TEMPERATURE)


@internal
def _usable(bandit: Bandit, answer: float) -> float:
    """A refused row has no score, and counts as no better than the original."""
    return answer if np.isfinite(answer) else bandit.own_answer


@internal
def _best_total(bandit: Bandit) -> float:
    """What the best row's own edits cost; or while there is none, the dearest row's."""
    sparsifier, total = bandit.sparsifier, 1e-300
    oracle, region = sparsifier.oracle, sparsifier.region
    for j in sparsifier.columns:
        if oracle.distance < np.inf:
            total += sparsifier.cost(j, oracle.best[j])
        else:
            total += max(sparsifier.cost(j, region.low[j]), sparsifier.cost(j, region.high[j]))
    return total
