"""Models of dependent columns, fitted on the attacker's rows and run on the tree engine."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from tabprobe.base.errors import InputError, blamed_on
from tabprobe.base.settings import PositiveFloat, PositiveInt, validate_fields
from tabprobe.base.statistics import commonest
from tabprobe.models.backends.probing import Probe
from tabprobe.models.backends.trees.folding import fold
from tabprobe.models.backends.trees.forest import Forest
from tabprobe.models.backends.trees.libraries import read_ensemble
from tabprobe.schema.schema import Dependent, Schema

MIN_ROWS = 20
OTHER = -1


@dataclass(frozen=True)
class Learner:
    """Fits a LightGBM model for each `learned` column.

    Args:
        trees: The number of trees.
        depth: Their greatest depth.
        learning_rate: The boosting rate.
        max_levels: A nominal column can move to this many of its commonest levels.
        max_rows: The most rows to fit on.
        nominal_learning_rate: The boosting rate for a nominal column, if it differs.
    """

    trees: PositiveInt
    depth: Annotated[int, Field(ge=-1)]
    learning_rate: PositiveFloat
    max_levels: PositiveInt
    max_rows: PositiveInt
    nominal_learning_rate: PositiveFloat | None = None

    def __post_init__(self) -> None:
        validate_fields(self, "dependents")

    def fit(
        self, schema: Schema, dependent: Dependent, rows: np.ndarray
    ) -> tuple[Forest, np.ndarray]:
        """The forest and, for a nominal column, the level behind each of its outputs."""
        import lightgbm

        feature = schema.features[dependent.column]
        inputs = list(dependent.inputs)
        rows = rows[~np.isnan(rows[:, dependent.column])][: self.max_rows]
        if len(rows) < MIN_ROWS or not inputs:
            raise InputError(
                f"learning column {feature.name!r} needs other columns and {MIN_ROWS} rows "
                "that have it"
            )
        target = rows[:, dependent.column]
        levels = np.zeros(0)
        trees = self.trees
        settings = {"max_depth": self.depth, "learning_rate": self.learning_rate, "objective": "l2"}
        if feature.nominal:
            common = np.isin(target, commonest(target, self.max_levels))
            levels, target = np.unique(np.where(common, target, OTHER), return_inverse=True)
            levels = np.append(levels, OTHER) if len(levels) == 1 else levels
            settings |= {"objective": "multiclass", "num_class": len(levels)}
            settings["learning_rate"] = self.nominal_learning_rate or self.learning_rate
            trees = max(self.trees // 5, self.trees // len(levels))
        nominal = np.flatnonzero(schema.nominal[inputs]).tolist()
        data = lightgbm.Dataset(rows[:, inputs], target, categorical_feature=nominal)
        quiet = {"verbose": -1, "deterministic": True, "force_col_wise": True}
        ensemble = read_ensemble(lightgbm.train(settings | quiet, data, trees))
        # Multiples of a power of two sum exactly in any order, so an unedited row never shifts.
        grid = 2.0 ** np.floor(np.log2(np.abs(ensemble.values).max() + 1e-300) - 32)
        ensemble = replace(ensemble, values=np.rint(ensemble.values / grid) * grid)
        with blamed_on(f"cannot learn column {feature.name!r}"):
            probe = Probe.of(lambda trials: trials[:, inputs], schema.features, schema.names)
        return fold(ensemble, probe, schema.features), levels
