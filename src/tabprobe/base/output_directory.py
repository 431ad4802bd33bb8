"""Atomic replacement of the files in an output directory, which may also hold the user's files.

A manifest in the directory records the digest of each file that tabprobe wrote. A file is replaced
or removed only if it still has that digest.
"""

import json
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TypedDict

from tabprobe.base.errors import InputError, listed
from tabprobe.base.progress import announce
from tabprobe.base.store import atomic, content_digest

MANIFEST = ".tabprobe.json"
STAGING_DIRECTORY = ".tabprobe.part"
BACKUP_DIRECTORY = "replaced"
SETTINGS_DIRECTORY = ".hydra"
RUN_GROUP = "run"
RUN_DESCRIPTION = "run.json"
METRICS_FILE = "metrics.json"
"""Marks a finished run, so it is removed first and written last."""
SCHEMA_DRAFT = "schema.yaml"


class ManifestEntry(TypedDict):
    """A file that tabprobe wrote.

    Attributes:
        group: The set of files that are replaced together.
        digests: Its digest; the old and the new one during a replacement; or none if the version
            that wrote it recorded none. Such a file is backed up before it is replaced.
    """

    group: str
    digests: list[str]


Manifest = dict[str, ManifestEntry]


@contextmanager
def replace_files(
    directory: Path, group: str, keep: Collection[str] = (), back_up: bool = False
) -> Iterator[Path]:
    """Yield a staging directory, whose files move to `directory` if the block succeeds.

    The caller must hold a lock on `directory`.

    Args:
        directory: The output directory.
        group: The name of this set of files. Earlier unchanged files of the group are removed.
        keep: Patterns of the earlier files that stay unless a new file has the same name.
        back_up: Whether to move a user's file to `replaced/` instead of raising an InputError.
    """
    staging_directory = directory / STAGING_DIRECTORY
    shutil.rmtree(staging_directory, ignore_errors=True)  # A killed process leaves it behind.
    staging_directory.mkdir(parents=True)
    try:
        yield staging_directory
        _commit_files(staging_directory, group, keep, back_up)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def validate_replaceable(directory: Path, names: Iterable[str]) -> None:
    """Raise an InputError if the user wrote or edited one of these files.

    Args:
        directory: The output directory.
        names: The names of the files that are about to be written.
    """
    manifest = _read_manifest(directory)
    conflicts = [
        path
        for path in (directory / name for name in names)
        if path.exists(follow_symlinks=False)
        and not _is_unchanged(path, manifest)
        and not _is_unverifiable(path, manifest)
    ]
    if conflicts:
        raise InputError(
            f"cannot replace {listed(conflicts)}, which tabprobe did not write or which changed "
            "since. Rename or delete it, or use another output directory"
        )


def initialize_manifest(directory: Path) -> bool:
    """Write the manifest if there is none, and return whether it was missing.

    Args:
        directory: The output directory, whose `.hydra` may be about to change.
    """
    if (directory / MANIFEST).exists():
        return False
    _write_manifest(directory, _read_manifest(directory))
    return True


def remove_own_files(directory: Path) -> None:
    """Remove the unchanged files that tabprobe wrote, and `directory` if it is then empty.

    Args:
        directory: An output directory, which need not exist.
    """
    manifest = _read_manifest(directory)
    for path in directory.glob("*"):
        if path.name == MANIFEST or _is_unchanged(path, manifest):
            path.unlink()
    with suppress(OSError):
        directory.rmdir()


def find_unused_path(path: Path) -> Path:
    """Return `path`, or the first of `path-2`, `path-3`, ... that does not exist."""
    candidates = (path.with_name(f"{path.name}-{n}") if n > 1 else path for n in count(1))
    return next(path for path in candidates if not path.exists(follow_symlinks=False))


def has_own_settings(directory: Path) -> bool:
    """Return whether a tabprobe command wrote the `.hydra` in `directory`."""
    settings_directory = directory / SETTINGS_DIRECTORY
    with suppress(OSError):
        if b"app_name: tabprobe" in (settings_directory / "hydra.yaml").read_bytes():
            return True
    return (settings_directory / MANIFEST).exists()


def _commit_files(
    staging_directory: Path, group: str, keep: Collection[str], back_up: bool
) -> None:
    directory = staging_directory.parent
    manifest = _read_manifest(directory)
    digests = {path.name: content_digest(path) for path in staging_directory.iterdir()}
    existing_paths = sorted(directory.iterdir(), key=lambda path: path.name != METRICS_FILE)
    unowned_paths = [
        path
        for path in existing_paths
        if path.name in digests
        and not _is_unchanged(path, manifest)
        and not (path.is_file() and content_digest(path) == digests[path.name])
    ]
    if not back_up:
        validate_replaceable(directory, (path.name for path in unowned_paths))
    obsolete_paths = [
        path
        for path in existing_paths
        if (path.name not in digests or path.name == METRICS_FILE)
        and not any(map(path.match, keep))
        and _is_unchanged(path, manifest)
        and manifest[path.name]["group"] == group
    ]
    _back_up_files(unowned_paths)
    # Both digests are valid until the last rename, so that an interrupted commit can be repeated.
    for name, digest in digests.items():
        earlier_digests = manifest[name]["digests"] if name in manifest else []
        manifest[name] = {"group": group, "digests": [*earlier_digests, digest]}
    _write_manifest(directory, manifest)
    for path in obsolete_paths:
        path.unlink()
    for name in sorted(digests, key=lambda name: name == METRICS_FILE):
        (staging_directory / name).replace(directory / name)
        manifest[name]["digests"] = [digests[name]]
    _write_manifest(directory, manifest)


def _back_up_files(paths: list[Path]) -> None:
    if not paths:
        return
    backup_directory = find_unused_path(paths[0].with_name(BACKUP_DIRECTORY))
    backup_directory.mkdir()
    for path in paths:
        path.rename(backup_directory / path.name)
    announce(f"Moved the earlier {listed(path.name for path in paths)} to {backup_directory}.")


def _is_unchanged(path: Path, manifest: Manifest) -> bool:
    if path.name not in manifest or not path.is_file(follow_symlinks=False):
        return False
    return content_digest(path) in manifest[path.name]["digests"]


def _is_unverifiable(path: Path, manifest: Manifest) -> bool:
    return path.name in manifest and not manifest[path.name]["digests"]


def _read_manifest(directory: Path) -> Manifest:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        return {
            name: {"group": entry["group"], "digests": list(entry["digests"])}
            for name, entry in json.loads((directory / MANIFEST).read_bytes()).items()
        }
    return _infer_manifest(directory)


def _infer_manifest(directory: Path) -> Manifest:
    """Return the manifest of a directory that an earlier version wrote, or else an empty one."""
    is_run = False
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        description = json.loads((directory / RUN_DESCRIPTION).read_bytes())
        is_run = {"format", "attack", "norm"} <= description.keys()
        digests = {name: [digest] for name, digest in description["files"].items()}
        if is_run:
            digests |= {RUN_DESCRIPTION: [], METRICS_FILE: []}
            return {name: {"group": RUN_GROUP, "digests": digests[name]} for name in digests}
    if not (is_run or has_own_settings(directory)):
        return {}
    names = (path.name for path in directory.iterdir() if path.is_file())
    # A draft is meant to be edited, so it is never assumed to be ours.
    return {name: {"group": "", "digests": []} for name in names if name != SCHEMA_DRAFT}


def _write_manifest(directory: Path, manifest: Manifest) -> None:
    with atomic(directory / MANIFEST) as scratch:
        scratch.write_text(json.dumps(manifest, indent=2, sort_keys=True))
