"""Errors that are the user's to fix, or that come from the model or the disk."""

import errno
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral
from typing import Any

from tabprobe.base.redaction import redact_message


class InputError(ValueError):
    """A mistake in a file, setting or argument. The command line prints it as one line."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*(redact_message(a) if isinstance(a, str) else a for a in arguments))


class ModelError(InputError):
    """The model raised an error, or gave an answer that cannot be used.

    Attributes:
        result: The Result of the rows that had finished, if the attack had begun.
    """

    result: Any = None

    @property
    def is_outage(self) -> bool:
        """Whether the model could not be reached, which says nothing about it or the rows."""
        return isinstance(self.__cause__, ConnectionError | TimeoutError)


def require_known(name: object, known: Collection[object], what: str) -> None:
    """Refuse a name that is not among the known ones, suggesting the nearest."""
    if isinstance(name, Hashable) and name in known:
        return
    by_lower_case = {str(option).lower(): option for option in known}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f"did you mean {by_lower_case[nearest[0]]!r}?" if nearest else f"use {listed(known)}"
    raise InputError(f"unknown {what} {name!r}; {hint}")


def check_numbers(**numbers: Any) -> None:
    """Refuse settings that are not whole numbers in their range. Most are counts."""
    ranges = {"seed": (0, 2**32 - 1), "n_jobs": (-1_000, 1_000)}
    for name, value in numbers.items():
        low, high = ranges.get(name, (1, 10**9))
        if (
            isinstance(value, bool)
            or not isinstance(value, Integral)
            or not low <= int(value) <= high
        ):
            raise InputError(
                f"`{name}` must be a whole number from {low:,} to {high:,}, not {value!r}"
            )
    if numbers.get("n_jobs") == 0:
        raise InputError("`n_jobs` cannot be 0; use -1 for all cores")


def listed(names: Iterable[object], most: int = 10) -> str:
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


@contextmanager
def blamed_on(subject: str, kind: type[Exception] = InputError) -> Iterator[None]:
    """Report whatever foreign code raises as one line about `subject`, in an error of a `kind`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(redact_message(str(error)).split("Stack trace:")[0].split())[:300]
        raise kind(f"{subject}: {type(error).__name__}: {cause}") from error


@contextmanager
def as_a_mistake() -> Iterator[None]:
    """A model that fails when it is first tried is most likely the wrong one for its table."""
    try:
        yield
    except ModelError as error:
        if error.is_outage:
            raise
        raise InputError(str(error)) from error.__cause__


def is_out_of_space(error: BaseException | None) -> bool:
    """Whether a full disk is behind an error, which a library may have wrapped in its own."""
    if error is None:
        return False
    full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    in_sqlite = getattr(error, "sqlite_errorname", None) == "SQLITE_FULL"
    return full or in_sqlite or is_out_of_space(error.__cause__)


class GateFailed(Exception):
    """The run finished, and the model is less robust than the user requires."""


class ExecutorError(RuntimeError):
    """The workers could not be started, or kept dying."""


class TrackingError(RuntimeError):
    """The run's files are written, but MLflow did not get all of it."""
