"""What `evaluate` returns."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError
from tabprobe.base.locks import exclusive
from tabprobe.base.pickling import PicklesCode
from tabprobe.base.statistics import evenly_spread
from tabprobe.detectors.assessment import Readings
from tabprobe.detectors.monitor import Monitor
from tabprobe.models.model import Model
from tabprobe.results.baseline.paired import PairedComparison
from tabprobe.results.checks import WEAK_SPOTS, Check
from tabprobe.results.detection import detection_table
from tabprobe.results.directions import direction_table, round_size
from tabprobe.results.hardening import Hardening
from tabprobe.results.metrics import was_attacked
from tabprobe.results.robustness import RobustAccuracy
from tabprobe.results.setup import Setup
from tabprobe.results.summaries import convergence_table, feature_table
from tabprobe.results.weak_spots.study import Study, WeakSpots
from tabprobe.schema.criterion import Criterion
from tabprobe.schema.schema import Schema


@dataclass(frozen=True, repr=False)
class Result(PicklesCode):
    """What an evaluation found. It can be pickled, together with its model.

    Args:
        original: The chosen rows, as they were given.
        adversarial: Their evasions, and the original row where none was found.
        rows: Per row: status, success, queries, distances, and each detector's score and flag.
        metrics: The run in numbers.
        warnings: Reasons to doubt this evaluation.
        notes: What was assumed.
        checks: Each check of this evaluation, as passed, failed or skipped.
        norm: The name of the distance that was minimised.
        model: As attacked, with its defence. The fitted estimator is `model.classifier.original`.
        monitors: The fitted detectors.
        readings: What they say of the evading rows, and of benign ones.
        weights: The share of test rows that each row stands for.
        progress: Per row, the distance so far at each of CHECKPOINTS.
        rows_in_scope: How many test rows the weights are shares of.
        starts: For pairs, the row that each attack started from.
        has_classes: Whether labels said which decisions are right. If not, all were attacked, and
            robust accuracy is the share of decisions that hold.
        criterion: What counted as fooled for each row.
        epsilon: The sizes of edit at which robust accuracy was asked for, in rising order.
        searched_within: The largest edit that the attack looked for; infinite for most attacks.
        other_rows: A sample of the test rows that `rows` do not stand for, for baselines.
        baseline: The comparison with an earlier run, if one was given.
        setup: The names of what was run.
        gate_distance: The size at which a gate judges this run, if one does.
        inferred_limits: The columns on whose inferred limits robustness rests, under `frozen`,
            `retyped`, `grouped` and `bounded`.
        study: What measures the weak spots, where they can be measured.
        hardening: If a defence trained the model again, that model and how it compares.
        is_finished: False for the result that an error carries, which lacks the unfinished rows.
        class_counts: By class name, the number of test `rows` and how many are predicted `correct`.
            Without true classes, a row's class is the model's decision.
    """

    original: pd.DataFrame
    adversarial: pd.DataFrame
    rows: pd.DataFrame
    metrics: dict[str, float]
    warnings: list[str]
    notes: list[str]
    checks: list[Check]
    norm: str
    model: Model
    monitors: dict[str, Monitor]
    readings: tuple[Readings, ...] | None
    weights: np.ndarray
    progress: np.ndarray
    rows_in_scope: int
    starts: pd.DataFrame | None
    has_classes: bool
    criterion: Criterion
    epsilon: tuple[float, ...] = ()
    searched_within: float = np.inf
    other_rows: pd.DataFrame | None = None
    baseline: PairedComparison | None = None
    setup: Setup = field(default_factory=Setup)
    gate_distance: float | None = None
    inferred_limits: dict[str, list[Any]] = field(default_factory=dict)
    study: Study | None = None
    hardening: Hardening | None = None
    is_finished: bool = True
    class_counts: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return f"Result({self.rows['status'].value_counts().to_dict()})"

    def _repr_html_(self) -> str:
        from tabprobe.report.notebook import display

        return display(self)

    def save(self, folder: str | Path) -> Path:
        """Write the report, plots and tables as the command does, and give the report's path.

        This measures the `weak_spots`, so it asks the model about further rows.

        Args:
            folder: Where to write. It is made if need be, and an earlier run in it is replaced.
        """
        from tabprobe.report.folder import REPORT, write_run

        if not isinstance(folder, str | PathLike) or Path(folder).expanduser().is_file():
            raise InputError(f"`save` needs a folder, not {folder!r}")
        with exclusive(folder := Path(folder).expanduser()):
            write_run(self, folder)
        return folder / REPORT

    @property
    def verdict(self) -> str:
        """Who can get from which decision to which, at what size, and how much of it is proven."""
        from tabprobe.report.verdict import as_lines, findings, headlines

        return "\n".join([*headlines(self), *as_lines(findings(self, None))])

    @property
    def given_size(self) -> float | None:
        """The gate's distance, or the largest `epsilon`, as far as the attack searched."""
        asked = self.epsilon if self.gate_distance is None else (self.gate_distance,)
        size = min(max(asked, default=np.inf), self.searched_within)
        return float(size) if size < np.inf else None

    @cached_property
    def size(self) -> float:
        """That of the verdict: the given one, or else a round one near the median evasion."""
        return round_size(self.distances) if self.given_size is None else self.given_size

    @cached_property
    def directions(self) -> pd.DataFrame:
        """The verdict in numbers, with a line for each `source` class, or one for many classes.

        The `share` of its attacked `rows`, from `low` to `high`, is `evaded` to one of the
        `targets` within `size`. Of the others, some are `unconfirmed` and some `proven` to hold.
        """
        return direction_table(self, self.size)

    @cached_property
    def detection(self) -> pd.DataFrame:
        """Each detector's rates, with their intervals, for each `source` and `target` class.

        `detection_rate` is of the `evasions` within `size`, and `false_positive_rate` of the
        `benign_rows` that the model gives the same answer.
        """
        return detection_table(self)

    @cached_property
    def weak_spots(self) -> WeakSpots | None:
        """Measured when first read, by asking the model again. None where there is no `study`.

        If that raises, it is None too, and `checks` gains a failed check.
        """
        if self.study is None:
            return None
        try:
            with self.asking():
                return self.study.run(self)
        except Exception as error:  # A user's model or attack must not take the report with it.
            detail = f"The weak spots could not be measured: {error}".rstrip(".") + "."
            self.checks.append(Check(WEAK_SPOTS, "failed", detail))
            self.warnings.append(detail)
            return None

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Add the rows that the block sends to the model to the counts in `metrics`."""
        tally = self.model.classifier.tally
        before = tally.metrics
        try:
            with tally.during("report"):
                yield
        finally:
            for name, count in tally.metrics.items():
                self.metrics[name] = self.metrics.get(name, 0) + count - before[name]

    @property
    def schema(self) -> Schema:
        """The threat model, with all that was inferred."""
        return self.model.schema

    @property
    def detector_names(self) -> list[str]:
        """The names under which `rows` and `metrics` hold the detectors' results."""
        return list(self.readings[0].flags) if self.readings else []

    @cached_property
    def attacked(self) -> np.ndarray:
        """Which rows were attacked."""
        return was_attacked(self.rows)

    @cached_property
    def distances(self) -> np.ndarray:
        """In the run's norm, and infinite where nothing was found."""
        return self.rows[self.norm].fillna(np.inf).to_numpy()

    @cached_property
    def accuracy(self) -> RobustAccuracy:
        """What gives robust accuracy at any size."""
        return RobustAccuracy(
            self.rows,
            self.norm,
            self.weights,
            self.rows_in_scope,
            self.searched_within,
            self.other_rows,
        )

    @cached_property
    def at_epsilon(self) -> pd.DataFrame:
        """Robust accuracy with its interval at each `epsilon`, and certified accuracy if proven."""
        return self.accuracy.table(self.epsilon)

    def withstands(self, distance: float, certified: bool = False) -> np.ndarray:
        """Per row, whether it is right and no edit this small fooled the model, even unconfirmed.

        Args:
            distance: The size of edit, in the run's norm.
            certified: Whether to ask for a proof that no such edit exists.
        """
        return self.accuracy.withstands(distance, certified)

    def robust_accuracy(self, distance: float, certified: bool = False) -> float:
        """The share of test rows that are right, and stay right under any edit found this small.

        It is NaN beyond `searched_within`.

        Args:
            distance: The size of edit, in the run's norm.
            certified: Count only rows that the exact attack proved to hold against any such edit.
        """
        return self.accuracy.at(distance, certified)

    def robust_accuracy_interval(
        self, distance: float, certified: bool = False
    ) -> tuple[float, float]:
        """The 95% interval of `robust_accuracy`, which takes the same arguments."""
        return self.accuracy.interval(distance, certified)

    @cached_property
    def robustness(self) -> pd.DataFrame:
        """Robust accuracy at each distance where it steps down."""
        return self.accuracy.curve()

    @cached_property
    def convergence(self) -> pd.DataFrame:
        """Median distance and success against queries. A failure counts as infinitely far."""
        return convergence_table(self)

    @cached_property
    def changes(self) -> np.ndarray:
        """A (rows, columns) array of how much each cell changed, as the distances count it."""
        return self.schema.metric("l1").changes(*self.encoded)

    @property
    def encoded(self) -> tuple[np.ndarray, np.ndarray]:
        """`original` and `adversarial` as the schema encodes them."""
        return self.schema.encode(self.original), self.schema.encode(self.adversarial)

    def examples(self, count: int) -> np.ndarray:
        """Positions of some evaded rows, from the smallest edit to the largest."""
        evaded = np.flatnonzero(self.rows["success"])
        return evenly_spread(evaded[np.argsort(self.distances[evaded], kind="stable")], count)

    @cached_property
    def features(self) -> pd.DataFrame:
        """Which columns the cheaper half of the evasions goes through, most used first."""
        return feature_table(self)
