"""Finding the answers in a server's JSON, and telling a good reply from a bad one."""

import re
from typing import Any

import numpy as np

from tabprobe.base.errors import listed


class EndpointError(RuntimeError):
    """The server refused a request, or gave no good reply to any try."""


class Unavailable(EndpointError, ConnectionError):
    """The server was down or busy at every try, which says nothing about the rows."""


class BadReply(Exception):
    """A reply is short or malformed, so the request is worth another try."""


def steps_of(path: str) -> list[str]:
    """The keys of a path that is written as `result.rows.*.score` or `$.result.rows[*].score`."""
    return re.findall(r"[^.\[\]]+", path.removeprefix("$"))


def follow(value: Any, steps: list[str]) -> Any:
    """What lies at the end of a path. At a list, `*` or a name goes on into each item."""
    if not steps:
        return value
    step, *rest = steps
    if isinstance(value, dict) and step in value:
        return follow(value[step], rest)
    if isinstance(value, list) and not step.isdecimal():
        return [follow(item, rest if step == "*" else steps) for item in value]
    if isinstance(value, list) and int(step) < len(value):
        return follow(value[int(step)], rest)
    found = f", only {listed(value)}" if isinstance(value, dict) and value else ""
    raise BadReply(f"it has no {step!r}{found} (model.answer)")


def as_answers(value: Any, rows: int) -> np.ndarray:
    """A label, a score or a line of scores for each of `rows` rows."""
    if isinstance(value, dict) and len(value) == 1:
        return as_answers(next(iter(value.values())), rows)
    if isinstance(value, dict):
        raise BadReply(f"it has {listed(value)}; name the answer in model.answer")
    if not isinstance(value, list) or len(value) != rows:
        count = len(value) if isinstance(value, list) else "no list of"
        raise BadReply(f"it has {count} answers for {rows} rows")
    cells = np.array(list(map(_read_row_answer, value)), object)
    kinds = set(map(type, cells.flat))
    if cells.ndim > 2 or kinds not in ({str}, {bool}, {int}, {float}, {int, float}):
        raise BadReply("its answers are not all labels, all numbers or lines of equal length")
    answers = np.array(cells.tolist())
    if float in kinds and not np.isfinite(answers.astype(float)).all():
        raise BadReply("an answer is not a finite number")
    return answers[:, 0] if answers.shape[1:] == (1,) else answers


def _read_row_answer(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    return next(iter(item.values())) if len(item) == 1 else order_probabilities(item)


def order_probabilities(record: dict[str, Any]) -> list[float]:
    """Return a row's probability for each class, in the natural sort order of their names."""
    names = sorted(record, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))
    values = [record[name] for name in names]
    are_shares = all(type(value) in (int, float) and value >= 0 for value in values)
    if not are_shares or abs(sum(values) - 1) > 0.01:
        raise BadReply(f"each row has {listed(record)}; name the answer in model.answer")
    return values
