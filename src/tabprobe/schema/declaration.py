"""Reading and checking what a user declares about a table."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from reprlib import repr as short_repr
from typing import Any

from tabprobe.base.errors import InputError, require_known
from tabprobe.schema.columns import matching
from tabprobe.schema.keys import CHOICES, KEYS, SECTIONS, Kind
from tabprobe.schema.yaml_file import Lines, address, read_yaml

Declaration = Mapping[str, Any] | str | Path | None
GROUPS = ("one_hot", "at_most_one")
LINES = "lines"
"""The key under which a declaration from a file says where its entries stand."""


def read_declaration(source: Declaration) -> dict[str, Any]:
    """A checked declaration, from a mapping or the path of a YAML file."""
    where = "the schema"
    lines: Lines = {}
    if isinstance(source, str | Path):
        where = f"schema {source}"
        source, lines = read_yaml(Path(source).expanduser())
    if not isinstance(source, Mapping | None):
        raise InputError(f"{where} must be a mapping with keys such as `features` and `rules`")
    given = dict(source or {})
    lines = lines or given.pop(LINES, {})
    declared: dict[str, Any] = {LINES: lines} if lines else {}
    for key, value in given.items():
        with located(declared, key):
            require_known(key, SECTIONS, f"key in {where}")
            if value is not None:
                declared[key] = _read(SECTIONS[key], value, f"`{key}` in {where}")
    if "features" in declared:
        entries = declared["features"].items()
        declared["features"] = {name: _checked(declared, name, own) for name, own in entries}
    return declared


@contextmanager
def located(declared: Mapping[str, Any], *keys: Any) -> Iterator[None]:
    """Add the file and line of an entry to a mistake that is found in it."""
    try:
        yield
    except InputError as error:
        if place := declared.get(LINES, {}).get(address(*keys)):
            raise InputError(f"{place}: {error}") from None
        raise


def per_column(features: Mapping[Any, Any], columns: Collection[Any]) -> dict[Any, dict[str, Any]]:
    """Each column's settings. A key may be a pattern such as `br_*`; later keys win."""
    settings: dict[Any, dict[str, Any]] = {name: {} for name in columns}
    for key, own in features.items():
        for name in [key] if key in settings else matching(columns, [key]):
            # Freezing everything by a pattern does not mean to stop a column from following.
            if own.get("formula") or own.get("learned"):
                settings[name].pop("mutable", None)
            settings[name].update(own)
    return settings


def _checked(declared: Mapping[str, Any], name: Any, own: Any) -> dict[str, Any]:
    with located(declared, "features", name):
        if not isinstance(own, Mapping | None):
            raise InputError(f"schema column {name!r} needs a mapping, such as {{mutable: false}}")
        if own and own.get("formula") and own.get("learned"):
            raise InputError(f"schema column {name!r} cannot have both `formula` and `learned`")
    checked = {}
    for key, value in (own or {}).items():
        with located(declared, "features", name, key):
            require_known(key, KEYS, f"key of schema column {name!r}")
            if value is not None:
                checked[key] = _setting(name, key, value)
    return checked


def _setting(name: Any, key: str, value: Any) -> Any:
    if key in CHOICES:
        require_known(str(value), CHOICES[key], f"{key} of column {name!r}")
    return _read(KEYS[key], value, f"`{key}` of schema column {name!r}")


def _read(kind: Kind, value: Any, subject: str) -> Any:
    read, description = kind
    try:
        return read(value)
    except ValueError, TypeError, KeyError:
        raise InputError(f"{subject} must be {description}, not {short_repr(value)}") from None
