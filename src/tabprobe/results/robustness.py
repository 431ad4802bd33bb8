"""Robust accuracy at any size of edit, for a result in memory and a run in a folder alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError
from tabprobe.base.statistics import evenly_spread, weighted_interval
from tabprobe.results.metrics import fooling_distances, was_attacked
from tabprobe.schema.decimals import is_beyond

MAX_STEPS = 400
WEIGHT = "weight"
OUT_OF_SCHEMA_DISTANCE = "out_of_schema_distance"


def as_sizes(epsilon: Any) -> tuple[float, ...]:
    """The `epsilon` setting as distinct sizes in rising order.

    Args:
        epsilon: None, a number, or several numbers.
    """
    if epsilon is None:
        return ()
    listed = epsilon.tolist() if isinstance(epsilon, np.ndarray) else epsilon
    is_several = isinstance(listed, Iterable) and not isinstance(listed, str | bytes | dict)
    sizes = list(listed) if is_several else [listed]
    for size in sizes:
        if isinstance(size, bool) or not isinstance(size, Real) or not 0 <= float(size) < np.inf:
            raise InputError(
                "`epsilon` must be a size of edit from 0 up, or a list of them such as "
                f"[0.1,0.5], not {size!r}"
            )
    # Through text, so that a float32's 0.1 stays 0.1.
    return tuple(sorted({abs(float(str(s) if isinstance(s, np.floating) else s)) for s in sizes}))


def typical_sizes(distances: np.ndarray) -> tuple[float, ...]:
    """Round sizes near the quartiles of some evasions' distances, for when none were asked for."""
    found = distances[np.isfinite(distances) & (distances > 0)]
    quartiles = np.quantile(found, [0.25, 0.5, 0.75], method="nearest") if len(found) else [1.0]
    return as_sizes(float(f"{size:.2g}") for size in quartiles)


def size_name(size: float) -> str:
    """A size in full and without an exponent, whose plus sign MLflow would refuse."""
    return np.format_float_positional(size, trim="-")


@dataclass(frozen=True)
class RobustAccuracy:
    """The share of test rows that are right and withstand edits, estimated from a run's rows.

    Args:
        rows: A result's table.
        norm: The run's norm.
        weights: The share of test rows that each row stands for.
        rows_in_scope: How many test rows the weights are shares of.
        searched_within: The largest edit that the attack looked for.
        other_rows: A sample of the test rows that `rows` do not stand for, with their weights.
    """

    rows: pd.DataFrame
    norm: str
    weights: np.ndarray
    rows_in_scope: int
    searched_within: float = np.inf
    other_rows: pd.DataFrame | None = None

    @cached_property
    def whole(self) -> RobustAccuracy:
        """The same with the other rows behind its own, so that it stands for all test rows."""
        if self.other_rows is None:
            return self
        others = self.other_rows.drop(columns=WEIGHT)
        own = self.rows.filter(
            [*others, "unconfirmed_distance", OUT_OF_SCHEMA_DISTANCE, "lower_bound"]
        )
        weights = np.append(self.weights, self.other_rows[WEIGHT])
        return replace(self, rows=pd.concat([own, others]), weights=weights, other_rows=None)

    @property
    def unattacked(self) -> float:
        """The share of test rows that are right without any edit."""
        return float(self.whole.weights @ self.whole.attacked)

    @property
    def has_proofs(self) -> bool:
        """Whether the attack gave lower bounds."""
        return "lower_bound" in self.rows

    @cached_property
    def attacked(self) -> np.ndarray:
        """Which rows were attacked."""
        return was_attacked(self.rows)

    @cached_property
    def fooled_at(self) -> np.ndarray:
        """Per row, the smallest edit that fooled the model, or infinity."""
        distances = fooling_distances(self.rows, self.norm).to_numpy(float)
        return np.fmin(distances, np.asarray(self.rows.get(OUT_OF_SCHEMA_DISTANCE, np.inf), float))

    def drop_out_of_schema_evasions(self) -> RobustAccuracy:
        """Return the estimate for all test rows by the evasions that the schema allows."""
        rows = self.whole.rows.drop(columns=OUT_OF_SCHEMA_DISTANCE, errors="ignore")
        return replace(self.whole, rows=rows)

    def withstands(self, size: float, certified: bool = False) -> np.ndarray:
        """Per row, whether it is right and no edit up to `size` was found, or none exists."""
        holds = self.attacked & is_beyond(self.fooled_at, size)
        return holds & is_beyond(self._bounds, size) if certified else holds

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.asarray(self.rows.get("lower_bound", 0.0))

    def at(self, size: float, certified: bool = False) -> float:
        """The estimate, which is NaN for a size that the attack did not search.

        Args:
            size: The size of edit.
            certified: Whether only rows that are proven to hold count.
        """
        if size > self.searched_within:
            return np.nan
        return float(self.whole.weights[self.whole.withstands(size, certified)].sum())

    def interval(self, size: float, certified: bool = False) -> tuple[float, float]:
        """The 95% interval of the estimate.

        Args:
            size: The size of edit.
            certified: Whether only rows that are proven to hold count.
        """
        if size > self.searched_within:
            return np.nan, np.nan
        weights = self.whole.weights * self.whole.attacked
        held = weights * self.whole.withstands(size, certified)
        if "start_row" in self.rows:  # A row that is attacked from several starts is one sample.
            codes = pd.factorize(self.rows.index)[0]
            weights, held = np.bincount(codes, weights), np.bincount(codes, held)
        counted = weights > 0
        hits = held[counted] / weights[counted]
        return weighted_interval(hits, weights[counted], self.rows_in_scope)

    def table(self, sizes: Sequence[float]) -> pd.DataFrame:
        """A line for each of the `sizes`, with each estimate and its interval."""
        table = {"epsilon": np.array(sizes, float)}
        for name, certified in self._kinds.items():
            figures = [(self.at(s, certified), *self.interval(s, certified)) for s in sizes]
            columns = np.reshape(figures, (len(sizes), 3)).T
            table |= dict(zip((name, f"{name}_low", f"{name}_high"), columns, strict=True))
        return pd.DataFrame(table)

    def metrics(self, sizes: Sequence[float]) -> dict[str, float]:
        """The same figures, under names such as `epsilon_0.5/robust_accuracy`."""
        return {
            f"epsilon_{size_name(size)}/{name}": value
            for size, line in self.table(sizes).set_index("epsilon").iterrows()
            for name, value in line.items()
        }

    def curve(self) -> pd.DataFrame:
        """The estimates at each distance where they step down, as far as the attack searched."""
        ends = [0.0, self.searched_within]
        steps = np.unique(np.hstack([self.whole.fooled_at, self.whole._bounds, ends]))
        steps = steps[np.isfinite(steps) & (steps <= self.searched_within)]
        steps = evenly_spread(steps, MAX_STEPS)
        curves = {name: [self.at(s, proof) for s in steps] for name, proof in self._kinds.items()}
        return pd.DataFrame({"distance": steps, **curves})

    @property
    def _kinds(self) -> dict[str, bool]:
        return {"robust_accuracy": False} | (
            {"certified_accuracy": True} if self.has_proofs else {}
        )
