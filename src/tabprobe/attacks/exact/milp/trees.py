"""The trees as constraints: one leaf each, in keeping with the moves."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tabprobe.attacks.exact.margins import LeafGains
from tabprobe.attacks.exact.milp.box import Box
from tabprobe.attacks.exact.milp.moves import Moves
from tabprobe.attacks.exact.milp.program import Milp, Terms, as_matrix
from tabprobe.attacks.exact.task import Margin
from tabprobe.base.compiled import compiled
from tabprobe.models.backends.trees.forest import Forest


@dataclass(frozen=True)
class Leaves:
    """The leaves within reach.

    Args:
        variables: Per leaf, the variable that says whether a row ends there.
        nodes: Its node in the forest.
    """

    variables: np.ndarray
    nodes: np.ndarray


def encode_trees(forest: Forest, moves: Moves) -> Leaves:
    """Add the leaves within reach to the program."""
    away_right, price, target = _price_splits(forest, moves.box)
    by_largest = moves.box.task.metric.power == np.inf
    node, tree, tests = _reachable(forest, away_right, price, moves.box.ceiling, by_largest)
    milp, trees = moves.milp, len(forest.roots)
    variables = np.array(milp.variables(len(node)))
    leaf, split, away = tests.T
    # Splits that ask the same of the same column share one indicator: a sum of move variables.
    nodes = forest.nodes[split]
    asked = np.column_stack(
        [nodes["feature"], target[split], nodes["missing_right"], away_right[split]]
    )
    _, first, question = np.unique(asked, axis=0, return_index=True, return_inverse=True)
    indicators = [_indicator(forest, moves, i, away_right[i], target[i]) for i in split[first]]
    indicator_matrix = as_matrix(indicators, milp.size)
    # In each tree, the leaves that need an answer sum to no more than that answer.
    keys, line = np.unique((question * trees + tree[leaf]) * 2 + away, return_inverse=True)
    needing = _incidence(line, variables[leaf], (len(keys), milp.size))
    sign = np.where(keys % 2, -1.0, 1.0)
    answers = (
        sparse.diags_array(sign, shape=(len(keys),) * 2) @ indicator_matrix[keys // (2 * trees)]
    )
    milp.require_all(needing + answers, high=sign > 0)
    milp.require_all(_incidence(tree, variables, (trees, milp.size)), 1, 1)
    return Leaves(variables, node)


def _incidence(lines: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Ones at the given places, however often a place is given."""
    return sparse.csr_array((np.ones(len(lines), bool), (lines, columns)), shape).astype(float)


def require_margin(forest: Forest, milp: Milp, leaves: Leaves, margin: Margin, room: float) -> None:
    """Make the leaves reach a margin. Without `room`, rounding counts in the attacker's favour."""
    own = LeafGains.of(forest, margin[0][None])
    gains, needed = own.gains[2 + leaves.nodes, 0], -own.base([margin], lenient=not room)[0] + room
    scale = max(np.abs(gains).max(), 1e-300)  # The largest leaves may be out of reach.
    milp.require(dict(zip(leaves.variables, gains / scale, strict=True)), low=needed / scale)


def _price_splits(forest: Forest, box: Box) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per split: the side away from the original, its cost, and the value that crosses it."""
    nodes, grid = forest.nodes, box.schema.grid
    column = nodes["feature"].astype(int)
    threshold = np.clip(nodes["threshold"], -1e30, 1e30)
    start_right = box.origin[column] > threshold
    target = np.where(
        start_right, grid.last_at_or_below(column, threshold), grid.first_above(column, threshold)
    )
    price = box.cost(column, target)
    coded = np.flatnonzero((nodes["subset"] >= 0) & ~np.isnan(box.origin[column]))
    for j in np.unique(column[coded]):
        splits, code = coded[column[coded] == j], int(box.origin[j])
        costs = box.level_costs(j)
        right = forest.members[nodes["subset"][splits], : len(costs)]
        start_right[splits] = right[:, code]
        price[splits] = np.where(right != right[:, [code]], costs, np.inf).min(axis=1)
        target[splits] = nodes["subset"][splits]
    toggled = np.where(start_right != nodes["missing_right"], box.toggle_costs[column], np.inf)
    away_right = ~np.where(box.starts_blank[column], nodes["missing_right"], start_right)
    return away_right, np.minimum(price, toggled), target


def _indicator(forest: Forest, moves: Moves, split: int, away_right: bool, target: float) -> Terms:
    """Terms that come to 1 where a row takes the side away from the original, and else to 0."""
    box, node = moves.box, forest.nodes[split]
    column, start = int(node["feature"]), box.origin[node["feature"]]
    if node["subset"] < 0:
        start_right, values = start > node["threshold"], [target] * box.allows(column, target)
    else:
        costs = box.level_costs(column)
        right = forest.members[node["subset"], : len(costs)]
        start_right = right[int(start)]
        values = list(np.flatnonzero((right != start_right) & np.isfinite(costs)).astype(float))
    # A blank that is filled may be on the far side at once, and then a move brings it back.
    sign = -1.0 if start_right == away_right else 1.0
    terms = {moves.reaches(column, value): sign for value in values}
    if start_right != node["missing_right"] and box.toggles(column):
        terms[moves.toggle(column)] = 1.0
    return terms


@compiled
def _reachable(
    forest: Forest, away_right: np.ndarray, price: np.ndarray, ceiling: float, by_largest: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Leaves whose path alone costs at most `ceiling`, their trees, and their open tests.

    A test is a leaf's position, a split above it, and whether the leaf lies on its far side.
    """
    nodes, size = forest.nodes, len(forest.nodes)
    parent, cost = np.full(size, -1), np.zeros(size)
    is_far = np.zeros(size, np.bool_)
    is_open = np.zeros(size, np.bool_)
    leaves: list[int] = []
    trees, tests = [], []
    for tree, root in enumerate(forest.roots):
        pending = [root]
        while pending:
            index = pending.pop()
            node, paid, below = nodes[index], 0.0, index
            while parent[below] >= 0:
                above = parent[below]
                if node.leaf and is_open[above]:
                    tests.extend([len(leaves), above, int(is_far[below])])
                if is_far[below] and nodes[above].feature == node.feature:
                    paid = max(paid, price[above])
                below = above
            if node.leaf:
                leaves.append(index)
                trees.append(tree)
                continue
            near, far = (node.left, node.right) if away_right[index] else (node.right, node.left)
            parent[near] = index
            parent[far] = index
            cost[near] = cost[index]
            is_far[far] = True
            cost[far] = price[index] if by_largest else cost[index] + max(0.0, price[index] - paid)
            is_open[index] = cost[far] <= ceiling and cost[far] < np.inf
            pending.append(np.int64(near))
            if is_open[index]:
                pending.append(np.int64(far))
    return np.array(leaves), np.array(trees), np.array(tests).reshape(-1, 3)
