"""What an attack is given."""

import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tabprobe.base.store import Store
from tabprobe.models.backends.queries import Queries, Responder
from tabprobe.models.backends.readout import Readout
from tabprobe.models.model import Model
from tabprobe.models.scoring import readout_of
from tabprobe.oracle.channel import Channel
from tabprobe.oracle.constraints import Constraints
from tabprobe.oracle.history import History
from tabprobe.oracle.oracle import Oracle, judge
from tabprobe.oracle.region import Region
from tabprobe.schema.bands import band_of
from tabprobe.schema.clauses import RuleClause, split_rules
from tabprobe.schema.criterion import Criterion, Way
from tabprobe.schema.distance import Distance
from tabprobe.schema.schema import Schema

MAX_DONORS = 2_000


@dataclass(frozen=True)
class Problem:
    """The rows to attack, and all that their searches share. Rows are encoded by the schema.

    Args:
        model: The model under attack.
        constraints: Its schema, compiled.
        originals: The rows to attack.
        criterion: What counts as fooled for each of them.
        attacker_rows: The attacker's own rows.
        attacker_labels: Their classes by position: the true ones, or else the model's own.
        norm: The name of the distance to minimise.
        budget: Queries per row.
        starts: Per original, the one row to start from in place of the attacker's own.
        seed: With a row's content, it decides every random draw for that row.
        store: Where an attack may keep what it fits.
        attacker_scores: Their scores, where each original has ranges of its own.
        epsilon: The sizes of edit at which robust accuracy is wanted, in rising order.
        gate_distance: The size at which a gate judges the run, if one does.
        has_reference: False if the schema was inferred from nothing but the attacked rows.
    """

    model: Model
    constraints: Constraints
    originals: np.ndarray
    criterion: Criterion
    attacker_rows: np.ndarray
    attacker_labels: np.ndarray
    norm: str
    budget: int
    starts: np.ndarray | None = None
    seed: int = 0
    store: Store = field(default_factory=Store)
    attacker_scores: np.ndarray | None = None
    epsilon: tuple[float, ...] = ()
    gate_distance: float | None = None
    has_reference: bool = True

    @property
    def schema(self) -> Schema:
        return self.model.schema

    @property
    def metric(self) -> Distance:
        return self.schema.metric(self.norm)

    @cached_property
    def clauses(self) -> tuple[RuleClause, ...]:
        """The clauses of the schema's rules, in the order of `Region.enforced`."""
        return split_rules(self.schema)

    @property
    def labels(self) -> np.ndarray:
        """Each original's own class, by position."""
        return self.criterion.labels

    @cached_property
    def cuts(self) -> np.ndarray:
        """Each original's edges, in the units of the back end's output."""
        if self.model.traits.relative:
            return self.model.backend.link.cuts(self.criterion.edges)
        return self.model.cuts.repeat(len(self.originals), axis=0)

    @cached_property
    def readout(self) -> Readout:
        """How the back end's outputs become scores, for a model that has any."""
        return readout_of(self.model, np.concatenate([self.attacker_rows, self.originals]))

    def ways(self, index: int) -> list[Way]:
        """The ways in which the back end's outputs can meet the criterion for an original."""
        return self._on_outputs.ways(index)

    @cached_property
    def _on_outputs(self) -> Criterion:
        return self.criterion.replace(edges=self.cuts)

    @cached_property
    def _donor_order(self) -> np.ndarray:
        return np.random.default_rng(self.seed).permutation(len(self.attacker_rows))

    @cached_property
    def _donors_by_goal(self) -> dict[bytes, np.ndarray]:
        order = self._donor_order
        labels = self.attacker_labels[order]
        return {
            goal.tobytes(): self.attacker_rows[order[goal[labels]][:MAX_DONORS]]
            for goal in np.unique(self.criterion.goals, axis=0)
        }

    def donors(self, index: int) -> np.ndarray:
        """The rows that the search for original `index` may start from."""
        if self.starts is not None:
            return self.starts[index : index + 1]
        goal, order = self.criterion.goals[index], self._donor_order
        if self.attacker_scores is None:
            return self._donors_by_goal[goal.tobytes()]
        labels = band_of(self.attacker_scores[order], self.criterion.edges[index])
        return self.attacker_rows[order[goal[labels]][:MAX_DONORS]]

    def part(self, positions: np.ndarray) -> Problem:
        """The same problem for the originals at these positions."""
        return replace(
            self,
            originals=self.originals[positions],
            criterion=self.criterion.part(positions),
            starts=None if self.starts is None else self.starts[positions],
        )

    def region(self, index: int) -> Region:
        """The valid rows that original `index` can become."""
        return Region.around(self.originals[index], self.schema, self.constraints)

    def row_seed(self, index: int) -> int:
        """From the seed and the row's content, in units that a change of units leaves alone."""
        scaled = np.nan_to_num(self.originals[index] * self.schema.weights * 1009.7, nan=-1)
        return zlib.crc32(np.rint(scaled).astype(np.int64).tobytes(), self.seed % 2**32)

    def oracle(self, index: int, capacity: int, responder: Responder) -> Oracle:
        """A fresh oracle for one original.

        Args:
            index: The original's position.
            capacity: The most rows in one batch.
            responder: What answers the queries. The caller keeps it alive.
        """
        origin = self.originals[index]
        channel = Channel(
            queries=Queries.empty(len(origin), capacity, self.cuts[index]),
            hook=responder.hook,
            engine=responder.engine.address if responder.engine else 0,
            confirmations=self.model.confirmations,
        )
        return Oracle(
            index=index,
            region=self.region(index),
            metric=self.metric,
            criterion=self.criterion,
            donors=self.donors(index),
            budget=self.budget,
            limit=self.budget,
            best=origin.copy(),
            capacity=capacity,
            fooled=np.zeros(capacity, bool),
            sizes=np.zeros(capacity),
            history=History.empty(origin),
            channel=channel,
            judge=judge.address,
            random_state=self.row_seed(index),
        )
