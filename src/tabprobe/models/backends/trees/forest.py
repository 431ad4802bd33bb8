"""A tree ensemble as flat arrays over encoded rows, and the walk that scores one row."""

from functools import partial
from typing import Annotated, Any

import numba
import numpy as np

from tabprobe.base.compiled import compiled, internal
from tabprobe.base.parallel import in_chunks
from tabprobe.base.struct import FlagMatrix, Floats, Ints, Matrix, Struct

NODE = np.dtype(
    [
        ("threshold", "f8"),  # A number above it goes right.
        ("feature", "u4"),
        ("left", "u4"),  # A leaf points to itself.
        ("right", "u4"),
        ("subset", "i4"),  # A split on levels has its row of `members` here, and any other -1.
        ("missing_right", "?"),
        ("leaf", "?"),
    ],
    align=True,
)
Nodes = Annotated[np.ndarray, numba.from_dtype(NODE)[::1]]
CHUNK_ROWS = 1024


class Forest(Struct):
    """Trees over encoded rows. The label is the first output with the highest score.

    A binary booster holds its cut-off as output 0, and its margin as output 1.

    Attributes:
        nodes: The nodes of all trees, end to end.
        members: Per split on levels, which levels go right.
        values: What each leaf adds to the scores, from its tree's `first_output` on.
        cover: The weight of training rows that reached each node.
        roots: Each tree's first node.
        first_output: The first output that each tree adds to.
        level_start: Where each feature's levels begin, were all features' levels laid end to end.
        base: Each output's score before any tree.
        divisor: What the sums are divided by: the number of trees if they are averaged, else 1.
        single_precision: Whether the library sums in float32.
        rounding: The error of a score, as a share of the sizes of what was summed.
        depth: The depth of the deepest tree.
    """

    nodes: Nodes
    members: FlagMatrix
    values: Matrix
    cover: Floats
    roots: Ints
    first_output: Ints
    level_start: Ints
    base: Floats
    divisor: float
    single_precision: bool
    rounding: float
    depth: int

    @compiled
    def goes_right(self, node: Any, value: float) -> bool:
        """Whether a cell's `value` takes the right branch of `node`."""
        if np.isnan(value):
            return node.missing_right
        if node.subset >= 0:
            return self.members[node.subset, int(value)]
        return value > node.threshold

    @compiled
    def walk(self, row: np.ndarray) -> np.ndarray:
        """Each tree's leaf. Trees descend together, so their memory reads overlap."""
        nodes, count = self.nodes, len(self.roots)
        state = np.empty((2, count), np.uint32)
        leaves, descending = state[0], state[1]
        for tree in range(count):
            leaves[tree], descending[tree] = self.roots[tree], tree
        # Until a typical tree ends, it is quicker to let finished trees step on the spot.
        levels = min(self.depth, int(np.log2(len(nodes) / max(count, 1))) + 1)
        for _ in range(levels):
            for tree in range(count):
                leaves[tree] = _child(self, nodes[leaves[tree]], row)
        while count and levels < self.depth:
            still = np.uint64(0)
            for position in range(count):
                tree = descending[position]
                child = _child(self, nodes[leaves[tree]], row)
                leaves[tree], descending[still] = child, tree
                still += np.uint64(not nodes[child].leaf)
            count = int(still)
        return leaves

    @compiled
    def score(self, row: np.ndarray, scores: np.ndarray) -> None:
        """Fill in one row's `scores`, in the library's order and precision so that ties agree."""
        leaves = self.walk(row)
        values = self.values
        first_output = self.first_output
        for output in range(len(scores)):
            total = self.base[output]
            rounded = np.float32(total)
            for tree in range(len(leaves)):
                offset = output - first_output[tree]
                if 0 <= offset < values.shape[1]:
                    value = values[leaves[tree], offset]
                    total += value
                    rounded += np.float32(value)
            scores[output] = (rounded if self.single_precision else total) / self.divisor

    def output_values(self) -> np.ndarray:
        """What each node adds to every output."""
        first = np.repeat(self.first_output, np.diff(self.roots, append=len(self.nodes)))
        values = np.zeros((len(self.nodes), len(self.base)))
        outputs = first[:, None] + np.arange(self.values.shape[1])
        np.put_along_axis(values, outputs, self.values, axis=1)
        return values

    def scores(self, rows: np.ndarray, n_jobs: int = -1) -> np.ndarray:
        """A (rows, outputs) array of scores, computed on `n_jobs` threads."""
        return in_chunks(partial(_scores, self), _packed(rows), CHUNK_ROWS, n_jobs)

    def leaves(self, rows: np.ndarray, n_jobs: int = -1) -> np.ndarray:
        """A (rows, trees) array of the leaves that rows reach, computed on `n_jobs` threads."""
        return in_chunks(partial(_leaves, self), _packed(rows), CHUNK_ROWS, n_jobs)


@internal
def _child(forest: Forest, node: Any, row: np.ndarray) -> np.uint32:
    """By arithmetic, since a jump would be mispredicted half the time."""
    right = forest.goes_right(node, row[node.feature])
    return np.uint32(node.left + right * (node.right - node.left))


def _packed(rows: np.ndarray) -> np.ndarray:
    return np.require(rows, np.float64, ["C", "W"])


@compiled
def _scores(forest: Forest, rows: np.ndarray) -> np.ndarray:
    scores = np.empty((len(rows), len(forest.base)))
    for i in range(len(rows)):
        forest.score(rows[i], scores[i])
    return scores


@compiled
def _leaves(forest: Forest, rows: np.ndarray) -> np.ndarray:
    leaves = np.empty((len(rows), len(forest.roots)), np.uint32)
    for i in range(len(rows)):
        for tree, leaf in enumerate(forest.walk(rows[i])):
            leaves[i, tree] = leaf
    return leaves
