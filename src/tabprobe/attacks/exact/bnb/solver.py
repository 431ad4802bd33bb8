"""The search for one row's minimum: under a ceiling on the cost, which rises until a row fits.

A low ceiling leaves little of the trees, so early rounds are nearly free. Each round that finds
nothing proves a lower bound, which is what remains if time runs out.
"""

from dataclasses import dataclass, field

import numpy as np

from tabprobe.attacks.exact.bnb.branching import explore
from tabprobe.attacks.exact.bnb.encoding import Encoding, encode
from tabprobe.attacks.exact.bnb.incumbent import Search, keep_if_better
from tabprobe.attacks.exact.bnb.linear_rules import countable_rules
from tabprobe.attacks.exact.bnb.scratch import Scratch, set_dependents
from tabprobe.attacks.exact.bnb.states import COST, States
from tabprobe.attacks.exact.margins import LeafGains
from tabprobe.attacks.exact.task import GAP, Finding, Task
from tabprobe.base.hooks import PythonHook
from tabprobe.models.backends.queries import Queries
from tabprobe.models.backends.trees.forest import Forest
from tabprobe.schema.criterion import Way
from tabprobe.schema.decimals import is_within, widen_epsilon

# After a round of at most this much work, the ceiling's distance grows by this factor.
GROWTH = {1e4: 3.0, 1e5: 2.0, 1e6: 1.4, 2e7: 1.2, np.inf: 1.1}
# Past this much work a row is hard. It gets the warm start, and a gate's question comes first.
HARD = 2e7


@dataclass
class TreeSolver:
    """Holds what the rows of one forest share.

    Args:
        forest: The model's trees.
    """

    forest: Forest
    _encodings: dict[tuple[int, ...], Encoding] = field(default_factory=dict)
    _gains: dict[bytes, LeafGains] = field(default_factory=dict)

    def solve(self, task: Task) -> Finding:
        """A linear rule joins the search only once an optimum breaks it, as most never do."""
        rules: dict[int, tuple[np.ndarray, float]] = {}
        finding = Finding(0.0)
        while True:
            finding = _Rounds(self, task, list(rules.values()), finding.bound).run()
            if finding.optimum is None or task.is_tight(finding.bound) or task.is_over():
                return finding
            violated = task.get_violated_clauses(finding.optimum)
            if not (new := countable_rules(task, violated - set(rules))):
                return finding
            rules |= new

    def reduced_box(self, task: Task) -> tuple[np.ndarray, np.ndarray]:
        """Bounds on each column that hold for every row that beats the oracle's."""
        return _Rounds(self, task, [], 0.0).reduced_box()

    def encoding(self, task: Task) -> Encoding:
        schema, region = task.problem.schema, task.oracle.region
        columns = (dependent.column for dependent in schema.dependents)
        off_formula = tuple(
            j
            for j, computed in zip(columns, region.baseline, strict=True)
            if not abs(computed - region.origin[j])
            <= schema.grid.steps[j] / 2 + 1e-9 * schema.features[j].span
        )
        if off_formula not in self._encodings:
            self._encodings[off_formula] = encode(self.forest, schema, off_formula)
        return self._encodings[off_formula]

    def gains(self, way: Way) -> LeafGains:
        weights = np.array([own for own, _ in way])
        if (key := weights.tobytes()) not in self._gains:
            self._gains[key] = LeafGains.of(self.forest, weights)
        return self._gains[key]


class _Rounds:
    """One row's rounds under a fixed set of linear rules. Costs are distances to the power."""

    def __init__(
        self, solver: TreeSolver, task: Task, rules: list[tuple[np.ndarray, float]], bound: float
    ) -> None:
        self.task, self.bound = task, bound
        oracle, encoding = task.oracle, solver.encoding(task)
        self.power = task.power
        self.poll = PythonHook(self._poll)
        queries = Queries.empty(len(oracle.best), encoding.most_values, oracle.channel.queries.cuts)
        scratch = Scratch(
            region=oracle.region,
            channel=oracle.channel.replace(queries=queries),
            broken=np.empty(len(queries.buffer), bool),
            follow=set_dependents.address if len(encoding.tied) else 0,
        )
        slopes = np.reshape([slopes for slopes, _ in rules], (len(rules), len(oracle.best)))
        states = States.of(encoding, scratch, task.metric, task.bounds, task.may_blank, slopes)
        self.goals = _nearest_first(solver, task)
        self.search = Search(
            states=states,
            criterion=oracle.criterion,
            index=oracle.index,
            gains=self.goals[0][0],
            base=self.goals[0][1],
            additive=task.metric.power < np.inf,
            limits=np.array([0.0, task.max_edits, *(limit for _, limit in rules)]),
            improvement=(1 - GAP) ** self.power,
            decrement=1 - 1e-6 if task.is_count else 1e-300,
            best=oracle.best.copy(),
            choice=states.home.copy(),
            survivors=np.zeros(0, bool),
            judge=keep_if_better.address,
            poll=self.poll.address,
        )

    def run(self) -> Finding:
        task, search = self.task, self.search
        costs = search.states.usage[COST, : search.states.start[-1]]
        costs = np.where(costs < np.inf, costs, 0.0)
        top = np.maximum.reduceat(costs, search.states.start[:-1]).sum() * 1.001 + 1e-9
        ceiling = max(_first_ceiling(costs), (1.05 * self.bound) ** self.power)
        while not self._should_stop():
            if search.work > HARD:
                task.find_evasion()
            known = self._below_oracle()
            ceiling = min(known if known < 1.05**self.power * ceiling else ceiling, top)
            if task.within is not None and not task.is_decided(self.bound):
                # The resulting bound has to lie strictly above the widened `within`.
                asked = widen_epsilon(widen_epsilon(task.within)) ** self.power + 1e-12
                asked = min(known, top, asked)
                ceiling = asked if search.work > HARD else min(ceiling, asked)
            before = search.work
            finished = self._explore(ceiling)
            optimum = search.best if search.best_cost < np.inf else None
            if optimum is not None:
                task.oracle.ask(optimum)
            if finished:
                searched = search.limits[COST]
                self.bound = max(
                    self.bound, np.inf if searched >= top else self._distance(searched)
                )
            if optimum is not None or not finished or ceiling >= min(known, top):
                return Finding(self.bound, optimum)
            growth = next(factor for work, factor in GROWTH.items() if search.work - before <= work)
            one_more = task.is_count and self.bound < 8
            ceiling = self.bound + 1e-6 if one_more else ceiling * growth**self.power
        return Finding(self.bound)

    def reduced_box(self) -> tuple[np.ndarray, np.ndarray]:
        search, states, encoding = self.search, self.search.states, self.search.states.encoding
        low, high = (bounds.copy() for bounds in self.task.bounds)
        search.survivors = np.zeros(states.start[-1], bool)
        if self.task.oracle.distance == np.inf or not self._explore(self._below_oracle()):
            return low, high
        for v in np.flatnonzero(encoding.ordered):
            own, j = slice(*states.start[v : v + 2]), encoding.columns[encoding.column_start[v]]
            values, origin = states.value[own], states.value[states.home[v]]
            # A state stands for all values out to the next state's, so the box ends there.
            kept = np.append(values[search.survivors[own] & ~np.isnan(values)], origin)
            low[j] = values[values < kept.min()].max(initial=low[j])
            high[j] = values[values > kept.max()].min(initial=high[j])
        return low, high

    def _explore(self, ceiling: float) -> bool:
        search = self.search
        search.limits[COST] = ceiling
        for search.gains, search.base, search.scale in self.goals:
            explore(search)
        return not search.stopped

    def _below_oracle(self) -> float:
        """The highest cost that improves on the oracle's row."""
        cost = self.task.oracle.distance**self.power
        return min(cost * self.search.improvement, cost - self.search.decrement)

    def _distance(self, cost: float) -> float:
        """The lower bound on the distance, once no row costs this much or less."""
        return float(
            np.floor(cost) + 1 if self.task.is_count else max(cost, 0.0) ** (1 / self.power)
        )

    def _should_stop(self) -> bool:
        task, search = self.task, self.search
        distance = search.best_cost ** (1 / self.power)
        evades = task.within is not None and bool(is_within(distance, task.within))
        is_enough = search.work > HARD and (evades or task.is_decided(self.bound))
        return task.is_over() or task.is_beyond(self.bound) or is_enough

    def _poll(self, *_: int) -> None:
        self.search.stopped = self._should_stop()


def _nearest_first(solver: TreeSolver, task: Task) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """Per way to fool the model: its gains, its base, and how far its margins have to move."""
    leaves = 2 + solver.forest.leaves(task.oracle.region.origin[None], n_jobs=1)[0]
    goals = []
    for way in task.ways:
        own = solver.gains(way)
        base = own.base(way)
        shortfall = max(0.0, -(base + own.gains[leaves].sum(axis=0)).min())
        goals.append((own.gains, base, 2 * shortfall + 0.05 * own.typical))
    return sorted(goals, key=lambda goal: goal[2])


def _first_ceiling(costs: np.ndarray) -> float:
    """One that leaves only the cheapest few states open, in whatever unit the costs are."""
    positive = costs[costs > 0]
    rank = min(len(positive) // 8, 20)
    return float(np.partition(positive, rank)[rank]) if len(positive) else np.inf
