"""Attacks that start from a fooling point and work it towards the original."""

from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

import numpy as np

from tabprobe.attacks.base import Attack
from tabprobe.attacks.chart import Chart
from tabprobe.attacks.starts import donors_by_distance, find_start
from tabprobe.base.compiled import compiled
from tabprobe.base.errors import require_known
from tabprobe.base.settings import NonNegativeInt
from tabprobe.base.struct import Struct
from tabprobe.oracle.oracle import Oracle

START_TRIES = 3_000
StartMethod = Literal["nearest", "drawn", "noise"]
Measure = Literal["best", "last", "mean"]
MEASURES = get_args(Measure)
"""What counts as a window's distance: the least so far, the latest, or its mean over queries."""
LAST, MEAN = MEASURES.index("last"), MEASURES.index("mean")


class Stall(Struct):
    """Ends a stage of an attack once it makes too little progress. By default it never does.

    Attributes:
        window: The number of queries over which progress is measured.
        epsilon: The least fall in distance from one window to the next that counts as progress.
        relative: Whether `epsilon` is a share of the distance.
        measure: A position in MEASURES.
        began: The query count at which the current window began, or -1.
        previous: The distance of the window before it.
        best: The least distance so far.
        counted: The query count up to which `total` is summed.
        total: The sum of the distance over the current window's queries.
    """

    window: int = 2**62
    epsilon: float = 0.0
    relative: bool = False
    measure: int = 0
    began: int = -1
    previous: float = np.inf
    best: float = np.inf
    counted: int = 0
    total: float = 0.0

    @compiled
    def reached(self, oracle: Oracle, distance: float) -> bool:
        """Whether to stop, given the distance of the current point."""
        if self.began < 0:
            self.began = self.counted = oracle.queries
            self.previous = np.inf if self.measure == MEAN else distance
        self.best = min(self.best, distance)
        self.total += distance * (oracle.queries - self.counted)
        self.counted = oracle.queries
        spent = oracle.queries - self.began
        if spent >= max(1, self.window):
            latest = distance if self.measure == LAST else self.best
            latest = self.total / spent if self.measure == MEAN else latest
            if self.previous - latest < self.epsilon * (self.previous if self.relative else 1.0):
                return True
            self.began, self.previous, self.total = oracle.queries, latest, 0.0
        return not oracle.left()


def start_point(chart: Chart, start: str, tries: int = START_TRIES) -> np.ndarray | None:
    """A point that fools the model, or None if there is none to improve on.

    Args:
        chart: The space round the row.
        start: Where to start: at the `nearest` of the attacker's rows, at one `drawn` at random, or
            in `noise`.
        tries: The most random rows to try for a start.
    """
    require_known(start, get_args(StartMethod), "start")
    order = donors_by_distance(chart.oracle)
    if start == "drawn":
        chart.oracle.shuffle(order)
    if not find_start(chart.oracle, order[:0] if start == "noise" else order, tries):
        return None
    point = chart.locate(chart.oracle.asked())
    return point if point.any() else None


@dataclass(frozen=True, kw_only=True)
class Descent(Attack):
    """The base of attacks that move one fooling point towards the original.

    Args:
        budget: Queries per row, when the caller gives none.
        start: Where to start: at the `nearest` of the attacker's rows, at one `drawn` at random, or
            in `noise`.
        start_tries: The most random rows to try for a start.
    """

    start: StartMethod
    start_tries: NonNegativeInt = START_TRIES
    norms: ClassVar[tuple[str, ...]] = ("l2",)

    def descend(self, chart: Chart, point: np.ndarray, stall: Stall) -> np.ndarray:
        """Improve on a point, and give the closest one reached.

        Args:
            chart: The space round the row.
            point: A point that fools the model.
            stall: Says when to stop.
        """
        raise NotImplementedError

    def search(self, oracle: Oracle) -> None:
        chart = Chart.of(oracle)
        if (point := start_point(chart, self.start, self.start_tries)) is not None:
            self.descend(chart, point, Stall())
