"""Groups of flags with exactly one or at most one set: checking those declared, finding others."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, listed
from tabprobe.schema.declaration import GROUPS, located
from tabprobe.schema.features import Feature
from tabprobe.schema.schema import Schema

MIN_ROWS = 30
# Independent flags that would be set together in this many rows are apart by chance under 1%
# of the time. A wrong group would take edits away from the attacker, so rarer ones stay free.
MIN_EXPECTED_CLASHES = 5

Group = tuple[int, ...]


def flag_groups(
    schema: Schema, declared: Mapping[str, Any], reference: pd.DataFrame, sample: np.ndarray
) -> dict[str, Any]:
    """The `one_hot` and the `at_most_one` groups. A kind that is not declared is looked for.

    Args:
        schema: The features, without groups yet.
        declared: The user's declaration.
        reference: The reference rows, in the schema's columns.
        sample: Some of those rows, encoded.
    """
    groups: dict[str, list[Group]] = {kind: [] for kind in GROUPS}
    taken: set[int] = set()
    for kind in GROUPS:
        for names in declared.get(kind, ()):
            with located(declared, kind, names):
                groups[kind].append(_declared_group(schema, kind, names, taken, reference))
            taken.update(groups[kind][-1])
    turned_off = "one_hot" in declared and not declared["one_hot"]
    for kind in () if turned_off or len(sample) < MIN_ROWS else GROUPS:
        if kind not in declared:
            groups[kind] += _found_groups(schema, kind, taken, reference, sample)
    return {kind: tuple(found) for kind, found in groups.items()}


def _declared_group(
    schema: Schema, kind: str, names: Any, taken: set[int], reference: pd.DataFrame
) -> Group:
    if not isinstance(names, list | tuple) or len(names) < 2:
        raise InputError(f"`{kind}` must be a list of lists, each of two or more columns")
    group = tuple(map(schema.position, names))
    for j in group:
        if schema.features[j].follows:
            raise InputError(f"`{kind}` column {schema.names[j]!r} cannot be dependent")
        if schema.features[j].blank_declared:
            raise InputError(f"`{kind}` column {schema.names[j]!r} cannot have `blank: true`")
        if schema.features[j].type != "boolean" or j in taken or group.count(j) > 1:
            raise InputError(
                f"`{kind}` column {schema.names[j]!r} must be 0 or 1, and in one group only"
            )
    flags = Schema(tuple(schema.features[j] for j in group)).encode(reference)
    hot = flags.sum(axis=1)
    if several := (hot > 1).sum():
        raise InputError(
            f"the `{kind}` group {listed(names)} has several columns set in {several} rows"
        )
    if kind == "one_hot" and (none := (hot == 0).sum()):
        raise InputError(
            f"the `one_hot` group {listed(names)} has no column set in {none} reference rows; "
            "if a level was dropped, list the group under `at_most_one`"
        )
    return group


def _found_groups(
    schema: Schema, kind: str, taken: set[int], reference: pd.DataFrame, sample: np.ndarray
) -> Iterator[Group]:
    """Flags that share a prefix, or stand side by side, and obey the group in every row."""
    flags = [j for j, f in enumerate(schema.features) if _is_plain_flag(f) and j not in taken]
    fewest = int(kind == "one_hot")
    by_prefix = list(_by_prefix(schema, flags))
    is_set = cache(lambda j: reference.iloc[:, j].to_numpy(float, na_value=0) == 1)
    for group in [*by_prefix, *_side_by_side(flags, sample)]:
        if len(group) < 2 or taken.intersection(group):
            continue
        first_rows = sample[:50, group].sum(axis=1)  # Most groups fail on these already.
        if ((first_rows < fewest) | (first_rows > 1)).any():
            continue
        values = np.array([is_set(j) for j in group])
        hot = values.sum(axis=0)
        obeyed = fewest <= hot.min() and hot.max() <= 1
        is_supported = _has_varying_flags if fewest else _apart_by_design
        if obeyed and is_supported(values, group in by_prefix):
            taken.update(group)
            yield tuple(group)


def _has_varying_flags(flags: np.ndarray, share_a_prefix: bool) -> bool:
    """Whether `flags`, which has a row for each flag, is evidence of a `one_hot` group.

    A flag that is never set fits any group. It is a member only if it shares the prefix of two
    flags that are set, or lies between them.
    """
    is_ever_set = flags.any(axis=1)
    return bool(is_ever_set.sum() >= 2 and (share_a_prefix or is_ever_set[0]))


def _apart_by_design(flags: np.ndarray, share_a_prefix: bool) -> bool:
    """Whether the flags are too common to be never set together by chance.

    Flags that share a prefix are judged together. Otherwise each must be common enough itself.
    `flags` has a row for each.
    """
    counts = flags.sum(axis=1)
    clashes = counts * (counts.sum() - counts) / flags.shape[1]
    return bool((clashes.sum() / 2 if share_a_prefix else clashes.min()) >= MIN_EXPECTED_CLASHES)


def _is_plain_flag(feature: Feature) -> bool:
    is_flag = feature.type == "boolean" and feature.levels is None
    return is_flag and not (feature.follows or feature.blank_declared)


def _by_prefix(schema: Schema, flags: list[int]) -> Iterable[list[int]]:
    groups = defaultdict(list)
    for j in flags:
        name = str(schema.names[j])
        for separator in re.finditer(r"[_=.: ]", name):
            groups[name[: separator.start()]].append(j)
    return groups.values()


def _side_by_side(flags: list[int], sample: np.ndarray) -> Iterator[list[int]]:
    """From each flag, the longest run in which no row has two set, or the first that fills all."""
    columns = np.ascontiguousarray(sample[:, flags].T)
    for start in range(len(flags)):
        hot, end = np.zeros(len(sample)), start
        while end < len(flags) and hot.min() < 1 and (hot := hot + columns[end]).max() <= 1:
            end += 1
        yield flags[start:end]
