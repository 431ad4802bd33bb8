"""The levels of a categorical or ordinal column: those seen, declared and known to the model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from tabprobe.base.errors import InputError, listed, require_known
from tabprobe.schema.decimals import read_decimals

TRUTH_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def distinct(column: pd.Series) -> list[Any]:
    """The values that occur in a column, sorted."""
    found = column.dropna().drop_duplicates().tolist()
    return sorted(found, key=None if is_numeric_dtype(column) else str)


def all_levels(
    column: pd.Series,
    others: Sequence[pd.Series],
    declared: Sequence[Any] | None,
    known_to_model: Sequence[Any],
    ordered: bool,
) -> tuple[tuple[Any, ...], int]:
    """Every level of a column, and how many of them (the first) an attacker may choose.

    Args:
        column: The column in the reference rows.
        others: The same column in the other tables.
        declared: The schema's `levels`, if it has any.
        known_to_model: The levels that the model was trained on, if it shows them.
        ordered: Whether the column is ordinal.
    """
    seen = distinct(column)
    elsewhere = [level for table in others for level in distinct(table)]
    dtype = (others[0] if others else column).dtype
    if declared is not None:
        allowed = declared_levels(declared, column, [*elsewhere, *known_to_model])
        for level in allowed if known_to_model and not ordered else ():
            require_known(level, {*known_to_model, *seen, *elsewhere}, f"level of {column.name!r}")
    elif getattr(dtype, "ordered", False):
        allowed = dtype.categories.tolist()
    elif ordered and not (is_numeric_dtype(column) or isinstance(dtype, pd.CategoricalDtype)):
        raise InputError(f"ordinal column {column.name!r} needs `levels`, lowest first")
    else:
        usable = dict.fromkeys([*seen, *known_to_model])
        in_order = dtype.categories.tolist() if isinstance(dtype, pd.CategoricalDtype) else []
        allowed = list(dict.fromkeys([*(level for level in in_order if level in usable), *usable]))
        allowed = sorted(allowed) if is_numeric_dtype(column) else allowed
    levels = tuple(dict.fromkeys([*allowed, *seen, *elsewhere]))
    if ordered and declared is not None and (unranked := levels[len(allowed) :]):
        raise InputError(f"the `levels` of column {column.name!r} lack {listed(unranked)}")
    return levels, len(allowed)


def declared_levels(
    declared: Sequence[Any], column: pd.Series, more: Iterable[Any] = ()
) -> list[Any]:
    """The declared levels as the column spells them: YAML cannot tell the text 10 from a number.

    Args:
        declared: The schema's `levels`.
        column: The column's values.
        more: Further levels that the column is known to have.
    """
    known = list(dict.fromkeys([*distinct(column), *more]))
    spelled, present = spelled_as(declared, known, column.name), set(known)
    unmatched = [level for level in spelled if level not in present]
    levels = [v if v in present else _new_level(v, known, column.name) for v in spelled]
    if len(set(levels)) < len(levels):
        raise InputError(f"the `levels` of column {column.name!r} name a level twice")
    if known and len(unmatched) == len(levels):
        raise InputError(f"the `levels` of column {column.name!r} match none of {listed(known)}")
    _refuse_misspelling(unmatched, set(known) - set(levels), column.name)
    return levels


def spelled_as(written: Iterable[Any], known: Sequence[Any], name: Any) -> list[Any]:
    """The known level that each written one stands for, or itself where there is none.

    Args:
        written: Levels as a schema gives them.
        known: The column's own levels.
        name: The column's name, for messages.
    """
    by_text = {str(level): [level] for level in known}
    by_meaning = defaultdict(list)
    for level in known:
        by_meaning[_meaning(level)].append(level)
        if isinstance(level, float) and (decimal := float(read_decimals(level, True))) != level:
            by_meaning[decimal].append(level)  # The level is a float32, such as that of 0.1.
    spelled = []
    for level in written:
        alike = by_text.get(str(level)) or by_meaning.get(_meaning(level)) or [level]
        if len(alike) > 1:
            raise InputError(
                f"the level {level!r} of column {name!r} could be {listed(map(repr, alike))}; "
                "write it in quotes, exactly as in the table"
            )
        spelled += alike
    return spelled


def _meaning(level: Any) -> Any:
    text = str(level).strip()
    try:
        return float(TRUTH_WORDS.get(text.casefold(), text))
    except ValueError:
        return text


def _new_level(level: Any, known: Sequence[Any], name: Any) -> Any:
    """A level that no row has, in the type of those that rows do have."""
    if not known:
        return level
    if isinstance(known[0], str):
        return str(level)
    if not isinstance(known[0], int | float):
        return level
    number = _meaning(level)
    if isinstance(number, str) or type(known[0])(number) != number:
        raise InputError(
            f"column {name!r} holds values like {known[0]!r}, so {level!r} is no level"
        )
    return type(known[0])(number)


def _refuse_misspelling(unmatched: Sequence[Any], left_out: set[Any], name: Any) -> None:
    """A mistyped level would take a real one away from the attacker."""
    words = {level.casefold(): level for level in left_out if isinstance(level, str)}
    for level in unmatched:
        if nearest := get_close_matches(str(level).casefold(), words, n=1, cutoff=0.75):
            raise InputError(
                f"no row has the level {level!r} of column {name!r}; "
                f"did you mean {words[nearest[0]]!r}?"
            )
