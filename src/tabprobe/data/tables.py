"""Reading a table as people save it."""

import zipfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from tabprobe.base.errors import InputError, blamed_on, listed
from tabprobe.data.archives import check_unpacked_size, unpacked
from tabprobe.data.cells import TEXT, data_rows, read_cells
from tabprobe.data.conversion import typed_columns
from tabprobe.data.expectations import Expect, Expectations
from tabprobe.data.file_formats import SPREADSHEETS, detect_suffix
from tabprobe.data.layout import SNIFFED_ROWS, Header, Layout, find_header, text_layout
from tabprobe.data.numerals import NOTATIONS
from tabprobe.data.object_columns import convert_object_columns


@dataclass
class TableReader:
    """Reads tables, and notes what it did to them.

    Args:
        encoding: Of text files.
        decimal: The decimal mark, for numbers that leave it open.
        sheet: The name or position of a workbook's sheet.
        header: Whether there is a header, or the names of the columns if there is none.
        member: Which file of an archive to read.
        expect: Asks a model that was trained elsewhere how it takes each column.
        notes: Filled with what a user should know of the reading.
    """

    encoding: str = "utf-8-sig"
    decimal: str | None = None
    sheet: str | int = 0
    header: Header = None
    member: str | None = None
    expect: Expect | None = None
    notes: list[str] = field(default_factory=list)

    def read(self, path: str | Path) -> pd.DataFrame:
        """The table in the file at `path`."""
        path = Path(path).expanduser()
        if not path.exists():
            raise InputError(f"there is no file {path}")
        if self.decimal not in (None, *NOTATIONS):
            raise InputError(f"dataset.decimal must be '.' or ',', not {self.decimal!r}")
        with blamed_on(f"cannot read {path}"), unpacked(path, self.member) as file:
            try:
                frame = self._read_plain(file, path)
            except UnicodeError:
                raise InputError(
                    f"{path} is not {self.encoding} text; "
                    "set dataset.encoding, for example to cp1252 or utf-16"
                ) from None
            except InputError as error:
                raise InputError(f"cannot read {path}: {error}") from None
        if frame.empty:
            raise InputError(f"{path} has no rows")
        return frame

    def _read_plain(self, file: Path, path: Path) -> pd.DataFrame:
        suffix = detect_suffix(file)
        if suffix == ".html":
            raise InputError("it holds HTML or XML, not a table; save the table as CSV or .xlsx")
        if suffix in (".parquet", ".pq"):
            if file.is_file():
                stored = pq.read_metadata(file)
                groups = map(stored.row_group, range(stored.num_row_groups))
                size = sum(group.total_byte_size for group in groups)
                check_unpacked_size(max(size, stored.num_rows * stored.num_columns), path)
            (frame,), _ = convert_object_columns([pd.read_parquet(file)])
            return frame
        if suffix in SPREADSHEETS:
            return self._read_sheet(file, path)
        layout = text_layout(file, self.encoding, self.header)
        return self._typed(read_cells(file, self.encoding, layout), layout)

    def _read_sheet(self, file: Path, path: Path) -> pd.DataFrame:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                check_unpacked_size(sum(entry.file_size for entry in archive.infolist()), path)
        stored = pd.read_excel(
            file, self.sheet, header=None, dtype=object, na_filter=False, engine="calamine"
        ).map(lambda cell: "" if pd.isna(cell) else cell)
        cells = stored.astype(str).astype(TEXT)
        layout = find_header(cells.head(SNIFFED_ROWS).to_numpy().tolist(), self.header)
        below = (part.iloc[layout.first_row :].reset_index(drop=True) for part in (cells, stored))
        return self._typed(next(below), layout, next(below))

    def _typed(
        self, cells: pd.DataFrame, layout: Layout, stored: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """`stored` holds the same cells in a workbook's own types."""
        cells, notes = data_rows(cells, layout.headers)
        if layout.numbered:
            notes.append(
                "The file has no header, so its columns are numbered from 0; "
                "dataset.header can name them."
            )
        if cells.empty:
            return cells
        names = self._names(cells, layout.headers)
        headers = {name: _padded(name, layout.headers[j]) for j, name in names.items()}
        cells = cells[list(names)].rename(columns=names)
        expected = self.expect(cells, headers) if self.expect else Expectations()
        native = {} if stored is None else _native_columns(stored.loc[cells.index], names)
        native = {name: column for name, column in native.items() if name not in expected.ready}
        texts = cells.drop(columns=list(native))
        typed, remarks = typed_columns(texts, self.decimal, layout.separator == ";", expected)
        self.notes += notes + remarks
        frame = pd.DataFrame(dict.fromkeys(cells) | typed | native).reset_index(drop=True)
        return frame.rename(columns={name: headers[name] for name in expected.padded})

    def _names(self, cells: pd.DataFrame, headers: list[str]) -> dict[int, str]:
        """By position, without empty columns. A model may know a copy by pandas' name for it."""
        names, first, seen = {}, dict[str, int](), Counter[str]()
        for j, name in enumerate(header.strip() for header in headers):
            if name.startswith("Unnamed: ") and (cells[j].str.strip() == "").all():
                continue
            if name not in first:
                first[name], names[j] = j, name
            elif not cells[j].equals(cells[first[name]]):
                raise InputError(f"it repeats the column names {listed([name])}, with other values")
            elif self.expect:
                names[j] = f"{name}.{seen[name]}"
                self.notes.append(f"A second, identical column {name!r} is called {names[j]!r}.")
            else:
                self.notes.append(f"Left out a second, identical column {name!r}.")
            seen[name] += 1
        return names


def _padded(name: str, header: str) -> str:
    """As pandas would call the column. A copy's number comes after any padding."""
    return header + name.removeprefix(header.strip())


def _native_columns(stored: pd.DataFrame, names: dict[int, str]) -> dict[str, pd.Series]:
    """The columns that a workbook itself holds as numbers, flags or dates."""
    filled = {
        name: stored[j].mask(stored[j].isin([""])).infer_objects() for j, name in names.items()
    }
    return {name: column for name, column in filled.items() if column.dtype.kind in "biufM"}
