"""RamBoAttack (Vo, Abbasnejad and Ranasinghe, 2022): gradient stages round BlockDescent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from tabprobe.attacks.base import Attack, as_attack
from tabprobe.attacks.block_descent import block_descent, blocks_of
from tabprobe.attacks.chart import Chart
from tabprobe.attacks.descent import (
    MEASURES,
    START_TRIES,
    Descent,
    Measure,
    Stall,
    StartMethod,
    start_point,
)
from tabprobe.base.errors import InputError
from tabprobe.base.settings import (
    GrowthFactor,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    UpperLimit,
)
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Search


def _as_stage(setting: Any, stages: Mapping[str, Mapping[str, Any]]) -> Descent:
    setting = {"name": setting} if isinstance(setting, str) else setting
    if isinstance(setting, dict):
        setting = {**stages.get(setting.get("name", ""), {}), **setting}
    if not isinstance(stage := as_attack(setting), Descent):
        raise InputError("the `first` and `last` stages of rambo must be hsj, signopt or boundary")
    return stage


@dataclass(frozen=True, kw_only=True)
class RamBo(Attack):
    """Gradient estimation, then BlockDescent to leave its local minimum, then estimation again.

    The result's `block_descent_from` and `last_stage_from` give the query at which each stage
    began.

    Vo, Abbasnejad and Ranasinghe, "RamBoAttack: A Robust Query Efficient Deep Neural Network
    Decision Exploit", NDSS 2022.

    Args:
        budget: Queries per row, when the caller gives none.
        start: Where to start: at the `nearest` of the attacker's rows, at one `drawn` at random, or
            in `noise`.
        start_tries: The most random rows to try for a start.
        first: The first stage: hsj, signopt or boundary.
        last: The last stage, one of the same.
        stages: By the name of such an attack, the settings that it takes in either place.
        first_window: The queries over which the first stage's progress is measured.
        first_epsilon: The first stage ends when the distance falls by less than this in a window.
        first_measure: A window's distance: the `best` so far, the `last`, or its `mean`.
        block_window: Like `first_window`, for BlockDescent.
        block_epsilon: Like `first_epsilon`, for BlockDescent.
        block_measure: Like `first_measure`, for BlockDescent.
        relative: Whether both epsilons are shares of the distance.
        block_size: The columns in a table's block, or the side of an image's patch.
        blocks_per_move: How many blocks one proposal moves.
        percentile: The percentile of the remaining changes that gives BlockDescent's first step.
        decay: The step is divided by this after each cycle through the columns.
    """

    start: StartMethod
    start_tries: NonNegativeInt = START_TRIES
    first: Descent
    last: Descent
    stages: Annotated[Mapping[str, Mapping[str, Any]], Field()] = field(
        default_factory=dict, compare=False
    )
    first_window: PositiveInt
    first_epsilon: UpperLimit
    first_measure: Measure = "best"
    block_window: PositiveInt
    block_epsilon: UpperLimit
    block_measure: Measure = "best"
    relative: bool
    block_size: PositiveInt
    blocks_per_move: PositiveInt
    percentile: Annotated[NonNegativeFloat, Field(le=100)]
    decay: GrowthFactor
    norms: ClassVar[tuple[str, ...]] = ("l2",)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("first", "last"):
            value = getattr(self, name)
            try:
                object.__setattr__(self, name, _as_stage(value, self.stages))
            except InputError as error:
                raise InputError(f"`attack.{name}` cannot be {value!r}: {error}") from None

    def plan(self, problem: Problem) -> Search:
        blocks = blocks_of(problem.schema, problem.attacker_rows, self.block_size)
        moves = self.blocks_per_move, float(self.decay), problem.schema.shape is not None

        def search(oracle: Oracle) -> dict[str, int]:
            chart = Chart.of(oracle)
            if (point := start_point(chart, self.start, self.start_tries)) is None:
                return {}
            stall = self._stall(self.first_window, self.first_epsilon, self.first_measure)
            point = self.first.descend(chart, point, stall)
            switches = {"block_descent_from": oracle.queries}
            delta = float(np.percentile(np.abs(point[point != 0]), self.percentile))
            stall = self._stall(self.block_window, self.block_epsilon, self.block_measure)
            point = block_descent(chart, point, stall, blocks, delta, moves)
            switches["last_stage_from"] = oracle.queries
            self.last.descend(chart, point, Stall())
            return switches

        return search

    def _stall(self, window: int, epsilon: float, measure: str) -> Stall:
        position = MEASURES.index(measure)
        return Stall(window=window, epsilon=epsilon, relative=self.relative, measure=position)
