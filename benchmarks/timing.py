"""Where the time goes, worst first.

Attacks and detectors cost what they cost in any company, so by default each is timed alone: on
every target through `evaluate`, and on one target through the command line. --crossed times every
attack with every target and detector by both routes, which takes many hours.
"""

import argparse
import sys
import tempfile
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import pandas as pd
from common import TREES, show
from generated import TEST_ROWS, model, table, timed_call, timed_command

from tabprobe import InputError, make
from tabprobe.base.presets import names, preset
from tabprobe.detectors.base import as_detectors
from tabprobe.evaluation import check_pairing
from tabprobe.models.model import Traits

WIDTHS, ROWS = (10, 100, 1_000), (1, 200, 5_000)
BUDGET, SOLVER_SECONDS = 1_000, 1
BUILT_IN = [*TREES, "mlp"]
TARGETS = [*BUILT_IN, "logistic", "function"]
DETECTORS = ["ae", "iforest", "shap", "ocscore"]
TASKS = ["task=schema", "task=prepare", "task=tune task.trials=2", "task=train", "task=compare"]
PILOT_ROWS = 20


@dataclass(frozen=True)
class Cell:
    route: str
    attack: str = "hsj"
    target: str = "xgb"
    detector: str = "none"

    @property
    def fits(self):
        traits = Traits(trees=self.target in TREES, network=self.target == "mlp")
        attack, detectors = make("attack", self.attack), as_detectors(self.detector)
        try:
            check_pairing(traits, attack, detectors, make("defense", "none"), "l2")
        except InputError:
            return False
        return True

    @property
    def limits(self):
        """Left alone, the solver may take a minute a row."""
        if self.attack == "exact":
            return {"time_limit": SOLVER_SECONDS}
        if self.attack == "auto":
            *earlier, exact = preset("attack", "auto")["members"]
            return {"members": [*earlier, exact | {"time_limit": SOLVER_SECONDS}]}
        return {}

    def seconds(self, width, rows, folder):
        if self.route == "evaluate":
            attack = make("attack", self.attack, **self.limits)
            options = {"attack": attack, "budget": BUDGET, "detectors": self.detector}
            return timed_call(self.target, width, rows, **options)
        words = [f"attack={self.attack}", f"detector={self.detector}", f"budget={BUDGET}"]
        words += [f"attack.{key}={_hydra(value)}" for key, value in self.limits.items()]
        if self.target in BUILT_IN:
            words.append(f"model={self.target}")
        else:
            words += ["model=file", f"model.path=own_models:{self.target}_{width}"]
        words += [f"dataset.path=test{width}.parquet", f"dataset.reference=benign{width}.parquet"]
        return timed_command(folder, "dataset=file", "dataset.label=y", f"rows={rows}", *words)[0]


def _hydra(value):
    return str(value).replace("'", "").replace("None", "null")


def cells(crossed):
    attacks = names("attack")
    if crossed:
        everything = product(("evaluate", "command"), attacks, TARGETS, ["none", *DETECTORS])
        return [Cell(*choices) for choices in everything]
    return [
        *(Cell("evaluate", attack, target) for attack, target in product(attacks, TARGETS)),
        *(Cell("evaluate", "hsj", target, name) for name, target in product(DETECTORS, TARGETS)),
        *(
            Cell("command", attack, "mlp" if attack in ("cw", "capgd") else "xgb")
            for attack in attacks
        ),
        *(Cell("command", target=target) for target in TARGETS[1:]),
        *(Cell("command", detector=name) for name in DETECTORS),
    ]


def write_inputs(folder):
    import joblib

    for width in WIDTHS:
        whole = pd.concat(table(width), axis=1)
        whole[:TEST_ROWS].to_parquet(folder / f"test{width}.parquet")
        whole[TEST_ROWS:].to_parquet(folder / f"benign{width}.parquet")
    own = {f"{kind}_{width}": model(kind, width) for kind in TARGETS[-2:] for width in WIDTHS}
    joblib.dump(own, folder / "own.joblib")
    module = "import joblib\nglobals().update(joblib.load('own.joblib'))\n"
    (folder / "own_models.py").write_text(module)


def over_rows(cell, width, folder, patience):
    """A size that would take longer than `patience` is extrapolated, and marked so."""
    one = cell.seconds(width, 1, folder)
    yield 1, one, False
    slow = cell.attack in ("exact", "auto")
    per_row = (cell.seconds(width, PILOT_ROWS, folder) - one) / PILOT_ROWS if slow else 0
    for rows in ROWS[1:]:
        if per_row * rows > patience:
            yield rows, one + per_row * rows, True
        else:
            seconds = cell.seconds(width, rows, folder)
            per_row = (seconds - one) / rows
            yield rows, seconds, False


def records(options, folder):
    write_inputs(folder)
    timed_command(folder, "rows=2")  # creates the MLflow store
    for cell in cells(options.crossed):
        if cell.route in options.routes and cell.fits:
            if cell.route == "evaluate":
                cell.seconds(WIDTHS[0], 2, folder)  # imports and compiles
            for width in options.widths:
                for rows, seconds, guessed in over_rows(cell, width, folder, options.patience):
                    sizes = {"columns": width, "rows": rows, "seconds": seconds}
                    yield asdict(cell) | sizes | {"note": "extrapolated" if guessed else ""}
    for width, task in product(options.widths, TASKS if "command" in options.routes else ()):
        own = ["dataset=file", f"dataset.path=test{width}.parquet", "dataset.label=y"]
        seconds, _ = timed_command(folder, *own, *task.split())
        sizes = {"columns": width, "rows": TEST_ROWS, "seconds": seconds}
        yield asdict(Cell("command", "", "", "")) | sizes | {"note": task}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crossed", action="store_true")
    parser.add_argument("--routes", nargs="+", default=["evaluate", "command"])
    parser.add_argument("--widths", nargs="+", type=int, choices=WIDTHS, default=WIDTHS)
    parser.add_argument("--patience", type=float, default=5, help="seconds for one cell")
    options, found = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for record in records(options, Path(folder)):
            print(*record.values(), sep=",", file=sys.stderr)
            found.append(record)
    for rows in sorted({record["rows"] for record in found}):
        own = [record for record in found if record["rows"] == rows]
        show(sorted(own, key=lambda record: -record["seconds"]))


if __name__ == "__main__":
    main()
