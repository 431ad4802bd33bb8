"""The smaller measurements behind docs/figures.md: python benchmarks/studies.py NAME..."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import TREES, cell, show

import tabprobe
from tabprobe.base.presets import names
from tabprobe.models.explain import Explainer
from tabprobe.results.selection import Selection

DETECTORS = ("ae", "iforest", "shap_calibrated")
# Their success depends on `epsilon`.
BOUNDED = ("capgd", "moeva", "caa")


def rates(metrics, detectors=DETECTORS):
    return {
        d: f"{metrics[f'{d}/detection_rate']:.0%} / {metrics[f'{d}/false_positive_rate']:.0%}"
        for d in detectors
    }


def coverage():
    """Success of every attack on every data set and target."""
    records = []
    for dataset in ("adult", "hate", "url", "support2", "video"):
        for model in (*TREES, "mlp"):
            record = {"cell": f"{dataset} {model}"}
            left_out = {"auto", "exact", *BOUNDED} | (set() if model == "mlp" else {"cw"})
            for attack in sorted(set(names("attack")) - left_out):
                result = cell(dataset, model).evaluate(attack, 20, budget=3_000)
                record[attack] = result.metrics["success_rate"]
            records.append(record)
    show(records)


def dependents():
    """What correcting dependent columns buys: flagged evading rows / flagged benign rows."""
    records = []
    for dataset in ("support2", "video"):
        own = cell(dataset, "xgb")
        declared = own.workspace.dataset.schema
        following = [
            name for name, f in declared["features"].items() if f.keys() & {"formula", "learned"}
        ]
        for attack in ("hsj", "whittle", "transfer"):
            for mode, setting in (
                ("corrected", None),
                ("free", {}),
                ("frozen", {"mutable": False}),
            ):
                features = declared["features"] | (
                    {} if setting is None else dict.fromkeys(following, setting)
                )
                m = own.evaluate(
                    attack,
                    200,
                    schema=declared | {"features": features},
                    budget=10_000,
                    detectors="csad",
                ).metrics
                records.append(
                    {
                        "data": dataset,
                        "attack": attack,
                        "dependents": mode,
                        "success": m["success_rate"],
                        "L2": m["l2_median"],
                        **rates(m),
                        "ae AUC": m["ae/roc_auc"],
                    }
                )
    show(records)


def transfer():
    """The five selectors with the paper's columns, and both methods without the leaking ones."""
    records = []
    for columns, overrides, variants in (
        ("paper's", ["dataset.drop=[]"], [{"selector": s} for s in ("random", *TREES)]),
        ("leak-free", [], [{"selector": "rf"}, {"method": "whittle"}]),
    ):
        for variant in variants:
            runs = []
            for model in TREES:
                own = cell("hate", model, *overrides)
                surrogate = own.workspace.tuned("surrogate")
                rows = Selection(180, surrogate=None if "method" in variant else surrogate)
                runs.append(
                    own.evaluate(
                        {"name": "transfer", "surrogate": surrogate, **variant}, rows
                    ).metrics
                )
            table = pd.DataFrame(runs)
            records.append(
                {
                    "columns": columns,
                    "variant": next(iter(variant.values())),
                    "surrogate": table["surrogate_success_rate"].min(),
                }
                | dict(zip(TREES, table["overall_success_rate"], strict=True))
                | {
                    "L0": table["l0_median"].median(),
                    "L2": table["l2_median"].median(),
                    "ms/row": 1000 * table["crafting_seconds_per_row"].median(),
                }
            )
    show(records)


def smooth():
    """Median L2 of whittle and hsj on a network, at equal budgets."""
    records = []
    for dataset in ("hate", "url", "adult", "support2"):
        for attack in ("whittle", "hsj"):
            metrics = cell(dataset, "mlp").evaluate(attack, 50, budget=10_000).metrics
            reached = {b: metrics[f"at_{b}/distance_median"] for b in (1_000, 10_000)}
            records.append({"data": dataset, "attack": attack, **reached})
    show(records)


def toy():
    """RamBoAttack's toy problem: the share of seeds that end within 5% of the minimum."""

    def above(rows):
        z = rows["z1"].to_numpy()
        return (rows["z2"].to_numpy() > (z - 2) * (z - 1) ** 2 * (z + 1) ** 3).astype(int)

    # A row's random stream comes from its content, so a frozen column gives each copy its own.
    sources = pd.DataFrame({"z1": 2.0, "z2": -3.5, "seed": np.arange(1_000.0)})
    start = pd.DataFrame({"z1": [-0.5], "z2": [0.0], "seed": [0.0]})
    schema = {
        "features": {"z*": {"type": "numeric", "min": -5, "max": 5}, "seed": {"mutable": False}}
    }
    attacks = {name: name for name in ("rambo", "boundary", "signopt", "hsj")}
    attacks["rambo, first=signopt"] = {"name": "rambo", "first": "signopt"}
    attacks["hsj, radius=0.01"] = {"name": "hsj", "radius": 0.01}
    records = []
    for name, attack in attacks.items():
        found = tabprobe.evaluate(
            above, sources, np.zeros(1_000, int), (start, [1]), schema, attack, 20_000, detectors=[]
        ).rows["l2_raw"]
        records.append(
            {"attack": name, "within 5%": (found < 0.627 * 1.05).mean(), "median": found.median()}
        )
    show(records)


def guard():
    """Detectors against plain attacks, and whittle against them as a guard."""
    records = []
    for dataset in ("hate", "url"):
        for attack, defense in (
            ("hsj", "none"),
            ("boundary", "none"),
            ("whittle", "none"),
            ("whittle", "reject"),
        ):
            detectors = ["ae", "iforest"] if defense == "reject" else ["csad", "ocscore"]
            budget = 5_000 if attack == "whittle" else None
            options = {"budget": budget, "defense": defense, "detectors": detectors}
            m = cell(dataset, "xgb").evaluate(attack, 180, **options).metrics
            records.append(
                {
                    "data": dataset,
                    "attack": attack,
                    "guard": defense == "reject",
                    "success": m["success_rate"],
                    "L2": m["distance_median"],
                }
                | {"refused": m["model/refused_rate"], "seconds": m["seconds_per_row"] * 180}
                | ({} if defense == "reject" else rates(m, (*DETECTORS, "shap", "ocscore")))
            )
    show(records)


def hardening():
    """The proven minimum on held-out URL rows, before and after adversarial training."""
    records = []
    for defense in ("none", "adv_training"):
        attack = {"name": "exact", "time_limit": 10}
        metrics = cell("url", "xgb").evaluate(attack, 40, defense=defense).metrics
        shown = ("model/accuracy", "lower_bound_median", "distance_median", "proven_rate")
        records.append({"defense": defense} | {name: metrics[name] for name in shown})
    show(records)


def shap_speed():
    """A 500-tree forest over 30,000 rows. The shap package is timed on the first 500."""
    import shap
    from sklearn.ensemble import RandomForestClassifier

    data = cell("url", "rf").workspace.dataset
    forest = RandomForestClassifier(500, max_depth=9, n_jobs=-1, random_state=0).fit(
        data.frame, data.labels
    )
    model = tabprobe.evaluate(
        forest, data.frame[:5], data.labels[:5], (data.frame, data.labels), budget=1, detectors=[]
    ).model
    rows = np.resize(model.schema.encode(data.frame), (30_000, data.frame.shape[1]))
    explain = Explainer.of(model, 1, rows)
    explain(model, rows[:200])
    started = time.perf_counter()
    ours, middle = explain(model, rows), time.perf_counter()
    theirs = shap.TreeExplainer(forest).shap_values(data.frame[:500])[..., 1]
    their_ms, our_ms = (time.perf_counter() - middle) * 2, (middle - started) / 30
    show(
        [
            {
                "ours ms/row": our_ms,
                "shap ms/row": their_ms,
                "×": their_ms / our_ms,
                "largest difference": np.abs(ours[:500] - theirs).max(),
            }
        ]
    )


def raw_files():
    """Preparing generated files of the raw data sets' size, and of a tenth of it."""
    from generated import timed_command

    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from raw_files import write_hate_raw, write_icu

    formats = Path(cell("adult", "xgb").workspace.settings["paths"]["mirror"], "formats")
    records = []
    for name, write, size in (("icu", write_icu, 91_713), ("hate_raw", write_hate_raw, 100_386)):
        for rows in (size // 10, size):
            with tempfile.TemporaryDirectory() as folder:
                write(formats, Path(folder, "raw.csv"), rows)
                words = "task=prepare", f"dataset={name}", "dataset.path=raw.csv"
                seconds, memory = timed_command(folder, *words)
            records.append({"data": name, "rows": rows, "seconds": seconds, "peak MB": memory})
    show(records)


if __name__ == "__main__":
    for study in sys.argv[1:]:
        print(f"{study}: {globals()[study].__doc__}\n")
        globals()[study]()
