"""The levels that the encoders of category_encoders and feature-engine were fitted on."""

from collections.abc import Iterable
from typing import Any

from tabprobe.models.inspection.classes import library_of


def read_encoder_levels(step: Any) -> dict[Any, Iterable[Any]]:
    """Return the levels that `step` stores, by input name. It is empty for any other step.

    Args:
        step: A fitted Pipeline step.
    """
    library = library_of(step)
    if library == "feature_engine":
        return dict(getattr(step, "encoder_dict_", {}))
    if library != "category_encoders":
        return {}
    # Most of its encoders first map levels to integers with an OrdinalEncoder.
    mapping = getattr(getattr(step, "ordinal_encoder", None) or step, "mapping", None) or {}
    if not isinstance(mapping, dict):
        mapping = {entry["col"]: entry["mapping"] for entry in mapping}
    return {
        name: list(table if isinstance(table, dict) else table.index)
        for name, table in mapping.items()
    }
