"""A run's settings as the arguments of `evaluate`."""

from dataclasses import replace
from typing import Any

import pandas as pd

from tabprobe.app.gate import GATE_ROWS, Gate
from tabprobe.app.workspace import Workspace
from tabprobe.attacks.base import Attack
from tabprobe.attacks.transfer.attack import Transfer
from tabprobe.base.errors import InputError, blamed_on, check_numbers
from tabprobe.base.presets import build
from tabprobe.detectors.base import build_detectors
from tabprobe.evaluation import check_pairing
from tabprobe.results.baseline.loading import Baseline, as_baseline
from tabprobe.results.robustness import as_sizes
from tabprobe.results.selection import Selection
from tabprobe.runner.runner import check_executor


def evaluation_options(workspace: Workspace) -> dict[str, Any]:
    """Checked as far as they can be before any training."""
    settings = workspace.settings
    attack = build(settings["attack"])
    defense = build(settings["defense"])
    detectors = build_detectors(settings["detector"])
    check_numbers(n_jobs=settings["n_jobs"])
    sizes = as_sizes(settings["epsilon"])
    check_executor(settings["executor"])
    if not workspace.supplied_model:
        if settings["goal"] is not None:
            raise InputError("`goal` is for a regressor of your own; give it with model=file")
        check_pairing(workspace.traits, attack, detectors, defense, settings["norm"])
    if isinstance(attack, Transfer):
        surrogate = workspace.tuned("surrogate") | settings["attack"]["surrogate"]
        attack = build(settings["attack"] | {"surrogate": surrogate})
    return {
        "attack": attack,
        "defense": defense,
        "detectors": detectors,
        "budget": settings["budget"],
        "epsilon": sizes,
        "weak_spots": settings["weak_spots"],
        "baseline": _baseline(settings["baseline"]),
        "select": _selection(workspace, attack),
        "learner": build(settings["dependents"]),
        "threshold": settings["model"].get("threshold"),
        "classes": settings["model"].get("classes"),
        "bands": settings["model"].get("bands"),
        **{end: _label(workspace, settings[end]) for end in ("source", "target")},
        **{name: settings[name] for name in ("norm", "goal", "seed", "n_jobs", "executor")},
    }


def _label(workspace: Workspace, given: object) -> object:
    """A class may be given by the name that the report has for it."""
    names = workspace.class_names
    labels = {name: label for label, name in names.items() if name not in names}
    return given if given is None else labels.get(str(given), given)


def _baseline(folder: object) -> Baseline | None:
    """Hydra reads a folder called 2024 as a number."""
    return as_baseline(None if folder is None else str(folder))


def under_gate(options: dict[str, Any], gate: Gate, sets_rows: bool) -> dict[str, Any]:
    """The arguments of `evaluate`, made to answer what the gate asks.

    Args:
        options: As the settings give them.
        gate: The run's gate.
        sets_rows: Whether the user chose the number of rows.
    """
    changed: dict[str, Any] = {"attack": options["attack"].for_gate(gate.distance)}
    changed["gate_distance"] = gate.distance
    if not sets_rows:
        changed["select"] = replace(options["select"], rows=max(options["select"].rows, GATE_ROWS))
    # A baseline is compared at the run's sizes, and a defence takes its radius from them.
    if (options["baseline"] or options["defense"].retrains) and gate.distance is not None:
        sizes = options["epsilon"] or getattr(options["baseline"], "epsilon", ())
        changed["epsilon"] = as_sizes([*sizes, gate.distance])
    return options | changed


def _selection(workspace: Workspace, attack: Attack) -> Selection:
    settings = workspace.settings
    wanted = workspace.settings["attack_set"]
    surrogate = workspace.tuned("surrogate")
    must_be_right = wanted["surrogate_right"]
    if isinstance(attack, Transfer):
        surrogate = attack.surrogate
        must_be_right = attack.method == "gradient" if must_be_right is None else must_be_right
    return Selection(
        rows=settings["rows"],
        surrogate=surrogate if must_be_right else None,
        pairs=wanted["pairs"] or wanted["starts"] > 1 or wanted["hard_above"] is not None,
        starts=wanted["starts"],
        hard_set=_read_hard_set(wanted["hard_set"]) if wanted["hard_set"] else None,
    )


def _read_hard_set(path: str) -> pd.DataFrame:
    with blamed_on(f"cannot read the hard set {path}"):
        return pd.read_csv(path)[["row", "start_row"]]
