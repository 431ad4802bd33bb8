"""Identifying a model file by its contents, and explaining those that cannot be loaded."""

import bz2
import lzma
import pickle
import pickletools
import re
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from tabprobe.base.errors import InputError, listed
from tabprobe.base.pointer_files import validate_not_pointer

FileType = Literal[
    "xgboost",
    "lightgbm",
    "catboost",
    "catboost_json",
    "onnx",
    "skops",
    "network",
    "torch_export",
    "torch_pickle",
    "pickle",
]

HEAD_BYTES = 2**20  # A bzip2 stream yields nothing until its first block is complete.
PICKLE_OPCODE_COUNT = 5
KERAS_ADVICE = "export it to ONNX, or pass a function that calls it as `module:function`"
SUPPORTED_FORMATS = "an XGBoost, LightGBM, CatBoost, skops, ONNX or torch model"
UNSUPPORTED_HEADERS = {
    rb"\Z": "is empty",
    rb"binf|bs64|.{136,200}?(\x06\0{7}gbtree|\x08\0{7}gblinear|\x04\0{7}dart)": (
        "is in XGBoost's legacy binary format, which XGBoost 3.1 removed; to convert it, load it "
        "with XGBoost 3.0 or older and call save_model('model.json')"
    ),
    rb"\x89HDF": f"is an HDF5 file, such as a Keras model, which is not supported; {KERAS_ADVICE}",
    rb"(?i)\s*<(!doctype html|html)": "is an HTML page, not a model; download the raw file again",
    rb"\s*<.{0,1000}PMML": "is a PMML file, which is not supported; export the model to ONNX",
    rb"booster\[0\]:|\s*\[\s*\{\s*\"nodeid\"": (
        "is the output of XGBoost's `dump_model`, which cannot be loaded; use `save_model`"
    ),
    rb".{4}\0{4}\{\"": (
        "is a safetensors file, which holds weights without their network; use torch.export"
    ),
}
DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": lambda: zlib.decompressobj(wbits=31),
    b"\x78": zlib.decompressobj,
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ": lzma.LZMADecompressor,
    b"\x5d\x00": lzma.LZMADecompressor,
}
LZ4_MAGIC = b"\x04\x22\x4d\x18"


def detect_file_type(path: Path) -> FileType:
    """Return the format of a model file, or raise an InputError that says what the file is."""
    validate_not_pointer(path)
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES).removeprefix(BOM_UTF8)
    if head.startswith(b"PK"):
        return _detect_archive_type(path)
    if head.startswith(b"CBM1"):
        return "catboost"
    if re.match(rb"tree\s", head):
        return "lightgbm"
    if _is_pickle(head):
        return "pickle"
    for pattern, explanation in UNSUPPORTED_HEADERS.items():
        if re.match(pattern, head, re.DOTALL):
            raise InputError(f"{path} {explanation}")
    if head.lstrip().startswith(b"{"):
        return _detect_json_type(path)
    if head.startswith(b"\x08"):
        return "onnx"
    if decompressed := _decompress_head(head):
        if _is_pickle(decompressed):
            return "pickle"
        raise InputError(f"{path} is a compressed file; extract it and give the model file in it")
    if head.startswith(LZ4_MAGIC) and path.suffix.lower() in (".pkl", ".pickle", ".joblib"):
        return "pickle"
    raise InputError(f"{path} is not {SUPPORTED_FORMATS}")


def _is_pickle(head: bytes) -> bool:
    """Parse the first opcodes without executing them. Protocols 0 and 1 have no magic number."""
    if head.startswith(pickle.PROTO):
        return len(head) > 1 and 2 <= head[1] <= pickle.HIGHEST_PROTOCOL
    if not re.match(rb"c[\w.]+\n[\w.]+\n[pq(]|\([dl]p0\n|[}\]]q\0", head):
        return False
    try:
        list(zip(range(PICKLE_OPCODE_COUNT), pickletools.genops(head), strict=False))
    except ValueError:
        return False
    return True


def _decompress_head(head: bytes) -> bytes:
    for magic, create_decompressor in DECOMPRESSORS.items():
        if head.startswith(magic):
            try:
                return create_decompressor().decompress(head, 1024)
            except zlib.error, lzma.LZMAError, OSError:
                break
    return b""


def _detect_json_type(path: Path) -> FileType:
    """Search for keys instead of parsing, which covers UBJSON and is fast on large files."""
    contents = path.read_bytes()
    if b"learner" in contents and b"gradient_booster" in contents:
        if b"learner_train_param" in contents and b"feature_types" not in contents:
            raise InputError(f"{path} holds only XGBoost's `save_config`; use `save_model`")
        return "xgboost"
    if b'"features_info"' in contents:
        return "catboost_json"
    if b'"tree_info"' in contents:
        raise InputError(
            f"{path} is the output of LightGBM's `dump_model`, which cannot be loaded; "
            "use `save_model`"
        )
    if b'"class_name"' in contents:
        raise InputError(f"{path} is a Keras configuration, which is not supported; {KERAS_ADVICE}")
    if b"learner" in contents[:100]:
        return "xgboost"
    raise InputError(f"{path} is a JSON file, but not the JSON format of a supported library")


def _detect_archive_type(path: Path) -> FileType:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    except zipfile.BadZipFile:
        raise InputError(f"{path} is a truncated or corrupt zip archive") from None
    names = {member.rpartition("/")[2] for member in members}
    if "schema.json" in members:
        return "skops"
    if "layout.npy" in members:
        return "network"
    if names & {"archive_format", "serialized_exported_program.json"}:
        return "torch_export"
    if "data.pkl" in names and names & {"version", "byteorder"}:
        return "torch_pickle"
    if "config.json" in members and any(name.startswith("model.weights") for name in members):
        raise InputError(f"{path} is a Keras model, which is not supported; {KERAS_ADVICE}")
    raise InputError(
        f"{path} is a zip archive of {listed(members, 3) or 'nothing'}, not {SUPPORTED_FORMATS}; "
        "if a model is among its files, extract it first"
    )
