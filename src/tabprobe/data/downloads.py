"""Public files: from a local mirror, or else downloaded once against a pinned checksum."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabprobe.base.errors import InputError


@dataclass(frozen=True)
class Download:
    """The files of one public data set.

    Args:
        folder: Their folder within the mirror and the cache.
        url: Their address, with `{file}` where a file's name goes.
        sha256: Each file's checksum, by name.
        mirror: A folder that may hold them already.
        cache: The folder to download them to.
    """

    folder: str
    url: str
    sha256: Mapping[str, str]
    mirror: str
    cache: str

    def paths(self) -> list[Path]:
        return [self._path(file) for file in self.sha256]

    def _path(self, file: str) -> Path:
        import pooch

        mirrored, cached = (Path(root, self.folder, file) for root in (self.mirror, self.cache))
        for path in (mirrored, cached):
            if path.exists() and pooch.file_hash(str(path)) == self.sha256[file]:
                return path
        if mirrored.exists():
            raise InputError(f"{mirrored} does not have the expected checksum {self.sha256[file]}")
        url = self.url.format(file=file)
        pooch.get_logger().setLevel("WARNING")
        try:
            return Path(pooch.retrieve(url, f"sha256:{self.sha256[file]}", file, cached.parent))
        except (OSError, ValueError) as error:
            cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
            raise InputError(
                f"could not download {file} ({cause}): fetch it from {url} and put it in "
                f"{cached.parent}"
            ) from error


def files_of(settings: Mapping[str, Any]) -> list[Path]:
    """The files that a data set's settings point to, fetched if need be."""
    if "bundled" in settings:
        return sorted(Path(__file__).with_name(settings["bundled"]).glob("*.gz"))
    if "download" in settings:
        return Download(**settings["download"]).paths()
    path = settings.get("path")
    if "path" in settings and not (path and Path(path).expanduser().exists()):
        problem = f"there is no {path}" if path else "dataset.path is not set"
        raise InputError(f"{problem}. {settings.get('obtain', '')}".strip(". "))
    return [Path(settings[key]).expanduser() for key in ("path", "reference") if settings.get(key)]
