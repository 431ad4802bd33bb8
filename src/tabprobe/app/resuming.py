"""What `resume=FOLDER` adds to a command line: the folder to write to, and that run's settings."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from tabprobe.app.job import INCIDENTAL, find_state_directory
from tabprobe.app.overrides import as_override, with_overrides
from tabprobe.app.user_code import NAMING_KEYS
from tabprobe.base.errors import InputError, blamed_on, listed
from tabprobe.base.locks import LOCK, exclusive

# These say where and how one command ran, which the next one decides for itself.
NOT_CARRIED_OVER = ("hydra", "paths", "resume", "executor", "n_jobs")
CONFIG_FLAGS = ("-cd", "-cn", "-cp", "--config-dir", "--config-name", "--config-path")


def with_saved_settings(arguments: list[str], sweeps: bool) -> list[str]:
    """The command line, to which `resume` adds what its run was started with.

    Args:
        arguments: The words of the command line, quoted for Hydra.
        sweeps: Whether it is a sweep, whose jobs each go on in their own folder.
    """
    place = "hydra.sweep.dir" if sweeps else "hydra.run.dir"
    folder, resumed = (_folder(arguments, key) for key in (place, "resume"))
    added = []
    if written := folder or resumed:
        spare_baseline(_folder(arguments, "baseline"), written)
    if resumed and not resumed.is_dir() and resumed != folder:
        raise InputError(f"there is no run to resume in {resumed}")
    if resumed and not folder:
        added.append(as_override(f"{place}={(folder := resumed)}"))
    if folder and (folder / LOCK).exists():
        with exclusive(folder):  # The job would find out only after its slow imports.
            pass
    file = resumed and find_state_directory(resumed) / ".hydra" / "overrides.yaml"
    if file and not sweeps and file.exists():
        added += _saved_overrides(file, arguments)
        added += _get_gate_overrides(file.with_name("config.yaml"), [*added, *arguments])
    return with_overrides(arguments, added)


def spare_baseline(baseline: object, written: Path) -> None:
    """Refuse to write a run over its baseline, with which a failed gate would pass next time.

    Args:
        baseline: The `baseline` setting.
        written: The folder of the new run.
    """
    if baseline is not None and Path(str(baseline)).expanduser().resolve() == written.resolve():
        raise InputError(f"this run would replace its own baseline in {baseline}; write elsewhere")


def _folder(arguments: list[str], key: str) -> Path | None:
    for argument in reversed(arguments):
        with suppress(HydraException):  # Hydra reports that itself.
            if _key(argument) == key:
                value = OverridesParser.create().parse_override(argument).value()
                return None if value is None else Path(str(value)).expanduser()
    return None


def _key(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def _saved_overrides(file: Path, arguments: list[str]) -> list[str]:
    """Anyone may have written the file, so what runs code or names a host must be typed again."""
    with blamed_on(f"cannot read {file}"):
        saved = [str(override) for override in yaml.safe_load(file.read_bytes()) or ()]
    typed_keys = _get_leaf_keys(arguments)
    restored = []
    required_keys = []
    for override in saved:
        group = re.split(r"[./]", _key(override))[0]
        leaves = {
            key: value for key, value in _parse_leaves(override) if not _is_set(key, typed_keys)
        }
        if group in NOT_CARRIED_OVER or not leaves:
            continue
        unsafe_keys = [key for key, value in leaves.items() if not _is_safe(override, key, value)]
        if not unsafe_keys:
            restored.append(override)
        elif group == "gate" or group not in INCIDENTAL:  # Without its gate, a run would pass.
            required_keys += unsafe_keys
    _validate_nothing_required(required_keys, file)
    return restored


def _get_gate_overrides(config_file: Path, arguments: list[str]) -> list[str]:
    """Return the overrides that keep a gate from a config file, or the rows under a new gate.

    Args:
        config_file: The composed settings of the saved run.
        arguments: The command line, with the saved overrides.
    """
    if not config_file.exists():
        return []
    with blamed_on(f"cannot read {config_file}"):
        config = yaml.safe_load(config_file.read_bytes())
        gate = dict(config.get("gate") or {})
        row_count = config["dataset"].get("rows")
    keys = _get_leaf_keys(arguments)
    if gate.get("distance") is None and not gate.get("no_worse"):
        # A gate attacks more rows unless their number is given.
        adds_gate = any(_is_set(key, {"gate"}) for key in keys)
        if adds_gate and isinstance(row_count, int) and not keys & {"rows", "dataset.rows"}:
            return [f"dataset.rows={row_count}"]
        return []
    if any(argument.partition("=")[0] in CONFIG_FLAGS for argument in arguments):
        return []  # The user's config files give the gate again.
    unset = {f"gate.{name}": value for name, value in gate.items()}
    unset = {key: value for key, value in unset.items() if not _is_set(key, keys)}
    required_keys = [
        key
        for key, value in unset.items()
        if not (re.fullmatch(r"gate\.\w+", key) and isinstance(value, int | float | None))
    ]
    _validate_nothing_required(required_keys, config_file)
    return [f"++{key}={json.dumps(value)}" for key, value in unset.items()]


def _validate_nothing_required(required_keys: list[str], file: Path) -> None:
    if required_keys:
        raise InputError(
            f"to resume the run in {file.parents[1]}, repeat its {listed(required_keys)}; settings "
            "that could run code or reach another machine are never taken from a folder"
        )


def _get_leaf_keys(arguments: list[str]) -> set[str]:
    return {key for argument in arguments for key, _ in _parse_leaves(argument)}


def _is_set(key: str, set_keys: set[str]) -> bool:
    """Whether `key` or a mapping that contains it is among `set_keys`."""
    # `model=xgb` selects a config file, and replaces no `model.path`.
    parents = set_keys if key.startswith(("gate.", "goal.")) else {k for k in set_keys if "." in k}
    return key in set_keys or any(key.startswith(f"{parent}.") for parent in parents)


def _parse_leaves(override: str) -> list[tuple[str, Any]]:
    """Return the dotted keys that `override` sets, with their values. `a={b:1}` sets `a.b`."""
    key = _key(override)
    value = override.partition("=")[2]
    if value.startswith(("{", "[")):
        with suppress(HydraException):  # The text then counts as one value.
            return list(_flatten(key, OverridesParser.create().parse_override(override).value()))
    return [(key, value)]


def _flatten(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _flatten(f"{key}.{name}", item)
    else:
        yield key, value


def _is_safe(override: str, key: str, value: Any) -> bool:
    """Whether setting `key`, as part of `override`, can neither run code nor name a host."""
    if isinstance(value, list):
        return all(
            _is_safe(override, *leaf) for item in value or [None] for leaf in _flatten(key, item)
        )
    names = key.split(".")
    grants_trust = any(name in NAMING_KEYS or name.startswith(("_", "allow_")) for name in names)
    # A new key under `model.params` would reach the estimator's constructor unchecked.
    adds_parameter = override.startswith("+") and key.startswith("model.params")
    has_plain_key = re.fullmatch(r"\w[\w./]*", _key(override))
    # A colon is part of a URL or of `module:function`, and `${...}` can read the environment.
    has_plain_value = value == {} or not re.search(r"[:${}]", str(value))
    return bool(has_plain_key and has_plain_value) and not (grants_trust or adds_parameter)
