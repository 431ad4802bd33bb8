"""Whatever ends a command early, as one line and an exit status."""

import errno
import re
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import OmegaConfBaseException

from tabprobe.app.usage import default_choices
from tabprobe.base.errors import (
    ExecutorError,
    GateFailed,
    InputError,
    ModelError,
    TrackingError,
    is_out_of_space,
    require_known,
)
from tabprobe.base.presets import names, preset
from tabprobe.base.redaction import redact_message

MISTAKE, GATE_FAILED, MODEL_FAILED, DISK_FAILED, TRACKING_FAILED, WORKERS_FAILED = range(2, 8)
INTERRUPTED, TERMINATED = 128 + signal.SIGINT, 128 + signal.SIGTERM
DISK_ERRORS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EIO, errno.EISDIR, errno.ENOTDIR)


class Terminated(KeyboardInterrupt):
    """SIGTERM, which ends a run as Ctrl-C does."""


def stop_on_sigterm() -> None:
    """Schedulers and containers send it first, and kill the process only later."""

    def stop(*_: object) -> None:
        raise Terminated

    signal.signal(signal.SIGTERM, stop)


@contextmanager
def one_line_failures() -> Iterator[None]:
    """Exit on any failure that is no bug. Notes that were added to the error end its line."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if (failure := _failure(error)) is None:
            raise
        message, status = failure
        for note in getattr(error, "__notes__", []):
            message = f"{message.rstrip('.')}. {note}"
        print(" ".join(redact_message(message).split()), file=sys.stderr)
        sys.exit(status)


def _failure(error: BaseException) -> tuple[str, int] | None:
    if isinstance(error, KeyboardInterrupt):
        by_signal = any(isinstance(own, Terminated) for own in (error, error.__cause__))
        return ("terminated", TERMINATED) if by_signal else ("interrupted", INTERRUPTED)
    if isinstance(error, GateFailed):
        return str(error), GATE_FAILED
    if isinstance(error, HydraException | OmegaConfBaseException):
        return f"error: {_config_mistake(error)}", MISTAKE
    for kind, status in (
        (ModelError, MODEL_FAILED),
        (TrackingError, TRACKING_FAILED),
        (ExecutorError, WORKERS_FAILED),
    ):
        if isinstance(error, kind):
            return f"error: {error}", status
    if is_out_of_space(error):
        return f"error: the disk is full: {error}", DISK_FAILED
    if isinstance(error, OSError) and error.errno in DISK_ERRORS:
        return f"error: cannot use the disk: {error}", DISK_FAILED
    return (f"error: {error}", MISTAKE) if isinstance(error, InputError) else None


@contextmanager
def reported_at_once(overrides: list[str]) -> Iterator[None]:
    """In a sweep the other jobs go on, and Hydra raises only the first failure, at the end."""
    try:
        yield
    except Exception as error:
        print(redact_message(f"failed: {' '.join(overrides)}: {error}"), file=sys.stderr)
        raise


def _config_mistake(error: Exception) -> str:
    try:
        if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
            group, _, name = error.missing_cfg_file.rpartition("/")
            require_known(name, error.options, group)
        if key := re.match(r"Could not override '([^']+)'", str(error)):
            require_known(key[1], _known_keys(), "setting")
    except InputError as clearer:
        return str(clearer)
    return " ".join(str(error).splitlines()[:2])


def _known_keys() -> list[str]:
    """The top-level settings, and those of the built-in choices on this command line."""
    tree: dict[str, Any] = dict(preset(".", "config"))
    given = dict(re.findall(r"^(\w+)=(\w+)", "\n".join(sys.argv[1:]), re.MULTILINE))
    for group, default in default_choices().items():
        name = given.get(group, default)
        tree[group] = preset(group, name) if name in names(group) else {}
    return list(_dotted(tree))


def _dotted(tree: Mapping[str, Any]) -> Iterator[str]:
    for key, value in tree.items():
        yield key
        if isinstance(value, Mapping):
            yield from (f"{key}.{inner}" for inner in _dotted(value))
