"""The depth-first search over subproblems."""

import numpy as np

from tabprobe.attacks.exact.bnb.incumbent import Search
from tabprobe.attacks.exact.bnb.propagation import least_by_variable, restrict, usage_of
from tabprobe.attacks.exact.bnb.relaxation import record_losses, relax
from tabprobe.attacks.exact.bnb.restriction import WHOLE_GAP
from tabprobe.attacks.exact.bnb.states import COST, EDITS, States
from tabprobe.attacks.exact.bnb.subgradient import tighten
from tabprobe.attacks.exact.bnb.subproblem import Choices, Trees, all_choices, all_trees, says_yes
from tabprobe.base.compiled import compiled, internal
from tabprobe.base.hooks import call_hook

POLL_WORK = 500_000
# A child starts from its parent's multipliers, and so needs fewer steps.
ROOT_STEPS, STEPS = 120, 40
# A bound that rules out this share of the states is followed by another, and not by a split.
WORTH_ANOTHER_BOUND = 0.4
LEAST_DOUBT = 0.001


@compiled
def explore(search: Search) -> None:
    """Find the best solution within the limits, unless the search is stopped first."""
    choices, trees = all_choices(search.states), all_trees(search.states, search.base)
    preference, resources = _preferences(search.states), len(search.limits)
    prices = np.zeros(resources + len(trees.base))
    prices[COST] = search.scale / max(search.limits[COST], 1e-100) * search.additive
    for k in range(resources, len(prices)):
        prices[k] = 1 / len(trees.base)
    stack = [(choices, trees, prices, _all_states(choices))]
    polled, steps = search.work, ROOT_STEPS
    while stack and not search.stopped:
        choices, trees, prices, alive = stack.pop()
        left = np.empty(resources)
        is_open, choices, trees = restrict(search, choices, trees, alive, preference, left)
        if search.work - polled > POLL_WORK:
            polled = search.work
            call_hook(search.poll, search, 0)
        if not is_open:
            continue
        # On the stack a price is per unit, and in a relaxation it is for all that is left.
        usage, prices = _shares_of(left, usage_of(search, choices), choices), prices.copy()
        for k in range(resources):
            prices[k] *= left[k]
        relaxation = relax(choices, trees, prices, usage)
        bound, shares = tighten(search, relaxation, steps)
        steps = STEPS
        if bound < 0:
            continue
        for k in range(resources):
            prices[k] /= left[k]
        ruled_out = record_losses(relaxation, bound)
        if len(search.survivors):
            _mark_survivors(search, choices)
        elif ruled_out > WORTH_ANOTHER_BOUND:
            stack.append((choices, trees, prices, _all_states(choices)))
        else:
            for half in _halves(choices, trees, shares):
                stack.append((choices, trees, prices, half))


@internal
def _all_states(choices: Choices) -> np.ndarray:
    return np.ones(len(choices.state), np.bool_)


@internal
def _shares_of(left: np.ndarray, usage: np.ndarray, choices: Choices) -> np.ndarray:
    """What each state uses over its variable's least, as a share of what is left.

    Where nothing is left, `left` is raised a little. That only admits more rows.
    """
    for k in range(len(left)):
        least_by_variable(choices, usage[k], _all_states(choices))
        smallest = 1.0
        for amount in usage[k]:
            smallest = amount if 0 < amount < smallest else smallest
        left[k] = max(left[k], 1e-3 * smallest)
        for s in range(len(choices.state)):
            usage[k, s] /= left[k]
    return usage


@internal
def _mark_survivors(search: Search, choices: Choices) -> None:
    for s, state in enumerate(choices.state):
        search.survivors[state] |= choices.loss[s] <= WHOLE_GAP


@internal
def _preferences(states: States) -> np.ndarray:
    """Costs, with ties going to fewer edits, and then to the state nearer the original."""
    preference = np.empty(states.start[-1])
    for v, home in enumerate(states.home):
        for s in range(states.start[v], states.start[v + 1]):
            rank = 1e3 * states.usage[EDITS, s] + abs(s - home)
            preference[s] = states.usage[COST, s] * (1 + 1e-15 * rank) + 1e-300 * rank
    return preference


@internal
def _halves(choices: Choices, trees: Trees, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The open states of two children, of which the second is the likelier to hold a solution."""
    later, sooner = _all_states(choices), _all_states(choices)
    question = _most_doubtful(choices, trees, shares) if len(shares) else -1
    v = choices.owner[question] if len(shares) else 0
    first, stop = choices.start[v], choices.start[v + 1]
    for s in range(first, stop):
        if len(shares):
            sooner[s] = says_yes(choices, question, s) == (shares[question] > 0.5)
        else:  # only a linear rule is left to settle
            sooner[s] = 2 * s < first + stop
        later[s] = not sooner[s]
    return later, sooner


@internal
def _most_doubtful(choices: Choices, trees: Trees, shares: np.ndarray) -> int:
    """The question to branch on: the middle one of the variable whose answers waver most."""
    doubt = np.full(len(shares), 1e-12)
    for k, q in enumerate(trees.question):
        doubt[q] += trees.multipliers[2 * k] + trees.multipliers[2 * k + 1]
    by_variable, by_cut = np.zeros(len(choices.variable)), np.zeros(len(choices.state) + 1)
    for q, share in enumerate(shares):
        doubt[q] *= share * (1 - share) + LEAST_DOUBT
        by_variable[choices.owner[q]] += doubt[q]
    v = 0
    for other in range(len(by_variable)):
        v = other if by_variable[other] > by_variable[v] else v
    for q, cut in enumerate(choices.cut):
        by_cut[cut] += doubt[q] * (choices.owner[q] == v)
    middle, seen = choices.start[v], 0.0
    while middle < choices.start[v + 1] and seen + by_cut[middle] < by_variable[v] / 2:
        seen, middle = seen + by_cut[middle], middle + 1
    best = -1
    for q, cut in enumerate(choices.cut):
        if choices.owner[q] == v and (
            best < 0 or (cut == middle, doubt[q]) > (choices.cut[best] == middle, doubt[best])
        ):
            best = q
    return best
