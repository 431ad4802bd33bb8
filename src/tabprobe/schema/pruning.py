"""Keeping a declaration in step with preprocessing, which removes columns."""

from collections.abc import Collection, Mapping
from typing import Any

from tabprobe.schema.columns import matching
from tabprobe.schema.declaration import GROUPS
from tabprobe.schema.parsing import names_in


def needed_columns(declared: Mapping[str, Any]) -> set[str]:
    """Dependent columns, the inputs of formulas, and groups of flags: no step may drop these."""
    groups = [group for kind in GROUPS for group in declared.get(kind, ())]
    needed = {name for group in groups if isinstance(group, list | tuple) for name in group}
    for name, own in declared.get("features", {}).items():
        if isinstance(own, Mapping) and (own.get("formula") or own.get("learned")):
            needed |= {name, *names_in(own.get("formula") or "")}
    return needed


def without(
    declared: Mapping[str, Any], removed: Collection[str], kept: Collection[str]
) -> tuple[dict[str, Any], list[str]]:
    """The declaration for the `kept` columns, and the rules that went with the `removed` ones."""
    features = {}
    for key, own in declared.get("features", {}).items():
        if matching(removed, [key]) and not matching(kept, [key]):
            continue
        if isinstance(own, Mapping) and isinstance(own.get("learned"), list):
            own = {**own, "learned": [name for name in own["learned"] if name not in removed]}
        features[key] = own
    dropped = [rule for rule in declared.get("rules", ()) if names_in(rule) & set(removed)]
    rules = [rule for rule in declared.get("rules", ()) if rule not in dropped]
    return {**declared, "features": features, "rules": rules}, dropped
