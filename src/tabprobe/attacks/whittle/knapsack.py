"""The row that gains most for a budget, when each segment's gain and cost are given."""

import numpy as np

from tabprobe.attacks.whittle.draws import Draws
from tabprobe.base.compiled import internal, internal_vectorised
from tabprobe.base.struct import Floats, Ints, SingleMatrix, Struct

PASSES = 9
FALL = 1.3
FEE = 0.0005
"""The share of the budget that a column must be worth to be edited at all."""


class Knapsack(Struct):
    """Chooses a segment for each column. As a price falls, it buys whatever is worth that price.

    Attributes:
        draws: Holds the segments, and their expected gains.
        held: Per place, the chosen segment's position in a flattened matrix, or -1.
        offers: Per move: the most that it may cost, its best surplus, and the segment with that.
        spare: What is left of the budget.
        margin: The expected margin of the chosen row.
        edits: How many columns it edits.
        price: The gain per unit of cost at which the last row was half paid for.
    """

    draws: Draws
    held: Ints
    offers: SingleMatrix
    spare: float = 0.0
    margin: float = 0.0
    edits: int = 0
    price: float = 1.0

    @classmethod
    def of(cls, draws: Draws) -> Knapsack:
        """With room for the segments of those draws."""
        segments = draws.process.kernel.segments
        held, offers = np.empty(len(segments.columns), int), (3, len(segments.side))
        return cls(draws=draws, held=held, offers=np.empty(offers, np.float32))

    @internal
    def fill(self, gains: SingleMatrix, budget: float) -> Floats:
        """The row of most `gains` within a budget. Buying stops once it is expected to fool."""
        segments = self.draws.process.kernel.segments
        fall = FALL ** max(1, segments.sparsifier.power / 2)
        price = self.price * fall**2
        for retry in range(PASSES):
            self.held[:], self.spare, self.margin, self.edits = -1, budget, self.draws.constant, 0
            if not _buy(self, gains, price, budget) and self.spare > budget / 2:
                break
            price = min(price * fall ** (3 + 2 * retry), 1e20)  # It was too low to rank the moves.
        for passes in range(1, PASSES):
            is_early, price = self.spare > budget / 2, price / fall ** (1 + 0.3 * passes)
            self.price = max(price, self.price / fall**3, 1e-20) if is_early else self.price
            if _buy(self, gains, price, budget):
                break
        row, ends = segments.sparsifier.region.origin.copy(), segments.ends.reshape(-1)
        for place, j in enumerate(segments.columns):
            if self.held[place] >= 0:
                row[j] = ends[self.held[place]]
        return row


@internal
def _buy(knapsack: Knapsack, gains: SingleMatrix, price: float, budget: float) -> bool:
    """Let each column in turn take its best offer at this price. True if the row is complete."""
    segments, held, offers = knapsack.draws.process.kernel.segments, knapsack.held, knapsack.offers
    first_move, sparsifier, moves = segments.first_move, segments.sparsifier, len(segments.side)
    costs, mean = segments.costs.reshape(-1), knapsack.draws.mean.reshape(-1)
    flat_gains = gains.reshape(-1)
    for place in range(len(held)):
        for move in range(first_move[place], first_move[place + 1]):
            offers[0, move] = knapsack.spare + (costs[held[place]] if held[place] >= 0 else 0.0)
    _make_offers(gains, segments.costs, price, offers)
    place = sparsifier.oracle.below(len(held))
    for _ in range(len(held)):
        place = place + 1 if place + 1 < len(held) else 0
        old, new = held[place], -1
        paid = costs[old] if old >= 0 else 0.0
        most = flat_gains[old] - price * paid if old >= 0 else price * FEE * budget
        for move in range(first_move[place], first_move[place + 1]):
            if offers[1, move] > most:
                most, new = offers[1, move], int(offers[2, move]) * moves + move
        may_edit = old >= 0 or knapsack.edits < sparsifier.region.constraints.max_edits
        if new >= 0 and costs[new] - paid <= knapsack.spare and may_edit:
            knapsack.margin += mean[new] - (mean[old] if old >= 0 else 0.0)
            knapsack.spare -= costs[new] - paid
            held[place], knapsack.edits = new, knapsack.edits + (old < 0)
            if knapsack.margin >= 0:
                return True
    return knapsack.spare < 0.02 * budget


@internal_vectorised
def _make_offers(
    gains: SingleMatrix, costs: SingleMatrix, price: float, offers: SingleMatrix
) -> None:
    limits, surplus, choice, rate = offers[0], offers[1], offers[2], np.float32(price)
    surplus[:] = 0
    for k in range(1, len(gains) - 1):
        gain, cost, number = gains[k], costs[k], np.float32(k)
        for move in range(len(limits)):
            net = gain[move] - rate * min(cost[move], limits[move])
            is_better = (net > surplus[move]) & (cost[move] <= limits[move])
            choice[move] = number if is_better else choice[move]
            surplus[move] = net if is_better else surplus[move]
