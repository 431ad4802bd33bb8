"""Hydra's configs as plain settings. No DictConfig goes further."""

import os
import re
from collections.abc import Iterable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue

from tabprobe.app.job import Job
from tabprobe.app.overrides import NO_SAVED_SETTINGS
from tabprobe.app.run_settings import add_defaults, find_preset_name, validate_settings
from tabprobe.app.secrets import protect_argument, protect_config
from tabprobe.base.errors import InputError, blamed_on
from tabprobe.base.presets import CONF, DefaultBudget, preset
from tabprobe.base.redaction import redact, register_secrets


def resolve_settings(config: DictConfig, choices: Mapping[str, str]) -> dict[str, Any]:
    """Return the complete, validated settings.

    Args:
        config: The composed config.
        choices: The name of the chosen file in each config group, where it is known.
    """
    unresolved: Any = OmegaConf.to_container(config, resolve=False)
    complete = OmegaConf.create(add_defaults(unresolved, choices))
    try:
        settings: Any = OmegaConf.to_container(complete, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} is not set") from None
    validate_settings(settings)
    return settings


def settings_for(*overrides: str) -> dict[str, Any]:
    """The settings of a command line, for scripts."""
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return resolve_settings(compose("config", list(overrides)), {})


def create_job(config: DictConfig) -> Job:
    """Return the job that Hydra is running, whose composed config is `config`."""
    protect_config(config)  # In place, since a launcher may pickle it with the job's outcome.
    hydra_node: Any = deepcopy(HydraConfig.get())
    protect_config(hydra_node)
    sources = hydra_node.runtime.config_sources
    directories = {
        source.provider: Path(source.path) for source in sources if source.schema == "file"
    }
    saved_choices, saved_overrides = _read_saved_command(directories.get("main", CONF))
    hydra_settings: Any = OmegaConf.to_container(hydra_node, resolve=False)
    typed_keys = set(map(_get_key, hydra_node.overrides.task))
    saved_overrides = [text for text in saved_overrides if _get_key(text) not in typed_keys]
    unresolved_overrides = _remove_added_prefixes(hydra_settings["overrides"]["task"])
    overrides = saved_overrides + _remove_added_prefixes(map(redact, hydra_node.overrides.task))
    choices = saved_choices | dict(hydra_node.runtime.choices)
    settings = resolve_settings(config, choices)
    if saved_choices and "resume" not in typed_keys:
        settings["resume"] = None
    choices = _infer_choices(settings) | choices
    _register_secrets_in(settings)
    _register_secrets_in(dict(os.environ))
    user_directories = [directory for directory in directories.values() if directory != CONF]
    if _has_default_budget(settings["attack"], choices, overrides, user_directories):
        settings["attack"]["budget"] = DefaultBudget(settings["attack"]["budget"])
    hydra_settings["runtime"]["choices"] = choices
    files = {
        "config.yaml": config,
        "hydra.yaml": {"hydra": hydra_settings},
        "overrides.yaml": saved_overrides + unresolved_overrides,
    }
    if NO_SAVED_SETTINGS in hydra_node.overrides.hydra:
        files = {}
    return Job(
        settings=settings,
        choices=choices,
        overrides=overrides,
        folder=Path(hydra_node.runtime.output_dir),
        in_sweep=hydra_node.mode == RunMode.MULTIRUN,
        settings_files={name: OmegaConf.to_yaml(content) for name, content in files.items()},
    )


def _remove_added_prefixes(overrides: Iterable[str]) -> list[str]:
    """Remove the `++` that `cli` adds to a key that the user's data set file may lack."""
    return [re.sub(r"^\+\+(?=dataset\.(split\.)?\w+=)", "", text) for text in overrides]


def _get_key(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def _read_saved_command(directory: Path) -> tuple[dict[str, str], list[str]]:
    """Return the choices and overrides of the run whose `.hydra` is `directory`, if it is one."""
    if not (path := directory / "hydra.yaml").exists():
        return {}, []
    with blamed_on(f"cannot read {path}"):
        choices = yaml.safe_load(path.read_bytes())["hydra"]["runtime"]["choices"]
        overrides = yaml.safe_load(path.with_name("overrides.yaml").read_bytes())
        return dict(choices), [protect_argument(str(override)) for override in overrides]


def _infer_choices(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return a name for each config group, for a config that has no defaults list."""
    choices = {group: str(settings[group]["name"]) for group in ("dataset", "model")}
    for group in ("attack", "defense"):
        class_name = str(settings[group].get("_target_")).rpartition(".")[2]
        choices[group] = find_preset_name(group, settings[group]) or class_name
    return choices


def _register_secrets_in(settings: Mapping[str, Any]) -> None:
    for value in settings.values():
        if isinstance(value, Mapping):
            _register_secrets_in(value)
        elif isinstance(value, str):
            register_secrets(value)


def _has_default_budget(
    attack: Mapping[str, Any],
    choices: Mapping[str, str],
    overrides: list[str],
    user_directories: list[Path],
) -> bool:
    """Return whether `attack.budget` is the preset's, and no override or user's file sets it."""
    name = find_preset_name("attack", attack)
    if name is None or attack.get("budget") != preset("attack", name)["budget"]:
        return False
    if any(re.match(r"\+*attack(\.budget=|=.*\bbudget:)", text) for text in overrides):
        return False
    for directory in user_directories:
        for group, choice in choices.items():
            if (path := directory / group / f"{choice}.yaml").is_file():
                content = yaml.safe_load(path.read_bytes()) or {}
                if "budget" in (content if group == "attack" else content.get("attack", {})):
                    return False
    return True
