"""Filling HTML templates, in which every value stays text."""

from base64 import b64encode
from pathlib import Path

import jinja2


def render(template: str, package: str = "tabprobe.report", **values: object) -> str:
    """Fill a template.

    Args:
        template: Its file's name.
        package: The package that holds it.
        **values: What it shows, all of which is escaped.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template(template).render(values)


def embedded(path: Path) -> str:
    """The file at `path` in base 64, for a page that needs no other file."""
    return b64encode(path.read_bytes()).decode()
