"""CatBoost's oblivious trees, written out in full."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tabprobe.base.statistics import logit
from tabprobe.models.backends.probing import Unsupported
from tabprobe.models.backends.trees.ensemble import Ensemble

NO_SPLIT = {"float_feature_index": 0, "border": 0}


def from_catboost(estimator: Any) -> Ensemble:
    """The trees of a CatBoost model. Raises Unsupported unless they split only on numbers."""
    if estimator.get_cat_feature_indices() or estimator.get_text_feature_indices():
        raise Unsupported("CatBoost's category statistics are not splits on a column")
    with tempfile.TemporaryDirectory() as folder:
        estimator.save_model(f"{folder}/model.json", format="json")
        document = json.loads(Path(folder, "model.json").read_bytes())
    if "oblivious_trees" not in document:
        raise Unsupported("its trees are not symmetric")
    inputs = document["features_info"]["float_features"]
    trees = [_unfolded(tree, inputs) for tree in document["oblivious_trees"]]
    nodes: dict[str, Any] = {key: np.concatenate([tree[key] for tree in trees]) for key in trees[0]}
    sizes = [len(tree["leaf"]) for tree in trees]
    roots = np.cumsum(sizes) - sizes
    left = nodes.pop("left") + np.repeat(roots, sizes)
    scale, bias = document["scale_and_bias"]
    binary = len(bias) == 1 and len(estimator.classes_) > 0
    threshold = float(dict(estimator.get_metadata()).get("binclass_probability_threshold", 0.5))
    if not 0 < threshold < 1:
        raise Unsupported(f"its probability threshold is {threshold}")
    return Ensemble(
        roots=roots,
        first_output=np.full(len(roots), int(binary)),
        left=left,
        right=left + 1,
        values=scale * nodes.pop("values"),
        base=np.array([logit(threshold), *bias] if binary else bias, float),
        **nodes,
    )


def _unfolded(tree: dict[str, Any], inputs: list[dict[str, Any]]) -> dict[str, Any]:
    """Nodes level by level. Each level repeats one test, and leaves are numbered by those bits."""
    splits = [*reversed(tree["splits"] or []), NO_SPLIT]
    columns = [inputs[split["float_feature_index"]] for split in splits]
    widths = 2 ** np.arange(len(splits))
    position, inner = np.arange(widths.sum()), widths[-1] - 1
    weights = np.array(tree["leaf_weights"]) + 1e-9
    borders = np.array([split["border"] for split in splits], np.float32)
    return {
        "leaf": position >= inner,
        "left": 2 * position + 1,
        "feature": np.repeat([column["flat_feature_index"] for column in columns], widths),
        "threshold": np.repeat(borders.astype(float), widths),
        "missing_right": np.repeat([c["nan_value_treatment"] == "AsTrue" for c in columns], widths),
        "cover": np.concatenate([weights.reshape(width, -1).sum(axis=1) for width in widths]),
        "values": np.pad(np.reshape(tree["leaf_values"], (inner + 1, -1)), ((inner, 0), (0, 0))),
    }
