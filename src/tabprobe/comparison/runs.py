"""Finished runs, read back from their folders."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from tabprobe.base.errors import blamed_on
from tabprobe.base.store import fingerprint
from tabprobe.results.metrics import fooling_distances
from tabprobe.results.robustness import RobustAccuracy
from tabprobe.results.stored import OTHER_ROWS, StoredRun

FILES = (
    *("run.json", "metrics.json", "rows.parquet"),
    *("shap.parquet", "robustness.csv", "queries.csv", OTHER_ROWS),
)
GROUPS = ("dataset", "model", "defense", "attack")
# Runs that share these labels were given the same model and the same rows.
SCENARIO = ("dataset", "model", "defense", "seed")

Records = Iterator[Mapping[str, object]]
"""A table, line by line."""


@dataclass(frozen=True)
class Run:
    """A finished run.

    Args:
        labels: Its data set, model, defence, attack and seed.
        stored: Its description, figures and rows.
        shap: Samples of SHAP values, if its detectors computed any.
        convergence: Its median distance and success against queries, if it kept them.
    """

    labels: dict[str, str]
    stored: StoredRun
    shap: pd.DataFrame | None
    convergence: pd.DataFrame | None

    @property
    def norm(self) -> str:
        """The distance that it minimised."""
        return self.accuracy.norm

    @property
    def classes(self) -> list[str]:
        """The model's classes."""
        return self.stored.description["classes"]

    @property
    def metrics(self) -> dict[str, float]:
        """Its figures."""
        return self.stored.metrics

    @property
    def accuracy(self) -> RobustAccuracy:
        """What gives its robust accuracy at any size."""
        return self.stored.accuracy

    @property
    def budget(self) -> int | None:
        """Queries per row, or None where an older run does not tell."""
        return self.stored.setup.budget

    @property
    def epsilon(self) -> list[float]:
        """The sizes at which it was asked for robust accuracy."""
        return self.stored.description["epsilon"]

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The attacked rows, indexed so that the same row or pair matches across runs."""
        rows, ids = self.accuracy.rows, self.accuracy.rows.index.to_flat_index()
        if "start_row" not in rows and not ids.is_unique:  # Rows that share an id all count.
            ids = list(zip(ids, rows.groupby(pd.factorize(ids)[0]).cumcount(), strict=True))
        rows = rows.set_axis(pd.Index(ids, name="row", tupleize_cols=False))[self.accuracy.attacked]
        if "start_row" in rows:
            rows = rows.set_index("start_row", append=True)
        return rows[~rows.index.duplicated()]

    @cached_property
    def distances(self) -> pd.Series:
        """In its own norm, and infinite where nothing fooled the model."""
        return fooling_distances(self.rows, self.norm)

    @property
    def has_pairs(self) -> bool:
        """Whether each row was attacked from a given start."""
        return self.rows.index.nlevels > 1

    @cached_property
    def settings(self) -> dict[str, str]:
        """All that is known to have shaped it, apart from the seed."""
        description, setup = self.stored.description, self.stored.setup
        flags = (name.removesuffix("_flag") for name in self.rows if name.endswith("_flag"))
        known = {"norm": self.norm, "detector": "+".join(flags) or "none", "software": "earlier"}
        if description["threat_model"] is not None:
            given = {"budget": setup.budget, "source": setup.source, "target": setup.target}
            known |= {key: str(value) for key, value in given.items()}
            known |= {f"attack.{key}": value for key, value in setup.attack.items()}
            known |= {"dataset.schema": fingerprint(description["threat_model"]), "software": "any"}
        return known | setup.settings


def read_run(folder: Path) -> Run:
    """The run whose files are in `folder`."""
    stored = StoredRun.read(folder)

    def own(name: str) -> Path | None:
        """In a reused folder, a file may be an earlier run's."""
        is_own = (folder / name).exists() and name in stored.description.get("files", FILES)
        return folder / name if is_own else None

    with blamed_on(f"cannot read the run in {folder}"):
        labels = {group: str(stored.description[group]) for group in GROUPS}
        shap, queries = own("shap.parquet"), own("queries.csv")
        return Run(
            labels | {"seed": str(stored.setup.seed)},
            stored,
            pd.read_parquet(shap) if shap else None,
            pd.read_csv(queries) if queries else None,
        )


def grouped(runs: Iterable[Run], *groups: str) -> list[tuple[dict[str, str], list[Run]]]:
    """The `runs` that share each combination of the labels named in `groups`."""
    found = defaultdict(list)
    for run in runs:
        found[tuple(run.labels[group] for group in groups)].append(run)
    return [(dict(zip(groups, key, strict=True)), own) for key, own in found.items()]


def as_table(records: Records) -> pd.DataFrame:
    """Without a column of defences where there were none, or of seeds where there was one."""
    table = pd.DataFrame(list(records))
    if "defense" in table and (table["defense"] == "none").all():
        del table["defense"]
    for name, usual in (("seed", table.get("seed", [None])[0]), ("seeds", 1)):
        if name in table and (table[name] == usual).all():
            del table[name]
    # Lines may have different budgets, each of which is a column.
    budgets = sorted((n for n in table if n.replace(",", "").isdigit()), key=lambda n: (len(n), n))
    return table[[*table.columns.difference(budgets, sort=False), *budgets]]
