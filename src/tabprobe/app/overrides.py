"""Settings as people type them, quoted where Hydra's grammar needs it."""

import re
from contextlib import suppress

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

NO_SAVED_SETTINGS = "hydra.output_subdir=null"
# A comma in one of these is part of a name, unless the command is a sweep.
NAMES = ("dataset.path", "dataset.reference", "dataset.label", "model.path", "target", "source")


def as_override(argument: str, sweeps: bool = False) -> str:
    """`argument` itself if Hydra reads it as it was meant, and else with its text quoted.

    Args:
        argument: One word of the command line, such as `target=<=50K`.
        sweeps: Whether commas separate the values of a sweep.
    """
    key, equals, value = argument.partition("=")
    if not equals or not re.fullmatch(r"[+~]{0,2}\w[\w./@-]*", key):
        return argument
    parts = _split(value)
    if sweeps and all(parts):
        return f"{key}={','.join(map(_value, parts))}"
    if len(parts) > 1 and key in NAMES and not value.startswith(("'", '"', "[")):
        return f"{key}={_quoted(value)}"
    return f"{key}={_value(value)}"


def with_overrides(arguments: list[str], added: list[str]) -> list[str]:
    """A command line with more overrides, which Hydra takes only as one unbroken run."""
    overrides = (i for i, argument in enumerate(arguments) if re.match(r"~|[^-].*=", argument))
    first = next(overrides, 0)
    return [*arguments[:first], *added, *arguments[first:]]


def swept_keys(arguments: list[str]) -> list[str]:
    """The settings to which a sweep's command line gives several values, quoted for Hydra."""
    parser = OverridesParser.create()
    overrides = []
    for argument in arguments:
        with suppress(HydraException):  # It is a flag, or a mistake that Hydra will report.
            overrides.append(parser.parse_override(argument))
    return [_quoted(own.key_or_group) for own in overrides if own.is_sweep_override()]


def _value(text: str) -> str:
    # Hydra would read a class or a column called 007 as 7.
    if _parses(text) and not re.fullmatch(r"0\d\w*", text):
        return text
    if text.startswith("[") and text.endswith("]"):
        return f"[{','.join(_value(part.strip()) for part in _split(text[1:-1]))}]"
    if text.startswith("{") and text.endswith("}"):
        pairs = (part.partition(":") for part in _split(text[1:-1]))
        return "{" + ",".join(f"{key}:{_value(own.strip())}" for key, _, own in pairs) + "}"
    is_unclosed = text.startswith(("[", "{")) and not re.search(r"[\]}]", text)
    return text if is_unclosed else _quoted(text)


def _parses(value: str) -> bool:
    if re.fullmatch(r"[\w./-]*", value, re.ASCII):
        return True
    try:
        OverridesParser.create().parse_overrides([f"key={value}"])
    except HydraException:
        return False
    return True


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _split(text: str) -> list[str]:
    """At the commas outside brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r"""(?<!\w)'[^']*'|"[^"]*"|\\.|.""", text, re.DOTALL):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return parts
