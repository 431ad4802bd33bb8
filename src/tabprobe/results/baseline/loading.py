"""A baseline as the user gives it: a run's folder, or a Result."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, blamed_on
from tabprobe.base.store import fingerprint
from tabprobe.models.model import Model
from tabprobe.results.result import Result
from tabprobe.results.robustness import as_sizes
from tabprobe.results.selection import Selection
from tabprobe.results.stored import USERS_ROWS, StoredRun
from tabprobe.results.threats import describe_threats, differences
from tabprobe.schema.criterion import Criterion
from tabprobe.schema.schema import Schema


@dataclass(frozen=True)
class Baseline:
    """An earlier run to compare with.

    Args:
        name: What messages and the report call it.
        run: Its description, figures and table of rows.
        original: Its rows as they were given, unless the folder lacks them.
        adversarial: Their evasions, likewise.
    """

    name: str
    run: StoredRun
    original: pd.DataFrame | None = None
    adversarial: pd.DataFrame | None = None

    @property
    def rows(self) -> pd.DataFrame:
        """What became of each of its rows."""
        return self.run.accuracy.rows

    @property
    def epsilon(self) -> tuple[float, ...]:
        """The sizes that it was run with, which a run that names none takes over."""
        return as_sizes(self.run.description["epsilon"])

    def goals(self, model: Model, targets: np.ndarray) -> np.ndarray:
        """Per row and class of a new `model`, whether that answer counted as an evasion then.

        Args:
            model: Has the same classes, in any order.
            targets: Each row's target, by its position in that model's classes.
        """
        classes = pd.Index(map(str, model.classes))
        labels = classes.get_indexer(self.rows["label"].astype(str))
        goals = Criterion.of(labels, len(classes), targets).goals
        wanted = model.bands.goals if model.bands and model.bands.goals else True
        return goals & np.array(wanted) & self.run.accuracy.attacked[:, None]

    def find_threat_differences(self, schema: Schema) -> list[tuple[str, str]]:
        """Return each key in which `schema` differs from its threat model, with a description."""
        description = self.run.description
        if description["threat_model"] is None:
            return []
        threats = describe_threats(schema, description["norm"], description["threat_format"])
        return list(differences(description["threat_model"], threats))

    def without_other_rows(self) -> Baseline:
        """For a table in which they cannot be found, as only their ids were kept."""
        accuracy = replace(self.run.accuracy, other_rows=None)
        return replace(self, run=replace(self.run, accuracy=accuracy))

    def selection(self, given: Selection | None) -> Selection | None:
        """What is left of a choice of rows, once the baseline has chosen them."""
        if given and (given.pairs or given.hard_set is not None):
            raise InputError("a `baseline` gives the rows to attack, so they cannot be pairs")
        return given and Selection(len(self.run.accuracy.whole.rows))

    @property
    def digest(self) -> str:
        """Of all that it could change in a new run."""
        return fingerprint(self.rows, self.run.description)


def as_baseline(given: object) -> Baseline | None:
    """From the `baseline` setting: None, a folder, a Result, or a Baseline that was read before."""
    if given is None or isinstance(given, Baseline):
        return given
    if isinstance(given, Result):
        if not given.is_finished:
            raise InputError("the `baseline` is the result of a run that was stopped; resume it")
        tables = given.original, given.adversarial
        baseline = Baseline(given.setup.title, StoredRun.of(given), *tables)
    elif isinstance(given, str | PathLike):
        baseline = _read(Path(given))
    else:
        raise InputError(f"`baseline` must be a run's folder or a Result, not {given!r}")
    if "start_row" in baseline.rows:
        raise InputError(
            f"the baseline {baseline.name} attacked pairs; compare those with "
            "attack_set.hard_set and task=compare"
        )
    if not baseline.run.accuracy.attacked.any():
        raise InputError(f"the baseline {baseline.name} attacked no row")
    return baseline


def _read(given: Path) -> Baseline:
    run = StoredRun.read(folder := given.expanduser())
    paths = [folder / f"{name}.parquet" for name in USERS_ROWS]
    if not all(path.exists() for path in paths):
        return Baseline(str(given), run)
    with blamed_on(f"cannot read the rows of the baseline {given}"):
        tables = [pd.read_parquet(path) for path in paths]
    if not all(table.index.equals(run.accuracy.rows.index) for table in tables):
        raise InputError(f"the files in {given} hold different rows, so they are not of one run")
    return Baseline(str(given), run, *tables)
