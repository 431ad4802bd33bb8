"""Getting a table out of a compressed file or an archive, within a limit on its size."""

import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from fsspec.compression import compr
from fsspec.utils import infer_compression

from tabprobe.base.errors import InputError, listed, require_known
from tabprobe.base.pointer_files import validate_not_pointer
from tabprobe.data.file_formats import detect_suffix

ALWAYS_UNPACKED = 2**29
MAX_INFLATION = 50
MAX_LAYERS = 3
BLOCK = 2**22
SHORT_FORMS = {".tgz": ".tar.gz", ".tbz2": ".tar.bz2", ".txz": ".tar.xz"}
# Where an archive holds files with these endings, its others are not tables.
TABLE_ENDINGS = {".csv", ".tsv", ".data", ".arff", ".parquet", ".xlsx", ".xls", ".ods"}


def check_unpacked_size(size: int, path: Path) -> None:
    """Refuse a file that inflates far more than real tables do."""
    limit = max(ALWAYS_UNPACKED, MAX_INFLATION * path.stat().st_size)
    if size > limit:
        raise InputError(
            f"{path} unpacks to more than {limit // 2**20:,} MiB; the limit is "
            f"{ALWAYS_UNPACKED // 2**20} MiB or {MAX_INFLATION} times the file's size. "
            "If it is a real table, give it as plain CSV"
        )


@contextmanager
def unpacked(path: Path, member: str | None = None) -> Iterator[Path]:
    """The plain file inside `path`, or `path` itself.

    Args:
        path: Any file.
        member: Which file of an archive to take, where it holds several tables.
    """
    validate_not_pointer(path)
    with ExitStack() as stack:
        file = path
        for _ in range(MAX_LAYERS):
            if (inner := _opened(file, path, member, stack)) is None:
                break
            name, source = inner
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            file = Path(folder, "table" + "".join(PurePosixPath(name).suffixes[-2:]))
            with source, file.open("wb") as target:
                while block := source.read(BLOCK):
                    check_unpacked_size(target.tell() + len(block), path)
                    target.write(block)
        yield file


def _opened(
    file: Path, path: Path, member: str | None, stack: ExitStack
) -> tuple[str, IO[bytes]] | None:
    """The name and contents of what is one layer further in."""
    suffix = detect_suffix(file)
    name = file.stem + SHORT_FORMS.get(file.suffix.lower(), suffix)
    if suffix == ".zip":
        archive = stack.enter_context(zipfile.ZipFile(file))
        name = _chosen([m.filename for m in archive.infolist() if not m.is_dir()], member, path)
        return name, archive.open(name)
    if suffix == ".tar":
        tape = stack.enter_context(tarfile.open(file, "r:"))  # noqa: SIM115
        name = _chosen([m.name for m in tape if m.isfile()], member, path)
        # pandas gives the plain file inside the archive's own name, suffixes and all.
        return name.partition(".tar")[0], tape.extractfile(name)  # type: ignore[return-value]
    if codec := infer_compression(name):
        return Path(name).stem, compr[codec](stack.enter_context(file.open("rb")), mode="rb")
    return None


def _chosen(names: list[str], member: str | None, path: Path) -> str:
    visible = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    if member is not None:
        by_name = {PurePosixPath(name).name: name for name in visible} | {n: n for n in visible}
        require_known(member, by_name, f"file in {path}")
        return by_name[member]
    tables = [name for name in visible if TABLE_ENDINGS & set(Path(name.lower()).suffixes)]
    tables = tables or [name for name in visible if "readme" not in name.lower()]
    if not tables:
        raise InputError(f"{path} holds no table")
    if len(tables) > 1:
        raise InputError(f"{path} holds {listed(tables)}; choose one with dataset.member")
    return tables[0]
