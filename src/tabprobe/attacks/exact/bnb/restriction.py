"""Making a child of a subproblem: only what its states and the remaining budget can reach."""

import numpy as np

from tabprobe.attacks.exact.bnb.encoding import FORBIDDEN
from tabprobe.attacks.exact.bnb.subproblem import Choices, Trees
from tabprobe.base.compiled import internal

# Losses are shares of the gap, kept in float32.
WHOLE_GAP = 1.0001


@internal
def same_questions(choices: Choices, alive: np.ndarray) -> np.ndarray:
    """Per question, the first one that the open states all answer alike."""
    rank, count = np.empty(len(alive) + 1, np.int32), 0
    for s in range(len(alive) + 1):
        rank[s] = count
        count += s < len(alive) and alive[s]
    first = np.full(count + 1, -1, np.int32)
    same = np.empty(len(choices.cut), np.int32)
    for q, cut in enumerate(choices.cut):
        same[q], place = q, rank[cut]
        inside = (
            rank[choices.start[choices.owner[q]]]
            < place
            < rank[choices.start[choices.owner[q] + 1]]
        )
        if inside and choices.exception_start[q] == choices.exception_start[q + 1]:
            first[place] = q if first[place] < 0 else first[place]
            same[q] = first[place]
    return same


@internal
def reachable_trees(
    trees: Trees,
    owner: np.ndarray,
    same: np.ndarray,
    costs: np.ndarray,
    budget: float,
    losses: np.ndarray,
    lost: float,
    gains: np.ndarray,
) -> Trees:
    """The trees without what is out of reach. Their links still name the parent's questions.

    A path that costs more than `budget` is never taken, so its last question falls away. A path
    that loses the whole gap cannot reach the goal, so it ends in a forbidden leaf.

    Args:
        trees: The parent's trees.
        owner: Per question, its variable.
        same: Per question, the one that stands for it.
        costs: Per question and answer, its least cost.
        budget: What a path may cost.
        losses: Per question and answer, its least loss.
        lost: The loss that every path starts with.
        gains: Per leaf, what it adds to each margin.
    """
    offset, room = trees.active, len(trees.link)
    room = room if len(trees.up) else 2 * room + 4096
    child, source = np.empty(offset + 2 * room, np.int32), np.empty(offset + 2 * room, np.int32)
    spent_at, lost_at = np.empty(len(child)), np.empty(len(child))
    up, link, question = (
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
    )
    multipliers, base = np.empty(2 * room), trees.base.copy()
    link_of = np.full(len(same), -1, np.int32)
    count = nodes = links = 0
    for tree in range(trees.active):
        source[count], spent_at[count], lost_at[count] = tree, 0.0, lost
        edge, following, first_link = count, offset + 2 * nodes, links
        while edge < offset + 2 * nodes:
            old, spent, loss = source[edge], spent_at[edge], lost_at[edge]
            while True:
                loss += trees.loss[old]
                node = trees.child[old] if loss <= WHOLE_GAP else FORBIDDEN
                if node < 0:
                    child[edge] = node
                    break
                q = same[trees.question[trees.link[node]]]
                old = trees.first_edge + 2 * node
                if costs[q, 0] > budget or costs[q, 1] > budget:
                    old += costs[q, 0] > budget
                    continue
                # Only the dearest of a path's answers about one variable is sure to be paid.
                paid = charged = 0.0
                above, answered = edge, -1
                while above >= offset:
                    parent, side = (above - offset) >> 1, (above - offset) & 1
                    earlier = question[link[parent]]
                    if owner[earlier] == owner[q]:
                        paid = max(paid, costs[earlier, side])
                        charged = max(charged, losses[earlier, side])
                    above, answered = up[parent], side if earlier == q else answered
                if answered >= 0:  # Asked twice, a link's multiplier would be paid twice.
                    old += answered
                    continue
                if_no = spent + max(0.0, costs[q, 0] - paid)
                if_yes = spent + max(0.0, costs[q, 1] - paid)
                if if_no > budget or if_yes > budget:
                    old += if_no > budget
                    continue
                if link_of[q] < first_link:
                    link_of[q], question[links] = links, q
                    multipliers[2 * links] = multipliers[2 * links + 1] = 0.0
                    links += 1
                child[edge], up[nodes], link[nodes] = nodes, edge, link_of[q]
                for side in range(2):
                    new, own = offset + 2 * nodes + side, 2 * link_of[q] + side
                    source[new], spent_at[new] = old + side, if_yes if side else if_no
                    lost_at[new] = loss + max(0.0, losses[q, side] - charged)
                    inherited = trees.multipliers[2 * trees.link[node] + side]
                    multipliers[own] = max(multipliers[own], inherited)
                nodes += 1
                break
            edge, following = following, following + 1
        if child[count] >= 0:
            count += 1
            continue
        for margin in range(len(base)):
            base[margin] += gains[-1 - child[count], margin]
    size = offset + 2 * nodes
    return Trees(
        count,
        offset,
        child[:size].copy(),
        np.zeros(size, np.float32),
        up[:nodes].copy(),
        link[:nodes].copy(),
        question[:links].copy(),
        multipliers[: 2 * links].copy(),
        base,
    )


@internal
def open_choices(
    choices: Choices,
    alive: np.ndarray,
    asked: np.ndarray,
    ruled: np.ndarray,
    preference: np.ndarray,
) -> Choices:
    """The choices that the questions in `asked` leave. Those are renumbered in place.

    Of neighbouring states that no question tells apart, the one with the least `preference` stays.
    A variable that is marked in `ruled` keeps all its states, since a linear rule may need them.
    """
    size = len(alive)
    number = np.full(len(choices.cut), -1, np.int32)
    question, count = np.empty(len(number), np.int32), 0
    splits, has_question = np.zeros(size + 1, np.bool_), ruled.copy()
    for k, q in enumerate(asked):
        if number[q] < 0:
            number[q], question[count] = count, q
            count += 1
            has_question[choices.owner[q]] = splits[choices.cut[q]] = True
            for e in range(choices.exception_start[q], choices.exception_start[q + 1]):
                splits[choices.exceptions[e]] = splits[choices.exceptions[e] + 1] = True
        asked[k] = number[q]

    cheapest = choices.cheapest.copy()
    variable, start = (
        np.empty(len(has_question), np.int32),
        np.zeros(len(has_question) + 1, np.int32),
    )
    state, rank = np.empty(size, np.int32), np.empty(size + 1, np.int32)
    place = np.empty(len(has_question), np.int32)
    variables = states = 0
    for v, own in enumerate(choices.variable):
        begins, best = True, -1
        for s in range(choices.start[v], choices.start[v + 1]):
            begins |= splits[s] | ruled[v]
            rank[s], original = states, choices.state[s]
            if not alive[s]:
                continue
            best = original if best < 0 or preference[original] < preference[best] else best
            if has_question[v] and begins:
                state[states], states, begins = original, states + 1, False
            elif has_question[v] and preference[original] < preference[state[states - 1]]:
                state[states - 1] = original
        cheapest[own], place[v] = best, variables
        if has_question[v]:
            variable[variables], start[variables + 1] = own, states
            variables += 1
    rank[size] = states

    owner, cut = np.empty(count, np.int32), np.empty(count, np.int32)
    exception_start = np.zeros(count + 1, np.int32)
    exceptions, listed = np.empty(len(choices.exceptions), np.int32), 0
    for k in range(count):
        q = question[k]
        question[k], owner[k], cut[k] = (
            choices.question[q],
            place[choices.owner[q]],
            rank[choices.cut[q]],
        )
        for e in range(choices.exception_start[q], choices.exception_start[q + 1]):
            if alive[choices.exceptions[e]]:
                exceptions[listed] = rank[choices.exceptions[e]]
                listed += 1
        exception_start[k + 1] = listed
    return Choices(
        variable[:variables],
        start[: variables + 1],
        state[:states],
        np.zeros(states, np.float32),
        question[:count],
        owner,
        cut,
        exception_start,
        exceptions[:listed],
        cheapest,
    )
