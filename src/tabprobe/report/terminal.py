"""Lines and tables for the terminal, in which users' text stays text."""

import io
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def _console() -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal's encoding has "∞".
    return Console(markup=False, highlight=False, emoji=False)


def say(*lines: str, style: str | None = None) -> None:
    """Print each of `lines` as plain text, in one of rich's styles."""
    for line in lines:
        printable = "".join(c if c.isprintable() or c == "\n" else " " for c in line)
        _console().print(printable, style=style, soft_wrap=True)


def show_table(rows: Iterable[Iterable[str]], headings: Sequence[str] = ()) -> None:
    """Print `rows` as a table under `headings`."""
    table = Table(*headings, box=box.SIMPLE_HEAD, show_header=bool(headings), show_edge=False)
    for row in rows:
        table.add_row(*row)
    _console().print(table, "")
