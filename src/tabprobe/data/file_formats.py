"""Identification of a table file's format by its signature, as its suffix may be wrong."""

import re
import zipfile
from pathlib import Path

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SIGNATURE_BYTES = 512
SUFFIXES_BY_SIGNATURE = {
    rb"PK\x03\x04": ".zip",
    rb"\xd0\xcf\x11\xe0": ".xls",
    rb"PAR1[\x00\x15\x19]": ".parquet",
    rb"\x1f\x8b": ".gz",
    rb"BZh[1-9]1AY": ".bz2",
    rb"\xfd7zXZ": ".xz",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|table|\?xml)\b": ".html",
}
SUFFIXES_BY_ZIP_MEMBER = {
    "xl/workbook.xml": ".xlsx",
    "xl/workbook.bin": ".xlsb",
    "mimetype": ".ods",
}


def detect_suffix(file: Path) -> str:
    """Return the lower-case suffix that matches the content of `file`, or else its actual one."""
    suffix = file.suffix.lower()
    if not file.is_file():
        return suffix
    with file.open("rb") as stream:
        header = stream.read(SIGNATURE_BYTES)
    for signature, detected in SUFFIXES_BY_SIGNATURE.items():
        if re.match(signature, header):
            return _detect_zip_suffix(file) if detected == ".zip" else detected
    # Reporting tools export delimited text under the name of a workbook.
    return ".csv" if suffix in SPREADSHEETS else suffix


def _detect_zip_suffix(file: Path) -> str:
    with zipfile.ZipFile(file) as archive:
        members = set(archive.namelist())
    return next(
        (suffix for name, suffix in SUFFIXES_BY_ZIP_MEMBER.items() if name in members), ".zip"
    )
