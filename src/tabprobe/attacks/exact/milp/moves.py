"""A row's possible edits as variables, and what they cost.

A number gets a chain of binary variables on each side of its original: one for each value worth
moving to, and each implying the one before. A coded column gets one for each other level. One
more says whether the cell is blanked or, if it starts blank, filled.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from tabprobe.attacks.exact.milp.box import TIE_BREAK, Box
from tabprobe.attacks.exact.milp.program import Milp, Terms

FIRST_TANGENTS = np.linspace(0, 1, 9)[1:]
# A column with more steps within reach counts as continuous, which only admits more rows.
MAX_STEPS = 20_000


@dataclass
class Moves:
    """The variables that the model and the rules have asked for so far.

    Args:
        milp: The program that they belong to.
        box: What is within reach.
        reached: Per column and value, whether it moves at least that far, or to that level.
        shifts: For columns in arithmetic, the signed change.
        toggles: Whether a column is blanked, or filled.
        charges: For columns with a shift, their cost.
        objective: The cost of the whole edit.
    """

    milp: Milp
    box: Box
    reached: dict[int, dict[float, int]] = field(default_factory=lambda: defaultdict(dict))
    shifts: dict[int, int] = field(default_factory=dict)
    toggles: dict[int, int] = field(default_factory=dict)
    charges: dict[int, int] = field(default_factory=dict)
    objective: Terms = field(default_factory=dict)

    def reaches(self, column: int, value: float) -> int:
        if value not in self.reached[column]:
            self.reached[column][value] = self.milp.variable(whole=True)
        return self.reached[column][value]

    def toggle(self, column: int) -> int:
        if column not in self.toggles:
            self.toggles[column] = self.milp.variable(high=self.box.toggles(column), whole=True)
        return self.toggles[column]

    def shift(self, column: int) -> tuple[int, float]:
        """A variable, and the factor that makes it the column's change in its own units."""
        low, high = self.box.shift_range(column)
        unit = max(-low, high) or 1.0  # So the solver's tolerances mean the same in any unit.
        if column not in self.shifts:
            self.shifts[column] = self.milp.variable(low / unit, high / unit)
            self._keep_on_steps(column, unit)
        return self.shifts[column], unit

    def _keep_on_steps(self, column: int, unit: float) -> None:
        grid, origin = self.box.schema.grid, self.box.origin[column]
        step = grid.steps[column]
        if not step or unit > MAX_STEPS * step:
            return
        most = np.ceil(unit / step) + 1
        count = self.milp.variable(-most, most, whole=True)
        terms = {self.shifts[column]: unit / step, count: -1.0}
        nearest = grid.nearest(np.array([column]), np.array([origin]))[0]
        if offset := self.box.get_shift(column, nearest):
            moved = self.milp.variable(whole=True)  # The original itself lies between two steps.
            terms[moved] = -offset / step
            for side in (1, -1):
                self.milp.require({count: side, moved: -most}, high=0)
        self.milp.require(terms, 0, 0)

    def finish(self) -> None:
        """Once all moves are known: order them, price them, and set the objective."""
        box, worst = self.box, self.milp.variable(high=np.inf)
        self.objective = {worst: 1.0}
        edits: Terms = {}
        columns = sorted({*self.reached, *self.shifts, *self.toggles})
        for column in columns:
            moved = self.milp.variable(whole=True)
            if box.schema.features[column].levels is not None:
                cost = self._price_levels(column, moved)
            else:
                cost = self._price_chains(column, moved, len(columns))
            if column in self.shifts:
                cost = self._price_shift(column, moved, cost)
            edited = {moved: 1.0}
            if box.starts_blank[column]:  # Filling costs the same whatever the value.
                self.milp.require({moved: 1, self.toggle(column): -1}, high=0)
                cost, edited = {}, {}
            elif column in self.toggles:
                self.milp.require({moved: 1, self.toggles[column]: 1}, high=1)
            if column in self.toggles and box.toggles(column):
                cost[self.toggles[column]] = box.toggle_costs[column]
                edited[self.toggles[column]] = 1
            edits |= edited if box.schema.free[column] else {}
            if box.task.metric.power == np.inf:
                self.milp.require(cost | {worst: -1.0}, high=0)
            else:
                self.objective |= cost
        self.milp.require(edits, high=box.task.max_edits)
        self.milp.minimise(self.objective)

    def _price_levels(self, column: int, moved: int) -> Terms:
        levels, costs = self.reached[column], self.box.level_costs(column)
        if column in self.shifts:  # Ordered levels count by their rank in arithmetic.
            variable, unit = self.shift(column)
            for level in np.flatnonzero(np.isfinite(costs)):
                self.reaches(column, float(level))
            ranks = {own: level - self.box.origin[column] for level, own in levels.items()}
            self.milp.require(ranks | {variable: -unit}, 0, 0)
        self.milp.require(dict.fromkeys(levels.values(), 1.0) | {moved: -1}, high=0)
        return {variable: costs[int(level)] for level, variable in levels.items()}

    def _price_chains(self, column: int, moved: int, columns: int) -> Terms:
        box, origin, reached = self.box, self.box.origin[column], self.reached[column]
        up = sorted(value for value in reached if value > origin)
        down = sorted((value for value in reached if value < origin), reverse=True)
        chains = [chain for chain in (up, down) if chain]
        self.milp.require({reached[chain[0]]: 1.0 for chain in chains} | {moved: -1}, high=0)
        terms: Terms = {}
        for chain in chains:
            for near, far in pairwise(chain):
                self.milp.require({reached[far]: 1, reached[near]: -1}, high=0)
            costs = box.cost(np.full(len(chain), column), np.array(chain))
            if box.task.is_count:
                far_out = np.abs(np.array(chain) - origin) / (box.high - box.low)[column]
                costs += TIE_BREAK / columns * far_out
            terms |= zip(
                (reached[value] for value in chain), np.diff(costs, prepend=0), strict=True
            )
        if column in self.shifts:
            self._tie_shift(column, up, down)
        return terms

    def _tie_shift(self, column: int, up: list[float], down: list[float]) -> None:
        """Keep the shift between the last value that is reached and the first that is not."""
        reached = self.reached[column]
        (variable, unit), (low, high) = self.shift(column), self.box.shift_range(column)
        for side, chain, ahead, behind in ((1, up, high, -low), (-1, down, -low, high)):
            for value in chain:
                gap = side * self.box.get_shift(column, value)
                if_reached = {variable: side, reached[value]: -(gap + behind) / unit}
                self.milp.require(if_reached, low=-behind / unit)
                before = max(0.0, gap - self.box.schema.grid.steps[column])
                unless_reached = {variable: side, reached[value]: -(ahead - before) / unit}
                self.milp.require(unless_reached, high=before / unit)

    def _price_shift(self, column: int, moved: int, chain_cost: Terms) -> Terms:
        box, (variable, unit) = self.box, self.shift(column)
        extremes = list(filter(None, box.shift_range(column)))
        for extreme in extremes:
            self.milp.require({variable: np.sign(extreme), moved: -abs(extreme) / unit}, high=0)
        if box.starts_blank[column]:
            return {}
        charge = self.charges[column] = self.milp.variable(high=np.inf)
        self.milp.require(chain_cost | {charge: -1.0}, high=0)
        fee = box.task.metric.fee[column] / box.scale
        for extreme in extremes:
            if box.task.power == 1:
                slope = np.sign(extreme) * self._rate(column, extreme) * unit
                self.milp.require({variable: slope, moved: fee, charge: -1}, high=0)
            for share in FIRST_TANGENTS if box.task.power == 2 else ():
                self._add_tangent(column, share * extreme)
        return {charge: 1.0}

    def _rate(self, column: int, shift: float) -> float:
        metric = self.box.task.metric
        return (metric.up if shift > 0 else metric.down)[column] / self.box.scale

    def _add_tangent(self, column: int, shift: float) -> None:
        """Bound a squared cost from below by the line that touches it at `shift`."""
        (variable, unit), rate = self.shift(column), self._rate(column, shift)
        slope, offset = 2 * shift * rate**2, (shift * rate) ** 2
        self.milp.require({variable: slope * unit, self.charges[column]: -1}, high=offset)

    def refine(self, solution: np.ndarray) -> bool:
        """Add tangents where `solution` is charged less than it costs. True if there were any."""
        refined = False
        for column, charge in self.charges.items() if self.box.task.power == 2 else ():
            shift = self._shift_in(column, solution)
            if (shift * self._rate(column, shift)) ** 2 - solution[charge] > 1e-5:
                self._add_tangent(column, shift)
                refined = True
        return refined

    def _shift_in(self, column: int, solution: np.ndarray) -> float:
        variable, unit = self.shift(column)
        return solution[variable] * unit

    def row(self, solution: np.ndarray) -> np.ndarray:
        row, blank = self.box.origin.copy(), self.box.starts_blank.copy()
        for column in {*self.reached, *self.shifts}:
            row[column] = self._value(column, solution)
        for column, variable in self.toggles.items():
            blank[column] ^= solution[variable] > 0.5
        return np.where(blank, np.nan, row)

    def _value(self, column: int, solution: np.ndarray) -> float:
        origin, reached = self.box.origin[column], self.reached[column]
        taken = [value for value, variable in reached.items() if solution[variable] > 0.5]
        farthest = max(taken, key=lambda value: abs(value - origin), default=origin)
        coded = self.box.schema.features[column].levels is not None
        if coded or column not in self.shifts or abs(solution[self.shifts[column]]) <= 1e-7:
            return farthest
        # A column moves to meet a rule, so it is rounded on outwards, but never over a split.
        shift, columns = self._shift_in(column, solution), np.array([column])
        side, grid = np.sign(shift), self.box.schema.grid
        limit = side * self.box.decimal_origin[column] + abs(shift) - 1e-3 * grid.steps[column]
        value = grid.ceil_decimal(columns, np.array([limit]))[0]
        beyond = [side * v for v in reached if v not in taken and side * (v - origin) > 0]
        before_split = np.nextafter([min(beyond, default=1e30)], -np.inf)
        value = min(value, grid.last_at_or_below(columns, before_split)[0])
        return side * max(value, side * farthest)
