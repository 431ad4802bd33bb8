"""MOEVA: a genetic search for rows that are both near the original and near the goal."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from tabprobe.attacks.bounded.ball import ROUNDING, Ball
from tabprobe.attacks.bounded.base import Bounded
from tabprobe.attacks.bounded.genetics import breed, fittest_first
from tabprobe.base.compiled import compiled
from tabprobe.base.settings import Fraction, NonNegativeFloat, PositiveInt
from tabprobe.base.struct import Floats, Ints, Matrix, Struct
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Search


@dataclass(frozen=True, kw_only=True)
class Moeva(Bounded):
    """Evolves a population of edits towards a high margin and a small distance. It needs scores.

    The paper's third objective, the penalty for broken rules, is always 0 on the oracle's rows.

    Simonetto and others, "A Unified Framework for Adversarial Attack and Defense in Constrained
    Feature Space", IJCAI 2022.

    Args:
        budget: Queries per row, when the caller gives none. It sets the number of generations.
        population: The rows that survive each generation.
        children: The new rows in each generation.
        crossover: The chance that a child has two parents.
        mutations: The mean number of columns that mutate in a child, from 1 up.
        index: That of polynomial mutation. A higher one takes smaller steps.
        jumps: The share of mutations that land anywhere within reach, as small steps do not get
            off a tree's plateau. The paper has none.
        stop_early: Whether to stop once there is an evasion within every `epsilon`. If not, the
            rest of the budget goes into a smaller one.
    """

    population: PositiveInt
    children: PositiveInt
    crossover: Fraction
    mutations: Annotated[NonNegativeFloat, Field(le=1_000)]
    index: Annotated[NonNegativeFloat, Field(le=1_000)]
    jumps: Fraction
    stop_early: bool
    scores = True
    norms: ClassVar[tuple[str, ...]] = ("l2", "linf", "l1")

    def plan(self, problem: Problem) -> Search:
        sizes = self.sizes(problem)
        return lambda oracle: self._evolve(oracle, sizes)

    def _evolve(self, oracle: Oracle, sizes: tuple[float, ...]) -> None:
        ball = Ball.of(oracle.region, oracle.metric, sizes[-1])
        if self._aim(ball, oracle, sizes):
            population = Population.first(oracle, ball, self.population, self.children)
            while oracle.left() and self._aim(ball, oracle, sizes):
                population.advance(oracle, ball, self.numbers)

    def _aim(self, ball: Ball, oracle: Oracle, sizes: tuple[float, ...]) -> bool:
        """Give the ball a radius within which an evasion is news. False if no edit is so small."""
        if self.stop_early:
            radii = [size for size in sizes if size * ROUNDING < oracle.distance][-1:]
        else:
            # Children crowd the ball's surface, so now and then it lies well inside the best row.
            shares = 1 - oracle.random() ** 3, ROUNDING**-2
            radii = [min(sizes[-1], share * oracle.distance) for share in shares]
        for radius in radii:
            ball.resize(radius)
            if ball.can_move.any():
                return True
        return False


class Population(Struct):
    """The survivors of the last generation, and room for their children.

    Attributes:
        rows: The edited rows.
        margins: Each one's margin.
        distances: Each one's distance.
        order: Their positions, with the survivors first.
    """

    rows: Matrix
    margins: Floats
    distances: Floats
    order: Ints

    @classmethod
    def first(cls, oracle: Oracle, ball: Ball, survivors: int, children: int) -> Population:
        """Copies of the original, and rows that take one column as far as it may go.

        An edit that needs the whole radius would otherwise seldom come up alone.
        """
        origin, count = oracle.region.origin, survivors + children
        oracle.ask(origin)
        rows, margins = np.tile(origin, (count, 1)), np.full(count, oracle.margins[0])
        own = cls(rows=rows, margins=margins, distances=np.zeros(count), order=np.arange(count))
        ends = np.concatenate([ball.low, ball.high])
        edits = np.flatnonzero(np.tile(ball.can_move, 2) & (ends != np.tile(origin, 2)))
        oracle.shuffle(edits)
        places = np.arange(min(len(edits), survivors - 1))
        rows[places, edits[places] % len(origin)] = ends[edits[places]]
        own.judge(oracle, ball, places)
        return own

    @compiled
    def judge(self, oracle: Oracle, ball: Ball, places: np.ndarray) -> None:
        """Bring the rows at these positions into the ball, and ask about them."""
        for first in range(0, len(places), oracle.capacity):
            part = places[first : first + oracle.capacity]
            batch = oracle.batch(len(part))
            for i, j in np.ndindex(len(part), len(batch)):
                batch[j, i] = self.rows[part[i], j]
            ball.project(batch)
            oracle.submit(len(part))
            for i, place in enumerate(part):
                self.margins[place], self.distances[place] = oracle.margins[i], oracle.sizes[i]
                for j in range(len(batch)):
                    self.rows[place, j] = batch[j, i]

    @compiled
    def advance(self, oracle: Oracle, ball: Ball, settings: Any) -> None:
        """Breed a generation, ask about it, and choose the survivors."""
        count, genes = settings.population, np.flatnonzero(ball.can_move)
        parents, children = self.order[:count], self.order[count:]
        for place in children:
            breed(oracle, ball, self.rows, parents, genes, self.rows[place], settings)
        self.judge(oracle, ball, children)
        for k, place in enumerate(fittest_first(oracle, self.margins, self.distances, count)):
            self.order[k] = place
