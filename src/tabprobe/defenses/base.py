"""What every defence has. The base class is the absence of one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from tabprobe.base.settings import validate_fields
from tabprobe.defenses.training import Training
from tabprobe.detectors.monitor import Monitor
from tabprobe.models.model import Model, Traits


@dataclass(frozen=True, kw_only=True)
class Defense:
    """A way to harden a model. The constructor holds hyperparameters.

    Set `retrains` and write `retrain`, or set `wraps` and write `wrap`.
    """

    retrains: ClassVar[bool] = False
    wraps: ClassVar[bool] = False
    needs_detectors: ClassVar[bool] = False

    def __post_init__(self) -> None:
        validate_fields(self, "defense")

    def unmet_need(self, model: Traits) -> str | None:
        """What the defence needs and a model with these traits lacks."""
        return None

    def check_estimator(self, estimator: Any) -> None:
        """Raise an InputError if `retrain` could not use the user's own object."""

    def traits(self, model: Traits) -> Traits:
        """The traits that the model will have once it is defended."""
        return replace(model, wrapped=self.wraps)

    def retrain(self, training: Training) -> Any:
        """A new model in the place of `training.model`, whose originals are its training rows."""
        raise NotImplementedError

    def retrain_within(self, training: Training) -> tuple[Any, float]:
        """What `retrain` gives, and the radius that it was trained with, which may be smaller."""
        return self.retrain(training), training.radius

    def wrap(self, model: Model, monitors: Mapping[str, Monitor], seed: int) -> Model:
        """The model with the defence round it.

        Args:
            model: The plain model.
            monitors: The fitted detectors.
            seed: For any random draws.
        """
        return model
