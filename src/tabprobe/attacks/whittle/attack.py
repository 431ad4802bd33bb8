"""Whittle: learn what moves are worth, drop those that are not needed, and trade for cheaper."""

from dataclasses import dataclass

import numpy as np

from tabprobe.attacks.base import Attack
from tabprobe.attacks.chart import Chart
from tabprobe.attacks.starts import donors_by_distance
from tabprobe.attacks.whittle.bandit import Bandit
from tabprobe.attacks.whittle.narrowing import narrowed
from tabprobe.attacks.whittle.posterior import Posterior
from tabprobe.attacks.whittle.priors import Priors
from tabprobe.attacks.whittle.segments import Segments
from tabprobe.attacks.whittle.sparsifier import LARGE_POWER, Sparsifier, search_distance
from tabprobe.attacks.whittle.stages import Stages
from tabprobe.attacks.whittle.transcript import Transcript
from tabprobe.base.settings import (
    Fraction,
    GrowthFactor,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
)
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Search

# From labels, the Process learns no more about so many columns than the lighter model does.
MAX_SLIDING_COLUMNS = 70
MAX_COLUMNS = 250
SCORE_SPEEDUP = 10 / 3
"""About how many labels a score is worth."""


@dataclass(frozen=True, kw_only=True)
class Whittle(Attack):
    """An attack made for tables, which finds edits of few columns in few queries.

    It starts from one of the attacker's rows, and chooses its first queries by Thompson sampling
    from a Gaussian process of the margin. Then it alternates between a lighter model of that kind,
    reverting and bisecting the changes that are not needed, and a local search that trades dear
    changes for cheaper ones. It is this project's own attack, and docs/attacks.md describes it.

    Args:
        budget: Queries per row, when the caller gives none.
        learning: Queries in the first round of learning what each move is worth.
        exchanging: Queries of local search after each round, as a share of that round's.
        growth: Each round is this many times as long as the last.
        rounds_per_restart: What was learnt is dropped after so many rounds, to leave a local
            minimum.
        wander: The share of local moves that start from another of the attacker's rows.
        modelling: The queries that the Gaussian process chooses. Each of them takes some ten times
            as long to choose as a later one, so 0 is quickest where queries cost nothing.
        scores: Whether the attacker sees the model's scores, and not only its labels.
    """

    learning: NonNegativeInt
    exchanging: NonNegativeFloat
    growth: GrowthFactor
    rounds_per_restart: PositiveInt
    wander: Fraction
    modelling: NonNegativeInt = 1_000
    scores: bool = False

    def plan(self, problem: Problem) -> Search:
        priors, is_l0 = Priors.of(problem), problem.norm == "l0"
        changes = search_distance(problem.schema, problem.norm)

        def search(oracle: Oracle) -> None:
            region, index = narrowed(oracle.region), oracle.index
            slopes = priors.slopes(problem.labels[index], problem.criterion.goals[index])
            # A move against the slope keeps some promise, as models are not monotone.
            with_slope = np.outer(slopes, [-1, 1]) > 0
            promise = (np.abs(slopes) + 0.2)[:, None] * np.where(with_slope, 1, 0.3)
            promise[region.constraints.nominal] = 1
            sparsifier = Sparsifier(
                oracle=oracle,
                region=region,
                changes=changes,
                power=0 if is_l0 else int(min(problem.metric.power, LARGE_POWER)),
                promise=promise.ravel(),
                columns=region.movable,
                known=np.full(promise.size, np.nan),
                transcript=Transcript.empty(len(slopes)),
            )
            posterior = Posterior.of(sparsifier, priors.sorted_columns, slopes)
            stages = Stages(
                sparsifier=sparsifier,
                chart=Chart.of(oracle),
                posterior=posterior,
                nearest=donors_by_distance(oracle),
            )
            (self._by_scores if self.scores else self._by_labels)(stages)

        return search

    def _by_labels(self, stages: Stages) -> None:
        sparsifier, stop = stages.sparsifier, stages.sparsifier.oracle.queries + self.modelling
        if not stages.start(True):
            return
        is_wide = len(sparsifier.columns) > MAX_COLUMNS or stages.sliding() > MAX_SLIDING_COLUMNS
        if self.modelling and not is_wide and not stages.smooth:
            stages.survey(min(self.learning, self.modelling // 2))
            stages.model(_bandit(stages, None), stop, self.numbers)
        stages.refine(sparsifier.oracle.budget, self.numbers)

    def _by_scores(self, stages: Stages) -> None:
        oracle = stages.sparsifier.oracle
        first = oracle.queries
        if (
            not oracle.left()
            or not len(stages.sparsifier.columns)
            or oracle.ask(oracle.region.origin)
        ):
            return
        own_margin = float(oracle.margins[0])
        stages.start(False)
        bandit = _bandit(stages, own_margin)
        for length in (self.modelling / SCORE_SPEEDUP, self.modelling):
            stages.model(bandit, first + int(length), self.numbers)
            if oracle.distance == np.inf and not stages.start(True):
                return
        while stages.refine(oracle.queries + 2 * self.modelling + 1, self.numbers):
            stages.model(bandit, oracle.queries + self.modelling, self.numbers)


def _bandit(stages: Stages, own_margin: float | None) -> Bandit:
    posterior = stages.posterior
    segments = Segments.of(stages.sparsifier, posterior.sorted_columns, posterior.slopes)
    return Bandit.of(segments, own_margin)
