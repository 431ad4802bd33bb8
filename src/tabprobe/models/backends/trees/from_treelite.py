"""treelite's arrays, through which XGBoost, LightGBM and some of scikit-learn are read."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tabprobe.models.backends.trees.ensemble import Ensemble

LEAF, NUMBER_TEST, CATEGORY_TEST, LESS_THAN = 0, 1, 2, 2  # treelite's codes

Fields = Callable[[str], np.ndarray]


def from_treelite(model: Any, cut: float, raw: bool = False) -> Ensemble:
    """The trees of a treelite model.

    Args:
        model: What treelite imported.
        cut: The largest margin for which a binary booster answers its first class.
        raw: Whether it is a binary booster that gives out its margin in place of a probability.
    """
    header = model.get_header_accessor().get_field
    trees = [model.get_tree_accessor(i).get_field for i in range(model.num_tree)]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([tree(name) for tree in trees])

    kinds_by_tree = [tree("node_type") for tree in trees]
    sizes, kinds = np.array(list(map(len, kinds_by_tree))), np.concatenate(kinds_by_tree)
    roots, leaf = np.cumsum(sizes) - sizes, kinds == LEAF
    offsets = np.repeat(roots, sizes)
    width = int(header("leaf_vector_shape")[1])
    values = np.zeros((len(leaf), width))
    if width == 1:
        values[leaf] = joined("leaf_value")[leaf, None]
    else:
        values[leaf] = np.concatenate([_leaf_vectors(tree, width) for tree in trees])

    def holder(node: int) -> tuple[Fields, int]:
        """A node's tree, and its position there."""
        return trees[np.searchsorted(roots, node, "right") - 1], node - offsets[node]

    on_levels = np.flatnonzero(kinds == CATEGORY_TEST).tolist()
    tests = {node: _category_test(*holder(node)) for node in on_levels}
    base = header("base_scores").astype(float)
    first_output = np.maximum(header("class_id"), 0)
    if raw or header("postprocessor") == "sigmoid":
        base, first_output = np.array([cut, base[0]]), first_output + 1
    covers = (joined(name) for name in ("sum_hess", "data_count") if len(trees[0](name)))
    covers = (cover for cover in covers if len(cover) == len(leaf) and cover.all())
    # A library compares in one way only, so the first split on a number speaks for all.
    tree, split = holder(int(np.argmax(kinds == NUMBER_TEST)))
    return Ensemble(
        roots=roots,
        first_output=first_output,
        leaf=leaf,
        feature=np.where(leaf, 0, joined("split_index")),
        threshold=joined("threshold").astype(float),
        left=joined("cleft") + offsets,
        right=joined("cright") + offsets,
        missing_right=joined("default_left") == 0,
        values=values,
        cover=next(covers, np.ones(len(leaf))),
        base=base,
        category_tests=tests,
        equal_goes_right=bool(tree("cmp")[split] == LESS_THAN),
        averaged=bool(header("average_tree_output")[0]),
        log_odds=None if raw else float(header("sigmoid_alpha")[0]),
    )


def _leaf_vectors(tree: Fields, width: int) -> np.ndarray:
    starts = tree("leaf_vector_begin")[tree("node_type") == LEAF].astype(int)
    return tree("leaf_vector")[starts[:, None] + np.arange(width)]


def _category_test(tree: Fields, node: int) -> tuple[np.ndarray, bool]:
    start, stop = tree("category_list_begin")[node], tree("category_list_end")[node]
    return tree("category_list")[start:stop].copy(), bool(tree("category_list_right_child")[node])
