"""The oracle: an attack's only way to the model."""

import numpy as np

from tabprobe.base.compiled import compiled, internal
from tabprobe.base.hooks import Hook, call_hook
from tabprobe.base.struct import Flags, Floats, Matrix, Struct
from tabprobe.oracle.channel import Channel
from tabprobe.oracle.history import History
from tabprobe.oracle.region import Region
from tabprobe.schema.criterion import Criterion
from tabprobe.schema.distance import Distance

# After so many calls of `left` without a query, a loop that waits on it is taken to be stuck.
MAX_IDLE_CALLS = 1_000_000
# Compiled code checks no index, so what lies behind this empty array is NaN.
NO_SCORES = np.full(4096, np.nan)[:0]


class Oracle(Struct):
    """Makes each candidate valid, counts it, asks the model and keeps the closest evasion.

    Its methods work alike from Python and from `@compiled` code. Rows are float arrays in the
    schema's column order, with levels as codes.

    Attributes:
        index: The row's position among those under attack.
        region: The row's `origin`, and the `low` and `high` that each column may reach.
        metric: How the size of an edit is measured.
        criterion: What counts as fooled.
        donors: The attacker's own rows of the goal classes.
        budget: The most queries that may be asked.
        limit: A lower stop that an attack may set for one of its stages.
        queries: How many were asked.
        best: The closest evasion so far, or else the original.
        distance: Its distance, or else infinity.
        capacity: The most rows in one batch.
        fooled: Per row of the last batch, whether it fooled the model.
        sizes: Per row of the last batch, its distance.
        scores: Per row of the last batch, the model's score for each class, or its one score under
            bands or a goal. It is NaN for a row that was refused or lay past the budget.
        margins: Per row of the last batch, how far it is inside the goal: above 0 if it fooled the
            model, below 0 if not, and minus infinity where `scores` is NaN. Probabilities are
            compared as log-odds. This and `scores` are empty unless the attack declares scores.
    """

    index: int
    region: Region
    metric: Distance
    criterion: Criterion
    donors: Matrix
    budget: int
    limit: int
    queries: int = 0
    best: Floats
    distance: float = np.inf
    capacity: int
    fooled: Flags
    sizes: Floats
    scores: Matrix = NO_SCORES.reshape(0, 0)
    margins: Floats = NO_SCORES
    # The rest is the oracle's own.
    history: History
    channel: Channel
    judge: int
    label_judge: int = 0
    random_state: int
    idle_calls: int = 0

    @compiled
    def left(self) -> int:
        """The queries that are left. A loop on this always ends, even if it never asks."""
        self.idle_calls += 1
        if self.idle_calls > MAX_IDLE_CALLS:
            return 0
        return max(0, min(self.budget, self.limit) - self.queries)

    @compiled
    def ask(self, row: np.ndarray) -> bool:
        """Whether the valid row nearest to `row` fools the model. False once no query is left."""
        _check_length(self, row)
        candidate = self.candidate()
        for j in range(len(row)):
            candidate[j] = row[j]
        self.submit(1)
        return self.fooled[0]

    @compiled
    def candidate(self) -> np.ndarray:
        """The row that `submit(1)` asks about, to fill before and to read afterwards."""
        return self.channel.queries.buffer[: len(self.best)]

    @compiled
    def asked(self) -> np.ndarray:
        """A copy of the valid row behind the last `ask`."""
        return self.candidate().copy()

    @compiled
    def price(self, row: np.ndarray) -> float:
        """Make `row` valid in place and give its distance. This is no query."""
        _check_length(self, row)
        batch = row.reshape(-1, 1)
        self.region.project(batch)
        self.metric.measure(self.region.origin, batch, self.sizes)
        return self.sizes[0]

    @compiled
    def batch(self, count: int) -> np.ndarray:
        """A (features, count) array to fill before `submit`. `count` is at most `capacity`."""
        _check_count(self, count)
        return self.channel.queries.batch(count)

    @compiled
    def submit(self, count: int) -> None:
        """Ask about a batch; then read `fooled` and `sizes`. Rows past the budget do not fool."""
        _check_count(self, count)
        call_hook(self.judge, self, count)

    @compiled
    def random(self) -> float:
        """Uniform in [0, 1), from this row's own stream (SplitMix64)."""
        bits = np.uint64(self.random_state) + np.uint64(0x9E3779B97F4A7C15)
        self.random_state = int(np.int64(bits))
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53

    @compiled
    def below(self, count: int) -> int:
        """A random integer from 0 to `count` - 1."""
        return int(self.random() * count)

    @compiled
    def shuffle(self, items: np.ndarray) -> None:
        """Put an array in random order, in place."""
        for i in range(len(items) - 1, 0, -1):
            other = self.below(i + 1)
            items[i], items[other] = items[other], items[i]


@internal
def _check_length(oracle: Oracle, row: np.ndarray) -> None:
    if len(row) != len(oracle.best):
        raise ValueError("a row must have one value for each column of the schema")


@internal
def _check_count(oracle: Oracle, count: int) -> None:
    if not 0 <= count <= oracle.capacity:
        raise ValueError("a batch must have at most `oracle.capacity` rows")


@internal
def _query(oracle: Oracle, count: int) -> None:
    oracle.channel.send(count, oracle.queries)
    oracle.queries += count
    oracle.idle_calls = 0


@internal
def _keep(oracle: Oracle, batch: np.ndarray, i: int, queries: int) -> None:
    for j in range(len(batch)):
        oracle.best[j] = batch[j, i]
    oracle.distance = oracle.sizes[i]
    oracle.history.record(oracle.best, oracle.distance, queries)


@internal
def _confirmed(oracle: Oracle, batch: np.ndarray, i: int) -> bool:
    """Ask a random model about one row again and again, so that a lucky draw is not kept."""
    channel, candidate = oracle.channel, oracle.candidate()
    row, saved = batch[:, i].copy(), candidate.copy()
    for j in range(len(row)):
        candidate[j] = row[j]
    repeats, scored = 0, channel.queries.scored
    channel.queries.scored = False  # The batch's own scores are yet to be read.
    while repeats < channel.confirmations and oracle.left():
        _query(oracle, 1)
        if not oracle.criterion.is_met(oracle.index, channel.queries.labels[0]):
            break
        repeats += 1
    channel.queries.scored = scored
    for j in range(len(row)):
        candidate[j] = saved[j]
    return repeats == channel.confirmations


@internal
def _break_tie(oracle: Oracle, batch: np.ndarray) -> None:
    """Of two evasions at one distance, keep that with less change in what the norm ignores."""
    origin, euclidean, gain = oracle.region.origin, oracle.region.constraints.euclidean, 0.0
    for j in range(len(batch)):
        gain += euclidean.change(j, origin[j], oracle.best[j])
        gain -= euclidean.change(j, origin[j], batch[j, 0])
    if gain > 1e-12 and not oracle.channel.confirmations:
        _keep(oracle, batch, 0, oracle.queries)


@internal
def _judge_all(oracle: Oracle, count: int) -> None:
    channel, before = oracle.channel, oracle.queries
    batch, fooled, sizes = channel.queries.batch(count), oracle.fooled, oracle.sizes
    oracle.region.project(batch)
    oracle.metric.measure(oracle.region.origin, batch, sizes)
    _query(oracle, count)
    closest, closest_size = -1, oracle.distance
    max_error = oracle.metric.max_error
    oracle.criterion.mark_met(oracle.index, channel.queries.labels[:count], fooled)
    for i in range(count):
        if not (sizes[i] < closest_size + max_error) & fooled[i]:
            continue
        sizes[i] = oracle.metric.measure_decimal(oracle.region.origin, batch, i)
        if sizes[i] < closest_size:
            closest, closest_size = i, sizes[i]
            if not channel.confirmations:
                _keep(oracle, batch, i, before + i + 1)
    if count == 1 and fooled[0] and sizes[0] == oracle.distance and closest < 0:
        _break_tie(oracle, batch)
    if channel.confirmations and closest >= 0:
        fooled[closest] = _confirmed(oracle, batch, closest)
        if fooled[closest]:
            _keep(oracle, batch, closest, oracle.queries)


@Hook
def judge(oracle: Oracle, count: int) -> None:
    """Ask about as many rows of a batch as the budget allows."""
    allowed, queries = min(count, oracle.left()), oracle.channel.queries
    for i in range(allowed, count):
        oracle.fooled[i] = False
    # A shorter batch is laid out differently, so its rows move up, and afterwards back.
    whole, part = queries.batch(count), queries.batch(allowed)
    moved = part.size if allowed < count else 0
    for k in range(moved):
        part[k // allowed, k % allowed] = whole[k // allowed, k % allowed]
    if allowed:
        _judge_all(oracle, allowed)
    for k in range(moved - 1, -1, -1):
        whole[k // allowed, k % allowed] = part[k // allowed, k % allowed]
