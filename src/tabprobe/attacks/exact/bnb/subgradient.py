"""Lowering a relaxation's bound by subgradient steps, with momentum and Polyak's step size."""

import numpy as np

from tabprobe.attacks.exact.bnb.incumbent import Search, consider
from tabprobe.attacks.exact.bnb.relaxation import Relaxation, evaluate, u32
from tabprobe.attacks.exact.bnb.subproblem import Trees
from tabprobe.base.compiled import internal, internal_vectorised

MOMENTUM = 0.75
# Steps start at this share of Polyak's. It grows after a new lowest bound, and else shrinks.
FIRST_SIZE, GROW, SHRINK = 0.15, 1.1, 0.9
# Steps aim this far below 0, as a share of the search's scale.
OVERSHOOT = 0.002
# A price bears on every variable, so it moves this much faster than a link's multiplier.
PRICE_SPEED = 20.0
# Every so many steps, stop unless the recent pace would close this share of the gap in time.
CHECK_EVERY, ENOUGH_PACE = 8, 0.6
AVERAGING = 0.02


@internal
def tighten(search: Search, relaxation: Relaxation, steps: int) -> tuple[float, np.ndarray]:
    """Take up to `steps` steps, and leave the best multipliers in place.

    Returns:
        The lowest bound, and per question the share of recent steps that answered yes.
    """
    trees, prices = relaxation.trees, relaxation.prices
    multipliers, several_margins = trees.multipliers, len(trees.base) > 1
    best_multipliers, best_prices = multipliers.copy(), prices.copy()
    direction, price_direction = np.zeros(len(multipliers)), np.zeros(len(prices))
    slopes, shares = np.zeros(len(prices)), np.zeros(len(relaxation.yes))
    lowest, earlier, share_of_polyak = np.inf, np.inf, FIRST_SIZE
    for step in range(steps):
        bound = evaluate(search, relaxation, step == 0 or several_margins)
        search.work += len(trees.link) + len(relaxation.worth)
        if bound < 0:
            return bound, shares
        share_of_polyak *= GROW if bound < lowest else SHRINK
        if bound < lowest:
            lowest = bound
            _copy(multipliers, best_multipliers)
            _copy(prices, best_prices)
        rate = max(AVERAGING, 1 / (step + 1))
        for q in range(len(shares)):
            shares[q] += rate * (relaxation.yes[q] - shares[q])
        if _is_affordable(relaxation, slopes) and step % 2 == 0:
            _try_choice(search, relaxation)
        if (step + 1) % CHECK_EVERY == 0:
            if (earlier - lowest) * (steps - step) / CHECK_EVERY < ENOUGH_PACE * lowest:
                break
            earlier = lowest
        _follow_paths(search, relaxation, direction, slopes)
        length = _turn(trees, relaxation.yes, direction)
        length += _turn_prices(relaxation, slopes, price_direction, bound, search.scale)
        size = (
            share_of_polyak
            * (min(bound, 2 * lowest) + OVERSHOOT * search.scale)
            / max(length, 1e-9)
        )
        for k in range(len(multipliers)):
            multipliers[k] = max(0.0, multipliers[k] - size * direction[k])
        _move_prices(relaxation, price_direction, PRICE_SPEED * size, search.scale)
    _copy(best_multipliers, multipliers)
    _copy(best_prices, prices)
    return evaluate(search, relaxation, several_margins), shares


@internal
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@internal
def _is_affordable(relaxation: Relaxation, slopes: np.ndarray) -> bool:
    """Whether the chosen states keep all limits. `slopes` gets the share left of each resource."""
    affordable = True
    for k in range(len(relaxation.usage)):
        slopes[k] = 1.0
        for state in relaxation.chosen:
            slopes[k] -= relaxation.usage[k, state]
        affordable &= slopes[k] >= 0
    return affordable


@internal
def _turn_prices(
    relaxation: Relaxation, slopes: np.ndarray, direction: np.ndarray, bound: float, scale: float
) -> float:
    """Like `_turn`. Weight moves towards the margins that the trees' choice serves worst."""
    resources, length = len(relaxation.usage), 0.0
    for k in range(len(slopes) if len(slopes) > resources + 1 else resources):
        slope = slopes[k] if k < resources else (slopes[k] - bound) / (4 * scale)
        turned = MOMENTUM * direction[k] + (1 - MOMENTUM) * slope
        direction[k] = 0.0 if relaxation.prices[k] <= 0 and turned > 0 else turned
        length += PRICE_SPEED * direction[k] ** 2
    return length


@internal
def _move_prices(relaxation: Relaxation, direction: np.ndarray, size: float, scale: float) -> None:
    """No price falls below 0, and the margins' weights add up to 1."""
    prices, resources, total = relaxation.prices, len(relaxation.usage), 0.0
    for k in range(len(prices)):
        prices[k] = max(0.0, prices[k] - size * direction[k] / (1 if k < resources else 4 * scale))
        total += prices[k] * (k >= resources)
    for k in range(resources, len(prices)):
        prices[k] = prices[k] / total if total else 1 / (len(prices) - resources)


@internal_vectorised
def _follow_paths(
    search: Search, relaxation: Relaxation, direction: np.ndarray, slopes: np.ndarray
) -> None:
    """Take what each tree's best path uses off the direction, and sum its leaf into `slopes`."""
    trees, edge = relaxation.trees, relaxation.edge
    child, link, multipliers = trees.child, trees.link, trees.multipliers
    resources = len(relaxation.usage)
    margins = len(trees.base) if len(trees.base) > 1 else 0
    for margin in range(margins):
        slopes[resources + margin] = trees.base[margin]
    for tree in range(trees.active):
        node = child[tree]
        while node >= 0:
            out, own = u32(trees.first_edge + 2 * node), u32(2 * link[u32(node)])
            side = u32(
                edge[u32(out + 1)] - multipliers[u32(own + 1)] > edge[out] - multipliers[own]
            )
            direction[u32(own + side)] -= 1 / MOMENTUM - 1
            node = child[u32(out + side)]
        for margin in range(margins):
            slopes[resources + margin] += search.gains[-1 - node, margin]


@internal_vectorised
def _turn(trees: Trees, yes: np.ndarray, direction: np.ndarray) -> float:
    """Blend the variables' answers into the direction, and give its squared length."""
    multipliers, question, length = trees.multipliers, trees.question, 0.0
    for k in range(len(question)):
        answer = yes[u32(question[k])]
        for side in range(2):
            own = 2 * k + side
            turned = MOMENTUM * direction[own] + (1 - MOMENTUM) * (answer if side else 1 - answer)
            turned = 0.0 if (multipliers[own] <= 0) & (turned > 0) else turned
            direction[own] = turned
            length += turned * turned
    return length


@internal
def _try_choice(search: Search, relaxation: Relaxation) -> None:
    """The variables' own choice is a row, and often a good one."""
    choices, trees = relaxation.choices, relaxation.trees
    totals = trees.base.copy()
    for tree in range(trees.active):
        node = trees.child[tree]
        while node >= 0:
            answer = relaxation.yes[u32(trees.question[u32(trees.link[u32(node)])])]
            node = trees.child[u32(trees.first_edge + 2 * node + int(answer))]
        for margin in range(len(totals)):
            totals[margin] += search.gains[-1 - node, margin]
    reached = True
    for total in totals:
        reached &= total >= 0
    if reached:
        choice = choices.cheapest.copy()
        for v, state in enumerate(relaxation.chosen):
            choice[choices.variable[v]] = choices.state[state]
        consider(search, choice)
