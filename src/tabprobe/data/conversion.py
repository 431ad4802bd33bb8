"""From columns of text to numbers, flags, codes and levels."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabprobe.data.expectations import Expectations
from tabprobe.data.levels import Levels
from tabprobe.data.numerals import MAX_CODES, parse_numbers, plain_numbers, strays

# What `pandas.read_csv` takes as missing.
MARKERS = (
    *("", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
)
_MARKER_SET = pa.array(MARKERS, pa.large_string())


def typed_columns(
    cells: pd.DataFrame, decimal: str | None, commas_likely: bool, expected: Expectations
) -> tuple[dict[str, pd.Series], list[str]]:
    """Each column in its own type, and what a user should know of that.

    Args:
        cells: Text, exactly as it was written.
        decimal: The decimal mark, for numbers that leave it open.
        commas_likely: Whether the file is of a kind that often has decimal commas.
        expected: What the model says, if it was trained elsewhere.
    """
    typed, bare = {}, {}
    for name, column in cells.items():
        stripped = _without_markers(column, strip=True)
        if (own := _as_expected(column, stripped, expected)) is not None:
            typed[name] = own
        else:
            bare[name] = stripped
    typed |= parse_numbers(bare, decimal, commas_likely)
    notes = []
    for name in (name for name in bare if name not in typed):
        is_plain = name in expected.inputs
        typed[name] = _flags_or_text(_without_markers(cells[name]) if is_plain else bare[name])
        if len(odd := strays(bare[name])):
            notes.append(
                f"Column {name!r} is taken as text, not numbers, "
                f"because data row {odd.index[0] + 1} has {odd.iloc[0]!r}."
            )
    return {name: typed[name] for name in cells}, notes


def _without_markers(column: pd.Series, strip: bool = False) -> pd.Series:
    """Every column comes through here, and pandas' own methods are slow on a wide table."""
    texts = pa.array(column.array)
    texts = pc.utf8_trim_whitespace(texts) if strip else texts
    if pc.any(missing := pc.is_in(texts, _MARKER_SET)).as_py():
        texts = pc.if_else(missing, pa.scalar(None, texts.type), texts)
    return pd.Series(pd.arrays.ArrowStringArray(texts), column.index, name=column.name)


def _holds_codes(column: pd.Series) -> bool:
    """Zeros in front make codes, such as 02139; but not of months, or of amounts in fixed width."""
    texts = pa.array(column.array)
    if not pc.all(pc.ascii_is_decimal(texts)).as_py():
        return False
    if not pc.any(pc.and_(pc.starts_with(texts, "0"), pc.not_equal(texts, "0"))).as_py():
        return False
    distinct = column.dropna().drop_duplicates()
    if distinct.str.lstrip("0").duplicated().any():
        return True
    return bool(distinct.str.fullmatch(r"0\d{2,}").any()) and len(distinct) <= len(column) / 2


def _as_expected(
    column: pd.Series, stripped: pd.Series, expected: Expectations
) -> pd.Series | None:
    """None where the model leaves it to the usual reading."""
    if column.name in expected.ready:
        return expected.ready[column.name]
    if column.name not in expected.inputs:
        return _as_text(stripped) if _holds_codes(stripped) else None
    levels = expected.levels.get(column.name, Levels())
    if levels.are_flags:
        return _as_flags(stripped, levels)
    if levels.values and not levels.are_numbers:
        return as_levels(column, levels)
    few = expected.is_function and stripped.nunique() <= MAX_CODES
    if few and plain_numbers(stripped) is None and not stripped.str.contains(r"\d,\d").any():
        return _flags_or_text(_without_markers(column))
    return None


def as_levels(column: pd.Series, levels: Levels) -> pd.Series:
    """The file's own spelling. A marker such as NA is missing only if the model lacks it."""
    marked = (cell for cell in column.unique() if cell.strip() in MARKERS)
    absent = [cell for cell in marked if not (levels.knows(cell) if cell else "" in levels.values)]
    return _as_text(column.mask(column.isin(absent)))


def _as_flags(column: pd.Series, levels: Levels) -> pd.Series:
    return levels.respell(_as_text(column)).infer_objects()


def _flags_or_text(column: pd.Series) -> pd.Series:
    lower = column.str.lower()
    if not (lower.isin(["true", "false"]) | lower.isna()).all():
        return _as_text(column)
    flags = (lower == "true").to_numpy(bool, na_value=False)
    gaps = column.isna().to_numpy()
    values = np.where(gaps, np.nan, flags.astype(object)) if gaps.any() else flags
    return pd.Series(values, column.index)


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype("str")
