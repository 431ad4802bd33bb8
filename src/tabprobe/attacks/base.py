"""What every attack has."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from types import NoneType
from typing import Any, ClassVar, get_args

import numpy as np

from tabprobe.base.errors import InputError, listed
from tabprobe.base.presets import DefaultBudget, make, names
from tabprobe.base.settings import PositiveInt, get_base_type, validate_fields
from tabprobe.models.backends.readout import Readout
from tabprobe.models.model import Traits
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.problem import Problem
from tabprobe.oracle.scores import showing_scores
from tabprobe.runner.records import Search
from tabprobe.schema.distance import NORM_NAMES

DEFAULT_BUDGET = DefaultBudget(10_000)
SCORES_NEED = "scores, such as probabilities, and the model gives only labels"


@dataclass(frozen=True)
class Plan:
    """A search that `Attack.plan` may return to report on its preparation as well.

    Args:
        search: Attacks one row.
        metrics: Figures for the result, such as the time spent on training a surrogate.
        readout: How the search sees scores, if it does. `Attack.prepare` sets this.
    """

    search: Search
    metrics: Mapping[str, float]
    readout: Readout | None = None

    def __call__(self, oracle: Oracle) -> Mapping[str, Any] | None:
        if not self.readout and not oracle.channel.queries.scored:
            return self.search(oracle)
        with showing_scores(oracle, self.readout):
            return self.search(oracle)


@dataclass(frozen=True, kw_only=True)
class Attack:
    """An attack's hyperparameters and its search.

    Write `search`, or `plan` to do work that all rows share. Set `norms`, or write `unmet_need`, to
    refuse what the attack cannot do. Set `scores`, on the class or as a field, to be given
    `oracle.scores` and `oracle.margins`.

    Args:
        budget: Queries per row, when the caller gives none.
    """

    budget: PositiveInt = DEFAULT_BUDGET
    norms: ClassVar[tuple[str, ...]] = tuple(NORM_NAMES)
    scores = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if type(vars(cls).get("budget")) is int:
            cls.budget = DefaultBudget(cls.budget)

    def __post_init__(self) -> None:
        validate_fields(self, "attack")

    @cached_property
    def numbers(self) -> np.record:
        """The hyperparameters that are numbers, as attributes that compiled code can read."""
        kinds = [
            (field.name, get_base_type(field.type))
            for field in fields(self)
            if get_base_type(field.type) in (int, float) and NoneType not in get_args(field.type)
        ]
        return np.rec.array([tuple(getattr(self, name) for name, _ in kinds)], kinds)[0]

    def search(self, oracle: Oracle) -> dict[str, Any] | None:
        """Attack one row. The oracle keeps the best row; a returned dict adds result columns."""
        raise NotImplementedError(f"{type(self).__name__} needs a `search` or a `plan` method")

    def plan(self, problem: Problem) -> Search:
        """Prepare for all the rows of a problem, and give the function that attacks one."""
        return self.search

    def prepare(self, problem: Problem) -> Plan:
        """`plan`, with scores shown or hidden as declared. Run another attack through this."""
        if self.scores:
            self.check(problem.model.traits, problem.norm)
        search = self.plan(problem)
        metrics = search.metrics if isinstance(search, Plan) else {}
        return Plan(search, metrics, problem.readout if self.scores else None)

    def offered_scores(self, offered: bool) -> Attack:
        """The attack in its score mode, if scores are `offered` and it has such a setting."""
        has_setting = any(own.name == "scores" for own in fields(self))
        changes: dict[str, Any] = {"scores": True}
        return replace(self, **changes) if offered and has_setting else self

    def unmet_need(self, model: Traits) -> str | None:
        """What the attack needs and the model lacks."""
        return None

    def compile_ahead(self, model: Traits, norm: str) -> None:
        """Have a spare core start on the compiled code that the attack will need for this model."""

    def for_gate(self, distance: float | None) -> Attack:
        """The attack to run when what matters is whether an evasion exists within `distance`.

        A gate that judges several sizes gives None.
        """
        return self

    def up_to(self, distance: float) -> Attack:
        """The attack to run again when nothing at all is asked about edits beyond `distance`."""
        return self

    def searches_within(self, problem: Problem) -> float:
        """The largest edit that the attack looks for. No robust accuracy is reported beyond it."""
        return np.inf

    def fits(self, model: Traits, norm: str) -> bool:
        """Whether the attack can run on such a model under this norm."""
        return norm in self.norms and self._need(model) is None

    def check(self, model: Traits, norm: str) -> None:
        """Raise an InputError that names the alternatives, unless the attack `fits`."""
        if not self.fits(model, norm):
            need = self._need(model) or f"norm {' or '.join(self.norms)}"
            fitting = [name for name in names("attack") if make("attack", name).fits(model, norm)]
            raise InputError(
                f"the {type(self).__name__} attack needs {need}; these fit here: {listed(fitting)}"
            )

    def _need(self, model: Traits) -> str | None:
        lacks_scores = self.scores and model.labels_only
        return self.unmet_need(model) or (SCORES_NEED if lacks_scores else None)


@dataclass(frozen=True, kw_only=True)
class StartingFrom(Attack):
    """Another attack, after asking about a row that is already known for some originals.

    Args:
        rows: The known rows, by the position of their original.
        then: The attack that goes on from there.
    """

    rows: dict[int, np.ndarray]
    then: Attack

    def searches_within(self, problem: Problem) -> float:
        return self.then.searches_within(problem)

    def plan(self, problem: Problem) -> Search:
        go_on = self.then.prepare(problem)

        def search(oracle: Oracle) -> Mapping[str, Any] | None:
            if oracle.index in self.rows:
                oracle.ask(self.rows[oracle.index])
            return go_on(oracle)

        return search


def unmet_by_gradients(model: Traits) -> str | None:
    """The `unmet_need` of an attack that follows a network's gradients."""
    if model.relative:
        return "a goal that is the same for every row, not a `change`"
    return None if model.network else "the gradients of a torch network"


def as_attack(attack: str | dict[str, Any] | Attack) -> Attack:
    """From an object, a name, or a mapping with a `name` and settings to change."""
    if isinstance(attack, str):
        return make("attack", attack)
    if isinstance(attack, dict):
        settings = dict(attack)
        return make("attack", settings.pop("name", None), **settings)
    if not isinstance(attack, Attack):
        raise InputError(f"`attack` must be a name or an Attack, not {type(attack).__name__}")
    return attack
