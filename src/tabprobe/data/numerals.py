"""Numbers written as text: with currency signs, groups of thousands or a decimal comma."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabprobe.base.errors import InputError

PLACEHOLDERS = (
    *("", "?", "-", "–", "—", ".", "na", "n/a", "nan", "null", "none"),
    *(
        "#div/0!",
        "#name?",
        "#null!",
        "#num!",
        "#ref!",
        "#value!",
    ),  # A workbook shows errors so.
)
_END = r"([eE][+-]?\d+)?|[+-]?(?i:inf(inity)?)"
# By decimal mark. Each covers numbers with or without groups of thousands.
NOTATIONS = {
    ".": r"[+-]?([1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3}|\d*)(\.\d*)?" + _END,
    ",": r"[+-]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?" + _END,
}
_SPACES = " \u00a0\u202f\u2009"
_UNIT = f"[{_SPACES}]*[$€£¥₹%][{_SPACES}]*"
_SPACED_THOUSANDS = rf"[+-]?\d{{1,3}}([{_SPACES}'’]\d{{3}})+([.,]\d*)?"
MOSTLY = 0.9
SNIFFED_CELLS = 1_000
# A column with no more distinct numbers than this may be one of codes, such as 1, 2, 3+.
MAX_CODES = 20


def plain_numbers(cells: pd.Series) -> pd.Series | None:
    """The column as numbers, if each of its cells is one as a program would write it."""
    texts = pa.array(cells.array)
    with suppress(pa.ArrowInvalid):
        floats = np.array(pc.cast(texts, pa.float64()))
        for kind in (pa.int64(), pa.uint64()) if (floats == np.rint(floats)).all() else ():
            with suppress(pa.ArrowInvalid):
                pc.cast(texts[:SNIFFED_CELLS], kind)  # A failing cast is slow on a long column.
                return pd.Series(np.array(pc.cast(texts, kind)), cells.index)
        return pd.Series(floats, cells.index)
    return None


def parse_numbers(
    columns: dict[str, pd.Series], decimal: str | None, commas_likely: bool
) -> dict[str, pd.Series]:
    """Those of the text columns that hold numbers, as numbers.

    Args:
        columns: Stripped text, with missing cells marked.
        decimal: The decimal mark, for numbers that leave it open.
        commas_likely: Whether the file is of a kind that often has decimal commas.
    """
    numbers, unsettled, marks = {}, {}, set()
    for name, column in columns.items():
        plain = None if _starts_as_text(column) else plain_numbers(column)
        if plain is not None and not _may_group_thousands(column, plain):
            numbers[name] = plain
            if "." not in marks and (plain % 1 > 0).any():
                marks.add(".")
        elif (cells := _numerals(column)) is not None:
            fitting = _fitting_marks(cells, column, decimal)
            unsettled[name] = cells, fitting
            marks |= set(fitting) if len(fitting) == 1 else set()
    usual = decimal or (marks.pop() if len(marks) == 1 else None)
    for name, (cells, fitting) in unsettled.items():
        mark = fitting[0] if len(fitting) == 1 else usual
        mark = mark or _unquestioned_mark(cells, commas_likely or bool(marks))
        numbers[name] = _parsed(cells, columns[name], mark)
    return numbers


def strays(column: pd.Series) -> pd.Series:
    """The few cells that keep a column from being one of numbers."""
    if not _mostly_numerals(column):
        return column.iloc[:0]
    bare = _undecorated(column).dropna()
    return column.loc[bare.index[~_is_numeral(bare)]]


def _starts_as_text(column: pd.Series) -> bool:
    return len(column) > 10 * SNIFFED_CELLS and plain_numbers(column.head(SNIFFED_CELLS)) is None


def _may_group_thousands(column: pd.Series, plain: pd.Series) -> bool:
    """Whether each point in it could be one between thousands, as in 1.200."""
    if plain.dtype.kind != "f":
        return False
    texts = pa.array(column.array).drop_null()
    if not all(re.fullmatch(NOTATIONS[","], cell) for cell in texts[:20].to_pylist()):
        return False
    has_point = pc.any(pc.match_substring(texts, ".")).as_py()
    return bool(has_point and column.str.fullmatch(f"({NOTATIONS[',']})", na=True).all())


def _mostly_numerals(column: pd.Series) -> bool:
    if column.isna().all():
        return True
    cells = _undecorated(column.dropna().head(SNIFFED_CELLS)).dropna()
    return len(cells) > 0 and _is_numeral(cells).mean() >= MOSTLY


def _numerals(column: pd.Series) -> pd.Series | None:
    """The column's cells without decoration, or None if it is truly text."""
    if not _mostly_numerals(column):
        return None
    bare = _undecorated(column)
    wrong = bare.notna() & ~_is_numeral(bare)
    if not wrong.any():
        return bare
    if bare[~wrong].nunique() > MAX_CODES:
        raise _not_a_number(column[wrong])
    return None


def _undecorated(cells: pd.Series) -> pd.Series:
    bare = cells.mask(cells.str.lower().isin(PLACEHOLDERS)).str.replace(_UNIT, "", regex=True)
    bare = bare.str.replace("−", "-")
    for negative in (r"^\((.*)\)$", r"^(.+)-$"):  # Accountants write them so.
        bare = bare.str.replace(negative, r"-\1", regex=True)
    bare = bare.str.replace(r"^(\+|(-) +)", r"\2", regex=True)
    grouped = bare.str.fullmatch(_SPACED_THOUSANDS, na=False)
    return bare.mask(grouped, bare.str.replace(f"[{_SPACES}'’]", "", regex=True))


def _is_numeral(cells: pd.Series) -> pd.Series:
    either = "(" + "|".join(NOTATIONS.values()) + ")"
    return cells.str.fullmatch(either, na=False) & cells.str.contains(r"\d|[nN][fF]", na=False)


def _not_a_number(cells: pd.Series) -> InputError:
    return InputError(
        f"column {cells.name!r} holds numbers, "
        f"but data row {cells.index[0] + 1} has {cells.iloc[0]!r}"
    )


def _fitting_marks(cells: pd.Series, column: pd.Series, decimal: str | None) -> list[str]:
    """The decimal marks under which every cell is a number. There is at least one."""
    misfits = {
        mark: ~cells.str.fullmatch(f"({pattern})", na=True) for mark, pattern in NOTATIONS.items()
    }
    fitting = [mark for mark, wrong in misfits.items() if not wrong.any()]
    if not fitting or (decimal == "." and decimal not in fitting):
        raise _not_a_number(column[misfits[decimal] if decimal else min(misfits.values(), key=sum)])
    return fitting


def _unquestioned_mark(cells: pd.Series, commas_likely: bool) -> str:
    if len(unclear := cells[cells.str.contains("[,.]" if commas_likely else ",", na=False)]):
        raise InputError(
            f"{unclear.iloc[0]!r} in column {cells.name!r} could have a decimal mark "
            "or a thousands separator; set dataset.decimal to '.' or ','"
        )
    return "."


def _parsed(cells: pd.Series, column: pd.Series, mark: str) -> pd.Series:
    """A column of percentages keeps their numbers, but beside shares 12% is 0.12."""
    plain = cells.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    numbers = plain_numbers(plain)
    if numbers is None:
        raise _not_a_number(column.dropna())
    percent = column.str.contains("%", regex=False, na=False).to_numpy(bool)
    others = numbers[~percent].dropna().abs()
    if not percent.any() or not others.any():
        return numbers
    if (others > 1).any():
        raise InputError(
            f"column {column.name!r} mixes percentages such as {column[percent].iloc[0]!r} with "
            f"plain numbers such as {column[others.idxmax()]!r}; write them all one way"
        )
    return (plain + np.where(percent, "e-2", "")).astype(float)
