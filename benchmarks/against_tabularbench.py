"""Our attacks against TabularBench's own code, under its URL protocol, on one core.

Their code needs Python 3.10: install `tabularbench` in an environment of its own, and name that
environment's interpreter. Their side takes about 20 minutes, so the networks and their results per
row are kept in a folder, and a second run measures only ours again.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import Cell, show

import tabprobe
from tabprobe.app.compose import settings_for
from tabprobe.app.workspace import Workspace
from tabprobe.base.parallel import on_one_core
from tabprobe.base.presets import build
from tabprobe.models.training.neural_classifier import NeuralClassifier

NETWORKS = {"standard": "none", "hardened": "adv_training"}
MOEVA_QUERIES = 10_106
ATTACKS = {
    "capgd": "capgd",
    "moeva": "moeva",
    "caa": "caa",
    "whittle, scores": {"name": "whittle", "scores": True, "budget": MOEVA_QUERIES // 10},
}
ONE_CORE = {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class Contest:
    """One network and its rows, in a folder that both sides read."""

    def __init__(self, folder, defense, count, python):
        settings = settings_for("experiment=tabularbench", "attack=whittle", f"defense={defense}")
        self.folder, self.python, workspace = folder, python, Workspace(settings)
        self.data = workspace.dataset
        frame, labels = self.data.part("test")
        self.rows = frame[labels == "phishing"].sample(count, random_state=42)
        if not (folder / "model.npz").exists():
            folder.mkdir(parents=True, exist_ok=True)
            result = Cell(workspace).evaluate("whittle", 1, defense=build(settings["defense"]))
            result.model.classifier.original.save(folder / "model.npz")
        self.model = NeuralClassifier.load(folder / "model.npz")
        self.accuracy = (self.model.predict(frame) == labels).mean()
        self.export()

    def export(self):
        """The weights, the rows and their metadata, in forms that any version of NumPy reads."""
        network, frame = self.model.network, self.data.frame
        layers = [layer for part in network.module.children() for layer in part]
        weights = {
            f"{key}{number}": tensor.numpy()
            for number, layer in enumerate(layers)
            for key, tensor in layer.state_dict().items()
        }
        np.savez(
            self.folder / "network.npz",
            layers=[type(layer).__name__ for layer in layers],
            mean=network.preprocessor.mean,
            scale=network.preprocessor.scale,
            rows=self.rows.to_numpy(float),
            **weights,
        )
        kinds = np.where(frame.dtypes == "float64", "real", "int")
        metadata = {"type": kinds, "mutable": True, "min": frame.min(), "max": frame.max()}
        pd.DataFrame(metadata).to_csv(self.folder / "metadata.csv", index_label="feature")

    def peer(self, *task):
        script = Path(__file__).with_name("tabularbench_peer.py")
        command = [self.python, "-W", "ignore", script, self.folder, *task]
        environment = os.environ | ONE_CORE | {"PYTHONPATH": ""}
        subprocess.run(command, check=True, env=environment, stdout=subprocess.DEVNULL)

    def theirs(self, moeva_rows):
        """A row that MOEVA has not been run on counts as evaded, which is in its favour."""
        if not (self.folder / "theirs.json").exists():
            self.peer("caa")
        self.peer("moeva", str(moeva_rows))
        kept = json.loads((self.folder / "theirs.json").read_text())
        bound = f" (at least; {kept['moeva'].count(None)} rows not run)" * (None in kept["moeva"])
        return [
            {"attack": "their CAA", "robust": kept["caa"].count(False), "CPU s": kept["seconds"]},
            {"attack": f"their MOEVA{bound}", "robust": kept["moeva"].count(False)},
        ]

    def attack(self, attack, rows):
        labels, options = ["phishing"] * len(rows), {"detectors": [], "n_jobs": 1, "epsilon": 0.5}
        reference = self.data.part("target")
        return tabprobe.evaluate(
            self.model, rows, labels, reference, self.data.schema, attack, **options
        )

    def ours(self):
        """The time is that of all of `evaluate`, once warm. Their own code judges our rows."""
        records, found = [], {}
        for name, attack in ATTACKS.items():
            self.attack(attack, self.rows[:20])
            started = time.process_time()
            result = self.attack(attack, self.rows)
            seconds, queries = time.process_time() - started, result.rows["queries"].max()
            records.append({"attack": name, "CPU s": seconds, "queries": f"up to {queries:,}"})
            found[name] = result.adversarial.to_numpy(np.float32)
        np.savez(self.folder / "ours.npz", **found)
        self.peer("judge")
        verdicts = json.loads((self.folder / "verdicts.json").read_text())
        return [own | {"robust": verdicts[own["attack"]].count(False)} for own in records]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the interpreter of TabularBench's environment")
    parser.add_argument("--folder", type=Path, default=Path("outputs/tabularbench"))
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument(
        "--moeva-rows",
        type=int,
        default=10**6,
        help="on how many more of the rows that CAPGD evades to run their MOEVA alone",
    )
    options = parser.parse_args()
    for name, defense in NETWORKS.items():
        folder = options.folder / f"{name}-{options.rows}"
        with on_one_core():
            contest = Contest(folder, defense, options.rows, options.python)
            records = [*contest.theirs(options.moeva_rows), *contest.ours()]
        right = (contest.model.predict(contest.rows) == "phishing").sum()
        print(f"The {name} network: accuracy {contest.accuracy:.3f}, right on {right} of the rows")
        table = pd.DataFrame(records)
        show(table.assign(**{"times as fast": table["CPU s"][0] / table["CPU s"]}))


if __name__ == "__main__":
    main()
