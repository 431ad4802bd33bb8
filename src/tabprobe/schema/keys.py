"""The keys of a schema, and the values that each takes."""

from collections.abc import Callable, Mapping
from math import inf, isfinite
from numbers import Real
from typing import Any

from tabprobe.schema.features import TYPES
from tabprobe.schema.levels import TRUTH_WORDS

Kind = tuple[Callable[[Any], Any], str]
"""A function that checks a value and gives it back, and the words for what it accepts.

A declaration can be read more than once, so each function accepts its own results.
"""


def as_limit(value: Any) -> tuple[float, float]:
    """One side of `max_change`, as an amount and as a share. At least one of them is infinite."""
    if value is None:
        return inf, inf
    if isinstance(value, str) and value.endswith("%"):
        return inf, _not_negative(value[:-1]) / 100
    return _not_negative(value), inf


def _require(value: Any, holds: bool) -> Any:
    if not holds:
        raise ValueError(value)
    return value


def _text(value: Any) -> str:
    return _require(value, isinstance(value, str))


def _mapping(value: Any) -> Mapping[Any, Any]:
    return _require(value, isinstance(value, Mapping))


def _sequence(value: Any) -> Any:
    return _require(value, isinstance(value, list | tuple))


def _number(value: Any) -> float:
    number = value if isinstance(value, Real) else float(value)  # It may be text, such as 1_000.
    return _require(number, isfinite(number) and not isinstance(value, bool))


def _positive(value: Any) -> float:
    return _require(_number(value), _number(value) > 0)


def _not_negative(value: Any) -> float:
    return _require(float(_number(value)), _number(value) >= 0)


def _count(value: Any) -> int:
    return _require(int(_positive(value)), _positive(value) % 1 == 0)


def _flag(value: Any) -> bool:
    return TRUTH_WORDS[str(value).casefold()]


def _levels(value: Any) -> list[Any]:
    plain = not any(isinstance(v, list | dict) or v is None or v != v for v in _sequence(value))
    return list(_require(value, plain))


def _some_levels(value: Any) -> list[Any]:
    return _require(_levels(value), len(value) > 0)


def _inputs(value: Any) -> bool | list[Any]:
    return list(value) if isinstance(value, list | tuple) else _flag(value)


def _down_and_up(value: Any) -> list[Any]:
    return (
        list(_require(value, len(value) == 2)) if isinstance(value, list | tuple) else [value] * 2
    )


def _max_change(value: Any) -> list[Any]:
    for side in (sides := _down_and_up(value)):
        as_limit(side)
    return sides


def _price(value: Any) -> list[float]:
    return list(map(_not_negative, _down_and_up(value)))


def _transitions(value: Any) -> dict[Any, list[Any]]:
    return dict(zip(_levels(list(_mapping(value))), map(_levels, value.values()), strict=True))


SECTIONS: dict[str, Kind] = {
    "features": (_mapping, "a dict"),
    **dict.fromkeys(("one_hot", "at_most_one", "rules", "shape"), (_sequence, "a list")),
    "max_edits": (_count, "a whole number above 0"),
    "currency": (_text, "text"),
}
CHOICES = {"type": TYPES, "direction": ("up", "down")}
KEYS: dict[str, Kind] = {
    "type": (_text, "text"),
    "min": (_number, "a number"),
    "max": (_number, "a number"),
    "step": (_positive, "a number above 0"),
    "scale": (_positive, "a number above 0"),
    "levels": (_some_levels, 'a list of values without null (write "null" for that text)'),
    "mutable": (_flag, "true or false"),
    "direction": (_text, "up or down"),
    "blank": (_flag, "true or false"),
    "max_change": (
        _max_change,
        'a size such as 3 or "20%", or [down, up] with two sizes of 0 or more',
    ),
    "transitions": (_transitions, "a mapping from levels to lists of levels, such as {a: [b, c]}"),
    "cost": (_positive, "a number above 0"),
    "price": (_price, "an amount of 0 or more, or [down, up] with two"),
    "fee": (_not_negative, "an amount of 0 or more"),
    "formula": (_text, "text"),
    "learned": (_inputs, "true or a list of columns"),
}
