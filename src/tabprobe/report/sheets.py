"""Tables as CSV and Markdown in which text stays text."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from tabprobe.report.numbers import number

# An underscore inside a word is no markup, and most column names have one.
MARKUP = r"[\\|*`<>\[\]~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])"


def _inert(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{cell}"
    return cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table` to `path`, so that no spreadsheet runs a cell as a formula."""
    table.map(_inert).rename(columns=_inert).to_csv(path, index=False)


def literal(cell: Any) -> Any:
    """A cell that Markdown shows as it is."""
    if isinstance(cell, str):
        return re.sub(MARKUP, r"\\\g<0>", " ".join(cell.split()))
    return cell


def cells(table: pd.DataFrame) -> pd.DataFrame:
    """The `table` with each cell as text, and a dash where it has none."""

    def text(cell: object) -> str:
        return "–" if pd.isna(cell) else number(cell) if isinstance(cell, float) else str(cell)

    return table.astype(object).map(text)


def markdown(table: pd.DataFrame) -> str:
    """A table as Markdown, with its text escaped, and never read again as a number."""
    shown = cells(table).map(literal).rename(columns=literal)
    return shown.to_markdown(index=False, disable_numparse=True)
