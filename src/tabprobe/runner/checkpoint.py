"""A run's progress on disk, from which a stopped run goes on."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tabprobe.base.clock import working_seconds
from tabprobe.base.errors import InputError, listed
from tabprobe.base.frames import Frame, append_frame, is_text_file, read_frames
from tabprobe.base.locks import exclusive
from tabprobe.base.store import Store
from tabprobe.models.model import Model
from tabprobe.runner import digests
from tabprobe.runner.answer_files import ANSWER_FILE_PATTERN, AnswerFiles
from tabprobe.runner.answers import Answers, Sample
from tabprobe.runner.records import Certificate, Record
from tabprobe.runner.worklist import Progress

ROWS_FILE = Path("checkpoint", "rows.log")
FITTED = ROWS_FILE.with_name("fitted")
FINISHED_MARKER = ROWS_FILE.with_name(".finished")
SAMPLES_KEPT = 4
# Searches end so near the boundary that a model's own rounding may turn a few of its answers.
MAX_TURNED = 1 / 8
# The other digests cover code or inferred values, so they can differ after an upgrade alone.
VERSION_INDEPENDENT_KEYS = (digests.SEED_KEY, digests.BUDGET_KEY, digests.NORM_KEY)

type Samples = deque[tuple[np.ndarray, ...]]


@dataclass(frozen=True)
class OutdatedRecords:
    """The rows that were finished under another version of tabprobe or of a library.

    Args:
        records: Their records, none of which has been checked by this version.
        is_same_run: Whether the attacked rows and the model are evidently the same as now.
    """

    records: list[Record]
    is_same_run: bool


@dataclass
class _Segment:
    """The consecutive frames that one version of tabprobe and its libraries saved.

    Args:
        inputs: The digests of what shapes the run, by name.
        records: The finished rows, by pass and row index.
        samples: The latest queries with their labels, by pass.
        search_digest: The digest of the search that is saving records.
        record_search_digests: The digest that each record was saved under, by pass and row index.
    """

    inputs: dict[str, str] = field(default_factory=dict)
    records: dict[int, dict[int, Record]] = field(default_factory=dict)
    samples: dict[int, Samples] = field(default_factory=dict)
    search_digest: str = ""
    record_search_digests: dict[tuple[int, int], str] = field(default_factory=dict)

    def has_other_version(self, inputs: Mapping[str, str]) -> bool:
        """Whether it and `inputs` both state a version, and those differ."""
        versions = {self.inputs.get(digests.SOFTWARE_KEY), inputs.get(digests.SOFTWARE_KEY)}
        return len(versions - {None}) == 2

    def is_same_run(self, inputs: Mapping[str, str], model: Model) -> bool:
        """Whether it attacked the rows that `inputs` describe, on a model that acts as `model`."""
        row_keys = digests.TEST_ROWS_KEY, digests.ATTACKED_ROWS_KEY
        if any(self.inputs.get(key) != inputs[key] for key in row_keys):
            return False
        if not self.samples:
            return self.inputs.get(digests.MODEL_KEY) == inputs[digests.MODEL_KEY]
        with suppress(IndexError):  # A saved code may have no level in the current schema.
            return _has_same_labels(model, self.samples[max(self.samples)])
        return False


class Checkpoint:
    """Saves rows as they finish, and the model's answers to the searches that are under way.

    An audit attacks its rows a second time if the model breaks a proof, so each pass has a number.
    After an upgrade the passes start again, and earlier rows come from `get_outdated_records`.

    Args:
        folder: The run's folder.
        inputs: Digests, by name, of what only the caller knows to shape the run.

    Attributes:
        seconds: How long the attack has run, in all processes that took it up.
        has_started: Whether the attack has started in this process.
    """

    def __init__(self, folder: Path, inputs: Mapping[str, str] | None = None) -> None:
        self.folder, self.seconds = folder, 0.0
        self.has_started = False
        self._own_inputs = dict(inputs or {})

    @property
    def store(self) -> Store:
        """For what is fitted to the model's answers, which would else be asked for again."""
        return Store(self.folder / FITTED)

    @contextmanager
    def opened(self, model: Model) -> Iterator[None]:
        """Read what is saved, and hold the folder for the block.

        Args:
            model: The model, whose count of rows goes on from that of the earlier processes.
        """
        path = self.folder / ROWS_FILE
        validate_rows_file(self.folder)  # Whatever follows its last whole frame is truncated.
        with exclusive(path.parent), ExitStack() as stack:
            self._tally = model.classifier.tally
            self._file: BinaryIO = stack.enter_context(path.open("ab", buffering=0))
            self._read(path)
            stack.callback(self._close)
            self.require_same(self._own_inputs)
            yield

    def require_same(self, *groups: Mapping[str, str]) -> None:
        """Save digests of what shapes the run, by name, or name the first group's that differ."""
        inputs = {key: digest for group in groups for key, digest in group.items()}
        saved = self._segment.inputs
        is_upgrade = self._segment.has_other_version(inputs)
        if is_upgrade:
            saved = {key: saved[key] for key in VERSION_INDEPENDENT_KEYS if key in saved}
        for group in groups:
            if changed := [
                key for key, digest in group.items() if saved.get(key, digest) != digest
            ]:
                raise self._refusal(listed(changed))
        if is_upgrade:  # A search can replay only the answers to its own sequence of queries.
            self._answers.clear()
            inputs = self._own_inputs | inputs
        self._add_inputs(inputs)
        self._append({"inputs": inputs})

    def get_outdated_records(self, model: Model) -> list[OutdatedRecords]:
        """Return the rows that each other version finished, once all digests have been saved."""
        return [
            OutdatedRecords(
                [record for records in segment.records.values() for record in records.values()],
                segment.is_same_run(self._segment.inputs, model),
            )
            for segment in self._outdated_segments
        ]

    def set_search_digest(self, digest: str) -> None:
        """Drop the unproven records that were saved under another `digest` of the search.

        They stay in the file, and their rows are searched again. A proven minimum is kept, as it
        does not depend on the search.
        """
        for (number, index), saved_digest in self._segment.record_search_digests.items():
            certificate = self._segment.records[number][index].certificate
            if saved_digest != digest and not (certificate and certificate.proven):
                del self._segment.records[number][index]
        self._append({"search": digest})

    def begin_pass(self, number: int, model: Model) -> dict[int, Record]:
        """The saved records of a pass by row position, once `model` answers as it did then."""
        samples = self._segment.samples.get(number)
        if samples and not _has_same_labels(model, samples):
            raise self._refusal("the model's answers")
        self._pass, self._started = number, working_seconds() - self.seconds
        self.has_started = True
        self._finished.clear()
        self._finished.update(records := self._segment.records.pop(number, {}))
        return records

    def answers(self) -> Iterator[Answers]:
        """The model's saved answers in this pass."""
        frames = (frame for frame in self._answers.read() if frame["pass"] == self._pass)
        return (Answers(frame["batches"], frame["labels"], frame["outputs"]) for frame in frames)

    def save(self, progress: Progress) -> None:
        """Once this returns, only a crash of the whole machine can lose it."""
        self.seconds = working_seconds() - self._started
        if isinstance(progress, Answers):
            self._answers.append(vars(progress) | self._totals())
        elif isinstance(progress, Sample):
            self._append({"sample": True, **vars(progress)})
        else:
            proof = progress.certificate and asdict(progress.certificate)
            self._append(vars(progress) | {"certificate": proof, "extras": dict(progress.extras)})
            self._finished.add(progress.index)

    def _read(self, path: Path) -> None:
        self._pass = 0
        self._finished: set[int] = set()
        self._answers = AnswerFiles(path.parent, self._finished)
        self._segment: _Segment = _Segment()
        self._outdated_segments: list[_Segment] = []
        sent: Counter[str] = Counter()
        end = 0
        for frame, position in read_frames(path):
            sent, end = sent | self._take(frame), position
        self._file.truncate(end)
        if not self._segment.inputs:  # Nothing then says which model gave those answers.
            self._answers.clear()
            for fitted_path in _list_fitted_files(self.folder):
                fitted_path.unlink()
        for frame in self._answers.read():
            sent |= self._take(frame)
        self._tally.add(sent)

    def _take(self, frame: Frame) -> Counter[str]:
        """Take in a saved frame, and give the count of rows sent that it was saved with."""
        number = frame.pop("pass")
        sent: Counter[str] = Counter(frame.pop("sent"))
        self.seconds = max(self.seconds, frame.pop("seconds"))
        self._add_inputs(frame.get("inputs", {}))
        self._segment.search_digest = frame.get("search", self._segment.search_digest)
        if frame.pop("sample", False):
            samples = self._segment.samples.setdefault(number, deque(maxlen=SAMPLES_KEPT))
            samples.append(tuple(vars(Sample(**frame)).values()))
        elif "index" in frame:
            self._segment.records.setdefault(number, {})[frame["index"]] = _record(frame)
            self._segment.record_search_digests[number, frame["index"]] = (
                self._segment.search_digest
            )
        return sent

    def _add_inputs(self, inputs: Mapping[str, str]) -> None:
        if self._segment.has_other_version(inputs):
            self._outdated_segments.append(self._segment)
            self._segment = _Segment()
        self._segment.inputs |= inputs

    def _totals(self) -> Frame:
        return {"pass": self._pass, "seconds": self.seconds, "sent": dict(self._tally.counts)}

    def _append(self, frame: Frame) -> None:
        append_frame(self._file, frame | self._totals())

    def _close(self) -> None:
        """A full disk has been reported by now, or else costs no more than the last count."""
        with suppress(OSError):
            self._answers.close()
            self._append({})

    def _refusal(self, changed: str) -> InputError:
        return InputError(
            f"cannot resume the run in {self.folder}, as this has changed since: {changed}. "
            "Undo that, or start a new run"
        )


def validate_rows_file(directory: Path) -> None:
    """Raise an InputError if the run in `directory` has a `rows.log` that no run wrote."""
    path = directory / ROWS_FILE
    if path.is_symlink():
        raise InputError(f"{path} is a link, and not the file that a run saved")
    if path.exists() and is_text_file(path):
        raise InputError(f"{path} is not a checkpoint; move it, or use another output directory")


def list_checkpoint_files(directory: Path) -> list[Path]:
    """Return the checkpoint's files in a run's `directory`, without any of the user's."""
    paths = [directory / ROWS_FILE, directory / FINISHED_MARKER]
    paths += (directory / ROWS_FILE.parent).glob(ANSWER_FILE_PATTERN)
    return [*filter(Path.exists, paths), *_list_fitted_files(directory)]


def _list_fitted_files(directory: Path) -> list[Path]:
    return list((directory / FITTED).rglob(f"{'[0-9a-f]' * 20}.*"))


def as_checkpoint(resume: str | Path | Checkpoint | None) -> Checkpoint | None:
    """From the `resume` argument of `evaluate`."""
    if resume is None or isinstance(resume, Checkpoint):
        return resume
    if not isinstance(resume, str | PathLike) or Path(resume).expanduser().is_file():
        raise InputError(f"`resume` must be a folder, not {resume!r}")
    return Checkpoint(Path(resume).expanduser())


def _has_same_labels(model: Model, samples: Samples) -> bool:
    rows, ids, cuts, labels = map(np.concatenate, zip(*samples, strict=True))
    return bool(np.mean(model.labels(rows, ids, cuts) != labels) <= MAX_TURNED)


def _record(frame: Frame) -> Record:
    if proof := frame["certificate"]:
        frame["certificate"] = Certificate(**proof | {"relaxed": tuple(proof["relaxed"])})
    return Record(**frame)
