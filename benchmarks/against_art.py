"""Our attacks against ART's, on the same rows, models, starts and cores, in one process.

python benchmarks/against_art.py [hsj | boundary | signopt | other_models] [rows] [models]
"""

import logging
import sys
import time
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
from art.attacks import evasion
from art.estimators.classification import BlackBoxClassifier, PyTorchClassifier
from common import TREES, cell, geometric_mean, show
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tabprobe
from tabprobe.results.validity import is_valid
from tabprobe.schema.inference import infer_schema

PAPER_SCHEDULE = tabprobe.make("attack", "hsj", warm_up=0)
PAPER_MODELS = {"hate": "hyperparameters=paper_hate", "url": "hyperparameters=paper_icu"}
BUDGET = 2_500
CLASSES = 3  # ART's Sign-OPT refuses two, so it is told of a third that never occurs
PIPELINES = {
    "logistic": LogisticRegression(max_iter=1000),
    "bayes": GaussianNB(),
    "sklearn mlp": MLPClassifier(64, early_stopping=True, random_state=0),
}
PEERS = {
    "hsj": lambda model: evasion.HopSkipJump(
        model, 10_000, max_iter=50, max_eval=10_000, init_eval=500, verbose=False
    ),
    "boundary": lambda model: evasion.BoundaryAttack(
        model, 10_000, False, max_iter=BUDGET // 30, verbose=False
    ),
    "signopt": lambda model: evasion.SignOPTAttack(
        model, True, query_limit=BUDGET, batch_size=10_000, verbose=False
    ),
}


class Timing(NamedTuple):
    seconds: float
    """In the attack itself."""
    whole_call: float
    queries: int
    distances: np.ndarray
    """Infinite for a row that is not valid."""
    in_model: float = np.nan
    """The share of the time that went to the model's own code."""


class Metered:
    def __init__(self, predict):
        self.predict_rows, self.seconds, self.queries = predict, 0.0, 0

    def __call__(self, rows):
        started = time.perf_counter()
        labels = self.predict_rows(np.asarray(rows, float))
        self.seconds += time.perf_counter() - started
        self.queries += len(rows)
        return labels


def fitted(estimator, rows, labels):
    return estimator.fit(rows, labels)


@dataclass
class Arena:
    """A model fitted on a bare matrix, so that ART pays for no DataFrame."""

    dataset: str
    kind: str
    count: int

    def __post_init__(self):
        built_in = "mlp" if self.kind in PIPELINES else self.kind
        workspace = cell(self.dataset, built_in, PAPER_MODELS[self.dataset]).workspace
        data = workspace.dataset
        self.declared, (frame, labels) = data.schema, data.part("target")
        self.reference = frame, pd.factorize(labels, sort=True)[0]
        self.schema = infer_schema(frame, self.declared)
        self.low, self.span = self.schema.array("low"), 1 / self.schema.weights
        self.train = self.schema.encode(frame)
        self.model = self._fit(workspace)
        test, test_labels = data.part("test")
        truth, rows = pd.factorize(test_labels, sort=True)[0], self.schema.encode(test)
        inside = ((rows >= self.low) & (rows <= self.schema.array("high"))).all(axis=1)
        right = inside & (self.predict(rows) == truth)
        chosen = np.concatenate(
            [np.flatnonzero(right & (truth == c))[: self.count // 2] for c in (0, 1)]
        )
        self.frame, self.labels, self.rows = test.iloc[chosen], truth[chosen], rows[chosen]

    def _fit(self, workspace):
        if self.kind in PIPELINES:
            pipeline = make_pipeline(StandardScaler(), PIPELINES[self.kind])
            return pipeline.fit(self.train, self.reference[1])
        if self.kind == "mlp":
            return workspace.trainer({}).fit(self.reference[0], pd.Series(self.reference[1]))
        # A forest's thread pool costs more than it saves on ART's many single rows.
        estimator = workspace.trainer().bare(1 if self.kind == "rf" else -1)
        return joblib.Memory(".cache/benchmarks", verbose=0).cache(fitted)(
            estimator, self.train, self.reference[1]
        )

    def predict(self, rows):
        if self.kind == "mlp":
            return self.model.backend.network.scores(rows).argmax(axis=1)
        return self.model.predict(rows)

    @cached_property
    def starts(self):
        """Per row, the nearest training row that fools the model with frozen columns reset."""
        starts = []
        for row, label in zip(self.rows, self.labels, strict=True):
            donors = np.where(self.schema.free, self.train[self.reference[1] != label], row)
            donors = donors[self.predict(donors) != label]
            starts.append(
                donors[self.schema.distances(row, donors, "l2").argmin()] if len(donors) else row
            )
        return np.array(starts)

    def scaled(self, rows):
        return ((rows - self.low) / self.span).astype(np.float32)

    def ours(self, attack, as_function=False, **options):
        def run(count, model, **options):
            rows = self.frame[:count], self.labels[:count]
            return tabprobe.evaluate(
                model, *rows, self.reference, self.declared, attack, detectors=[], **options
            )

        metered = Metered(self.predict)
        run(1, Metered(self.predict) if as_function else self.model, budget=600)  # warms up
        started = time.perf_counter()
        result = run(len(self.rows), metered if as_function else self.model, **options)
        whole = time.perf_counter() - started
        seconds = result.metrics["seconds_per_row"] * len(self.rows)
        queries = result.rows["queries"].sum()
        return Timing(seconds, whole, queries, result.distances, metered.seconds / whole)

    def theirs(self, attack):
        metered = Metered(self.predict)

        def answer(points):
            return np.eye(CLASSES, dtype=np.float32)[metered(points * self.span + self.low)]

        peer = PEERS[attack](
            BlackBoxClassifier(answer, self.low.shape, CLASSES, clip_values=(0.0, 1.0))
        )
        points, starts = self.scaled(self.rows), self.scaled(self.starts)
        self.predict(self.rows)  # warms up
        np.random.seed(0)  # noqa: NPY002  (ART draws from the global generator)
        started = time.perf_counter()
        if attack == "signopt":  # it takes starts only in its targeted mode, and no mask
            found = np.concatenate(
                [
                    peer.generate(
                        points[[i]], np.eye(CLASSES)[1 - self.labels[[i]]], x_init=starts[[i]]
                    )
                    for i in range(len(points))
                ]
            )
        else:
            found = peer.generate(
                points, x_adv_init=starts, mask=self.schema.free.astype(np.float32)
            )
        seconds = time.perf_counter() - started
        distances = self.valid_distances(found)
        return Timing(seconds, seconds, metered.queries, distances, metered.seconds / seconds)

    def valid_distances(self, points):
        rows = np.where(self.schema.free, points * self.span + self.low, self.rows)
        rows = np.clip(
            np.where(self.schema.is_integer, np.rint(rows), rows), *self.schema.bounds(self.rows)
        )
        allowed = is_valid(self.schema, self.rows, rows, on_grid=False)  # ART knows of no steps.
        valid = allowed & (self.predict(rows) != self.labels)
        return np.where(valid, self.schema.distances(self.rows, rows, "l2"), np.inf)


def closeness(ours, theirs):
    """Our median L2 over ART's, on the rows where ART's result is valid."""
    valid = np.isfinite(theirs.distances)
    if not valid.any():
        return np.nan
    return np.median(ours.distances[valid]) / np.median(theirs.distances[valid])


def side_by_side(arena, attack, ours, theirs):
    return {
        "cell": f"{arena.dataset} {arena.kind}",
        "attack": attack,
        "ART s/row": theirs.seconds / len(arena.rows),
        "ART in model": theirs.in_model,
        "× per query": theirs.seconds / theirs.queries / (ours.seconds / ours.queries),
        "× whole call": theirs.seconds / ours.whole_call,
        "ART valid": f"{np.isfinite(theirs.distances).sum()}/{len(arena.rows)}",
        "ours valid": f"{np.isfinite(ours.distances).sum()}/{len(arena.rows)}",
        "L2 / ART's": closeness(ours, theirs),
    }


def compare(arena, attack):
    theirs = arena.theirs(attack)
    if attack != "hsj":
        ours = arena.ours(attack, budget=theirs.queries // len(arena.rows))
        return side_by_side(arena, attack, ours, theirs)
    record = side_by_side(arena, attack, arena.ours(PAPER_SCHEDULE), theirs)
    hidden = arena.ours(PAPER_SCHEDULE, as_function=True)
    record["× as function"] = theirs.seconds / hidden.whole_call
    record["then in model"] = hidden.in_model
    if arena.kind in TREES:
        whittle = arena.ours("whittle", budget=1_000)
        record["whittle ×"] = theirs.seconds / whittle.seconds
        record["whittle L2 / ART's"] = closeness(whittle, theirs)
    return record


def compare_cw(arena):
    import torch

    network = arena.model.backend.network
    scale, shift = (
        torch.tensor(v / network.preprocessor.scale, dtype=torch.float32)
        for v in (arena.span, arena.low - network.preprocessor.mean)
    )

    class Scaled(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = network.module

        def forward(self, points):
            return self.inner(points * scale + shift)

    wrapped = PyTorchClassifier(
        Scaled(), torch.nn.CrossEntropyLoss(), arena.low.shape, 2, clip_values=(0.0, 1.0)
    )
    peer = evasion.CarliniL2Method(
        wrapped, binary_search_steps=7, max_iter=100, batch_size=10_000, verbose=False
    )
    started = time.perf_counter()
    distances = arena.valid_distances(peer.generate(arena.scaled(arena.rows)))
    seconds, ours = time.perf_counter() - started, arena.ours("cw")
    # Both take the same gradient steps, which stand for queries here.
    return side_by_side(arena, "cw", ours, Timing(seconds, seconds, ours.queries, distances))


def main(mode="hsj", count=10, models="xgb,lgb,gb,rf"):
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    if mode == "other_models":
        arenas = [Arena("hate", kind, int(count)) for kind in ("mlp", *PIPELINES)]
        records = [compare(arena, attack) for arena in arenas for attack in PEERS]
        show([*records, compare_cw(arenas[0])])
        return
    table = show(
        [
            compare(Arena(dataset, kind, int(count)), mode)
            for dataset in PAPER_MODELS
            for kind in models.split(",")
        ]
    )
    for column in (name for name in table if "×" in name):
        print(
            f"{column}: geometric mean {geometric_mean(table[column]):.3g}, worst "
            f"{table[column].min():.3g}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
