"""A file that only grows, of JSON and arrays. It runs no code, and survives a torn last write."""

import json
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

LENGTH_BYTES = 8
TEXT_PROBE_BYTES = 256

Frame = dict[str, Any]
"""Each value is an array of numbers, or something that JSON can hold."""


def append_frame(file: BinaryIO, frame: Mapping[str, Any], compressed: bool = True) -> None:
    """Write a frame's length, and then its contents under zlib's checksum.

    Args:
        file: Opened without a buffer, so that the frame outlives a kill of this process.
        frame: What to write.
        compressed: Whether to trade time for size.
    """
    left = memoryview(_pack(frame, compressed))
    try:
        while left:
            left = left[file.write(left) :]
    except OSError as error:
        error.filename = file.name
        raise


def _pack(frame: Mapping[str, Any], compressed: bool) -> bytes:
    arrays = {name: own for name, own in frame.items() if _is_numeric_array(own)}
    values = {name: own for name, own in frame.items() if name not in arrays}
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    header = json.dumps([values, layout], default=_plain).encode()
    contents = b"".join([header, b"\n", *(array.tobytes() for array in arrays.values())])
    body = zlib.compress(contents, int(compressed))
    return len(body).to_bytes(LENGTH_BYTES, "little") + body


def read_frames(path: Path) -> Iterator[tuple[Frame, int]]:
    """Each frame up to the first that is damaged, with the position at which it ends."""
    size = path.stat().st_size
    with path.open("rb") as file:
        while 0 < (length := int.from_bytes(file.read(LENGTH_BYTES), "little")) <= size:
            try:
                frame = _unpack(file.read(length))
            except zlib.error, ValueError, TypeError:
                return
            yield frame, file.tell()


def is_text_file(path: Path) -> bool:
    """Return whether the file starts with text, which even a damaged file of frames does not."""
    with path.open("rb") as file:
        prefix = file.read(TEXT_PROBE_BYTES)
    # A frame's length has a zero byte from its third byte on.
    if len(prefix) <= 2 or b"\0" in prefix:
        return False
    return "\N{REPLACEMENT CHARACTER}" not in prefix.decode(errors="replace")[:-1]


def _unpack(body: bytes) -> Frame:
    header, _, data = zlib.decompress(body).partition(b"\n")
    frame, layout = json.loads(header)
    start = 0
    for name, dtype, shape in layout:
        array = np.frombuffer(data, dtype, int(np.prod(shape)), start)
        frame[name] = array.reshape(shape).copy()
        start += array.nbytes
    return frame


def _is_numeric_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
