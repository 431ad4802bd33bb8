"""Region-based classification (Cao and Gong, 2017): a vote over random points round the row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from tabprobe.base.parallel import in_chunks
from tabprobe.base.settings import NonNegativeFloat, NonNegativeInt, PositiveInt
from tabprobe.defenses.base import Defense
from tabprobe.detectors.monitor import Monitor
from tabprobe.models.backends.base import Scored
from tabprobe.models.classifier import NO_LABEL
from tabprobe.models.model import Model
from tabprobe.schema.criterion import Criterion

NOISE_ROWS = 4096
FINAL_DRAWS = 100
# A row that fools a fair coin's share of draws gets this many of FINAL_DRAWS under 5% of the time.
FINAL_WINS = 59

Ask = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes the points of some votes and their cuts, and gives an answer for each vote."""


@dataclass(frozen=True, kw_only=True)
class RegionVote(Defense):
    """Answers with a vote over random points round the row (Cao and Gong, 2017).

    Args:
        radius: How far the points lie, as a share of each column's range.
        samples: The points in one vote.
        confirmations: How often an attack must see a fooling answer again before it believes it.
    """

    radius: NonNegativeFloat
    samples: PositiveInt
    confirmations: NonNegativeInt
    wraps: ClassVar[bool] = True

    def wrap(self, model: Model, monitors: Mapping[str, Monitor], seed: int) -> Model:
        return VotingModel(**vars(model), vote=self, seed=seed)


@dataclass(frozen=True, kw_only=True)
class VotingModel(Model):
    """A model behind a RegionVote.

    Args:
        vote: The defence's settings.
        seed: For the random points.
    """

    vote: RegionVote
    seed: int

    @property
    def confirmations(self) -> int:
        return self.vote.confirmations

    @cached_property
    def _noise(self) -> np.ndarray:
        schema = self.schema
        span = schema.array("span") * ~schema.nominal
        draws = np.random.default_rng(self.seed).uniform(-1, 1, (NOISE_ROWS, len(span)))
        return draws * span * self.vote.radius

    def labels(
        self, rows: np.ndarray, query_ids: np.ndarray | None = None, cuts: np.ndarray | None = None
    ) -> np.ndarray:
        """The same row and query id always draw the same points; a new query id draws new ones."""
        drawn = np.zeros(len(rows)) if query_ids is None else query_ids
        cuts = self.cuts.repeat(len(rows), axis=0) if cuts is None else cuts
        return self._on_points(self._vote, np.column_stack([rows, drawn]), cuts)

    def answers(self, rows: np.ndarray, query_ids: np.ndarray, cuts: np.ndarray) -> Scored:
        """The outputs are the mean over the points, as shares of votes are mostly 0 or 1."""
        both = self._on_points(self._vote_and_mean, np.column_stack([rows, query_ids]), cuts)
        return both[:, 0].astype(int), both[:, 1:]

    def _on_points(self, ask: Ask, numbered: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        samples = self.vote.samples

        def on_chunk(at: np.ndarray) -> np.ndarray:
            return ask(self._points(numbered[at]), cuts[at].repeat(samples, axis=0))

        return in_chunks(on_chunk, np.arange(len(numbered)), max(1, self.rows_per_call // samples))

    def _vote(self, points: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        return self._majority(super().labels(points, cuts=cuts).reshape(-1, self.vote.samples))

    def _vote_and_mean(self, points: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        labels, outputs = super().answers(points, np.zeros(len(points), int), cuts)
        labels = labels.reshape(-1, self.vote.samples)
        means = outputs.reshape(*labels.shape, -1).mean(axis=1)
        return np.column_stack([self._majority(labels), means])

    def _points(self, numbered: np.ndarray) -> np.ndarray:
        rows = numbered[:, :-1]
        schema = self.schema
        samples = self.vote.samples
        keys = np.bitwise_xor.reduce(numbered.view(np.uint64), axis=1)
        draws = pd.util.hash_array((keys[:, None] + np.arange(samples, dtype=np.uint64)).ravel())
        points = self._noise[draws % NOISE_ROWS].reshape(len(rows), samples, -1)
        points[..., schema.is_integer] = np.rint(points[..., schema.is_integer])
        points += rows[:, None]
        low, high = schema.array("low"), schema.array("high")
        np.clip(points, np.minimum(low, rows)[:, None], np.maximum(high, rows)[:, None], out=points)
        return points.reshape(-1, rows.shape[1])

    def _majority(self, answers: np.ndarray) -> np.ndarray:
        votes = (answers[..., None] == np.arange(len(self.classes))).sum(axis=1)
        return np.where(votes.any(axis=1), votes.argmax(axis=1), NO_LABEL)

    def predict(self, frame: pd.DataFrame, edges: np.ndarray | None = None) -> np.ndarray:
        cuts = None if edges is None else self.backend.link.cuts(edges)
        return self.labels(self.schema.encode(frame), np.full(len(frame), -1), cuts)

    def verdicts(self, frame: pd.DataFrame, criterion: Criterion) -> np.ndarray:
        """Only a significant majority of draws that the attack never saw is an evasion."""
        rows, cuts = self.schema.encode(frame), self.backend.link.cuts(criterion.edges)
        draws = np.column_stack(
            [self.labels(rows, np.full(len(rows), -2 - k), cuts) for k in range(FINAL_DRAWS)]
        )
        wins = criterion.are_met(np.arange(len(rows)).repeat(FINAL_DRAWS), draws.ravel())
        wins = wins.reshape(draws.shape)
        winner = self._majority(np.where(wins, draws, NO_LABEL))
        return np.where(wins.sum(axis=1) >= FINAL_WINS, winner, NO_LABEL)
