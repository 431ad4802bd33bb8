"""The page behind `--help`. Hydra's own is slow to list the groups, and drops the comments."""

from textwrap import indent

from tabprobe.base.presets import CONF, config_file, names

GROUPS = ("task", "dataset", "model", "attack", "detector", "defense", "experiment")


def default_choices() -> dict[str, str]:
    entries = (entry for entry in config_file(".", "config")["defaults"] if isinstance(entry, dict))
    return {key: name for entry in entries for key, name in entry.items() if key in GROUPS}


def usage() -> str:
    choices = [
        f"  {group}={default}".ljust(20) + ", ".join(n for n in names(group) if n != default)
        for group, default in default_choices().items()
    ]
    text = (CONF / "config.yaml").read_text("utf-8")
    settings = text.split("\n\n", 1)[1].partition("\nhydra:")[0]
    own = config_file(".", "config")["hydra"]["help"]
    return "\n".join(
        [
            own["header"],
            "Choices, with the default first:\n",
            *choices,
            "\nSettings, changed as in rows=50 or gate.distance=0.1:\n",
            indent(settings, "  "),
            own["footer"],
        ]
    )
