"""Where a text file's table starts, what separates its cells, and what its columns are called."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tabprobe.base.errors import InputError
from tabprobe.data.levels import number_in

SEPARATORS = ",;\t|"
SNIFFED_CHARACTERS = 2**20
SNIFFED_ROWS = 200
_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'(.+?)'|"(.+?)"|([^\s{]+))""", re.IGNORECASE)
_SPACED_QUOTE = re.compile(' +"')

Records = list[list[str]]
Header = bool | list[Any] | None


@dataclass(frozen=True)
class Layout:
    """How a table lies in its file.

    Args:
        headers: The column names as the file spells them, with their padding.
        first_row: How many records come before the data.
        numbered: Whether the file has no header, so that its columns were numbered.
        separator: What stands between cells.
        quote: What stands round a quoted cell.
        spaced: Whether spaces come before opening quotes.
        arff: Whether it is an ARFF file, with that format's escapes.
    """

    headers: list[str]
    first_row: int
    numbered: bool = False
    separator: str = ","
    quote: str = '"'
    spaced: bool = False
    arff: bool = False

    @property
    def options(self) -> dict[str, Any]:
        """For `pandas.read_csv`."""
        return {
            "sep": self.separator,
            "skiprows": self.first_row,
            "header": None,
            "index_col": False,
            "quotechar": self.quote,
            "skipinitialspace": self.spaced,
            "escapechar": "\\" if self.arff else None,
        }


def text_layout(file: Path, encoding: str, header: Header = None) -> Layout:
    """The layout of a CSV or ARFF file.

    Args:
        file: A plain text file.
        encoding: Its encoding.
        header: Whether it has a header, or the names of its columns if it has none.
    """
    with file.open(encoding=encoding, newline="") as stream:
        text = stream.read(SNIFFED_CHARACTERS)
    if re.match(r"(\s*%[^\n]*\n)*\s*@relation\s", text, re.IGNORECASE):
        return _arff_layout(text)
    splits = {separator: _records(text, separator) for separator in SEPARATORS}
    separator = max(splits, key=lambda separator: _regularity(splits[separator]))
    if not _regularity(splits[separator])[0]:
        separator = " "
    unspaced = _records(text, separator, spaced=False)
    spaced = separator == " " or any(map(_SPACED_QUOTE.match, chain(*unspaced)))
    records = _records(text, separator) if spaced else unspaced
    return replace(find_header(records, header), separator=separator, spaced=spaced)


def find_header(records: Records, header: Header = None) -> Layout:
    """The first record that is nearly as full as a usual one. Titles above it are not."""
    filled = [sum(bool(cell.strip()) for cell in record) for record in records]
    if not any(filled):
        raise InputError("the file is empty")
    width = _regularity(records)[1]
    usual = sorted(count for count in filled if count)[sum(map(bool, filled)) // 2]
    enough = max(0.75 * usual, min(usual, 2))
    position = next(i for i, count in enumerate(filled) if count >= enough)
    cells = records[position]
    rows = [row for row in records[position + 1 :] if len(row) == width]
    is_data = header is None and _is_data(cells, rows)
    if is_data and position and filled[position - 1] == width - 1 > 1:  # above row names
        position, cells, is_data = position - 1, records[position - 1], False
    if is_data or header is False or isinstance(header, list):
        return _without_header(records, position, header if isinstance(header, list) else None)
    if len(cells) == width - 1 and _has_row_names(rows):
        cells = ["", *cells]
    cells = cells + [""] * (width - len(cells))
    headers = [cell if cell.strip() else f"Unnamed: {j}" for j, cell in enumerate(cells)]
    return Layout(headers, position + 1)


def _without_header(records: Records, position: int, names: list[Any] | None) -> Layout:
    width = len(records[position])
    if names is not None and len(names) != width:
        raise InputError(f"it has {width} columns, but dataset.header names {len(names)}")
    first = next(i for i, row in enumerate(records) if len(row) == width and any(row))
    return Layout(list(map(str, names or range(width))), first, numbered=names is None)


def _is_data(cells: list[str], rows: Records) -> bool:
    """Whether numbers stand above all the numbers, and levels above all the other columns."""
    if not rows or [cell.strip() for cell in cells] == list(map(str, range(len(cells)))):
        return False
    has_numbers = False
    for cell, *below in zip(cells, *rows, strict=False):
        filled = [other for other in below if other.strip()]
        if not cell.strip() or not filled:
            continue
        if sum(number_in(other) is not None for other in filled) > len(filled) / 2:
            if number_in(cell) is None:
                return False
            has_numbers = True
        elif len(set(filled)) <= len(filled) / 10 and cell not in filled:
            return False
    return has_numbers


def _has_row_names(rows: Records) -> bool:
    """R writes a name before each row, and no header above it."""
    distinct = len({row[0] for row in rows}) == len(rows)
    return distinct and any(row[-1].strip() for row in rows)


def _records(text: str, separator: str, spaced: bool = True) -> Records:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=spaced)
    records: Records = []
    try:
        records.extend(islice(reader, SNIFFED_ROWS))
    except csv.Error:  # Under a wrong separator, a closing quote opens a cell that never ends.
        return records
    return records


def _regularity(records: Records) -> tuple[int, int]:
    """How many records share the commonest width above one, and that width."""
    widths = Counter(len(record) for record in records if len(record) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _arff_layout(text: str) -> Layout:
    lines = re.split(r"\r\n|\r|\n", text)
    start = next((i for i, line in enumerate(lines) if line.strip().lower() == "@data"), None)
    if start is None:
        raise InputError("it is an ARFF file with no @data line in its first megabyte")
    data = "\n".join(lines[start + 1 :])
    if re.search(r"^[ \t]*\{", data, re.MULTILINE):
        raise InputError("it is a sparse ARFF file; save it as dense ARFF or as CSV")
    found = filter(None, map(_ATTRIBUTE.match, lines[:start]))
    headers = [next(filter(None, match.groups())) for match in found]
    quote = '"' if re.search(r'(^|,) *"', data, re.MULTILINE) else "'"
    return Layout(headers, start + 1, quote=quote, spaced=True, arff=True)
