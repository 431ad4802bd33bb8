"""A run's settings with the values that were used, for MLflow and for comparisons."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from tabprobe.app.user_code import named_code
from tabprobe.app.workspace import Workspace
from tabprobe.attacks.default import Default
from tabprobe.base.parallel import workers
from tabprobe.base.redaction import redact
from tabprobe.base.sources import named_code_digest
from tabprobe.base.store import fingerprint, software
from tabprobe.planning import default_budget
from tabprobe.results.result import Result
from tabprobe.results.setup import attack_settings

Parameters = dict[str, str]
PLACES = ("tracking", "paths", "resume", "executor")
OF_TRAINING = ("task", "dataset", "model", "seed", "n_jobs", "hyperparameters")
# Where an input lies, and how a run is carried out or judged, change nothing that it finds.
NOT_FORMATIVE = (
    *("task", "gate", "seed", "n_jobs", "epsilon", "baseline", "weak_spots"),
    *("dataset.path", "dataset.reference", "dataset.schema", "dataset.download", "dataset.rows"),
    *("dataset.class_names", "model.allow_pickle", "attack_set.hard_above"),
)


def of_tuning(settings: Mapping[str, Any]) -> Parameters:
    """Those that `task=tune` reads."""
    return _flat({key: settings[key] for key in OF_TRAINING})


def of_training(workspace: Workspace) -> Parameters:
    """Those that `task=train` reads, with the hyperparameters that the model gets."""
    return of_tuning({**workspace.settings, **_data_and_model(workspace)})


def of_evaluation(workspace: Workspace, options: Mapping[str, Any]) -> Parameters:
    """Those that are settled before the attack starts.

    Args:
        workspace: Gives the settings and the model.
        options: The arguments of `evaluate`.
    """
    attack, select = options["attack"], options["select"]
    model = workspace.model if "url" in workspace.settings["model"] else None
    budget = options["budget"] or default_budget(model, attack)
    settings = {**workspace.settings, **_data_and_model(workspace), "budget": budget}
    settings["attack"] = {"_target_": settings["attack"]["_target_"], "budget": budget}
    settings["attack"] |= {} if isinstance(attack, Default) else attack_settings(attack)
    settings["attack_set"] = settings["attack_set"] | {
        "surrogate_right": select.surrogate is not None,
        "pairs": select.pairs or select.hard_set is not None,
    }
    return _flat({k: v for k, v in settings.items() if k not in (*PLACES, "rows", "epsilon")})


def of_result(result: Result) -> Parameters:
    """Those that only the run settles: its rows, and the default attack's choice."""
    radius = [result.searched_within] * (result.searched_within < float("inf"))
    rows = len(result.rows)
    return _flat(
        {
            "attack": result.setup.attack,
            "epsilon": list(result.epsilon) or radius or None,
            "rows": rows,
            "dataset": {"rows": rows},
        }
    )


def formative(workspace: Workspace, options: Mapping[str, Any], result: Result) -> Parameters:
    """All that shaped an evaluation apart from its seed, with files and code as digests.

    Args:
        workspace: Gives the settings and the files.
        options: The arguments of `evaluate`.
        result: What that gave.
    """
    settings = workspace.settings
    parameters = of_evaluation(workspace, options) | of_result(result)
    left_out = tuple(f"{key}." for key in (*NOT_FORMATIVE, "attack.budget", "detector"))
    kept = {key: value for key, value in parameters.items() if not f"{key}.".startswith(left_out)}
    if workspace.supplied_model and workspace.model_path.exists():
        kept |= {"model.path": "", "model.file": workspace.model_digest}
    detectors = settings["detector"] or {}
    return kept | {
        # How many rows there are to attack may depend on the seed.
        "rows": "the baseline's" if options["baseline"] else str(options["select"].rows),
        "dataset.file": fingerprint(*workspace.contents),
        "dataset.schema": fingerprint(workspace.declared | {"lines": None}),
        "detector": "+".join(detectors) or "none",
        **{key: value for key, value in parameters.items() if key.startswith("detector.")},
        "software": fingerprint(software(), *map(named_code_digest, named_code(settings))),
    }


def _data_and_model(workspace: Workspace) -> dict[str, Any]:
    """Without what was not used: values that others overrode, and steps that were not applied."""
    settings = workspace.settings
    unused = {"rows", "untuned", "search", *["steps"] * workspace.supplied_model}
    dataset, model = (
        {key: value for key, value in settings[group].items() if key not in unused}
        for group in ("dataset", "model")
    )
    if not workspace.supplied_model:
        model["params"] = workspace.trainer().params
    return {"dataset": dataset, "model": model, "n_jobs": workers(settings["n_jobs"])}


def _flat(settings: Mapping[str, Any]) -> Parameters:
    with_text_keys = json.loads(json.dumps(settings, default=str))
    flat = pd.json_normalize(with_text_keys, max_level=2).astype(object).iloc[0]
    return {key: redact(str(value)) for key, value in flat.items()}
