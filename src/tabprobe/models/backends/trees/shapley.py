"""Path-dependent TreeSHAP on the engine's arrays.

A leaf's share of feature i is v (a_i - r_i) times the integral over t in [0, 1] of the product of
r_j + t (a_j - r_j) over the path's other features, where a_j says whether the row meets the path's
tests on j and r_j is the share of training rows that do. That is a polynomial, so Gauss-Legendre
points integrate it exactly, and one pass down and up each tree serves all its leaves.
"""

import numpy as np

from tabprobe.base.compiled import compiled
from tabprobe.base.parallel import in_chunks
from tabprobe.models.backends.trees.forest import Forest

CHUNK_ROWS = 128


def shap_values(forest: Forest, rows: np.ndarray, mix: np.ndarray, n_jobs: int = -1) -> np.ndarray:
    """Each cell's share of a weighted sum of the forest's scores.

    Args:
        forest: The trees.
        rows: Encoded rows.
        mix: The weight of each output.
        n_jobs: The threads to use.
    """
    worth = forest.output_values() @ mix / forest.divisor
    roots = forest.roots[np.add.reduceat(np.abs(worth), forest.roots) > 0]
    points, weights = np.polynomial.legendre.leggauss(min(forest.depth, rows.shape[1]) // 2 + 1)

    def explain(part: np.ndarray) -> np.ndarray:
        return _explain(forest, roots, worth, part.T.copy(), (points + 1) / 2, weights / 2).T

    return in_chunks(explain, rows, CHUNK_ROWS, n_jobs)


@compiled
def _explain(
    forest: Forest,
    roots: np.ndarray,
    worth: np.ndarray,
    columns: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    nodes = forest.nodes
    count = columns.shape[1]
    levels = forest.depth + 2
    shares = np.zeros(columns.shape)
    # By depth along the current path. Depth 0 stands for "no earlier test on this feature".
    path = np.zeros(levels, np.int64)
    visits = np.zeros(levels, np.int64)
    earlier, cover = np.zeros(levels, np.int64), np.ones(levels)
    meets = np.ones((levels, count))
    product = np.ones((levels, len(points), count))
    total = np.zeros((levels, len(points), count))
    last_test = np.zeros(len(columns), np.int64)
    for root in roots:
        depth, path[0], visits[0] = 0, root, 0
        while depth >= 0:
            node = nodes[path[depth]]
            if not node.leaf and visits[depth] < 2:
                right = visits[depth] == 1
                child = node.right if right else node.left
                before = last_test[node.feature]
                ratio = max(forest.cover[child] / max(forest.cover[path[depth]], 1e-300), 1e-12)
                visits[depth] += 1
                depth += 1
                path[depth], visits[depth], earlier[depth] = child, 0, before
                cover[depth] = cover[before] * ratio
                last_test[node.feature] = depth
                values = columns[node.feature]
                _test(forest, path[depth - 1], right, values, meets[before], meets[depth])
                for q, t in enumerate(points):
                    was = cover[before] * (1 - t) + t
                    failed = cover[depth] * (1 - t)
                    _descend(
                        product[depth - 1, q],
                        product[depth, q],
                        total[depth, q],
                        meets[before],
                        meets[depth],
                        (failed + t) / was,
                        failed / was,
                        ratio,
                        worth[child] if nodes[child].leaf else 0.0,
                    )
                continue
            if depth:
                feature, before = nodes[path[depth - 1]].feature, earlier[depth]
                last_test[feature] = before
                for q, t in enumerate(points):
                    was = (1 - cover[before]) / (cover[before] * (1 - t) + t)
                    met = (1 - cover[depth]) / (cover[depth] * (1 - t) + t)
                    _ascend(
                        total[depth, q],
                        total[depth - 1, q],
                        shares[feature],
                        meets[before],
                        meets[depth],
                        weights[q] * (met - was),
                        weights[q] * (-1 / (1 - t) - was),
                    )
            depth -= 1
    return shares


@compiled
def _test(
    forest: Forest, index: int, right: bool, values: np.ndarray, met: np.ndarray, meets: np.ndarray
) -> None:
    node = forest.nodes[index]
    threshold, missing_right = node.threshold, node.missing_right
    if node.subset >= 0:
        for i in range(len(values)):
            meets[i] = met[i] * (forest.goes_right(node, values[i]) == right)
    else:  # This is the same test, in a form that vectorises.
        for i in range(len(values)):
            goes_right = (values[i] > threshold) | (np.isnan(values[i]) & missing_right)
            meets[i] = met[i] * (goes_right == right)


@compiled
def _descend(
    above: np.ndarray,
    product: np.ndarray,
    total: np.ndarray,
    met: np.ndarray,
    meets: np.ndarray,
    if_meets: float,
    if_just_failed: float,
    if_failed: float,
    worth: float,
) -> None:
    for i in range(len(product)):
        factor = (
            if_failed
            + met[i] * (if_just_failed - if_failed)
            + meets[i] * (if_meets - if_just_failed)
        )
        product[i] = above[i] * factor
        total[i] = product[i] * worth


@compiled
def _ascend(
    total: np.ndarray,
    above: np.ndarray,
    shares: np.ndarray,
    met: np.ndarray,
    meets: np.ndarray,
    if_meets: float,
    if_just_failed: float,
) -> None:
    for i in range(len(total)):
        shares[i] += total[i] * (met[i] * if_just_failed + meets[i] * (if_meets - if_just_failed))
        above[i] += total[i]
