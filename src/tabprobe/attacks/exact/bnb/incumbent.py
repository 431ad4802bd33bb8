"""What one row's search knows: its goal, its limits, and the best row so far."""

import numpy as np

from tabprobe.attacks.exact.bnb.encoding import FORBIDDEN
from tabprobe.attacks.exact.bnb.scratch import as_int
from tabprobe.attacks.exact.bnb.states import COST, EDITS, States, goes_right, row_of
from tabprobe.base.compiled import internal
from tabprobe.base.hooks import Hook, call_hook
from tabprobe.base.struct import Flags, Floats, Ints, Matrix, Struct
from tabprobe.schema.criterion import Criterion


class Search(Struct):
    """Costs are totals of the distance. A solution has every margin at 0 or above.

    Attributes:
        states: What each variable can become.
        criterion: What counts as fooled.
        index: The row's position in it.
        gains: Per leaf, what it adds to each margin.
        base: Each margin without any leaf.
        scale: Roughly how far the margins have to move.
        additive: Whether costs add up. Under L∞ the largest counts instead.
        limits: Per resource, how much may be used. That of the cost is the highest of interest.
        improvement: A better row costs at most this share of the best one,
        decrement: and at least this much less.
        best: The best row so far.
        best_cost: Its cost.
        choice: A state for each variable, for `judge` to read.
        survivors: If it is not empty, the search only marks here each state that its first bound
            does not rule out.
        judge: The address of `keep_if_better`.
        poll: The address of a hook that is called now and then, and may set `stopped`.
        work: Roughly how many nodes of trees were visited.
        stopped: Whether the search is to end at once.
    """

    states: States
    criterion: Criterion
    index: int
    gains: Matrix
    base: Floats
    scale: float = 1.0
    additive: bool
    limits: Floats
    improvement: float
    decrement: float
    best: Floats
    best_cost: float = np.inf
    choice: Ints
    survivors: Flags
    judge: int
    poll: int
    work: int = 0
    stopped: bool = False


@internal
def consider(search: Search, choice: np.ndarray) -> bool:
    """Whether a state for each variable is a solution that improves on the best, and so is kept."""
    before = search.best_cost
    for v, state in enumerate(choice):
        search.choice[v] = state
    if not len(search.survivors):
        call_hook(search.judge, search, 0)
    return search.best_cost < before


@Hook
def keep_if_better(search: Search, _: int) -> None:
    """A solution is first moved as far back towards the original as each variable alone allows."""
    states, choice = search.states, search.choice
    cost = _cost(search)
    if cost == np.inf or cost > search.limits[COST] or not _solves(search):
        return
    for v, home in enumerate(states.home):
        # Bisect along a number. Among levels, which have no order, only the original is tried.
        far, near, trial = choice[v], home, home
        while trial != far:
            choice[v] = trial
            lowered = _cost(search)
            if lowered <= cost and _solves(search):
                far, cost = trial, lowered
            else:
                near = trial
            trial = (near + far) // 2 if states.encoding.ordered[v] and abs(far - near) > 1 else far
        choice[v] = far
    search.best_cost = cost
    search.limits[COST] = min(cost * search.improvement, cost - search.decrement)
    for j, value in enumerate(row_of(states, choice)):
        search.best[j] = value


@internal
def _cost(search: Search) -> float:
    """Infinite for a choice that passes any other limit."""
    usage = search.states.usage
    for k in range(EDITS, len(search.limits)):
        used = 0.0
        for state in search.choice:
            used += usage[k, state]
        if used > search.limits[k]:
            return np.inf
    total = 0.0
    for state in search.choice:
        total = total + usage[COST, state] if search.additive else max(total, usage[COST, state])
    return total


@internal
def _solves(search: Search) -> bool:
    """Judged by the engine itself, so that ties and rounding fall as they do for the model."""
    states, encoding, channel = search.states, search.states.encoding, search.states.scratch.channel
    trees = len(encoding.forest.roots)
    for k, rule in enumerate(encoding.rule):
        node = encoding.roots[trees + k] if states.scratch.region.enforced[rule] else -1
        while node >= 0:
            question = as_int(encoding.question[node])
            state = search.choice[encoding.asker[question]]
            node = encoding.child[2 * node + goes_right(states, question, state)]
        if node == FORBIDDEN:
            return False
    row_of(states, search.choice)
    channel.send(1, 0)
    search.work += trees * encoding.forest.depth // 2
    return search.criterion.is_met(search.index, channel.queries.labels[0])
