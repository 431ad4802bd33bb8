"""Several forests as one."""

from collections.abc import Sequence

import numpy as np

from tabprobe.models.backends.trees.forest import NODE, Forest


def weighted_sum(forests: Sequence[Forest], weights: Sequence[float]) -> Forest:
    """Its scores are the weighted sum of theirs. They must share their columns and outputs."""
    nodes, roots, members, values, bases = [], [], [], [], []
    first_node = first_subset = 0
    levels = max(forest.members.shape[1] for forest in forests)
    for forest, weight in zip(forests, weights, strict=True):
        own = forest.nodes.copy()
        own["left"] += first_node
        own["right"] += first_node
        own["subset"][own["subset"] >= 0] += first_subset
        nodes.append(own)
        roots.append(forest.roots + first_node)
        members.append(np.pad(forest.members, ((0, 0), (0, levels - forest.members.shape[1]))))
        values.append(forest.output_values() * (weight / forest.divisor))
        bases.append(forest.base * (weight / forest.divisor))
        first_node += len(own)
        first_subset += len(forest.members)
    tested_levels = np.max([np.diff(forest.level_start) for forest in forests], axis=0)
    return Forest(
        nodes=np.concatenate(nodes).astype(NODE),
        members=np.concatenate(members),
        values=np.concatenate(values),
        cover=np.concatenate([forest.cover for forest in forests]),
        roots=np.concatenate(roots),
        first_output=np.zeros(sum(map(len, roots)), int),
        level_start=np.cumsum([0, *tested_levels]),
        base=np.sum(bases, axis=0),
        divisor=1.0,
        single_precision=False,
        rounding=1e-14,
        depth=max(forest.depth for forest in forests),
    )
