"""Branch and bound for the cheapest options whose gains add up to enough.

At a given price per unit of gain, each variable's best option has a closed form. Bisecting for the
lowest price that buys enough gives a solution, and the Lagrangian dual gives a bound. The two
differ only through variables that jump at that price, so the search splits on the largest jump.
"""

import numpy as np

from tabprobe.attacks.exact.knapsack.options import Options
from tabprobe.base.compiled import compiled, internal

LOWEST_PRICE, HIGHEST_PRICE, BISECTIONS = 1e-30, 1e30, 48


@compiled
def cheapest(
    options: Options,
    free: np.ndarray,
    needed: float,
    power: float,
    max_edits: int,
    improvement: float,
    is_count: bool,
    max_nodes: int,
) -> tuple[float, np.ndarray, bool]:
    """A lower bound on the cost, the steps taken of each option, and whether the search ended.

    Args:
        options: What can be done.
        free: Per column, whether the attacker sets it. Only such a change counts as an edit.
        needed: The gain to reach.
        power: Costs are changes to this power. If it is infinite, the largest change is the cost.
        max_edits: How many edits there may be.
        improvement: A better solution costs at most this share of the best one.
        is_count: Whether every cost is a whole number.
        max_nodes: When to give up.
    """
    count, width = len(options.gain), len(free)
    best, best_cost, closed_at = np.full(count, -1.0), np.inf, np.inf
    taken, gains, gains_below = np.empty(count), np.empty(width), np.empty(width)
    # A node keeps each variable's gain above one limit and up to another.
    stack = [(np.full(width, -1.0), np.full(width, np.inf), 0.0)]
    for _ in range(max_nodes):
        if not stack:
            break
        above, up_to, bound = stack.pop()
        node = (above, up_to, power, max_edits, free)
        if bound >= best_cost * improvement:
            closed_at = min(closed_at, bound)
            continue
        low, high = LOWEST_PRICE, HIGHEST_PRICE
        if _respond(options, node, high, taken, gains)[1] < needed:
            continue
        for _ in range(BISECTIONS):
            price = np.sqrt(low * high)
            cost, gain = _respond(options, node, price, taken, gains)
            low, high = (low, price) if gain >= needed else (price, high)
            # The last term covers the rounding of the product.
            dual = cost + price * (needed - gain) - 1e-13 * price * (gain + abs(needed))
            bound = max(bound, dual if power < np.inf else low * (low > LOWEST_PRICE))
        bound = np.ceil(bound - 1e-9) if is_count else bound
        short = needed - _respond(options, node, low, taken, gains_below)[1]
        cost = _respond(options, node, high, taken, gains)[0]
        if cost < best_cost:
            best, best_cost = taken.copy(), cost
        v = int((gains - gains_below).argmax())
        if short <= 0 or bound >= best_cost * improvement or power == np.inf:
            closed_at = min(closed_at, bound)
            continue
        split = _split(options, v, gains_below[v], gains[v], short)
        lower_half, upper_half = up_to.copy(), above.copy()
        lower_half[v] = upper_half[v] = split
        stack.append((above, lower_half, bound))
        stack.append((upper_half, up_to, bound))
    for _, _, bound in stack:
        closed_at = min(closed_at, bound)
    return min(closed_at, best_cost), best, len(stack) == 0


@internal
def _split(options: Options, variable: int, below: float, above: float, short: float) -> float:
    """The gain that would just be enough, kept clear of those on either side of the jump."""
    clearance = above - below
    for k, step in enumerate(options.gain_step):
        clearance = min(clearance, step) if options.variable[k] == variable and step else clearance
    return min(max(below + short, below + clearance / 4), above - clearance / 4)


@internal
def _respond(
    options: Options,
    node: tuple[np.ndarray, np.ndarray, float, int, np.ndarray],
    price: float,
    taken: np.ndarray,
    gains: np.ndarray,
) -> tuple[float, float]:
    """The cost and gain of the best options at a price, which under L∞ is the largest change."""
    above, up_to, power, max_edits, free = node
    net, choice = np.full(len(gains), np.inf), np.full(len(gains), -1)
    for k, v in enumerate(options.variable):
        taken[k] = steps = _best_steps(options, k, above[v], up_to[v], power, price)
        change, gain = (
            options.change[k] + steps * options.change_step[k],
            options.gain[k] + steps * options.gain_step[k],
        )
        value = -gain if power == np.inf else change**power - price * gain
        if steps >= 0 and value < net[v]:
            net[v], choice[v] = value, k
    wanted = 0
    for v in range(len(net)):
        if above[v] >= 0 and choice[v] < 0:
            return np.inf, -np.inf
        net[v] = -np.inf if above[v] >= 0 else net[v]  # This one has to change.
        wanted += free[v] and net[v] < 0
    for _ in range(wanted - max_edits):  # The least useful changes make way.
        least = -1
        for v in range(len(net)):
            least = v if free[v] and net[v] < 0 and (least < 0 or net[v] > net[least]) else least
        if net[least] == -np.inf:
            return np.inf, -np.inf
        net[least] = 0.0
    cost, gains[:] = 0.0, 0.0
    for k, v in enumerate(options.variable):
        if choice[v] != k or not net[v] < 0:
            taken[k] = -1
            continue
        change = options.change[k] + taken[k] * options.change_step[k]
        cost = max(cost, change) if power == np.inf else cost + change**power
        gains[v] = options.gain[k] + taken[k] * options.gain_step[k]
    return cost, gains.sum()


@internal
def _best_steps(
    options: Options, k: int, above: float, up_to: float, power: float, price: float
) -> float:
    """How far to go with an option, or -1 if none of its gains lies within the limits."""
    gain, per_step = options.gain[k], options.gain_step[k]
    change, change_step = options.change[k], options.change_step[k]
    first, last = 0.0, options.steps[k] if above < gain <= up_to or per_step else -1.0
    if per_step:
        first = max(first, np.floor((above - gain) / per_step) + 1)
        last = min(last, np.floor((up_to - gain) / per_step))
    if power == np.inf:
        last = min(last, np.floor((price - change) / change_step) if change_step else last)
        return last if change <= price else -1.0
    if power == 2 and change_step:
        ideal = np.rint((price * per_step / (2 * change_step) - change) / change_step)
    else:
        ideal = last if change_step < price * per_step else first
    return min(max(ideal, first), last) if first <= last else -1.0
