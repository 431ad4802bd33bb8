"""The values within reach of one row, and their cost in the program's terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tabprobe.attacks.exact.task import Task
from tabprobe.schema.decimals import read_decimals, widen_epsilon
from tabprobe.schema.schema import Schema

# Under L0, far and near values cost alike. A total of this much, by distance, prefers near ones.
TIE_BREAK = 0.25


@dataclass(frozen=True)
class Box:
    """What each cell may become within a radius, rules aside.

    Args:
        task: The row.
        low: The least that each column can become.
        high: The most.
        radius: The distance to beat.
    """

    task: Task
    low: np.ndarray
    high: np.ndarray
    radius: float = np.inf

    @property
    def schema(self) -> Schema:
        return self.task.problem.schema

    @cached_property
    def starts_blank(self) -> np.ndarray:
        return np.isnan(self.task.oracle.region.origin)

    @cached_property
    def origin(self) -> np.ndarray:
        """Where moves start: the original, with each blank that may be filled at its lowest."""
        return np.where(self.starts_blank, self.low, self.task.oracle.region.origin)

    @cached_property
    def decimal_origin(self) -> np.ndarray:
        """The decimals that `origin` stands for."""
        return read_decimals(self.origin, self.schema.grid.is_float32)

    def get_shift(self, column: int, value: float) -> float:
        """The signed change in decimals that takes `column` from `origin` to `value`."""
        return self.task.metric.get_shift(int(column), self.origin[column], float(value))

    @cached_property
    def toggle_costs(self) -> np.ndarray:
        """Per column, the cost of blanking it or of filling it. Infinite where that is barred."""
        other = np.where(self.starts_blank, self.low, np.nan)
        allowed = np.where(self.starts_blank, self.low <= self.high, self.task.may_blank)
        return np.where(allowed, self._shares(np.arange(len(other)), other), np.inf)

    def _shares(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        changes = self.task.metric.cell_changes(columns, self.task.oracle.region.origin, values)
        share = changes / self.scale
        return np.where(share <= self.ceiling, share**self.task.power, np.inf)

    def cost(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Each move's share of the objective, in which the radius costs 1; infinite past it."""
        in_bounds = (self.low[columns] <= values) & (values <= self.high[columns])
        return np.where(in_bounds, self._shares(columns, values), np.inf)

    def allows(self, column: int, value: float) -> bool:
        return bool(np.isfinite(self.cost(np.array([column]), np.array([value]))[0]))

    def has_room(self, column: int) -> bool:
        return bool(self.low[column] < self.high[column])

    def toggles(self, column: int) -> bool:
        return bool(self.toggle_costs[column] < np.inf)

    def shift_range(self, column: int) -> tuple[float, float]:
        """How far the column may move down and up, in its own units."""
        metric = self.task.metric
        spare = max(0.0, widen_epsilon(self.radius) - metric.fee[column])
        rates = (0, 0) if self.starts_blank[column] else (metric.down[column], metric.up[column])
        down, up = (spare / rate if rate else np.inf for rate in rates)
        low, high = (self.get_shift(column, bounds[column]) for bounds in (self.low, self.high))
        return max(low, -down), min(high, up)

    @property
    def scale(self) -> float:
        return self.radius if 0 < self.radius < np.inf and not self.task.is_count else 1.0

    @property
    def ceiling(self) -> float:
        """The highest objective that improves on the radius."""
        return self.radius - 1 + TIE_BREAK if self.task.is_count else self.radius / self.scale

    def distance(self, objective: float) -> float:
        if self.task.is_count:
            return float(np.ceil(objective - TIE_BREAK - 1e-6))
        return self.scale * objective ** (1 / self.task.power)

    def level_costs(self, column: int) -> np.ndarray:
        """Infinite for the level at `origin`, and for those that may not be chosen."""
        codes = np.arange(len(self.schema.features[column].levels or ()), dtype=float)
        costs, region = self.cost(np.full(len(codes), column), codes), self.task.oracle.region
        choosable = [
            code != self.origin[column] and region.snap(column, code) == code for code in codes
        ]
        return np.where(choosable, costs, np.inf)
