"""A file's cells as text, exactly as they were written, and the rows among them that are data."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from tabprobe.data.layout import Layout
from tabprobe.data.levels import number_in
from tabprobe.data.numerals import PLACEHOLDERS

TEXT = pd.StringDtype("pyarrow")
CHUNK_CELLS = 2**21
MAX_FOOTER_ROWS = 20
DASHES = ("-", "–", "—")
_TOTAL = (
    r"(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt\w*|average|mean)"
    r"( .{0,30})?:?"
)


def read_cells(file: Path, encoding: str, layout: Layout) -> pd.DataFrame:
    """Columns of text, by position. Chunks keep Python's strings from filling the memory."""
    width = len(layout.headers)
    with file.open(encoding=encoding, newline="") as stream:
        options = layout.options
        if layout.arff:  # A lone quote in its comments would hide lines from pandas.
            for _ in range(options.pop("skiprows")):
                stream.readline()
        options |= {"names": range(width), "dtype": object, "na_filter": False}
        parts: list[list[pa.Array]] = [[] for _ in range(width)]
        for chunk in pd.read_csv(stream, chunksize=CHUNK_CELLS // width + 1, **options):
            for own, cells in zip(parts, chunk.to_numpy().T, strict=True):
                own.append(pa.array(cells, pa.large_string(), from_pandas=True).fill_null(""))
    columns = (
        pd.arrays.ArrowStringArray(pa.chunked_array(own, pa.large_string())) for own in parts
    )
    cells = pd.DataFrame(dict(enumerate(columns)))
    return cells[~cells[0].str.startswith("%")].replace("?", "") if layout.arff else cells


def data_rows(cells: pd.DataFrame, headers: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The rows that are not empty, repeated headers, totals or footnotes; and what to say of it."""
    unwanted = _rows_equal_to(cells, [""] * len(headers)).union(_rows_equal_to(cells, headers))
    cells = cells.drop(index=unwanted) if len(unwanted) else cells
    remarks = [*_units(cells), *_footnotes(cells)]
    left_out = sorted([*remarks, *_totals(cells.drop(index=remarks) if remarks else cells)])
    if not left_out:
        return cells, []
    first = next(cell.strip() for cell in cells.loc[left_out[0]] if cell.strip())
    note = f"Left out {len(left_out)} rows of totals, units or notes; the first begins {first!r}."
    return cells.drop(index=left_out), [note]


def _rows_equal_to(cells: pd.DataFrame, row: list[str]) -> pd.Index:
    rows = cells.index
    for name, wanted in zip(cells, row, strict=True):
        column = cells[name] if len(rows) == len(cells) else cells[name].loc[rows]
        texts = [wanted.strip(), *([""] if wanted.startswith("Unnamed: ") else [])]
        rows = rows[column.str.strip().isin(texts).to_numpy(bool)]
        if rows.empty:
            break
    return rows


def _units(cells: pd.DataFrame) -> list[int]:
    """A first row that has only dashes and words such as "kg", each word above numbers."""
    words = {}
    has_dash = False
    for name, column in cells.items() if len(cells) > 2 else ():
        if (cell := column.iloc[0].strip()) in DASHES:
            has_dash = True
        elif cell:
            if cell.lower() in PLACEHOLDERS or re.match(r"\W*\d", cell):
                return []
            words[name] = cell
    below = (cells[name].iloc[1:].str.strip() for name in words)
    is_units = all(own.str.fullmatch(r"[-+\d.,]*").all() and (own != "").any() for own in below)
    return [cells.index[0]] if (words or has_dash) and is_units else []


def _footnotes(cells: pd.DataFrame) -> list[int]:
    """The last rows, as long as each has only some text in its first cell."""
    found: list[int] = []
    if cells.shape[1] > 2:
        for index in cells.index[:0:-1][:MAX_FOOTER_ROWS]:
            first, *others = (column.loc[index] for _, column in cells.items())
            if "".join(others).strip() or number_in(first) is not None:
                break
            if (cells.iloc[:, 0] == first).sum() > 1:
                break
            found.insert(0, index)
    return found


def _totals(cells: pd.DataFrame) -> list[int]:
    """Rows that say "Total" in a first column of numbers, and a last row that adds up the rest."""
    if len(cells) < 3:
        return []
    first = cells.iloc[:, 0].str.strip()
    named = first.str.fullmatch(_TOTAL, case=False).to_numpy(bool)
    if named.any() and not first[~named].str.contains("[A-Za-z]").any():
        return cells.index[named].tolist() if named.mean() < 0.5 else []
    subtotals = named & first.str.match("sub|grand", case=False).to_numpy(bool)
    subtotals &= (cells[subtotals] == "").any(axis=1).all()
    rest = cells[~subtotals] if subtotals.any() else cells
    return [*cells.index[subtotals], *(rest.index[-1:] if _ends_in_total(rest) else [])]


def _ends_in_total(cells: pd.DataFrame) -> bool:
    last = pd.Series({name: column.iloc[-1].strip() for name, column in cells.items()})
    words = last.index[last.str.fullmatch(_TOTAL, case=False)]
    named = any((cells[name].str.strip() == last[name]).sum() == 1 for name in words)
    blanks = any((cells[name].iloc[:-1] != "").all() for name in last.index[last == ""])
    if named == blanks:
        return named
    above = cells.iloc[:-1]
    totals = _as_numbers(last).dropna()
    sums = (_adds_up(_as_numbers(above[name]), total) for name, total in totals.items())
    return any(sums) if named else len(totals) > 0 and all(sums)


def _as_numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells.astype(object).str.replace(",", "."), errors="coerce")


def _adds_up(numbers: pd.Series, total: float) -> bool:
    return numbers.fillna(0).ne(0).sum() > 2 and bool(np.isclose(numbers.sum(), total, rtol=1e-4))
