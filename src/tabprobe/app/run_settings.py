"""The defaults and the types of a command's settings, for config files that leave some out."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Annotated, Any, Literal

from pydantic import Field

from tabprobe.base.errors import InputError, require_known
from tabprobe.base.presets import config_file, names, preset
from tabprobe.base.settings import (
    Fraction,
    JobCount,
    NonNegativeFloat,
    PositiveInt,
    Seed,
    validate_setting,
)

Settings = dict[str, Any]
Section = Annotated[Settings, Field()]
Name = str | int
"""Hydra reads a name such as 2024 as a number."""

GROUPS = ("task", "dataset", "model", "attack", "detector", "defense", "dependents")
SECTIONS = (*GROUPS, "attack_set", "gate", "paths", "tracking")
# Attacks, detectors, defences, endpoints and the gate declare the types of their own settings.
SETTING_TYPES: dict[str, Any] = {
    "rows": PositiveInt,
    "budget": PositiveInt | None,
    "norm": str,
    "weak_spots": bool,
    "seed": Seed,
    "n_jobs": JobCount,
    "attack_set.surrogate_right": bool | None,
    "attack_set.pairs": bool,
    "attack_set.starts": PositiveInt,
    "attack_set.hard_above": NonNegativeFloat | None,
    "attack_set.hard_set": str | None,
    "paths.artifacts": str,
    "paths.cache": str,
    "tracking.uri": str,
    "tracking.allow_insecure_http": bool,
    "tracking.experiment": str,
    "tracking.sweep": Name | None,
    "tracking.swept": list[str],
    "tracking.skip_finished": bool | None,
    "task.name": Literal["evaluate", "prepare", "schema", "train", "tune", "compare"],
    "task.fetch_only": bool,
    "task.trials": PositiveInt,
    "task.folds": Annotated[int, Field(ge=2)],
    "task.max_rows": PositiveInt,
    "task.storage": str | None,
    "task.thresholds": list[NonNegativeFloat] | None,
    "dataset.name": str,
    "dataset.reader": str,
    "dataset.path": str | None,
    "dataset.reference": str | None,
    "dataset.steps": list[Section],
    "dataset.size": PositiveInt,
    "dataset.per_class": PositiveInt | None,
    "dataset.split": Section,
    "dataset.split.oversample": bool,
    "dataset.split.oversample_first": bool,
    "model.allow_pickle": bool,
    "model.threshold": Fraction | None,
    "model.classes": list[Any] | dict[Any, Any] | None,
    "model.params": Section,
    "model.untuned": Section,
    "model.search": dict[str, Section],
}


def add_defaults(settings: Settings, choices: Mapping[str, str]) -> Settings:
    """Return `settings` with the keys that the user's file or an earlier version left out.

    Args:
        settings: The composed config, with its interpolations unresolved.
        choices: The name of the chosen file in each config group, where it is known.
    """
    if missing_groups := [group for group in GROUPS if group not in settings]:
        raise InputError(f"the config has no `{missing_groups[0]}` section")
    defaults = config_file(".", "config")
    del defaults["defaults"], defaults["hydra"]
    empty_sections: Settings = {
        key: {} for key in ("gate", "detector") if settings.get(key) is None
    }
    settings = _merge_settings(defaults, settings | empty_sections)
    for section in SECTIONS:
        validate_setting(section, settings[section], Section)
    if (task := settings["task"].get("name")) in names("task"):
        settings["task"] = {**preset("task", task), **settings["task"]}
    settings["dataset"] = _add_dataset_defaults(settings["dataset"], choices.get("dataset", "file"))
    settings["model"] = _add_model_defaults(settings["model"], choices.get("model"))
    for group in ("attack", "defense", "dependents"):
        if name := find_preset_name(group, settings[group]):
            defaults = {key: value for key, value in preset(group, name).items() if key != "budget"}
            settings[group] |= {
                key: defaults[key] for key in defaults if key not in settings[group]
            }
    return settings


def validate_settings(settings: Settings) -> None:
    """Validate and convert in place each setting of `SETTING_TYPES` that the run has."""
    for name, annotation in SETTING_TYPES.items():
        *parents, key = name.split(".")
        section = settings
        for parent in parents:
            section = section[parent]
        if key in section:
            section[key] = validate_setting(name, section[key], annotation)


def find_preset_name(group: str, settings: Mapping[str, Any]) -> str | None:
    """Return the name of the built-in file of `group` that has the `_target_` of `settings`."""
    target = settings.get("_target_")
    return next((name for name in names(group) if preset(group, name)["_target_"] == target), None)


def _add_dataset_defaults(dataset: Settings, name: str) -> Settings:
    defaults = config_file("dataset/common", "base") | {"label": None, "schema": None}
    if "reader" not in dataset:
        defaults |= deepcopy(dict(preset("dataset", "file")))
        for key in dataset:
            require_known(key, {*defaults, "download", "obtain"}, f"setting of dataset={name}")
    return _merge_settings(defaults | {"name": name}, dataset)


def _add_model_defaults(model: Settings, name: str | None) -> Settings:
    if "estimator" in model:
        defaults: Mapping[str, Any] = {"params": {}, "untuned": {}, "search": {}}
    elif "url" in model or "path" in model:
        defaults = preset("model", "http" if "url" in model else "file")
    else:
        raise InputError("the `model` section needs a `path`, a `url` or an `estimator`")
    defaults = {**defaults, "name": name or "model"}
    return model | {key: defaults[key] for key in defaults if key not in model}


def _merge_settings(defaults: Settings, settings: Settings) -> Settings:
    """The keys keep their order, because digests of the settings depend on it."""
    merged = dict(settings)
    for key, default in defaults.items():
        value = merged.setdefault(key, default)
        if isinstance(value, dict) and isinstance(default, dict):
            merged[key] = _merge_settings(default, value)
    return merged
