"""Named ranges of a score: a user's `bands`, or those that a regressor's `goal` implies."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from tabprobe.base.errors import InputError, require_known

BANDS_SETTING = "`bands` (`model.bands` on the command line)"
GOAL_FORMS = "{above: 500}, {below: 100}, {change: 30%} or {change: 25}"


@dataclass(frozen=True)
class Bands:
    """Ranges of a score, from the lowest up. They take the place of a model's classes.

    Args:
        names: The name of each range.
        edges: The highest score in each range but the last.
        top: The highest score that the user expects.
        goals: For a regressor's goal, which ranges meet it. Otherwise any other range does.
        change: If above 0, each row has edges of its own, this far from its own score.
        is_share: Whether `change` is a share of that score.
    """

    names: tuple[Any, ...]
    edges: tuple[float, ...]
    top: float = np.inf
    goals: tuple[bool, ...] = ()
    change: float = 0.0
    is_share: bool = False

    @property
    def is_of_probability(self) -> bool:
        """Whether the bands divide the range from 0 to 1."""
        return self.top == 1 and self.edges[0] >= 0

    def edges_for(self, scores: np.ndarray) -> np.ndarray:
        """A (rows, edges) array for the rows that have these scores before any edit."""
        if not self.change:
            return np.tile(self.edges, (len(scores), 1))
        reach = self.change * (np.abs(scores) if self.is_share else 1)
        lower = np.minimum(scores - reach, _just_below(scores))
        return np.column_stack([lower, np.maximum(_just_below(scores + reach), scores)])


def band_of(scores: np.ndarray, edges: Any) -> np.ndarray:
    """The position of the range that each score is in, given edges for each score or for all."""
    return (scores[:, None] > np.asarray(edges)).sum(axis=1)


def bands_from(bands: Any, goal: Any) -> Bands | None:
    """The ranges that a user's settings describe, or None if both settings are None.

    Args:
        bands: The upper edge of each band, by its name.
        goal: What a regressor's prediction must do.
    """
    if bands is not None and goal is not None:
        raise InputError(f"give either {BANDS_SETTING} or `goal`, not both")
    if goal is not None:
        return _of_goal(goal if isinstance(goal, Mapping) else {"change": goal})
    return None if bands is None else _of_bands(bands)


def _of_bands(bands: Any) -> Bands:
    if not isinstance(bands, Mapping) or len(bands) < 2:
        raise InputError(
            f"{BANDS_SETTING} must give the upper edges of two or more bands, "
            f"as in {{approve: 0.2, review: 0.5, decline: 1}}, not {bands!r}"
        )
    edges = {
        name: _number(edge, f"the edge of {name!r} in `bands`") for name, edge in bands.items()
    }
    names = sorted(edges, key=edges.__getitem__)
    if len(set(edges.values())) < len(edges):
        raise InputError(f"{BANDS_SETTING} gives two bands the same upper edge")
    return Bands(tuple(names), tuple(edges[name] for name in names[:-1]), edges[names[-1]])


def _of_goal(goal: Mapping[str, Any]) -> Bands:
    for key in goal:
        require_known(key, ("above", "below", "change"), "key in `goal`")
    if not goal or ("change" in goal and len(goal) > 1):
        raise InputError(f"`goal` must be one of {GOAL_FORMS}, not {dict(goal)}")
    if "change" in goal:
        return _of_change(goal["change"])
    limits = {key: _number(value, f"`{key}` in `goal`") for key, value in goal.items()}
    if not np.isfinite(list(limits.values())).all():
        raise InputError(f"the limits in `goal` must be finite, not {dict(goal)}")
    above, below = limits.get("above", np.inf), limits.get("below", -np.inf)
    over, under = (f"{limits.get(key, 0):,.12g}" for key in ("above", "below"))
    names: tuple[str, ...]
    edges: tuple[Any, ...]
    if "below" not in limits:
        names, edges = (f"at most {over}", f"above {over}"), (above,)
    elif "above" not in limits:
        names, edges = (f"below {under}", f"at least {under}"), (_just_below(below),)
    elif above < below:
        names = f"at most {over}", f"between {over} and {under}", f"at least {under}"
        edges = above, _just_below(below)
    else:
        names = f"below {under}", f"from {under} to {over}", f"above {over}"
        edges = _just_below(below), above
    goals = tuple(name.startswith(("above", "below", "between")) for name in names)
    return Bands(names, tuple(map(float, edges)), goals=goals)


def _of_change(change: Any) -> Bands:
    percent = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*", str(change))
    is_number = isinstance(change, Real) and not isinstance(change, bool)
    amount = float(percent[1]) / 100 if percent else float(change) if is_number else np.nan
    if not 0 < amount < np.inf:
        raise InputError(
            f"a change in `goal` must be a number or a percentage above 0, not {change!r}; "
            f"a goal is one of {GOAL_FORMS}"
        )
    names, goals = ("lower", "unchanged", "higher"), (True, False, True)
    # No row differs from itself, so without a row to compare with, every score is unchanged.
    return Bands(names, (-np.inf, np.inf), goals=goals, change=amount, is_share=bool(percent))


def _number(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or value != value:
        raise InputError(f"{what} must be a number, not {value!r}")
    return float(value)


def _just_below(value: Any) -> Any:
    return np.nextafter(value, -np.inf)
