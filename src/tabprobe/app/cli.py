"""The `tabprobe` command. Nothing heavy is imported until a task starts."""

import atexit
import gc
import os
import sys
import time
from argparse import Action, ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from tabprobe.app.failures import one_line_failures, reported_at_once, stop_on_sigterm
from tabprobe.app.overrides import NO_SAVED_SETTINGS, as_override, swept_keys, with_overrides
from tabprobe.app.resuming import with_saved_settings
from tabprobe.app.secrets import (
    protect_argument,
    refuse_secret_arguments,
    refuse_secret_settings,
    validate_tracking_transport,
)
from tabprobe.app.usage import usage
from tabprobe.app.user_code import allow_imports
from tabprobe.base.errors import InputError
from tabprobe.base.presets import CONF, names, preset


def main() -> None:
    if sys.argv[1:] in (["--help"], ["-h"]):
        print(usage())
        return
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra raises, and the messages are ours
    if "MLFLOW_RUN_ID" in os.environ:
        sys.argv[1:] = _from_mlflow(sys.argv[1:])
    sweeps = bool({"-m", "--multirun"} & set(sys.argv))
    stop_on_sigterm()
    with one_line_failures():
        refuse_secret_arguments(sys.argv[1:])
        arguments = [as_override(protect_argument(argument), sweeps) for argument in sys.argv[1:]]
        if sweeps:
            arguments = _with_sweep_settings(arguments)
        arguments = _allow_table_keys(with_saved_settings(arguments, sweeps))
        sys.argv[1:] = _configure_hydra(arguments)
        with _allow_lazy_help():
            _job()


@contextmanager
def _allow_lazy_help() -> Iterator[None]:
    """Convert argument help to `str`: Hydra 1.3 passes an object that Python 3.14 rejects."""
    add_argument = ArgumentParser.add_argument

    def add_with_text_help(parser: ArgumentParser, *names: str, **options: Any) -> Action:
        if not isinstance(options.get("help"), str | None):
            options["help"] = str(options["help"])
        return add_argument(parser, *names, **options)

    ArgumentParser.add_argument = add_with_text_help  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        ArgumentParser.add_argument = add_argument  # type: ignore[method-assign]


def _from_mlflow(arguments: list[str]) -> list[str]:
    """`mlflow run` passes undeclared parameters as `--key value`."""
    words = iter(arguments)
    return [f"{word[2:]}={next(words, '')}" if word.startswith("--") else word for word in words]


def _with_sweep_settings(arguments: list[str]) -> list[str]:
    wanted = {"tracking.sweep": time.strftime("sweep-%Y%m%d-%H%M%S")}
    if any(argument.startswith("attack=") and "transfer" in argument for argument in arguments):
        wanted["attack_set.surrogate_right"] = "true"  # so that every attack gets the same rows
    wanted["tracking.swept"] = f"[{','.join(swept_keys(arguments))}]"
    given = {argument.partition("=")[0] for argument in arguments}
    added = [f"{key}={value}" for key, value in wanted.items() if key not in given]
    return with_overrides(arguments, added)


def _allow_table_keys(arguments: list[str]) -> list[str]:
    """Let overrides set the default keys that the user's own data set file leaves out."""
    values = {key: value for key, _, value in (argument.partition("=") for argument in arguments)}
    if set(values.get("dataset", "file").split(",")) <= set(names("dataset")):
        return arguments
    base = preset("dataset/common", "base")
    keys = {*base, *preset("dataset", "file"), *(f"split.{key}" for key in base["split"])}
    prefixes = tuple(f"dataset.{key}=" for key in keys)
    return [
        f"++{argument}" if argument.startswith(prefixes) else argument for argument in arguments
    ]


def _configure_hydra(arguments: list[str]) -> list[str]:
    """Add the Hydra settings that must hold with any primary config, such as a run's saved one."""
    if {"-sc", "--shell-completion"} & set(arguments):
        return arguments
    for argument in arguments:
        if (
            argument.lstrip("+").startswith("hydra.output_subdir=")
            and argument != NO_SAVED_SETTINGS
        ):
            raise InputError(f"`hydra.output_subdir` can only be null, not {argument!r}")
    # Hydra would save the settings, with their credentials, over those of an earlier run.
    added = [
        f"++{NO_SAVED_SETTINGS}",
        "++hydra.callbacks.credentials._target_=tabprobe.app.secrets.SweepCredentialFilter",
    ]
    arguments = [
        word
        for argument in arguments
        for word in (
            argument.split("=", 1) if argument.startswith("--config-path=") else [argument]
        )
    ]
    for index, flag in enumerate(arguments[:-1]):
        # Hydra resolves a relative path from this module's directory.
        if flag in ("-cp", "--config-path") and (path := Path(arguments[index + 1])).is_dir():
            arguments[index + 1] = str(path.resolve())
            if (path / "overrides.yaml").exists():
                defaults = preset(".", "config")["hydra"]
                added.append("hydra/job_logging=disabled")
                added += [f"hydra.{key}.dir='{defaults[key]['dir']}'" for key in ("run", "sweep")]
    return with_overrides(arguments, added)


@cache
def _task(name: str) -> ModuleType:
    """The libraries make millions of lasting objects. Scanning them, now or at exit, is slow."""
    gc.set_threshold(200_000, 50)
    atexit.register(_prepare_gc_for_exit)
    gc.disable()
    try:
        return import_module(f"tabprobe.app.tasks.{name}")
    finally:
        gc.freeze()
        gc.enable()


def _prepare_gc_for_exit() -> None:
    """Skip the final collection, unless a nanobind extension would report its objects as leaks.

    triton is such an extension, and torch imports it to export or load a program.
    """
    if any(metaclass.__module__ == "nanobind" for metaclass in type.__subclasses__(type)):
        gc.unfreeze()
    else:
        gc.freeze()


@hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")
def _job(config: DictConfig) -> None:
    from tabprobe.base import progress

    hydra_config = HydraConfig.get()
    in_sweep = hydra_config.mode == RunMode.MULTIRUN
    overrides = list(hydra_config.overrides.task)
    with reported_at_once(overrides) if in_sweep else one_line_failures(), progress.shown():
        from tabprobe.app.compose import create_job

        job = create_job(config)
        refuse_secret_settings(job)
        validate_tracking_transport(job.settings["tracking"])
        allow_imports(job.settings)
        task = _task(job.settings["task"]["name"])
        from tabprobe.app.run_folder import open_output_directory

        with open_output_directory(job):
            task.run(job)
