"""What the benchmarks share: the product's own data sets and models, and plain tables."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

import tabprobe
from tabprobe.app.compose import settings_for
from tabprobe.app.workspace import Workspace
from tabprobe.results.selection import Selection

TREES = ["xgb", "lgb", "gb", "rf"]


@dataclass
class Cell:
    """One data set with one trained target."""

    workspace: Workspace

    def evaluate(self, attack, rows, model=None, **options):
        data, workspace = self.workspace.dataset, self.workspace
        defaults = {"detectors": [], "schema": data.schema, "seed": workspace.settings["seed"]}
        return tabprobe.evaluate(
            model or workspace.model,
            *data.part("test"),
            reference=data.part("target"),
            attacker=data.part("attacker"),
            calibration=data.part("attacker"),
            attack=attack,
            select=rows if isinstance(rows, Selection) else Selection(rows),
            store=workspace.store,
            **defaults | options,
        )


@cache
def cell(dataset, model, *overrides):
    return Cell(Workspace(settings_for(f"dataset={dataset}", f"model={model}", *overrides)))


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def show(records):
    table = pd.DataFrame(records)
    print(table.to_markdown(index=False, floatfmt=".3g"), end="\n\n", flush=True)
    return table
