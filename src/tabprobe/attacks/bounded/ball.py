"""The valid rows within some distance of an original."""

import numpy as np

from tabprobe.base.compiled import compiled, internal
from tabprobe.base.struct import Flags, Floats, Struct
from tabprobe.oracle.region import Region
from tabprobe.schema.decimals import EPSILON_TOLERANCE
from tabprobe.schema.distance import Distance

ROUNDING = 1 + EPSILON_TOLERANCE
FIRST_SLACK = 0.002


class Ball(Struct):
    """The part of a Region that lies within a radius, in L1, L2 or L∞.

    Attributes:
        region: The row's valid edits.
        metric: How their size is measured.
        radius: The largest size.
        low: Per column, the lowest value within the radius.
        high: Per column, the highest.
        can_move: Per column, whether its smallest edit is within the radius.
    """

    region: Region
    metric: Distance
    radius: float = 0.0
    low: Floats
    high: Floats
    can_move: Flags

    @classmethod
    def of(cls, region: Region, metric: Distance, radius: float) -> Ball:
        """The ball round the original of `region`."""
        low, high = np.empty((2, len(region.origin)))
        ball = cls(
            region=region, metric=metric, low=low, high=high, can_move=np.zeros(len(low), bool)
        )
        ball.resize(radius)
        return ball

    @compiled
    def resize(self, radius: float) -> None:
        """Take another radius."""
        region, metric = self.region, self.metric
        self.radius = radius * ROUNDING
        for j, origin in enumerate(region.origin):
            self.low[j], self.high[j], self.can_move[j] = region.low[j], region.high[j], False
            if not (metric.nominal[j] or np.isnan(origin)):
                self.low[j], self.high[j] = _farthest(self, j, -1), _farthest(self, j, 1)
        for j in region.movable:
            is_blank, is_level = np.isnan(region.origin[j]), metric.nominal[j]
            blanks = (is_blank or region.may_blank[j]) and metric.blank[j] <= self.radius
            moves = self.low[j] < self.high[j] and not (is_level and metric.up[j] > self.radius)
            self.can_move[j] = blanks or (moves and not is_blank)

    @compiled
    def project(self, batch: np.ndarray) -> None:
        """Make each candidate in a (features, count) array valid and near enough, in place.

        One that is too far is drawn towards the original. Rounding may push it out again, so each
        pass draws it farther in.
        """
        region, origin = self.region, self.region.origin
        for j in range(len(batch)):
            low, high = self.low[j], self.high[j]
            for i in range(batch.shape[1]):
                value = high if batch[j, i] > high else low if batch[j, i] < low else batch[j, i]
                batch[j, i] = value if self.can_move[j] else origin[j]
        wanted, sizes = batch.T.copy(), np.empty(batch.shape[1])
        region.project(batch)
        self.metric.measure(origin, batch, sizes)
        for i in range(len(sizes)):
            size, share, slack = sizes[i : i + 1], 1.0, FIRST_SLACK
            size[0] = _refine_distance(self, batch, i, size[0])
            while size[0] > self.radius:
                share, slack = share * self.radius / size[0] * max(0, 1 - slack), 2 * slack
                row = _part_way(self, wanted[i], share).reshape(-1, 1)
                region.project(row)
                self.metric.measure(origin, row, size)
                size[0] = _refine_distance(self, row, 0, size[0])
                for j in range(len(batch)):
                    batch[j, i] = row[j, 0]


@internal
def _refine_distance(ball: Ball, batch: np.ndarray, i: int, distance: float) -> float:
    """The measured `distance` of candidate `i`, in decimals if it is close to the radius."""
    if abs(distance - ball.radius) < ball.metric.max_error:
        return ball.metric.measure_decimal(ball.region.origin, batch, i)
    return distance


@internal
def _part_way(ball: Ball, row: np.ndarray, share: float) -> np.ndarray:
    """The original with this share of the edit to `row`. Levels and blanks switch half way."""
    origin, between = ball.region.origin, np.empty(len(row))
    for j in range(len(row)):
        between[j] = origin[j] + share * (row[j] - origin[j])
        if ball.metric.nominal[j] or np.isnan(between[j]):
            between[j] = row[j] if share > 0.5 else origin[j]
    return between


@internal
def _farthest(ball: Ball, j: int, side: int) -> float:
    """The last value that a number may take on one side of the original."""
    region, metric, origin = ball.region, ball.metric, ball.region.origin[j]
    value = region.snap(j, origin + side * ball.radius / metric.up[j])
    if metric.get_decimal_change(j, origin, value) > ball.radius:
        step = max(region.constraints.steps[j], 2e-7 * abs(value))  # float32 has gaps of its own.
        value = region.snap(j, value - side * step)
    is_inside = (
        metric.get_decimal_change(j, origin, value) <= ball.radius and side * (value - origin) > 0
    )
    return value if is_inside else origin


class Balls(Struct):
    """One ball per row, for attacks that move many rows at once."""

    items: tuple[Ball, ...]

    @compiled
    def project(self, rows: np.ndarray) -> None:
        """Bring each row of a (count, features) array into its own ball, in place."""
        for i, ball in enumerate(self.items):
            ball.project(rows[i].reshape(-1, 1))
