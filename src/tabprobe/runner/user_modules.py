"""The user's own modules, such as an attack in the working folder, made importable in a worker."""

import atexit
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from tabprobe.base.sources import own_files


@dataclass(frozen=True)
class SourceFile:
    """One module's file.

    Args:
        package: The first part of the module's name.
        root: The folder in which that is found.
        path: The file, from there.
        contents: Its bytes.
    """

    package: str
    root: Path
    path: Path
    contents: bytes

    @classmethod
    def of(cls, module: str, file: Path) -> SourceFile:
        root = file.parents[module.count(".") + (file.stem == "__init__")]
        return cls(module.partition(".")[0], root, file.relative_to(root), file.read_bytes())

    def is_in_place(self) -> bool:
        """Whether this machine has the very same file."""
        file = self.root / self.path
        return file.is_file() and file.read_bytes() == self.contents


@dataclass(frozen=True)
class UserModules:
    """Modules that belong to no installed library, with the helpers that they import.

    Args:
        files: Their source.
    """

    files: tuple[SourceFile, ...]

    @classmethod
    def of(cls, names: Iterable[str]) -> UserModules:
        """Those among the modules with these names."""
        found = {module: file for name in names for module, file in own_files(name).items()}
        return cls(tuple(SourceFile.of(*entry) for entry in sorted(found.items())))

    def install(self) -> None:
        """Let them be imported here, in place of any versions that an earlier run left loaded."""
        if not self.files or any(getattr(own, "modules", None) == self for own in sys.meta_path):
            return
        roots = {file.package: file.root for file in self.files}
        if not all(file.is_in_place() for file in self.files):
            roots = dict.fromkeys(roots, self._unpack())
        for name in [name for name in sys.modules if name.partition(".")[0] in roots]:
            del sys.modules[name]
        others = (finder for finder in sys.meta_path if not isinstance(finder, _Finder))
        sys.meta_path[:] = [_Finder(self, roots), *others]

    def _unpack(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="tabprobe-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        for file in self.files:
            (folder / file.path).parent.mkdir(parents=True, exist_ok=True)
            (folder / file.path).write_bytes(file.contents)
        return folder


class _Finder(MetaPathFinder):
    """Finds these modules only, so no other file beside them is ever run."""

    def __init__(self, modules: UserModules, roots: dict[str, Path]) -> None:
        self.modules, self.roots = modules, roots

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(self.roots[name])]) if name in self.roots else None
