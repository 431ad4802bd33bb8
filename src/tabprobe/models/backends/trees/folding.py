"""Restating a library's splits as tests on encoded rows.

Between a row and a split may lie scalers, encoders, a recoding and a cast to float32. Rather than
imitate them, ask them: try every level of a coded column, and bisect a number down to the last
float that goes left.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from tabprobe.models.backends.probing import LARGEST, Probe, Unsupported
from tabprobe.models.backends.trees.ensemble import Ensemble
from tabprobe.models.backends.trees.forest import NODE, Forest
from tabprobe.schema.features import Feature


def plain_forest(ensemble: Ensemble, width: int) -> Forest:
    """For trees that were fitted on a float matrix and will be asked about one."""
    nodes = _nodes(ensemble, ensemble.feature)
    nodes["threshold"] = _plain_thresholds(ensemble, ensemble.threshold)
    return _assemble(ensemble, nodes, np.zeros((0, 1), bool), np.zeros(width + 1, int))


def fold(ensemble: Ensemble, probe: Probe, features: Sequence[Feature]) -> Forest:
    """The trees over encoded rows, with the steps before them folded into their splits.

    Args:
        ensemble: The trees over the library's inputs.
        probe: What the steps make of each column.
        features: The columns.
    """
    nodes = _nodes(ensemble, probe.source[ensemble.feature])
    subsets: list[np.ndarray] = []
    scaled, plain = np.zeros((2, len(nodes)), bool)
    splits = np.flatnonzero(~ensemble.leaf)
    is_category = np.zeros(len(nodes), bool)
    is_category[list(ensemble.category_tests)] = True
    for column, positions in pd.Series(splits).groupby(nodes["feature"][splits]).indices.items():
        tests = splits[positions]
        feature = features[column]
        values = probe.tried[column]
        inputs = probe.seen[: len(values), ensemble.feature[tests]]
        right = _decide(ensemble, tests, inputs)
        if np.isnan(values[-1]):
            nodes["missing_right"][tests] = right[-1]
        if feature.levels is not None:
            distinct, which = np.unique(right[: len(feature.levels)].T, axis=0, return_inverse=True)
            nodes["subset"][tests] = len(subsets) + which
            subsets.extend(distinct)
        elif feature.type == "boolean":
            _fold_flag(nodes, tests, right[0], right[1])
            scaled[tests] = _splits_beyond_flag(ensemble, tests, values, inputs, right)
            scaled[tests] &= ~is_category[tests]
        elif is_category[tests].any():
            raise Unsupported(f"it treats {feature.name!r} as a category and the schema does not")
        else:
            plain[tests] = (np.nan_to_num(inputs) == values[:, None])[~np.isnan(values)].all(axis=0)
            absent = probe.never_a_number[ensemble.feature[tests]]
            nodes["threshold"][tests[absent]] = np.where(right[0, absent], -np.inf, np.inf)
            scaled[tests] = ~plain[tests] & ~absent
    nodes["threshold"][plain] = _plain_thresholds(ensemble, ensemble.threshold[plain])
    if scaled.any():
        nodes["threshold"][scaled] = _scaled_thresholds(ensemble, probe, features, scaled)
    members = np.zeros((len(subsets), max(map(len, subsets), default=1)), bool)
    for flags, subset in zip(members, subsets, strict=True):
        flags[: len(subset)] = subset
    tested = np.isin(np.arange(len(features)), nodes["feature"][nodes["subset"] >= 0])
    levels = tested * np.array([len(feature.levels or ()) for feature in features])
    return _assemble(ensemble, nodes, members, np.concatenate([[0], np.cumsum(levels)]))


def _decide(ensemble: Ensemble, tests: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Whether each row of `inputs` goes right at each of `tests`, by the library's rules."""
    right = ensemble.goes_right(ensemble.threshold[tests], inputs)
    for position, node in enumerate(tests.tolist() if ensemble.category_tests else ()):
        if node in ensemble.category_tests:
            codes, listed_go_right = ensemble.category_tests[node]
            right[:, position] = np.isin(inputs[:, position], codes) == listed_go_right
    return np.where(np.isnan(inputs), ensemble.missing_right[tests], right)


def _fold_flag(
    nodes: np.ndarray, tests: np.ndarray, if_false: np.ndarray, if_true: np.ndarray
) -> None:
    nodes["threshold"][tests] = np.select([if_false != if_true, if_false], [0.5, -np.inf], np.inf)
    mirrored = tests[if_false & ~if_true]  # A one-hot column for "false" falls as the flag rises.
    left, right = nodes["left"], nodes["right"]
    left[mirrored], right[mirrored] = right[mirrored], left[mirrored]
    nodes["missing_right"][mirrored] ^= True


def _splits_beyond_flag(
    ensemble: Ensemble, tests: np.ndarray, values: np.ndarray, inputs: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """Which `tests` split a 0/1 column at another value, as for a count that is rarely above 1.

    Args:
        ensemble: The trees.
        tests: The nodes that test the column.
        values: The column's tried values, starting with 0 and 1.
        inputs: By value and test, the input.
        right: By value and test, whether it goes right.
    """
    is_number = ~np.isnan(values)
    by_threshold = ensemble.goes_right(ensemble.threshold[tests], np.nan_to_num(inputs[is_number]))
    varies = by_threshold.any(axis=0) & ~by_threshold.all(axis=0)
    return varies & (right[0] == right[1]) & (by_threshold[:2] == right[:2]).all(axis=0)


def _plain_thresholds(ensemble: Ensemble, thresholds: np.ndarray) -> np.ndarray:
    if not ensemble.float32_inputs:
        return np.nextafter(thresholds, -np.inf) if ensemble.equal_goes_right else thresholds
    # The last float64 to go left lies halfway between two float32s, or one step short of that.
    near = np.clip(thresholds, -LARGEST, LARGEST).astype(np.float32)
    last = np.where(ensemble.goes_right(thresholds, near), np.nextafter(near, -np.inf), near)
    halfway = (last.astype(float) + np.nextafter(last, np.inf)) / 2
    too_far = ensemble.goes_right(thresholds, halfway)
    return np.where(too_far, np.nextafter(halfway, -np.inf), halfway)


def _scaled_thresholds(
    ensemble: Ensemble, probe: Probe, features: Sequence[Feature], chosen: np.ndarray
) -> np.ndarray:
    tests = pd.DataFrame({"input": ensemble.feature, "threshold": ensemble.threshold})[chosen]
    distinct = tests.drop_duplicates()
    goes_right = partial(ensemble.goes_right, distinct["threshold"].to_numpy())
    found = probe.last_values(features, distinct["input"].to_numpy(), goes_right)
    return tests.merge(distinct.assign(found=found), how="left")["found"].to_numpy()


def _nodes(ensemble: Ensemble, feature: np.ndarray) -> np.ndarray:
    nodes = np.zeros(len(feature), NODE)
    own = np.arange(len(feature))
    nodes["feature"] = feature
    nodes["leaf"] = ensemble.leaf
    nodes["subset"] = -1
    nodes["left"] = np.where(ensemble.leaf, own, ensemble.left)
    nodes["right"] = np.where(ensemble.leaf, own, ensemble.right)
    nodes["missing_right"] = ensemble.missing_right
    return nodes


def _assemble(
    ensemble: Ensemble, nodes: np.ndarray, members: np.ndarray, level_start: np.ndarray
) -> Forest:
    depth, layer = 0, ensemble.roots
    while len(layer := layer[~ensemble.leaf[layer]]):
        depth = depth + 1
        layer = np.concatenate([ensemble.left[layer], ensemble.right[layer]])
    trees = len(ensemble.roots)
    divisor = float(trees if ensemble.averaged else 1)
    rounding = np.finfo(np.float32 if ensemble.float32_sums else np.float64).eps * np.sqrt(trees)
    return Forest(
        nodes=nodes,
        members=members,
        values=ensemble.values,
        cover=ensemble.cover,
        roots=ensemble.roots,
        first_output=ensemble.first_output,
        level_start=level_start,
        base=ensemble.base,
        divisor=divisor,
        single_precision=ensemble.float32_sums,
        depth=depth,
        rounding=rounding,
    )
