"""What every detector has."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import InstanceOf

from tabprobe.base.errors import InputError
from tabprobe.base.presets import build, preset
from tabprobe.base.settings import Fraction, validate_fields, validate_setting
from tabprobe.detectors.reference import Reference
from tabprobe.models.model import Model, Traits

Scorer = Callable[[Model, np.ndarray], np.ndarray]
"""Gives encoded rows a score each; higher is stranger. It is stored, so it holds no model."""


@dataclass(frozen=True, kw_only=True)
class Detector:
    """The constructor holds hyperparameters. Write `fit`.

    Args:
        pooled: Whether to fit one detector on all rows, in place of one per predicted class.
        false_positive_rate: The rate to calibrate to, unless an autoencoder in the run sets it.
    """

    pooled: bool = False
    false_positive_rate: Fraction = 0.05

    def __post_init__(self) -> None:
        validate_fields(self, "detector")

    @property
    def may_ask(self) -> bool:
        """Whether it may send a function rows of its own. A user's detector is assumed to."""
        return not type(self).__module__.startswith("tabprobe.")

    def prepared(self, reference: Reference) -> Detector:
        """The detector to fit to each class, given the benign rows of all classes."""
        return self

    def fit(self, model: Model, rows: np.ndarray, label: int, seed: int) -> Scorer:
        """Learn what is usual for one class.

        Args:
            model: The model that is watched.
            rows: Encoded benign rows that the model puts in the class.
            label: The position of the class.
            seed: For any random draws.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a `fit` method")

    def own_threshold(self, scores: np.ndarray) -> float | None:
        """The threshold for these held-out benign scores, if the detector has its own rule."""
        return None

    def affordable_rows(self, model: Model) -> float:
        """How many benign rows to calibrate on, and to test on, where scoring is slow."""
        return np.inf

    def unmet_need(self, model: Traits) -> str | None:
        """What the detector needs and a model with these traits lacks."""
        return None


Detectors = Iterable[str | Detector] | Mapping[str, Detector] | str | None


def as_detectors(detectors: Detectors) -> dict[str, Detector]:
    """Detectors by name, from names, objects, or a mapping of names to objects."""
    if isinstance(detectors, Mapping):
        return validate_setting("detectors", dict(detectors), dict[str, InstanceOf[Detector]])
    if not isinstance(detectors, Iterable | None):
        raise InputError(f"`detectors` must be a list of names or Detectors, not {detectors!r}")
    found: dict[str, Detector] = {}
    for item in [detectors] if isinstance(detectors, str) else detectors or ():
        if isinstance(item, Detector):
            found[type(item).__name__.lower()] = item
        else:
            found |= build_detectors(preset("detector", validate_setting("detectors", item, str)))
    return found


def build_detectors(settings: Mapping[str, Mapping[str, Any]]) -> dict[str, Detector]:
    """The detectors that a file of conf/detector describes.

    Args:
        settings: Those of each detector. One with `like` starts from the entry that it names.
    """
    detectors = {}
    for name, own in validate_setting(
        "detector", settings, Mapping[str, Mapping[str, Any]]
    ).items():
        merged = {**settings.get(own.get("like", name), {}), **own}
        merged.pop("like", None)
        detectors[name] = build(merged)
    return detectors
