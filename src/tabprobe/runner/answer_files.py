"""The saved answers of searches under way, in files that go once all their rows are finished."""

from collections.abc import Container, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tabprobe.base.frames import Frame, append_frame, read_frames

MAX_FILE_BYTES = 2**24
ANSWER_FILE_PATTERN = f"answers-{'[0-9]' * 8}.log"


class AnswerFiles:
    """Appends the frames of Answers to one numbered file after another.

    Args:
        folder: Where the files lie.
        finished: The positions of the finished rows, which the caller keeps up to date.
    """

    def __init__(self, folder: Path, finished: Container[int]) -> None:
        self._folder, self._finished = folder, finished
        self._paths = sorted(folder.glob(ANSWER_FILE_PATTERN))
        self._rows: dict[Path, set[int]] = {}
        self._file: BinaryIO | None = None

    def read(self) -> Iterator[Frame]:
        """All that is saved, oldest first."""
        for path in list(self._paths):
            rows = self._rows.setdefault(path, set())
            for frame, _ in read_frames(path):
                rows.update(np.ravel(frame["batches"][:, 0]).tolist())
                yield frame

    def append(self, frame: Frame) -> None:
        """The frame is with the operating system when this returns."""
        if self._file is None or self._file.tell() > MAX_FILE_BYTES:
            self._file = self._next_file()
        append_frame(self._file, frame, compressed=False)
        self._rows[self._paths[-1]].update(frame["batches"][:, 0].tolist())

    def close(self) -> None:
        """Also removes the files that are of no more use."""
        file, self._file = self._file, None
        if file:
            file.close()
        for path, rows in list(self._rows.items()):
            if all(row in self._finished for row in rows):
                self._remove(path)

    def clear(self) -> None:
        """Remove all files."""
        self.close()
        for path in list(self._paths):
            self._remove(path)

    def _remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        self._paths.remove(path)
        self._rows.pop(path, None)

    def _next_file(self) -> BinaryIO:
        self.close()
        last = int(self._paths[-1].stem.partition("-")[2]) if self._paths else 0
        self._paths.append(path := self._folder / f"answers-{last + 1:08}.log")
        self._rows[path] = set()
        return path.open("wb", buffering=0)
