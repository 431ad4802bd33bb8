"""TabularBench's side of against_tabularbench.py, which runs this in their own environment.

Usage: tabularbench_peer.py FOLDER caa | moeva ROWS | judge
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from tabularbench.attacks.caa.caa import ConstrainedAutoAttack
from tabularbench.constraints.constraints import get_constraints_from_metadata
from tabularbench.datasets.samples.url import get_relation_constraints
from tabularbench.models.tab_scaler import TabScaler

EPSILON = 0.5


class Network(torch.nn.Module):
    """Our network from its weights, as a module of unscaled rows."""

    def __init__(self, saved):
        super().__init__()
        self.mean, self.scale = (torch.tensor(saved[key]).float() for key in ("mean", "scale"))
        layers = []
        for number, kind in enumerate(saved["layers"]):
            if kind == "ReLU":
                layers.append(torch.nn.ReLU())
            elif kind == "Linear":
                weight, bias = (torch.tensor(saved[f"{key}{number}"]) for key in ("weight", "bias"))
                layers.append(torch.nn.Linear(*weight.T.shape))
                layers[-1].load_state_dict({"weight": weight, "bias": bias})
        self.layers = torch.nn.Sequential(*layers)

    def forward(self, rows):
        return self.layers((rows.float() - self.mean) / self.scale)


class Model:
    """The shape of model that their attacks take."""

    def __init__(self, saved):
        self.wrapper_model = Network(saved).eval()

    def predict_proba(self, rows):
        with torch.no_grad():
            return self.wrapper_model(torch.as_tensor(rows)).softmax(dim=1).numpy()


class Peer:
    """Their attack and their judge, on the network and the rows in a folder."""

    def __init__(self, folder):
        saved, metadata = np.load(folder / "network.npz"), pd.read_csv(folder / "metadata.csv")
        self.rows, model = saved["rows"].astype(np.float32), Model(saved)
        constraints = get_constraints_from_metadata(metadata, get_relation_constraints())
        scaler = TabScaler().fit(metadata[["min", "max"]].T.to_numpy(), x_type=metadata["type"])
        parts = constraints, constraints, scaler, model.wrapper_model, model.predict_proba
        self.caa = ConstrainedAutoAttack(*parts, n_jobs=1, norm="L2", eps=EPSILON, seed=0)
        self.moeva = self.caa._autoattack.attacks[1]

    def evaded(self, rows, candidates):
        """Per row, whether they count any of its (rows, candidates, columns) as an evasion."""
        judge, labels = self.caa.objective_calculator, np.ones(len(rows), int)
        return judge.get_objectives_respected_clean_mask(rows, labels, candidates).mdc

    def run_caa(self):
        """Also notes the rows that came to its MOEVA stage, which runs as it does alone."""
        reached, generate = [], self.moeva.generate

        def noting(rows, *rest):
            reached[:] = np.asarray(rows)
            return generate(rows, *rest)

        self.moeva.generate = noting
        started = time.process_time()
        found = self.caa(torch.tensor(self.rows), torch.ones(len(self.rows))).detach().numpy()
        seconds = time.process_time() - started
        evaded = self.evaded(self.rows, found[:, None]).tolist()
        wrong = self.evaded(self.rows, self.rows[:, None])
        came = [any((row == own).all() for own in reached) for row in self.rows]
        moeva = [own if known else None for own, known in zip(evaded, wrong | came)]  # noqa: B905
        return {"seconds": seconds, "caa": evaded, "moeva": moeva}

    def run_moeva(self, position):
        row = self.rows[position : position + 1]
        return bool(self.evaded(row, self.moeva.generate(row, np.ones(1, int)))[0])


def main(folder, task, count=0):
    peer, results = Peer(folder), folder / "theirs.json"
    if task == "caa":
        results.write_text(json.dumps(peer.run_caa()))
    elif task == "moeva":
        theirs = json.loads(results.read_text())
        for position in [i for i, own in enumerate(theirs["moeva"]) if own is None][: int(count)]:
            theirs["moeva"][position] = peer.run_moeva(position)
            results.write_text(json.dumps(theirs))
    else:
        ours = np.load(folder / "ours.npz")
        verdicts = {name: peer.evaded(peer.rows, ours[name][:, None]).tolist() for name in ours}
        (folder / "verdicts.json").write_text(json.dumps(verdicts))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
