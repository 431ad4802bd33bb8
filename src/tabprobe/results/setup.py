"""What was run, as the report and `run.json` name it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields

import numpy as np
import pandas as pd

from tabprobe.attacks.auto import Auto
from tabprobe.attacks.base import Attack
from tabprobe.attacks.default import Default
from tabprobe.base.presets import names, preset
from tabprobe.base.statistics import evenly_spread
from tabprobe.defenses.base import Defense
from tabprobe.oracle.learned import Learner
from tabprobe.oracle.problem import Problem
from tabprobe.runner.digests import digests
from tabprobe.schema.criterion import ANY_CLASS

DIGESTED_CELLS = 100_000


@dataclass(frozen=True)
class Setup:
    """The parts of an evaluation, by name.

    Args:
        labels: A name for the `dataset`, the `model`, the `attack` and the `defense`.
        seed: The run's seed.
        hardened: Whether a defence trained the model again.
        budget: Queries per row, or None where an older run does not tell.
        attack: The `name` and settings of the attack that ran, as text.
        source: The only class that was attacked, if there is one.
        target: The class to reach, if there is one.
        settings: All else that shaped the run. Runs are pooled only if these agree.
        class_names: What the report calls the labels, by their text, where not the same.
        learner: The settings of the models behind `learned` columns as text, if there are any.
    """

    labels: dict[str, str] = field(default_factory=dict)
    seed: int = 0
    hardened: bool = False
    budget: int | None = None
    attack: dict[str, str] = field(default_factory=dict)
    source: str | None = None
    target: str | None = None
    settings: dict[str, str] = field(default_factory=dict)
    class_names: dict[str, str] = field(default_factory=dict)
    learner: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        given: object,
        attack: Attack,
        defense: Defense,
        problem: Problem,
        source: object,
        reference: pd.DataFrame,
        learner: Learner,
    ) -> Setup:
        """For a call of `evaluate`, in which the table has no name.

        Args:
            given: The model as the user gave it.
            attack: The attack.
            defense: The defence.
            problem: That of all test rows.
            source: The `source` setting.
            reference: The reference rows.
            learner: What fits the `learned` columns.
        """
        model, target = problem.model, problem.criterion.targets[0]
        labels = {
            "dataset": "table",
            "model": getattr(given, "__name__", type(given).__name__),
            "attack": _config_name("attack", attack),
            "defense": _config_name("defense", defense),
        }
        if isinstance(attack, Default):
            attack = attack.chosen(defense.traits(model.traits), problem.norm)
        count = max(1, DIGESTED_CELLS // reference.shape[1])
        some = reference.iloc[evenly_spread(np.arange(len(reference)), count)]
        parts = {
            "dataset.rows": evenly_spread(problem.originals, count),
            "dataset.reference": model.schema.encode(some, unknown_as_missing=True),
            "model.answers": (*model.identity, model.classifier.on_sample),
            "defense.settings": defense,
        }
        has_learned = any(feature.learned for feature in model.schema.features)
        return cls(
            labels,
            int(problem.seed),
            defense.retrains,
            problem.budget,
            attack_settings(attack),
            source=None if source is None else str(model.classes[model.position(source)]),
            target=None if target == ANY_CLASS else str(model.classes[target]),
            settings=digests(parts),
            learner={k: _text(value) for k, value in vars(learner).items()} if has_learned else {},
        )

    @property
    def title(self) -> str:
        """The names on one line."""
        return " / ".join(name for name in self.labels.values() if name != "none")


def _config_name(group: str, part: object) -> str:
    """The name that the command line has for a part, or else that of its class."""
    kind = type(part)
    target = f"{kind.__module__}.{kind.__name__}"
    built_in = (name for name in names(group) if preset(group, name).get("_target_") == target)
    return next(built_in, kind.__name__)


def attack_settings(attack: Attack) -> dict[str, str]:
    """An attack's `name` and settings as text, with those of its parts under dotted keys.

    Its `budget` is left out, since the run's own takes its place.
    """
    return dict(_flattened(attack, ""))


def _flattened(attack: Attack, prefix: str) -> Iterator[tuple[str, str]]:
    yield f"{prefix}name", _config_name("attack", attack)
    for name in (own.name for own in fields(attack) if own.name != "budget"):
        value = getattr(attack, name)
        if isinstance(value, Attack):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(attack, Auto) and name == "members":
            yield prefix + name, ", ".join(title for title, _ in value)
            for number, (_, member) in enumerate(value, 1):
                yield f"{prefix}{name}.{number}.budget", str(member.budget)
                yield from _flattened(member, f"{prefix}{name}.{number}.")
        elif isinstance(value, Mapping):
            yield from ((f"{prefix}{name}.{key}", _text(own)) for key, own in value.items())
        else:
            yield prefix + name, _text(value)


def _text(value: object) -> str:
    """The same in every process, which an object's address is not."""
    return re.sub(r" at 0x\w+", "", str(value))
