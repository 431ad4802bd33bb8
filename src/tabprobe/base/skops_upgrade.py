"""Rewriting the object description in a skops file, before anything in it is constructed."""

import io
import json
import re
import zipfile
from typing import Any

import sklearn

from tabprobe.base.sklearn_upgrade import LEGACY_NAMES, TREE_ARGUMENT_COUNT, StoredTree

SCHEMA = "schema.json"
VERSION_PATTERN = re.compile(rb'"_sklearn_version": ?\{[^{}]*?"content": ?"\\"([^\\"]+)')
# Restoring a SciPy distribution executes source code from its state. Only a search's `fit` uses it.
DISTRIBUTION_MODULE = "scipy.stats._distn_infrastructure"
NULL_NODE = {
    "__class__": "str",
    "__module__": "builtins",
    "__loader__": "JsonNode",
    "content": "null",
    "is_json": True,
}


def upgrade_archive(contents: bytes, keep_distributions: bool) -> tuple[bytes, set[str]]:
    """Return a skops file that the installed libraries can read, and its scikit-learn versions.

    Args:
        contents: The file's bytes.
        keep_distributions: If False, the `scipy.stats` distributions of searches become None.
    """
    with zipfile.ZipFile(io.BytesIO(contents)) as source:
        text = source.read(SCHEMA)
        versions = {version.decode() for version in set(VERSION_PATTERN.findall(text))}
        markers = (DISTRIBUTION_MODULE, *(name.rpartition(".")[0] for name in LEGACY_NAMES))
        if versions <= {sklearn.__version__} and not any(name.encode() in text for name in markers):
            return contents, versions
        schema = json.loads(text, object_hook=lambda node: _upgrade_node(node, keep_distributions))
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as target:
            for name in source.namelist():
                target.writestr(name, json.dumps(schema) if name == SCHEMA else source.read(name))
    return buffer.getvalue(), versions


def _upgrade_node(node: dict[str, Any], keep_distributions: bool) -> dict[str, Any]:
    if not isinstance(node.get("__loader__"), str):
        return node
    if node.get("__module__") == DISTRIBUTION_MODULE and not keep_distributions:
        return dict(NULL_NODE)
    name = LEGACY_NAMES.get(f"{node.get('__module__')}.{node.get('__class__')}")
    is_tree = node["__loader__"] == "TreeNode"
    if is_tree and len(node["__reduce__"]["args"]["content"]) != TREE_ARGUMENT_COUNT:
        del node["__reduce__"]
        node["__loader__"] = "ObjectNode"
        name = f"{StoredTree.__module__}.{StoredTree.__name__}"
    if name:
        node["__module__"], _, node["__class__"] = name.rpartition(".")
    return node
