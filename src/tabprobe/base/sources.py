"""Digests of source code, so that nothing made by older code is taken for current."""

import ast
import hashlib
import sys
import sysconfig
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
INSTALLED = {Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")}


@cache
def package_digest() -> str:
    """Of all of tabprobe's own code."""
    return _digest(sorted(PACKAGE.rglob("*.py")))


def module_digest(name: str) -> str:
    """Of a loaded module, and of the code that numba may copy into its functions.

    Args:
        name: The module's dotted name.
    """
    if name.startswith("tabprobe."):
        return _own_digest(name)
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file or not Path(file).is_file():  # Code typed into a notebook can change unseen.
        return uuid.uuid4().hex[:12]
    return _digest(_with_helpers(name, Path(file)), package_digest())


def named_code_digest(name: str) -> str:
    """Of the module that holds a user's class or function, and of the helpers that it imports.

    Args:
        name: A name such as `my_attack.Revert` or `scoring:predict`.
    """
    if name.startswith("tabprobe."):
        return package_digest()
    found = list(_files_along(name.partition(":")[0]))
    if found and not _is_loose(found[0][1]):  # Reading a whole library would take seconds.
        package = found[0][1]
        files = sorted(package.parent.rglob("*.py")) if package.stem == "__init__" else [package]
        return _digest([], str([(file.name, file.stat().st_mtime_ns) for file in files]))
    return _digest(path for module, file in found for path in _with_helpers(module, file))


def own_files(name: str) -> dict[str, Path]:
    """By module name, the source files of a user's module and of its helpers. A library has none.

    Args:
        name: The module's dotted name.
    """
    found = [(module, file) for module, file in _files_along(name) if _is_loose(file)]
    return {own: path for entry in found for path, own in _with_helpers(*entry).items()}


def _digest(files: Iterable[Path], salt: str = "") -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, files)) + salt.encode()).hexdigest()[:12]


@cache
def _own_digest(name: str) -> str:
    """Our modules import what they compile by name, so no source needs parsing at start-up."""
    module = sys.modules[name]
    homes = (getattr(item, "__module__", None) for item in vars(module).values() if callable(item))
    used = {home for home in homes if home and home.startswith("tabprobe.")} - {name}
    return _digest([Path(module.__file__ or "")], "".join(map(_own_digest, sorted(used))))


def _with_helpers(name: str, file: Path) -> dict[Path, str]:
    """The file and all that it imports, directly or not, short of other installed packages."""
    own_package, seen, due = name.partition(".")[0], {file: name}, [(name, file)]
    while due:
        for imported in _imports(*due.pop()):
            for helper, path in _files_along(imported):
                if path not in seen and (_is_loose(path) or helper.split(".")[0] == own_package):
                    seen[path] = helper
                    due.append((helper, path))
    return dict(sorted(seen.items()))


def _is_loose(path: Path) -> bool:
    parents = set(path.parents)
    return "site-packages" not in path.parts and not parents & {PACKAGE, *INSTALLED}


def _imports(name: str, file: Path) -> Iterator[str]:
    """Wherever they stand, inside functions too. `from a import b` may name the module `a.b`."""
    package = name if file.stem == "__init__" else name.rpartition(".")[0]
    with suppress(SyntaxError, ValueError):  # A helper that is never run need not parse.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{base}.{alias.name}" for alias in node.names)


def _files_along(dotted: str) -> Iterator[tuple[str, Path]]:
    """Each module on the way to a dotted name, with its file. None of them is imported."""
    name, *parts = dotted.split(".")
    try:
        spec = find_spec(name)
    except ImportError, ValueError:
        return
    while spec:
        if spec.origin and Path(spec.origin).is_file():
            yield name, Path(spec.origin)
        if not parts or spec.submodule_search_locations is None:
            return
        part = parts.pop(0)
        name = f"{name}.{part}"
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
