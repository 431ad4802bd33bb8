"""Detection of the pointers that version control stores in place of large files."""

from pathlib import Path

from tabprobe.base.errors import InputError

POINTER_HEADERS = {
    b"version https://git-lfs": "Git LFS pointer; run `git lfs pull` to download its contents",
    b"outs:": "DVC pointer; run `dvc pull` and give the file that it names",
}


def validate_not_pointer(path: Path) -> None:
    """Raise an InputError if `path` is a file that is a version-control placeholder for another."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        head = file.read(100)
    for header, explanation in POINTER_HEADERS.items():
        if head.startswith(header):
            raise InputError(f"{path} is a {explanation}")
