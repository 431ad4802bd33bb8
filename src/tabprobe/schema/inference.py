"""Completing a declaration from reference rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from math import isfinite, prod
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, listed, require_known
from tabprobe.schema.columns import identifies_rows, looks_like_dates, matching, unpadded
from tabprobe.schema.declaration import GROUPS, Declaration, located, per_column, read_declaration
from tabprobe.schema.dependents import ordered_dependents, propagate_declared_blanks
from tabprobe.schema.features import Feature
from tabprobe.schema.groups import flag_groups
from tabprobe.schema.missing_markers import apply_missing_marker
from tabprobe.schema.observation import observe
from tabprobe.schema.parsing import names_in, parse
from tabprobe.schema.pruning import needed_columns
from tabprobe.schema.schema import Schema

SAMPLE_ROWS = 20_000


def infer_schema(
    reference: pd.DataFrame,
    declaration: Declaration = None,
    others: Sequence[pd.DataFrame] = (),
    categorical: Mapping[Any, Sequence[Any]] | None = None,
    inputs: Sequence[Any] | None = None,
    missing_markers: Mapping[Any, float] | None = None,
) -> Schema:
    """The whole threat model: what is declared, and the rest as the reference rows show it.

    Args:
        reference: Benign rows, which give types, bounds, steps, levels and groups.
        declaration: What the user declares, as a mapping or the path of a YAML file.
        others: Further tables to encode. The first gives the dtypes that rows come back in.
        categorical: The columns that the model takes as categories, with the levels it shows.
        inputs: The columns that the model reads, in its order; by default all.
        missing_markers: By column, the number that the model reads as a missing value.
    """
    declared = read_declaration(declaration)
    columns = reference.columns.union((others or [reference])[0].columns, sort=False)
    for key in declared.get("features", ()):
        if key not in columns and not matching(columns, [key]):
            with located(declared, "features", key):
                require_known(key, columns, "column in the schema")
    settings = per_column(declared.get("features", {}), columns)
    inputs = list(reference.columns if inputs is None else inputs)
    unread = _unread_columns(declared, settings, inputs)
    for table in (reference, *others):
        if missing := [name for name in unread if name not in table.columns]:
            raise InputError(f"the schema needs columns that a table lacks: {listed(missing)}")
    reference = reference[[*inputs, *unread]]
    features, notes = [], []
    for name, column in reference.items():
        own, levels = settings[name], (categorical or {}).get(name)
        declared_keys = set(own)
        if levels is not None and column.dtype.kind in "iuf":
            own.setdefault("type", "categorical")
        if not own and levels is None and (reason := _why_frozen(column)):
            own["mutable"] = False
            notes.append(f"Column {name!r} {reason}, so it is frozen.")
        with located(declared, "features", name):
            other_columns = [table[name] for table in others]
            feature = observe(column, own, other_columns, levels or ())
            if (marker := (missing_markers or {}).get(name)) is not None:
                feature = apply_missing_marker(feature, marker, [column, *other_columns], own)
        features.append(replace(feature, inferred_keys=_list_inferred_keys(feature, declared_keys)))
    schema = Schema(tuple(features), unread=len(unread))
    sample = schema.encode(reference.iloc[:: len(reference) // SAMPLE_ROWS + 1])
    schema = replace(schema, **flag_groups(schema, declared, reference, sample))
    schema = _mark_group_members(schema, declared)
    with located(declared, "shape"):
        shape = _shape(declared.get("shape"), len(inputs))
    schema = replace(
        schema,
        rules=dict(_rules(declared, schema, sample)),
        dependents=ordered_dependents(schema, declared),
        shape=shape,
        max_edits=declared.get("max_edits"),
        currency=declared.get("currency"),
        notes=(*notes, *_assumptions(schema, declared, settings)),
    )
    return propagate_declared_blanks(schema, settings, reference)


def _list_inferred_keys(feature: Feature, declared_keys: set[str]) -> tuple[str, ...]:
    """Return the `inferred_keys` of a feature. What its dtype states counts as declared."""
    dtype = feature.dtype
    is_number = feature.levels is None
    is_known_flag = dtype.kind == "b" or (feature.type == "boolean" and "type" in declared_keys)
    has_declared_type = isinstance(dtype, pd.CategoricalDtype) or not declared_keys.isdisjoint(
        ("type", "levels", "transitions")
    )
    has_numeric_levels = bool(feature.levels) and all(map(_is_number, feature.levels or ()))
    limits = {
        "min": is_number and not is_known_flag,
        "max": is_number and not is_known_flag,
        "step": is_number and not has_declared_type,
        "levels": not (is_number or feature.fully_bounded or getattr(dtype, "ordered", False)),
        "blank": feature.has_missing and not feature.blank and not feature.learned,
        "mutable": not feature.mutable,
        "type": has_numeric_levels and not has_declared_type,
    }
    return tuple(key for key, applies in limits.items() if applies and key not in declared_keys)


def _is_number(level: Any) -> bool:
    """Whether `level` is a number, or text that a model such as scikit-learn's parses as one."""
    if not isinstance(level, str):
        return isinstance(level, Real) and not isinstance(level, bool)
    try:
        return isfinite(float(level))
    except ValueError:
        return False


def _mark_group_members(schema: Schema, declared: Mapping[str, Any]) -> Schema:
    """Mark the members of inferred groups. Declaring a group declares its members to be flags."""
    features = list(schema.features)
    for group_type in GROUPS:
        for index in chain.from_iterable(getattr(schema, group_type)):
            keys = () if group_type in declared else (*features[index].inferred_keys, "group")
            features[index] = replace(features[index], inferred_keys=keys)
    return replace(schema, features=tuple(features)) if schema.groups else schema


def _unread_columns(
    declared: Mapping[str, Any], settings: Mapping[Any, Mapping[str, Any]], inputs: list[Any]
) -> list[Any]:
    """Columns that the model does not read, but that a rule, formula or group ties to the rest."""
    named = {name for rule in declared.get("rules", ()) for name in names_in(rule)}
    named.update(map(str, needed_columns({**declared, "features": settings})))
    for own in settings.values():
        named.update(map(str, own["learned"]) if isinstance(own.get("learned"), list) else ())
    read = set(inputs)
    return [name for name in settings if named & {str(name), unpadded(name)} and name not in read]


def _why_frozen(column: pd.Series) -> str | None:
    if looks_like_dates(column):
        return "is a date"
    return "looks like an id or free text" if identifies_rows(column) else None


def _shape(shape: Sequence[int] | None, columns: int) -> tuple[int, ...] | None:
    if shape is None:
        return None
    integers = all(np.issubdtype(type(size), np.integer) for size in shape)
    if len(shape) != 3 or not integers or prod(shape) != columns:
        raise InputError(f"`shape` must be channels, height and width that multiply to {columns}")
    return tuple(shape)


def _rules(
    declared: Mapping[str, Any], schema: Schema, sample: np.ndarray
) -> Iterator[tuple[str, Any]]:
    """Rules that no reference row meets are refused, as they would be waived for every row."""
    possible, texts = np.ones(len(sample), bool), declared.get("rules", ())
    for count, text in enumerate(texts):
        with located(declared, "rules", text):
            rule = parse(text, schema.features, "rule")
            unknown = np.isnan(sample[:, [schema.position(name) for name in names_in(text)]]).any(
                axis=1
            )
            met = (rule.evaluate(sample) > 0) | unknown
            possible &= met
            if not met.any():
                raise InputError(f"no reference row meets the rule {text!r}")
            if not possible.any():
                raise InputError(
                    f"the rule {text!r} contradicts {listed(map(repr, texts[:count]), 3)}: "
                    "no reference row meets them together"
                )
        yield text, rule


def _assumptions(
    schema: Schema, declared: Mapping[str, Any], settings: Mapping[Any, Mapping[str, Any]]
) -> Iterator[str]:
    """What was inferred that a reader might not expect."""
    rescaled = [
        f"{f.name} ({f.scale:,.6g} in place of {f.high - f.low:,.6g})"
        for f in schema.features
        if f.scale and f.mutable and "scale" not in settings[f.name]
    ]
    if rescaled:
        yield f"Lone extreme values were left out of the scale of {listed(rescaled)}."
    marked = [f for f in schema.features if f.missing_marker is not None and f.has_missing]
    if marked:
        markers = listed(f"{f.missing_marker:g} in {f.name}" for f in marked)
        yield f"The model reads {markers} as missing, so these cells count as blanks."
    if schema.at_most_one and "at_most_one" not in declared:
        groups = [f"[{listed(schema.names[list(group)], 3)}]" for group in schema.at_most_one]
        yield f"No reference row sets two of {listed(groups, 3)}, so no edit does either."
    if schema.is_priced:
        free = [f for f in schema.features if f.mutable and not f.follows]
        if gratis := [f.name for f in free if not f.is_priced]:
            yield f"Edits of {listed(gratis)} cost no money, as they have no `price` or `fee`."
        if gratis := [f.name for f in free if f.is_priced and f.blank and not f.blank_price]:
            yield f"Blanking or filling {listed(gratis)} costs no money, as there is no `fee`."
