"""Rules, formulas and one-hot groups as linear constraints on the moves.

Whatever is not linear is left out. That only admits more rows, so lower bounds stay sound.
"""

from dataclasses import dataclass, field

import numpy as np

from tabprobe.attacks.exact.milp.box import Box
from tabprobe.attacks.exact.milp.linear import Linear, NotLinear, difference
from tabprobe.attacks.exact.milp.moves import Moves
from tabprobe.attacks.exact.milp.program import Terms
from tabprobe.schema.expressions import ZERO, Expression
from tabprobe.schema.operators import CONDITIONS

ALWAYS = -1
"""In the place of a switch."""


@dataclass
class RuleEncoder:
    moves: Moves
    margin: float
    """Extra room to leave, as a share of each side's reach, against the solver's rounding."""
    relaxed: set[str] = field(default_factory=set)

    @property
    def box(self) -> Box:
        return self.moves.box

    def group(self, group: tuple[int, ...], may_be_empty: bool) -> None:
        origin = self.box.origin
        flips = {j: 1 - origin[j] for j in group if self.box.allows(j, 1 - origin[j])}
        terms = {self.moves.reaches(j, value): 2 * value - 1 for j, value in flips.items()}
        is_set = float(origin[list(group)].any())
        self.moves.milp.require(terms, -is_set * may_be_empty, 1 - is_set)

    def rule(self, name: str, condition: Expression) -> None:
        self._require(name, condition, True, ALWAYS)

    def formula(self, name: str, column: int, formula: Expression) -> None:
        box, size = self.box, abs(self.box.origin[column])
        if not box.has_room(column) and not box.toggles(column) and box.starts_blank[column]:
            return
        if box.starts_blank[[column, *formula.columns]].any():
            self.relaxed.add(name)
            return
        # The result is blank exactly where an input is, and otherwise follows the formula.
        blanks = [self.moves.toggle(j) for j in formula.columns if box.toggles(j)]
        switch = ALWAYS
        if blanks or box.toggles(column):
            own, switch = self.moves.toggle(column), self.moves.milp.variable(whole=True)
            self.moves.milp.require({own: 1, switch: 1}, 1, 1)
            self._demand(dict.fromkeys(blanks, -1.0) | {own: 1.0}, 0.0, ALWAYS)
            for blank in blanks:
                self._demand({blank: 1.0, own: -1.0}, 0.0, ALWAYS)
        try:
            gap = difference(formula, Expression("column", column), box)
        except NotLinear:
            self.relaxed.add(name)
            return
        if np.isnan(gap.value):
            return
        # The stored value is rounded, and the original may itself be off.
        step = box.schema.grid.steps[column]
        exact = step == 1 and gap.is_whole(box)
        largest = max(size, *np.abs([box.low[column], box.high[column]]))
        rounding = 0.0 if exact else step / 2 + 1e-7 * largest * box.schema.grid.is_float32[column]
        if abs(gap.value) > rounding + 1e-9 * size:
            self.relaxed.add(name)
        for side in (gap, -gap):  # either way, no further off than the original is
            self._at_most_zero(Linear(side.slopes, min(0.0, side.value - rounding)), switch, 0.0)

    def _require(self, name: str, condition: Expression, wanted: bool, switch: int) -> None:
        """Where the binary `switch` is on, `condition` must come out as `wanted`."""
        kind, operands = condition.operator, condition.operands
        moving = [j for j in condition.columns if self.box.has_room(j) or self.box.toggles(j)]
        if not moving:
            if bool(condition.evaluate(self.box.task.oracle.region.origin[None])[0]) != wanted:
                self._forbid(switch)
        elif len(moving) == 1 and self.box.schema.features[moving[0]].levels is not None:
            self._require_of_levels(condition, moving[0], wanted, switch)
        elif condition.is_negation:
            self._require(name, operands[0], not wanted, switch)
        elif kind in ("and", "or"):
            switches = [switch, switch] if (kind == "and") == wanted else self._either(switch)
            for operand, own in zip(operands, switches, strict=True):
                self._require(name, operand, wanted, own)
        elif kind not in CONDITIONS:  # a number stands for "is not zero"
            self._require(name, Expression("==", operands=(condition, ZERO)), not wanted, switch)
        else:
            try:
                gap = difference(operands[0], operands[1], self.box)
                self._compare(kind, gap, wanted, self._unless_blank(condition, wanted, switch))
            except NotLinear:
                self.relaxed.add(name)

    def _require_of_levels(
        self, condition: Expression, column: int, wanted: bool, switch: int
    ) -> None:
        """A condition on one coded column is a choice among its levels."""
        box, moves = self.box, self.moves
        levels = np.flatnonzero(np.isfinite(box.level_costs(column))).astype(float)
        rows = np.tile(box.task.oracle.region.origin, (len(levels) + 2, 1))
        rows[:, column] = [*levels, box.origin[column], np.nan]
        *fails, at_origin, if_blank = ((condition.evaluate(rows) != 0) != wanted).astype(float)
        terms = {
            moves.reaches(column, level): own - at_origin
            for level, own in zip(levels, fails, strict=True)
        }
        at_first, toggled = (
            (if_blank, at_origin) if box.starts_blank[column] else (at_origin, if_blank)
        )
        self._demand(terms | {moves.toggle(column): toggled - at_first}, -at_first, switch)

    def _unless_blank(self, comparison: Expression, wanted: bool, switch: int) -> int:
        """A blank makes a comparison false. Gives the switch for the comparison of values."""
        box, moves = self.box, self.moves
        columns = [j for j in comparison.columns if box.toggles(j) or box.starts_blank[j]]
        if not columns:
            return switch
        # The number of blank cells is `at_first` plus these terms.
        blanks = {moves.toggle(j): -1.0 if box.starts_blank[j] else 1.0 for j in columns}
        at_first = float(box.starts_blank[columns].sum())
        if wanted:
            self._demand(blanks, -at_first, switch)
            return switch
        by_values = moves.milp.variable(whole=True)
        terms = {variable: -sign for variable, sign in blanks.items()} | {by_values: -1.0}
        self._demand(terms, at_first - 1, switch)
        return by_values

    def _compare(self, kind: str, gap: Linear, wanted: bool, switch: int) -> None:
        if np.isnan(gap.value):  # every comparison with a missing cell is false
            if wanted:
                self._forbid(switch)
        elif kind not in ("==", "!="):
            self._bound(gap if wanted else -gap, (kind == "<") == wanted, switch, self.margin)
        else:
            equal = wanted == (kind == "==")
            switches = [switch, switch] if equal else self._either(switch)
            for side, own in zip((gap, -gap), switches, strict=True):
                self._bound(side, not equal, own, 0.0 if equal else self.margin)

    def _bound(self, gap: Linear, strict: bool, switch: int, margin: float) -> None:
        """Where `switch` is on, `gap` must be below zero, or at it unless `strict`."""
        holds = gap.value < 0 or (gap.value == 0 and not strict)
        if len(gap.slopes) == 1 and self.box.schema.features[min(gap.slopes)].levels is None:
            self._demand(self._crossing(gap, strict, holds), 0.0 if holds else -1.0, switch)
        elif gap.slopes:
            value = gap.value + gap.get_resolution(self.box) if strict else gap.value
            margin = 0.0 if gap.is_whole(self.box) else margin
            self._at_most_zero(Linear(gap.slopes, value), switch, margin)
        elif not holds:
            self._forbid(switch)

    def _crossing(self, gap: Linear, strict: bool, holds: bool) -> Terms:
        """A test on one column is like a split: the move that reverses it."""
        ((j, slope),) = gap.slopes.items()
        box, side, columns = self.box, np.sign(slope), np.array([j])
        # The division is off by a few bits, so the last value up to the limit is evaluated.
        grid, origin = box.schema.grid, box.decimal_origin[j]
        limit = side * np.array([origin - gap.value / slope])
        last = grid.floor_decimal(columns, limit, 1e-13 * (abs(limit) + abs(origin)))
        row = box.origin.copy()
        row[j] = side * last[0]
        if gap.at(row) > 0 or (gap.at(row) == 0 and strict):
            last = grid.last_at_or_below(columns, np.nextafter(last, -np.inf))
        value = side * (box.schema.grid.first_above(columns, last) if holds else last)[0]
        if value == box.origin[j] or not box.allows(j, value):
            return {}
        return {self.moves.reaches(j, value): 1.0 if holds else -1.0}

    def _at_most_zero(self, gap: Linear, switch: int, margin: float) -> None:
        ends = [[slope * end for end in self.box.shift_range(j)] for j, slope in gap.slopes.items()]
        reach = sum(max(map(abs, pair)) for pair in ends) or 1.0
        terms = {}
        for j, slope in gap.slopes.items():
            variable, unit = self.moves.shift(j)
            terms[variable] = slope * unit / reach
        self._demand(terms, -gap.value / reach - margin, switch, most=sum(map(max, ends)) / reach)

    def _forbid(self, switch: int) -> None:
        self._demand({}, -1.0, switch)

    def _demand(self, terms: Terms, limit: float, switch: int, most: float | None = None) -> None:
        """Where `switch` is on, the terms, which never pass `most`, must not pass `limit`."""
        if switch != ALWAYS:
            most = sum(max(weight, 0) for weight in terms.values()) if most is None else most
            room = max(0.0, most - limit)
            terms, limit = terms | {switch: room}, limit + room
        self.moves.milp.require(terms, high=limit)

    def _either(self, switch: int) -> list[int]:
        options = list(self.moves.milp.variables(2, whole=True))
        self._demand(dict.fromkeys(options, -1.0), -1.0, switch)
        return options
