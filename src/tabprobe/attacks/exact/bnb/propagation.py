"""Closing the states that a subproblem's limits rule out, before it is bounded."""

import numpy as np

from tabprobe.attacks.exact.bnb.incumbent import Search, consider
from tabprobe.attacks.exact.bnb.restriction import (
    WHOLE_GAP,
    open_choices,
    reachable_trees,
    same_questions,
)
from tabprobe.attacks.exact.bnb.states import COST, FIRST_RULE
from tabprobe.attacks.exact.bnb.subproblem import Choices, Trees
from tabprobe.base.compiled import internal


@internal
def restrict(
    search: Search,
    choices: Choices,
    trees: Trees,
    alive: np.ndarray,
    preference: np.ndarray,
    left: np.ndarray,
) -> tuple[bool, Choices, Trees]:
    """Whether the states in `alive` need a search, and their subproblem. Fills in `left`."""
    states = search.states
    size, usage, losses = len(alive), usage_of(search, choices), np.empty(len(alive))
    ceiling = search.limits[COST]
    for s, state in enumerate(choices.state):
        losses[s] = choices.loss[s]
        alive[s] &= losses[s] <= WHOLE_GAP and states.usage[COST, state] <= ceiling
    fixed = choices.cheapest.copy()
    for v in choices.variable:
        fixed[v] = states.home[v]
    for k in range(len(left)):
        left[k] = search.limits[k] - least_by_variable(choices, usage[k], alive)
        for state in fixed:
            used = states.usage[k, state]
            left[k] -= used if search.additive or k != COST else np.inf if used > ceiling else 0.0
        if not left[k] >= 0:
            return False, choices, trees
    for k in range(len(left)):
        for s in range(size):
            alive[s] &= usage[k, s] <= left[k]
    lost = least_by_variable(choices, losses, alive)
    if not lost <= WHOLE_GAP:
        return False, choices, trees
    trees = reachable_trees(
        trees,
        choices.owner,
        same_questions(choices, alive),
        _least_by_answer(choices, usage[COST], alive),
        left[COST],
        _least_by_answer(choices, losses, alive),
        lost,
        search.gains,
    )
    search.work += 8 * len(trees.link) + size
    ruled = _under_rules(choices, alive, usage, left)
    for v in range(len(ruled) if len(search.survivors) else 0):
        ruled[v] = True
    choices = open_choices(choices, alive, trees.question, ruled, preference)
    if consider(search, choices.cheapest):
        return False, choices, trees
    return len(choices.variable) > 0, choices, trees


@internal
def usage_of(search: Search, choices: Choices) -> np.ndarray:
    """Per resource, what each state uses. Under L∞ costs do not add up, and so use nothing."""
    states = search.states
    usage = np.empty((len(states.usage), len(choices.state)))
    for k in range(len(usage)):
        for s, state in enumerate(choices.state):
            usage[k, s] = states.usage[k, state] if search.additive or k != COST else 0.0
    return usage


@internal
def _under_rules(
    choices: Choices, alive: np.ndarray, usage: np.ndarray, left: np.ndarray
) -> np.ndarray:
    """Per variable, whether its state matters to a linear rule that could still break."""
    ruled, most = np.zeros(len(choices.variable), np.bool_), np.empty(len(choices.variable))
    for k in range(FIRST_RULE, len(left)):
        total = 0.0
        for v in range(len(most)):
            most[v] = 0.0
            for s in range(choices.start[v], choices.start[v + 1]):
                most[v] = max(most[v], usage[k, s]) if alive[s] else most[v]
            total += most[v]
        for v in range(len(most)):
            ruled[v] |= total > left[k] and most[v] > 0
    return ruled


@internal
def least_by_variable(choices: Choices, amounts: np.ndarray, alive: np.ndarray) -> float:
    """Lower each variable's amounts until its least open one is 0, and give the sum taken off."""
    total = 0.0
    for v in range(len(choices.variable)):
        least = np.inf
        for s in range(choices.start[v], choices.start[v + 1]):
            least = min(least, amounts[s]) if alive[s] else least
        for s in range(choices.start[v], choices.start[v + 1]):
            amounts[s] -= least
        total += least
    return total


@internal
def _least_by_answer(choices: Choices, amounts: np.ndarray, alive: np.ndarray) -> np.ndarray:
    """Per question and answer, the least amount of an open state that gives that answer."""
    size = len(amounts)
    up_to, onward = np.empty(size), np.empty(size)
    for v in range(len(choices.variable)):
        first, stop = choices.start[v], choices.start[v + 1]
        left = right = onward[stop - 1] = np.inf
        for s in range(first, stop - 1):  # The last state may be a blank, and is taken apart.
            t = stop - 2 - (s - first)
            up_to[s] = left = min(left, amounts[s]) if alive[s] else left
            onward[t] = right = min(right, amounts[t]) if alive[t] else right
    least = np.full((len(choices.cut), 2), np.inf)
    for q, cut in enumerate(choices.cut):
        first, stop = choices.start[choices.owner[q]], choices.start[choices.owner[q] + 1]
        k, last = choices.exception_start[q], choices.exception_start[q + 1]
        if k == last or choices.exceptions[k] == stop - 1:
            before = min(cut, stop - 1)
            least[q, 0] = up_to[before - 1] if before > first else np.inf
            least[q, 1], first = onward[before], stop - 1
        for s in range(first, stop):
            reverses = k < last and choices.exceptions[k] == s
            k += reverses
            if alive[s]:
                answer = int((s >= cut) != reverses)
                least[q, answer] = min(least[q, answer], amounts[s])
    return least
