"""A commented schema for a table, for a person to edit."""

from typing import Any

import pandas as pd

from tabprobe.schema.features import Feature
from tabprobe.schema.inference import infer_schema
from tabprobe.schema.suggestions import column_hints, order_rules
from tabprobe.schema.yaml_file import quoted

SAMPLE_ROWS = 3_000


HEADER = """\
# The threat model: what an attacker may do to each column. Anything left out is inferred.
#   mutable: false       cannot be edited
#   direction: up        can only rise (or down: only fall)
#   blank: true          can be emptied, and filled where it is empty
#   max_change: 3        moves by at most this; or "20%" of its own value, or [down, up]
#   transitions: {a: [b, c]}   level a can only become b or c
#   step: 0.01           an edited number is a multiple of this
#   scale: 5000          a change of this much counts as 1; by default, its range does
#   cost: 2              an edit counts double
#   price: 500           for norm=cost, the money per unit of change, or [down, up]
#   fee: 2000            for norm=cost, the money for changing it at all
#   formula: "a / b"     follows from other columns; old(a) is the row's original value of a
#   learned: true        follows them in a way that a model has to learn
# Lines marked "suggested" hold in the sampled rows. Keep only those that hold by necessity.

# max_edits: 3           # the most columns that an attacker sets
# currency: "$"          # of prices and fees
"""


def draft_schema(frame: pd.DataFrame) -> str:
    """The YAML text of a table's inferred schema, with suggestions as comments."""
    schema = infer_schema(frame)
    rows = schema.encode(frame.sample(min(len(frame), SAMPLE_ROWS), random_state=0))
    hints = column_hints(schema, rows)
    lines = [HEADER, "features:"]
    for j, feature in enumerate(schema.features):
        lines.append(f"  {quoted(feature.name)}: {_flow(_settings(feature, schema.may_blank[j]))}")
        if feature.levels and feature.mutable:
            lines.append(f"    # levels: {quoted(list(feature.levels[:12]))}")
        if j in hints:
            lines.append(f"    # suggested: {hints[j]}")
    for kind, groups in (("one_hot", schema.one_hot), ("at_most_one", schema.at_most_one)):
        lines += ["", f"{kind}:" if groups else f"{kind}: []"]
        lines += [f"  - {quoted(list(schema.names[list(group)]))}" for group in groups]
    lines += ["", "rules:"]
    lines += [f"  # - {quoted(rule)} # suggested" for rule in order_rules(schema, rows)]
    return "\n".join(lines) + "\n"


def _flow(settings: dict[str, Any]) -> str:
    pairs = (f"{key}: {own if key == 'type' else quoted(own)}" for key, own in settings.items())
    return f"{{{', '.join(pairs)}}}"


def _settings(feature: Feature, may_blank: bool) -> dict[str, Any]:
    settings: dict[str, Any] = {"type": feature.type}
    if feature.type in ("numeric", "integer"):
        number = float if feature.type == "numeric" else int
        settings |= {"min": number(feature.low), "max": number(feature.high)}
        if feature.step != (feature.type == "integer"):
            settings["step"] = feature.step
        if feature.scale:
            settings["scale"] = number(feature.scale)
    if feature.type == "ordinal":
        settings["levels"] = list(feature.levels or ())
    if may_blank:
        settings["blank"] = True
    return settings if feature.mutable else settings | {"mutable": False}
