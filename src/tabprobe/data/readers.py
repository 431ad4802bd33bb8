"""One reader per data set, from its files and its settings in `conf/dataset`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tabprobe.base import progress
from tabprobe.base.errors import InputError, blamed_on, listed
from tabprobe.data.archives import unpacked
from tabprobe.data.layout import text_layout
from tabprobe.data.levels import Levels
from tabprobe.data.tables import TableReader
from tabprobe.schema.columns import matching

Settings = Mapping[str, Any]
CHUNK_ROWS = 5_000
READING = ("encoding", "decimal", "sheet", "header", "member", "expect")
ADULT_COLUMNS = (
    "age workclass fnlwgt education education-num marital-status occupation relationship race sex "
    "capital-gain capital-loss hours-per-week native-country income"
)


@dataclass(frozen=True)
class Table:
    """What a reader gives.

    Args:
        frame: The rows, with their label.
        is_test: Which are test rows, where the source has a split of its own.
        shape: Channels, height and width, when a row is an image.
        notes: What a user should know of how it was read.
    """

    frame: pd.DataFrame
    is_test: np.ndarray | None = None
    shape: tuple[int, ...] | None = None
    notes: Sequence[str] = ()


def adult(files: list[Path], settings: Settings) -> Table:
    """The census data's two files, as one table."""
    parts = [
        pd.read_csv(
            path, names=ADULT_COLUMNS.split(), skipinitialspace=True, na_values="?", comment="|"
        )
        for path in files
    ]
    frame = pd.concat(parts, ignore_index=True)
    return Table(frame.assign(income=frame["income"].str.rstrip(".")))


def hate(files: list[Path], settings: Settings) -> Table:
    """Three files of features and three of labels hold each user once."""

    def stacked(prefix: str) -> pd.DataFrame:
        parts = [pd.read_csv(path) for path in files if path.name.startswith(prefix)]
        return pd.concat(parts, ignore_index=True)

    return Table(pd.concat([stacked("x_"), stacked("y_")], axis=1))


def plain(files: list[Path], settings: Settings) -> Table:
    """A CSV file that needs no special care."""
    return Table(pd.read_csv(files[0]))


def video(files: list[Path], settings: Settings) -> Table:
    """Video sessions, labelled by whether their quality is high."""
    frame = plain(files, settings).frame
    high = (frame["pl_avg_pl_quality_ql"] >= settings["high_quality_from"]).astype(int)
    kept = frame[matching(frame.columns, settings["keep"])]
    return Table(kept.assign(**{settings["label"]: high}))


def large_file(files: list[Path], settings: Settings) -> Table:
    """A user's copy of a known file, read in chunks, keeping only the wanted columns and labels."""
    path, label = files[0], settings["label"]
    with blamed_on(f"cannot read {path}"), unpacked(path) as file:
        layout = text_layout(file, "utf-8-sig")
        names = [header.strip() for header in layout.headers]
        options = layout.options | {"names": names, "skipinitialspace": True}
        required = (label, *settings["required"])
        if missing := [name for name in required if name not in names]:
            raise InputError(f"{path} lacks the columns {listed(missing)}. {settings['obtain']}")
        unwanted = set(matching(names, settings["drop"]))
        options["usecols"] = [name for name in names if name not in unwanted]
        parts = []
        with progress.bar(f"Reading {path.name}") as advance:
            for chunk in pd.read_csv(file, chunksize=CHUNK_ROWS, low_memory=False, **options):
                parts.append(chunk[chunk[label].isin(settings["labels"])])
                advance()
    return Table(pd.concat(parts).replace(settings.get("respell", {})))


def user_table(files: list[Path], settings: Settings) -> Table:
    """With a separate reference table, the first file is all test rows."""
    reader = TableReader(**{key: settings[key] for key in READING if key in settings})
    frames = [reader.read(path) for path in files]
    if len(frames) == 1:
        return Table(frames[0], notes=reader.notes)
    if different := frames[0].columns.symmetric_difference(frames[1].columns).tolist():
        raise InputError(f"{files[0]} and {files[1]} differ in the columns {listed(different)}")
    return Table(
        _stacked(frames), np.repeat([True, False], list(map(len, frames))), notes=reader.notes
    )


def _stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Where a column holds codes in one table, its numbers in the other are codes too."""
    stacked = pd.concat(frames, ignore_index=True)
    for name in stacked:
        texts = [frame[name].dropna() for frame in frames if infer_dtype(frame[name]) == "string"]
        if len(texts) == 1:
            cells = Levels.of(texts[0].unique()).respell(stacked[name])
            stacked[name] = cells.map(_as_code, na_action="ignore")
    return stacked


def _as_code(cell: Any) -> str:
    return cell if isinstance(cell, str) else str(cell).removesuffix(".0")


def digits(files: list[Path], settings: Settings) -> Table:
    """scikit-learn's images of digits."""
    from sklearn.datasets import load_digits

    bunch = load_digits()
    return _pixels(bunch.images[:, None] / 16, bunch.target, settings)


def images(files: list[Path], settings: Settings) -> Table:
    """A folder per class, perhaps under `train` and `test` (or `val`)."""
    from PIL import Image, ImageOps

    root, side = files[0], settings["size"]
    test = next((root / name for name in ("test", "val") if (root / name).is_dir()), None)
    parts = [root / "train", test] if test and (root / "train").is_dir() else [root]
    suffixes, paths = Image.registered_extensions(), []
    for folder in (entry for part in parts for entry in sorted(part.glob("[!.]*/"))):
        found = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)
        paths += found[: settings["per_class"]]
    if not paths:
        raise InputError(f"{root} must hold a folder of images for each class")
    pixels = np.empty((len(paths), 3, side, side), np.float32)
    for i, path in enumerate(progress.track(paths, "Reading images")):
        with blamed_on(f"cannot read {path}"), Image.open(path) as image:
            square = ImageOps.fit(image.convert("RGB"), (side, side))
        pixels[i] = np.asarray(square).transpose(2, 0, 1) / 255
    is_test = np.array([path.parents[1] == test for path in paths]) if len(parts) == 2 else None
    return _pixels(pixels, [path.parent.name for path in paths], settings, is_test)


def _pixels(
    pixels: np.ndarray, labels: Any, settings: Settings, is_test: np.ndarray | None = None
) -> Table:
    names = [f"c{channel}_y{y}_x{x}" for channel, y, x in np.ndindex(pixels.shape[1:])]
    frame = pd.DataFrame(pixels.reshape(len(pixels), -1), columns=names, dtype=np.float32)
    return Table(frame.assign(**{settings["label"]: labels}), is_test, pixels.shape[1:])
