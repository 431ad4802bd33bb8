"""Which edits of a column an attacker can make, and what they cost."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, require_known
from tabprobe.schema.features import Feature
from tabprobe.schema.keys import as_limit
from tabprobe.schema.levels import spelled_as


def with_edits(feature: Feature, own: Mapping[str, Any], column: pd.Series) -> Feature:
    """The feature with its `blank`, `max_change`, `transitions`, `price` and `fee`.

    Args:
        feature: Its type, bounds and levels are settled.
        own: What the user declares of it.
        column: The column in the reference rows.
    """
    changes: dict[str, Any] = {}
    seen_both = feature.has_missing and 0 < column.count() < len(column)
    if own.get("blank", seen_both) and feature.mutable and not feature.learned:
        changes |= {"blank": True, "blank_declared": "blank" in own, "has_missing": True}
    if changes or feature.has_missing:
        changes["dtype"] = _holding_blanks(feature)
    if "max_change" in own:
        amounts, shares = zip(*map(as_limit, own["max_change"]), strict=True)
        if feature.levels is not None and np.isfinite(shares).any():
            raise InputError(f"`max_change` of column {feature.name!r} counts levels: use no %")
        changes |= {"max_change": amounts, "max_share": shares}
    if "transitions" in own:
        changes["transitions"] = _coded_transitions(feature, own["transitions"])
    if "price" in own:
        if feature.nominal and len(set(own["price"])) > 1:
            raise InputError(f"column {feature.name!r} is categorical, so it takes one `price`")
        changes["price"] = tuple(own["price"])
    return replace(feature, **changes) if changes else feature


def _holding_blanks(feature: Feature) -> Any:
    """The dtype that pandas would give the column if it had a blank."""
    if not isinstance(feature.dtype, np.dtype) or feature.dtype.kind not in "iub":
        return feature.dtype
    if max(map(abs, feature.levels or (feature.low, feature.high))) >= 2**53:
        return pd.array(np.zeros(0, feature.dtype)).dtype  # Floats would round such integers.
    return np.dtype(object if feature.dtype.kind == "b" and feature.levels else float)


def _coded_transitions(
    feature: Feature, declared: Mapping[Any, list[Any]]
) -> tuple[tuple[int, tuple[int, ...]], ...]:
    levels, name = feature.levels or (), feature.name
    if not levels:
        raise InputError(f"column {name!r} is {feature.type}, so it takes no `transitions`")

    def codes(written: Any) -> tuple[int, ...]:
        for level in (spelled := spelled_as(written, levels, name)):
            require_known(level, levels, f"level in the `transitions` of {name!r}")
        return tuple(map(levels.index, spelled))

    pairs = tuple(zip(codes(declared), map(codes, declared.values()), strict=True))
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"the `transitions` of column {name!r} start from one level twice")
    for source, targets in pairs:
        if unusable := [code for code in targets if code > feature.high and code != source]:
            raise InputError(
                f"the `transitions` of column {name!r} lead to {levels[unusable[0]]!r}, which an "
                "attacker cannot choose; add it to the column's `levels`"
            )
    return pairs
