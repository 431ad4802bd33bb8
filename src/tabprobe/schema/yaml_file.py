"""Reading a schema's YAML as its writer meant it, with the line of every entry.

YAML 1.1 reads `no` as false, `02139` as text but `01001` as 513, and `1e6` as text, and it lets a
repeated key replace the first. So only its syntax is used here, and values are typed plainly.
"""

import codecs
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from tabprobe.base.errors import InputError, blamed_on
from tabprobe.base.pointer_files import validate_not_pointer

MAX_BYTES = 2**24
MAX_ENTRIES = 2_000_000
MAX_DEPTH = 20
_INTEGER = re.compile(r"[-+]?(0|[1-9]\d{0,30})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_MERGE = "tag:yaml.org,2002:merge"
# Word processors and web pages put these where YAML needs a space.
_UNICODE_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u3000]")
_QUOTED_OR_UNICODE_SPACE = re.compile(f"""('[^']*'|"[^"]*"|`[^`]*`)|{_UNICODE_SPACE.pattern}""")
_HINTS_BY_CHARACTER = {
    "\t": "Indent with spaces, not tabs",
    "`": "Remove any ``` lines, and put a rule that begins with ` in quotes",
}

Lines = dict[str, str]
"""Where each entry stands, by its `address`."""


def address(*keys: Any) -> str:
    """The key in Lines of the entry that these keys lead to."""
    return "\n".join(map(str, keys))


def read_yaml(path: Path) -> tuple[Any, Lines]:
    """The file's content, and where each entry of its sections stands."""
    with blamed_on(f"cannot read schema {path}"):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"schema {path} is larger than the limit of {MAX_BYTES >> 20} MB")
        validate_not_pointer(path)
        content = path.read_bytes()
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
        root = _compose_document(text, path)
    if root is None:
        return None, {}
    reader = _Reader(path.name, text)
    reader.size(root, 0)
    return reader.read(root, ()), reader.lines


def _compose_document(text: str, path: Path) -> yaml.Node | None:
    """Parse `text` with Unicode spaces as spaces, which keeps the index of every character."""
    try:
        return yaml.compose(_UNICODE_SPACE.sub(" ", text), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        if mark and (hint := _HINTS_BY_CHARACTER.get(text[mark.index : mark.index + 1])):
            raise InputError(f"cannot read schema {path}, line {mark.line + 1}. {hint}") from None
        raise


def quoted(value: Any) -> str:
    """A name, number or list as YAML on one line, with all text in quotes."""
    if isinstance(value, list):
        return f"[{', '.join(map(quoted, value))}]"
    if isinstance(value, int | float):
        return yaml.safe_dump(value).split()[0]
    return yaml.safe_dump(str(value), default_style='"', allow_unicode=True, width=2**30).strip()


class _Reader:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text
        self.lines: Lines = {}
        self.sizes: dict[int, int] = {}

    def place(self, node: yaml.Node) -> str:
        return f"{self.name}, line {node.start_mark.line + 1}"

    def size(self, node: yaml.Node, depth: int) -> int:
        """How many entries a node stands for once its aliases are written out."""
        if isinstance(node, yaml.ScalarNode):
            return 1
        if id(node) not in self.sizes:
            if depth > MAX_DEPTH:
                raise InputError(f"{self.place(node)}: entries nest deeper than {MAX_DEPTH} levels")
            children = (
                node.value if isinstance(node, yaml.SequenceNode) else [v for _, v in node.value]
            )
            self.sizes[id(node)] = 1 + sum(self.size(child, depth + 1) for child in children)
        if self.sizes[id(node)] > MAX_ENTRIES:
            raise InputError(
                f"{self.place(node)}: its aliases expand past the limit of {MAX_ENTRIES:,} entries"
            )
        return self.sizes[id(node)]

    def read(self, node: yaml.Node, keys: tuple[str, ...]) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys)
        if isinstance(node, yaml.ScalarNode):
            self._restore_spaces(node)
            if keys[:1] == ("rules",) or keys[2:] == ("formula",):
                node.value = _QUOTED_OR_UNICODE_SPACE.sub(lambda match: match[1] or " ", node.value)
            return _scalar(node)
        items = [self.read(item, (*keys, "")) for item in node.value]
        if len(keys) == 1:  # A rule or a group is found again by its content.
            self.lines |= {
                address(*keys, item): self.place(own)
                for item, own in zip(items, node.value, strict=True)
            }
        return items

    def _restore_spaces(self, node: yaml.ScalarNode) -> None:
        """Put back the Unicode spaces inside a name or level, where they belong to the value."""
        source = self.text[node.start_mark.index : node.end_mark.index]
        if "\n" not in source and _UNICODE_SPACE.search(source):
            with suppress(yaml.YAMLError):
                original = getattr(yaml.compose(source, yaml.SafeLoader), "value", "")
                if _UNICODE_SPACE.sub(" ", original) == _UNICODE_SPACE.sub(" ", node.value):
                    node.value = original

    def _mapping(self, node: yaml.MappingNode, keys: tuple[str, ...]) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{self.place(key)}: a key must be one name")
            self._restore_spaces(key)
            if key.tag == _MERGE:
                for part in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(part, yaml.MappingNode):
                        raise InputError(f"{self.place(key)}: `<<` takes mappings")
                    merged = self._mapping(part, keys) | merged
                continue
            if key.value in own:
                first = self.lines[address(*keys, key.value)]
                raise InputError(f"{self.place(key)}: {key.value!r} is given twice; see {first}")
            if len(keys) == 2 and value.value == "" and not value.style:
                raise InputError(
                    f"{self.place(key)}: {key.value!r} has no value. Write `key: value` with a "
                    "space after the colon, and numbers without commas"
                )
            self.lines[address(*keys, key.value)] = self.place(key)
            own[key.value] = self.read(value, (*keys, key.value))
        return merged | own


def _scalar(node: yaml.ScalarNode) -> Any:
    text = node.value
    if node.style:  # It is in quotes, or a block of text.
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else _WORDS.get(text.lower(), text)
