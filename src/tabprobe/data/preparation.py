"""From a data set's settings to the target's, the attacker's and the test rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, listed, require_known
from tabprobe.base.presets import build
from tabprobe.base.progress import track
from tabprobe.data.labelled import Labelled
from tabprobe.data.labels import label_among, read_labelled
from tabprobe.data.splitting import Splitter
from tabprobe.schema.columns import matching
from tabprobe.schema.declaration import per_column
from tabprobe.schema.levels import declared_levels
from tabprobe.schema.pruning import needed_columns, without

Part = tuple[pd.DataFrame, Any]


@dataclass(frozen=True)
class Dataset:
    """A table that is ready for training and attack.

    Args:
        frame: All rows, preprocessed.
        labels: Their labels, or None for a table without any.
        parts: The row positions of `target`, `attacker` and `test`. Oversampling repeats some.
        groups: Per row, the group that a split must keep together.
        schema: What is declared of the columns that are left.
        log: What was done to the table, in sentences.
    """

    frame: pd.DataFrame
    labels: Any
    parts: dict[str, np.ndarray]
    groups: np.ndarray | None
    schema: dict[str, Any]
    log: list[str]

    def part(self, name: str) -> Part:
        """The rows and labels of one of the `parts`."""
        part = Labelled(self.frame, self.labels).take(self.parts[name])
        return part.frame, part.labels


def prepare(
    files: list[Path],
    settings: Mapping[str, Any],
    declared: Mapping[str, Any],
    seed: int,
    as_is: bool,
    needed: Collection[str] = (),
) -> Dataset:
    """Read, split and preprocess a data set.

    Args:
        files: Its files.
        settings: Its settings.
        declared: Its schema, as declared.
        seed: For the splits, unless the settings fix theirs.
        as_is: Whether it is for a model trained elsewhere, whose inputs are not filled or recoded.
        needed: The columns that such a model names, which `drop` leaves in.
    """
    table, labels, log = read_labelled(files, settings, as_is)
    frame, split, groups = table.frame, settings["split"], None
    if split["group"]:
        require_known(group := label_among(frame.columns, split["group"]), frame.columns, "column")
        groups = pd.factorize(frame[group] if group in needed else frame.pop(group))[0]
    has_classes = labels is not None and not settings.get("scored")
    seed = split.get("seed", seed)
    splitter = Splitter(labels if has_classes else pd.Series(0, frame.index), groups, seed)
    if table.is_test is None:
        train, test = splitter.divide(np.arange(len(frame)), split["test"])
    else:
        train = np.flatnonzero(~table.is_test)
        test = np.flatnonzero(table.is_test)
    declared = {**declared, "shape": list(table.shape)} if table.shape else dict(declared)
    parts = {"target": train, "attacker": train, "test": test}
    dataset = Dataset(frame, labels, parts, groups, declared, log)
    if as_is:
        # A built-in list is for the models that are trained here.
        patterns = settings["drop"] if settings["name"] == "file" else ()
        dropped = [name for name in _to_drop(frame.columns, patterns) if name not in needed]
        return _keeping(dataset, frame.drop(columns=dropped)) if dropped else dataset
    dataset = _preprocessed(dataset, settings)
    target, attacker = splitter.share_out(
        dataset.parts["target"], split["attacker"], split["oversample"], split["oversample_first"]
    )
    return replace(dataset, parts={"target": target, "attacker": attacker, "test": test})


def _preprocessed(raw: Dataset, settings: Mapping[str, Any]) -> Dataset:
    """Each step is fitted on the training rows, and may drop some of them."""
    columns = raw.frame.columns
    train = raw.parts["target"]
    log = list(raw.log)
    # A built-in list may name columns that a copy lacks.
    dropped = (_to_drop if settings["name"] == "file" else matching)(columns, settings["drop"])
    frame = _typed(raw.frame.drop(columns=dropped), raw.schema)
    for step_settings in track(settings["steps"], "Preprocessing"):
        step = build({**step_settings, "protected": sorted(needed_columns(raw.schema))})
        training = frame.iloc[train]
        frame = step.fit(training, raw.labels.iloc[train]).transform(frame)
        train = train[step.kept_rows(training)]
        log += [f"{type(step).__name__} {sentence}." for sentence in step.log_]
    return _keeping(replace(raw, parts=raw.parts | {"target": train}, log=log), frame.copy())


def _to_drop(columns: Collection[Any], patterns: Iterable[Any]) -> list[Any]:
    """The columns that a user's `drop` names. Each of its entries must name some."""
    padded = {str(name).strip(): name for name in columns}
    dropped = []
    for pattern in patterns:
        if not (names := matching(padded, [str(pattern).strip()])):
            require_known(pattern, columns, "column in dataset.drop")
        dropped += [padded[name] for name in names]
    return dropped


def _keeping(raw: Dataset, frame: pd.DataFrame) -> Dataset:
    """The data set with only the columns of `frame`, and the part of its schema about them."""
    removed, log = raw.frame.columns.difference(frame.columns), list(raw.log)
    schema, rules = without(raw.schema, removed, frame.columns)
    if rules:
        log.append(f"Dropped {len(rules)} rules along with their columns: {listed(rules, 10_000)}.")
    return replace(raw, frame=frame, schema=schema, log=log)


def _typed(frame: pd.DataFrame, declared: Mapping[str, Any]) -> pd.DataFrame:
    """Store declared categories as such, so that steps and models treat them so."""
    features = declared.get("features", {})
    present = {key: own for key, own in features.items() if matching(frame.columns, [key])}
    dtypes: dict[str, Any] = {}
    for name, own in per_column(present, frame.columns).items():
        kind = own.get("type")
        if kind == "ordinal" and "levels" in own:
            levels = declared_levels(own["levels"], frame[name])
            if unknown := set(frame[name].dropna().unique().tolist()) - set(levels):
                raise InputError(f"the `levels` of column {name!r} lack {listed(unknown)}")
            dtypes[name] = pd.CategoricalDtype(levels, ordered=True)
        elif kind == "categorical":
            dtypes[name] = "category"
        elif kind == "numeric" and frame[name].dtype.kind in "iu":
            dtypes[name] = float
    return frame.astype(dtypes) if dtypes else frame
