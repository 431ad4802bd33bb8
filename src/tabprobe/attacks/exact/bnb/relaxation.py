"""An upper bound on a subproblem's margin, by Lagrangian relaxation.

Each tree takes its best leaf and each variable its best state, with no regard for one another.
Multipliers pull them to agree: a tree pays for each answer on its path, and a variable earns the
same for giving it. Others price each resource, such as the cost. Any multipliers give a valid
bound. If it is below 0, the subproblem has no solution.
"""

from typing import NamedTuple

import numpy as np

from tabprobe.attacks.exact.bnb.incumbent import Search
from tabprobe.attacks.exact.bnb.subproblem import Choices, Trees, says_yes
from tabprobe.base.compiled import internal, internal_vectorised

u32 = np.uint32  # An unsigned index spares numba its check for a negative one.


class Relaxation(NamedTuple):
    """A subproblem with the working arrays of its relaxation.

    Attributes:
        prices: The multiplier of each resource, and then the weight of each margin.
        usage: Per resource, each state's share of what is left to spend.
        edge: Per edge, the best that a tree can do below it.
        pull: Per question, what a yes earns over a no.
        worth: Per state, what it earns less its price.
        chosen: Per variable, its best state.
        yes: Per question, the answer of that state.
    """

    choices: Choices
    trees: Trees
    prices: np.ndarray
    usage: np.ndarray
    edge: np.ndarray
    pull: np.ndarray
    worth: np.ndarray
    chosen: np.ndarray
    yes: np.ndarray


@internal
def relax(choices: Choices, trees: Trees, prices: np.ndarray, usage: np.ndarray) -> Relaxation:
    questions = len(choices.cut)
    return Relaxation(
        choices,
        trees,
        prices,
        usage,
        np.empty(len(trees.child)),
        np.empty(questions),
        np.empty(len(choices.state) + 1),
        np.empty(len(choices.variable), np.int32),
        np.empty(questions),
    )


@internal_vectorised
def evaluate(search: Search, relaxation: Relaxation, new_weights: bool) -> float:
    """The bound for the current multipliers. `new_weights` says that the margins' have changed."""
    choices, trees, prices = relaxation.choices, relaxation.trees, relaxation.prices
    edge, multipliers, pull, worth = (
        relaxation.edge,
        trees.multipliers,
        relaxation.pull,
        relaxation.worth,
    )
    bound, resources = 0.0, len(relaxation.usage)
    for k in range(resources):
        bound += prices[k]
    for margin, base in enumerate(trees.base):
        bound += prices[resources + margin] * base
    for e in range(trees.first_edge, len(edge) if new_weights else 0):
        edge[e] = 0.0
        for margin in range(len(trees.base) if trees.child[e] < 0 else 0):
            edge[e] += prices[resources + margin] * search.gains[-1 - trees.child[e], margin]

    below, link, up = edge[trees.first_edge :], trees.link, trees.up
    for back in range(len(link)):
        node = u32(len(link) - 1 - back)
        out, own = u32(2 * node), u32(2 * link[node])
        no, yes = below[out] - multipliers[own], below[u32(out + 1)] - multipliers[u32(own + 1)]
        edge[u32(up[node])] = no if no > yes else yes
    for tree in range(trees.active):
        bound += edge[tree]

    pull[:] = 0.0
    worth[:] = 0.0
    question = trees.question
    for k in range(len(question)):
        pull[u32(question[k])] += multipliers[2 * k + 1] - multipliers[2 * k]
        bound += multipliers[2 * k]
    cut, exception_start, exceptions = choices.cut, choices.exception_start, choices.exceptions
    for q in range(len(cut)):
        # `worth` first holds its own increments from one state to the next.
        worth[u32(cut[q])] += pull[q]
        worth[u32(choices.start[u32(choices.owner[q] + 1)])] -= pull[q]
        for k in range(exception_start[q], exception_start[q + 1]):
            amount = pull[q] if exceptions[k] < cut[q] else -pull[q]
            worth[exceptions[k]] += amount
            worth[exceptions[k] + 1] -= amount
    for s in range(1, len(worth)):
        worth[s] += worth[s - 1]
    for k in range(resources):
        price, usage = prices[k], relaxation.usage[k]
        for s in range(len(usage) if price else 0):
            worth[s] -= price * usage[s]
    for v in range(len(choices.variable)):
        most, best = -1e300, 0
        for s in range(u32(choices.start[v]), u32(choices.start[v + 1])):
            most, best = (worth[s], int(s)) if worth[s] > most else (most, best)
        relaxation.chosen[v] = best
        bound += most
    for q in range(len(cut)):
        relaxation.yes[q] = says_yes(choices, q, relaxation.chosen[u32(choices.owner[q])])
    return bound


@internal
def record_losses(relaxation: Relaxation, bound: float) -> float:
    """Note what each state and edge takes off the bound. Gives the share of states ruled out."""
    choices, trees, edge = relaxation.choices, relaxation.trees, relaxation.edge
    gap, out = max(bound, 1e-30), 0
    for v, best in enumerate(relaxation.chosen):
        for s in range(choices.start[v], choices.start[v + 1]):
            choices.loss[s] = min((relaxation.worth[best] - relaxation.worth[s]) / gap, 2.0)
            out += choices.loss[s] > 1.001
    for node, link in enumerate(trees.link):
        for side in range(2):
            e = trees.first_edge + 2 * node + side
            loss = edge[trees.up[node]] - (edge[e] - trees.multipliers[2 * link + side])
            trees.loss[e] = min(loss / gap, 2.0)
    return out / len(choices.state)
