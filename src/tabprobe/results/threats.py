"""A threat model and a goal as plain text, so that those of two runs can be told apart by name.

Every field of Feature, Schema and Bands is recorded unless it is listed here, so a new field is
compared by default. Such a field is recorded only where it differs from its default, which is
also what a run stored before the field existed had.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from tabprobe.base.store import fingerprint
from tabprobe.schema.bands import Bands
from tabprobe.schema.features import Feature
from tabprobe.schema.schema import Schema

# 2 adds `type`, `one_hot`, `shape`, `currency` and all later fields, and has more digits in limits.
THREAT_FORMAT = 2
MAX_NAMED_COLUMNS = 2_000
MAX_LIST_LENGTH = 200
# These decide what size an edit has. The other keys decide whether it is allowed.
MEASURES = ("scale", "cost", "price", "fee", "currency")
ALL_COLUMNS, WHOLE_ROW, GOAL = "all columns", "the schema", "the goal"
DEFAULT_VALUE = "the default"

# Recorded in a normalised form, which does not depend on column order or level codes.
NORMALIZED_FEATURE_FIELDS = (
    *("name", "mutable", "low", "high", "observed_range", "levels", "step", "direction", "blank"),
    *("max_change", "max_share", "transitions", "formula", "learned", *MEASURES),
)
NORMALIZED_SCHEMA_FIELDS = (
    *("features", "dependents", "rules", "one_hot", "at_most_one", "max_edits", "currency"),
)
# These say how a model takes its input or where a value came from, and change no allowed edit.
IGNORED_FEATURE_FIELDS = (
    *("dtype", "has_missing", "missing_marker", "fully_bounded", "blank_declared"),
    "inferred_keys",
)
IGNORED_SCHEMA_FIELDS = ("notes", "unread")
# A user's bands are the model's decision rule, like a threshold. Their names are its classes.
DECISION_RULE_FIELDS = ("names", "edges", "top")

Threats = Mapping[str, Mapping[str, str]]
"""By subject, such as a column, the value of each of its keys."""


def describe_threats(
    schema: Schema, norm: str, version: int = THREAT_FORMAT
) -> dict[str, dict[str, str]]:
    """What the attacker may do, and how that is measured.

    Args:
        schema: The threat model.
        norm: The run's norm. Keys that it does not read are left out.
        version: The format to write, which is that of the stored run when comparing with one.
    """
    columns = {
        f"column {feature.name}": _describe_column(feature, bool(may_blank), norm, version)
        for feature, may_blank in zip(schema.features, schema.may_blank, strict=True)
    }
    if len(columns) > MAX_NAMED_COLUMNS:
        keys = sorted({key for own in columns.values() for key in own})
        values = ([own.get(key) for own in columns.values()] for key in keys)
        columns = {ALL_COLUMNS: dict(zip(keys, map(fingerprint, values), strict=True))}
    return columns | {WHOLE_ROW: _describe_row_constraints(schema, norm, version)}


def describe_goal(bands: Bands | None) -> dict[str, str]:
    """Return the fields of `bands` that define an evasion, as text."""
    if bands is None:
        return {}
    return _format_values(_get_other_fields(bands, () if bands.goals else DECISION_RULE_FIELDS))


def differences(old: Threats, new: Threats) -> Iterator[tuple[str, str]]:
    """Each key that differs, with the change in words.

    A column that only one of them has is passed over, as the columns read are part of the model.

    Args:
        old: The baseline's threat model.
        new: This run's, in the same format.
    """
    if (ALL_COLUMNS in old) != (ALL_COLUMNS in new):
        yield "columns", f"only one of the runs has over {MAX_NAMED_COLUMNS:,} columns"
    for subject in (subject for subject in new if subject in old):
        keys = list({**new[subject], **old[subject]})
        if subject != ALL_COLUMNS and old[subject].get("mutable") != new[subject].get("mutable"):
            keys = ["mutable"]  # A frozen column has no other keys.
        for key in keys:
            before = old[subject].get(key, DEFAULT_VALUE)
            after = new[subject].get(key, DEFAULT_VALUE)
            if before != after:
                yield key, f"`{key}` of {subject} was {before} and is now {after}"


def format_groups(groups: Collection[Collection[object]]) -> str:
    """Return groups of column names as text that does not depend on their order."""
    return _text(sorted(sorted(map(str, group)) for group in groups))


def _get_other_fields(instance: Any, excluded: Collection[str]) -> dict[str, Any]:
    """Return the fields of a dataclass that are not `excluded` and differ from their defaults."""
    return {
        field.name: value
        for field in fields(instance)
        if field.name not in excluded
        and field.compare
        and repr(value := getattr(instance, field.name)) != repr(field.default)
        and not (callable(field.default_factory) and value == field.default_factory())
    }


def _describe_row_constraints(schema: Schema, norm: str, version: int) -> dict[str, str]:
    keys = {
        "max_edits": schema.max_edits,
        "rules": sorted(schema.rules),
        "groups": format_groups([schema.names[list(group)] for group in schema.groups]),
        "one_hot": format_groups([schema.names[list(group)] for group in schema.one_hot]),
        **_get_other_fields(schema, (*NORMALIZED_SCHEMA_FIELDS, *IGNORED_SCHEMA_FIELDS)),
    }
    if norm == "cost":
        keys["currency"] = schema.currency
    if version == 1:
        keys.pop("shape", None)
    return _format_values(keys)


def _describe_column(feature: Feature, may_blank: bool, norm: str, version: int) -> dict[str, str]:
    keys: dict[str, Any] = {"mutable": feature.mutable}
    if feature.mutable:
        keys |= _allowed(feature, version) | {"blank": may_blank} | _measure(feature, norm)
        keys |= _get_other_fields(feature, (*NORMALIZED_FEATURE_FIELDS, *IGNORED_FEATURE_FIELDS))
        # Widening for a model's thresholds turns a flag into an integer.
        low, high = feature.observed_range or (feature.low, feature.high)
        if feature.type == "integer" and 0 <= low <= high <= 1:
            keys["type"] = "boolean"
    if version == 1:
        keys.pop("type", None)
    return _format_values(keys)


def _format_values(keys: Mapping[str, object]) -> dict[str, str]:
    return {key: _text(value) for key, value in keys.items()}


def _text(value: object) -> str:
    """A long list, such as the levels of a column of names, is kept only as its digest."""
    is_long = isinstance(value, list) and len(str(value)) > MAX_LIST_LENGTH
    return f"a list with the digest {fingerprint(value)[:8]}" if is_long else str(value)


def _allowed(feature: Feature, version: int) -> dict[str, Any]:
    levels = list(map(str, feature.levels or ()))

    def named(code: int) -> str:
        return levels[code] if levels else str(code)

    # Inferred bounds are widened for each model, so those before the widening are compared.
    low, high = feature.observed_range or (feature.low, feature.high)
    allowed = levels[int(low) : int(high) + 1] if levels else []
    values = sorted(allowed) if feature.nominal else allowed
    format_limits = _numbers if version == 1 else _format_limits
    return {
        "values": values or format_limits(low, high),
        "step": _numbers(feature.step),
        "direction": feature.direction,
        "max_change": format_limits(*feature.max_change, *feature.max_share),
        "transitions": sorted((named(a), sorted(map(named, b))) for a, b in feature.transitions),
        "formula": feature.formula,
        "learned": feature.learned,
    }


def _measure(feature: Feature, norm: str) -> dict[str, str]:
    if norm == "cost":
        return {"price": _numbers(*feature.price), "fee": _numbers(feature.fee)}
    return {} if norm == "l0" else {"scale": _numbers(feature.span), "cost": _numbers(feature.cost)}


def _numbers(*values: float) -> str:
    """To six digits, so that a column of float32 matches its float64 twin."""
    texts = ", ".join(f"{value:.6g}" for value in values)
    return texts if len(values) == 1 else f"[{texts}]"


def _format_limits(*values: float) -> str:
    """Format `values` with all the digits that a float32 column shares with a float64 one."""
    with np.errstate(over="ignore"):
        rounded = np.array(values, np.float32) + 0  # Adding 0 turns -0 into 0.
    return f"[{', '.join(np.format_float_positional(value, trim='-') for value in rounded)}]"
