"""One run of the command line."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

INCOMPLETE_DIRECTORY = ".incomplete"
GROUPS = ("dataset", "model", "attack", "defense")
NAME_ORDER = ("attack", "defense", "model", "dataset")
# These change where or how a run is kept, never what it finds.
INCIDENTAL = ("task", "tracking", "paths", "gate", "n_jobs", "executor", "resume")
UNNAMED = (
    *GROUPS,
    "epsilon",
    "weak_spots",
    "seed",
    "baseline",
    "dataset.label",
    "dataset.class_names",
    "model.allow_pickle",
    "attack_set.surrogate_right",
    "attack_set.hard_above",
)


@dataclass(frozen=True)
class Job:
    settings: dict[str, Any]
    choices: dict[str, str]
    overrides: list[str]
    folder: Path
    in_sweep: bool
    settings_files: dict[str, str] = field(default_factory=dict)
    """The text of each file to save in `.hydra`, by name."""

    @property
    def labels(self) -> dict[str, str]:
        """A name for each group, with what was overridden in it, so that unlike runs never mix."""
        names = {group: self.choices[group] for group in GROUPS}
        details: dict[str, list[str]] = defaultdict(list)
        for override in sorted(set(self.overrides)):
            key, _, value = override.lstrip("+~").partition("=")
            value = value.strip("'\"")
            group, _, rest = key.partition(".")
            if key in ("dataset.path", "model.path"):
                names[group] = Path(value).name or value
            elif key in ("attack.selector", "attack.method"):
                names[group] += f" {value}"
            elif key not in UNNAMED and group not in (*INCIDENTAL, "detector"):
                details[_owner(group)].append(f"{rest or key}={value}")
        return names | {
            group: f"{names[group]} ({', '.join(own)})" for group, own in details.items()
        }

    @property
    def sets_rows(self) -> bool:
        """Whether the user or an experiment chose the size of the attack set."""
        given = {override.lstrip("+").partition("=")[0] for override in self.overrides}
        is_own = self.settings["rows"] != self.settings["dataset"]["rows"]
        return is_own or bool(given & {"rows", "dataset.rows"})

    @property
    def saved_in(self) -> Path:
        """The folder of its checkpoint. In a sweep, each job resumes its own."""
        resume = self.settings["resume"]
        return self.folder if resume is None or self.in_sweep else Path(str(resume)).expanduser()

    @property
    def resume_setting(self) -> str:
        """What to add to the command so that it goes on from this run."""
        if not self.in_sweep:
            return f"resume={self.saved_in}"
        return f"resume={self.folder.parent}"

    @property
    def title(self) -> str:
        labels = self.labels
        groups = GROUPS if self.settings["task"]["name"] == "evaluate" else GROUPS[:2]
        seed = [f"seed={self.settings['seed']}"] * (self.settings["seed"] != 0)
        return " / ".join([*(labels[group] for group in groups if labels[group] != "none"), *seed])

    @property
    def run_name(self) -> str:
        """For MLflow, which cuts names short: what a sweep varies, what was typed, and the rest."""
        typed = {}
        for override in self.overrides:
            key, _, value = override.lstrip("+~").partition("=")
            if key.partition(".")[0] not in INCIDENTAL:
                typed[key] = value.strip("'\"")
        parts = {key: f"{key}={value}" for key, value in typed.items()}
        parts |= {group: self.choices[group] for group in GROUPS}
        swept = {key.removesuffix(".path") for key in self.settings["tracking"]["swept"]}
        for group in ("dataset", "model"):
            if parts.pop(key := f"{group}.path", None):
                parts[group] = typed[key] if group in swept else Path(typed[key]).name or typed[key]

        def rank(key: str) -> tuple[bool, bool, int]:
            order = NAME_ORDER if key in typed else GROUPS
            return key not in swept, key not in typed, (*order, key).index(key)

        shown = (key for key in parts if parts[key] != "none" or key in swept)
        return " / ".join(parts[key] for key in sorted(shown, key=rank))


def find_state_directory(output_directory: Path) -> Path:
    """Return the directory with the checkpoint and the settings of the latest run."""
    incomplete_directory = output_directory / INCOMPLETE_DIRECTORY
    has_state = any((incomplete_directory / name).is_dir() for name in ("checkpoint", ".hydra"))
    return incomplete_directory if has_state else output_directory


def _owner(setting: str) -> str:
    """Most settings of no group change the rows or the goal, so they go with the data set."""
    if setting in GROUPS:
        return setting
    return "attack" if setting == "budget" else "dataset"
