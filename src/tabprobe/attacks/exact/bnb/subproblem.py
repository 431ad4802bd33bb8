"""One node of the search: the states still open, and the parts of the trees that they reach."""

from typing import NamedTuple

import numpy as np

from tabprobe.attacks.exact.bnb.encoding import ALLOWED
from tabprobe.attacks.exact.bnb.states import States, goes_right
from tabprobe.base.compiled import internal


class Choices(NamedTuple):
    """The variables that still have a choice, and the questions that tell their states apart.

    States and questions are numbered afresh. A question's answer is `state >= cut`, reversed for
    its exceptions. Levels have no order, so there the cut lies past the last state.

    Attributes:
        variable: Per open variable, its number in the encoding.
        start: Where each open variable's states begin.
        state: Per state, its number in the row's States.
        loss: Per state, how much of the gap between bound and goal it would use up.
        question: Per question, its number in the encoding.
        owner: Per question, its open variable.
        cut: Per question, the first state that answers yes.
        exception_start: Where each question's exceptions begin.
        exceptions: The states whose answer is reversed.
        cheapest: For every variable of the encoding, its cheapest state that is left.
    """

    variable: np.ndarray
    start: np.ndarray
    state: np.ndarray
    loss: np.ndarray
    question: np.ndarray
    owner: np.ndarray
    cut: np.ndarray
    exception_start: np.ndarray
    exceptions: np.ndarray
    cheapest: np.ndarray


class Trees(NamedTuple):
    """The trees as edges: first one into each root, then a no and a yes edge out of each node.

    The nodes of one tree that ask the same question share a link, with a multiplier per answer.

    Attributes:
        active: How many trees still depend on a choice.
        first_edge: The first edge out of node 0.
        child: Per edge, the node or the leaf that it leads to.
        loss: Per edge, how much of the gap between bound and goal it would use up.
        up: Per node, the edge into it. Parents come before their children.
        link: Per node, its link.
        question: Per link, its question.
        multipliers: Per link, those of no and yes.
        base: Per margin, what the trees that no longer depend on a choice add to it.
    """

    active: int
    first_edge: int
    child: np.ndarray
    loss: np.ndarray
    up: np.ndarray
    link: np.ndarray
    question: np.ndarray
    multipliers: np.ndarray
    base: np.ndarray


@internal
def says_yes(choices: Choices, question: int, state: int) -> bool:
    answer = state >= choices.cut[question]
    for k in range(choices.exception_start[question], choices.exception_start[question + 1]):
        answer ^= choices.exceptions[k] == state
    return answer


@internal
def all_choices(states: States) -> Choices:
    """Those of the whole problem."""
    encoding = states.encoding
    variables, questions = len(encoding.ordered), len(encoding.source)
    owner, cut = np.empty(questions, np.int32), np.empty(questions, np.int32)
    start, exception_start = np.empty(variables + 1, np.int32), np.zeros(questions + 1, np.int32)
    exceptions, count = np.empty(len(states.answers) + questions, np.int32), 0
    for v in range(variables):
        first, stop = states.start[v], states.start[v + 1]
        start[v] = first
        for q in range(encoding.question_start[v], encoding.question_start[v + 1]):
            owner[q], cut[q] = v, states.cut[q] if encoding.ordered[v] else stop
            # Along a number, only the last state can be out of line: it may be a blank.
            for state in range(stop - 1 if encoding.ordered[v] else first, stop):
                if (goes_right(states, q, state) != states.falls[q]) != (state >= cut[q]):
                    exceptions[count] = state
                    count += 1
            exception_start[q + 1] = count
    size = states.start[-1]
    start[variables] = size
    return Choices(
        _numbered(variables),
        start,
        _numbered(size),
        np.zeros(size, np.float32),
        _numbered(questions),
        owner,
        cut,
        exception_start,
        exceptions,
        states.home,
    )


@internal
def all_trees(states: States, base: np.ndarray) -> Trees:
    """Those of the whole problem, with a link for each question, as no multiplier is set yet."""
    encoding, enforced = states.encoding, states.scratch.region.enforced
    count, nodes = len(encoding.roots), len(encoding.question)
    child = np.empty(count + 2 * nodes, np.int32)
    for tree in range(count):
        rule = tree - len(encoding.forest.roots)
        child[tree] = encoding.roots[tree] if rule < 0 or enforced[encoding.rule[rule]] else ALLOWED
    for node in range(nodes):
        swap = states.falls[encoding.question[node]]
        for side in range(2):
            child[count + 2 * node + side] = encoding.child[2 * node + (side ^ swap)]
    questions = len(encoding.source)
    return Trees(
        count,
        count,
        child,
        np.zeros(len(child), np.float32),
        np.empty(0, np.int32),
        encoding.question,
        _numbered(questions),
        np.zeros(2 * questions),
        base,
    )


@internal
def _numbered(count: int) -> np.ndarray:
    numbers = np.empty(count, np.int32)
    for k in range(count):
        numbers[k] = k
    return numbers
