"""Labels under which two runs look alike only if they differ in nothing but the seed."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabprobe.base.store import fingerprint
from tabprobe.comparison.runs import GROUPS, Run, grouped
from tabprobe.results.robustness import size_name

MAX_NAMED = 3
MAX_VALUE_LENGTH = 16
# Any setting that is not listed here, or under a group's own name, goes with the attack.
OWNERS = dict.fromkeys(("norm", "source", "target", "goal", "dependents"), "dataset")


def relabelled(runs: list[Run]) -> list[Run]:
    """The runs in order, with what their labels left out added, and without exact repeats.

    A label names only what was typed. An edited config, schema, table or model leaves it alone.
    """
    runs = list(map(_with_radius, runs))
    for depth, group in enumerate(GROUPS, 1):
        alike = grouped(runs, *GROUPS[:depth])
        runs = [run for _, own in alike for run in _told_apart(own, group)]
    runs = [run for _, own in grouped(runs, *GROUPS, "seed") for run in _without_repeats(own)]
    return sorted(runs, key=lambda run: [_natural(label) for label in run.labels.values()])


def _natural(label: str) -> list[str | int]:
    """A sort key by which budget=200 comes before budget=1000."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", label))]


def _with_radius(run: Run) -> Run:
    within = run.accuracy.searched_within
    return _extended(run, "attack", f"within {size_name(within)}" if np.isfinite(within) else "")


def _told_apart(runs: list[Run], group: str) -> Iterator[Run]:
    keys = sorted({key for run in runs for key in run.settings if _owner(key) == group})
    differing = [k for k in keys if len({r.settings[k] for r in runs if k in r.settings}) > 1]
    for run in runs:
        own = {key: run.settings[key] for key in differing if key in run.settings}
        if len(own) > MAX_NAMED:
            own = {"settings": fingerprint(own)}
        named = (f"{key.removeprefix(f'{group}.')}={_short(value)}" for key, value in own.items())
        yield _extended(run, group, ", ".join(named))


def _owner(key: str) -> str:
    first = key.partition(".")[0]
    return first if first in GROUPS else OWNERS.get(first, "attack")


def _short(value: str) -> str:
    return value if len(value) <= MAX_VALUE_LENGTH else fingerprint(value)[:6]


def _without_repeats(runs: list[Run]) -> Iterator[Run]:
    """A repeat that found something else, as one of a changed endpoint may, gets its own line."""
    by_outcome: dict[str, list[Run]] = {}
    for run in runs:
        by_outcome.setdefault(fingerprint(run.distances), []).append(run)
    for number, (*earlier, run) in enumerate(by_outcome.values(), 1):
        sizes = sorted({size for own in (*earlier, run) for size in own.epsilon})
        stored = replace(run.stored, description=run.stored.description | {"epsilon": sizes})
        yield _extended(replace(run, stored=stored), "attack", f"run {number}" * (number > 1))


def _extended(run: Run, group: str, detail: str) -> Run:
    if not detail:
        return run
    label = run.labels[group]
    label = f"{label[:-1]}, {detail})" if label.endswith(")") else f"{label} ({detail})"
    return replace(run, labels=run.labels | {group: label})
