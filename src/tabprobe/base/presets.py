"""Objects built from the YAML files in `conf/`, which own every hyperparameter."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import Field, field, fields, is_dataclass
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from types import NoneType
from typing import Any, get_args

import yaml

from tabprobe.base.errors import InputError, blamed_on, require_known

PACKAGE = Path(__file__).resolve().parents[1]
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"


class DefaultBudget(int):
    """A `budget` that comes from a built-in preset or a class default, and not from the user."""


def names(group: str) -> list[str]:
    """The names of the files in a config group."""
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def config_file(group: str, name: str) -> dict[str, Any]:
    """One file of a config group, as it is written."""
    require_known(name, names(group), group)
    return yaml.safe_load((CONF / group / f"{name}.yaml").read_text("utf-8")) or {}


@cache
def preset(group: str, name: str) -> Mapping[str, Any]:
    """One file of a config group, on top of the files that its `defaults` list names."""
    own = config_file(group, name)
    parents = [
        preset(group, parent) for parent in own.pop("defaults", []) if parent in names(group)
    ]
    return {key: value for part in (*parents, own) for key, value in part.items()}


def resolved_by(resolve: Callable[[Any], Any]) -> Any:
    """A dataclass field whose setting names other presets, which `build` then builds too.

    Args:
        resolve: Turns the setting as it is written into the field's value.
    """
    return field(metadata={"resolve": resolve})


def build(settings: Mapping[str, Any]) -> Any:
    """Call the `_target_` of `settings` with the other keys."""
    arguments = dict(settings)
    if not isinstance(target := arguments.pop("_target_", None), str):
        raise InputError(f"`_target_` must be the dotted name of a class, not {target!r}")
    with blamed_on(f"cannot import {target}"):
        factory = resolve_name(target)
    parameters = inspect.signature(factory, annotation_format=Format.FORWARDREF).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in arguments:
            require_known(key, parameters, f"setting of {factory.__name__}")
    for name, parameter in parameters.items():
        is_variadic = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if name not in arguments and parameter.default is parameter.empty and not is_variadic:
            raise InputError(f"the setting `{name}` of {factory.__name__} is missing")
    for own in fields(factory) if is_dataclass(factory) else ():
        if "resolve" in own.metadata and own.name in arguments:
            arguments[own.name] = _resolve_field(own, arguments[own.name])
    return factory(**arguments)


def _resolve_field(setting: Field[Any], value: Any) -> Any:
    if value is None and NoneType in get_args(setting.type):
        return None
    try:
        return setting.metadata["resolve"](value)
    except (InputError, TypeError, AttributeError, LookupError) as error:
        raise InputError(f"`{setting.name}` cannot be {value!r}: {error}") from None


def make(group: str, name: str, /, **overrides: Any) -> Any:
    """An attack, detector or defence by name: `make("attack", "hsj", steps=10)`."""
    require_known(name, names(group), group)
    settings = dict(preset(group, name))
    if "budget" in settings:
        settings["budget"] = DefaultBudget(settings["budget"])
    return build({**(settings[name] if group == "detector" else settings), **overrides})
