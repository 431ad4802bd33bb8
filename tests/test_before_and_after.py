"""The comparison before and after hardening, against brute force and against false fixes."""

import html

import numpy as np
import pandas as pd
import pytest
from applicants import BANDS, LABELS, TEST, TRAIN, TRUTH, booster, harden
from sklearn.dummy import DummyClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier

from tabprobe.defenses.base import Defense
from tabprobe.report.hardening import hardening_sentences, hardening_table
from tabprobe.results.selection import Selection


def cheapest_approval(model, rows):
    """By trying every edit that the schema allows. Income has steps of 0.01."""
    costs = np.full(len(rows), np.inf)
    low, high = (
        np.minimum(TRAIN["income"].min(), rows["income"]),
        np.maximum(TRAIN["income"].max(), rows["income"]),
    )
    steps = np.arange(-50, 51)
    tiled = rows.loc[rows.index.repeat(len(steps))]
    incomes = np.clip(
        rows["income"].to_numpy()[:, None] + steps / 100,
        low.to_numpy()[:, None],
        high.to_numpy()[:, None],
    ).round(2)
    for column, values in (
        ("arrears", [None]),
        ("channel", range(4)),
        ("phone", [np.nan, *range(1, 10)]),
    ):
        for value in values:
            edited = tiled.assign(
                income=incomes.ravel(), **{} if value is None else {column: value}
            )
            allowed = column != "phone" or np.isnan(value) or tiled["phone"].isna().to_numpy()
            fooled = (model.predict_proba(edited)[:, 1] <= BANDS["approve"]) & allowed
            sizes = np.where(fooled.reshape(len(rows), -1), np.abs(steps), np.inf)
            costs = np.minimum(costs, sizes.min(axis=1) + 40 * (value is not None))
    return costs


def test_before_and_after_agree_with_brute_force_under_bands_and_cost():
    model = booster().fit(TRAIN, LABELS)
    options = {"norm": "cost", "bands": BANDS, "source": "decline", "target": "approve"}
    result = harden(model, epsilon=[20.5, 60.5], **options)
    hardening, hardened = result.hardening, result.hardening.model
    old, new = (own.predict_proba(TEST)[:, 1] for own in (model, hardened))
    cases = {
        "before": cheapest_approval(model, TEST[old > 0.5]),
        "after": cheapest_approval(hardened, TEST[old > 0.5]),
        "after_own_rows": cheapest_approval(hardened, TEST[new > 0.5]),
    }
    for case, costs in cases.items():
        for size in (20.5, 60.5):
            name = f"hardening/{case}/evaded_within_{size}"
            assert result.metrics[name] == pytest.approx(np.mean(costs <= size))
    assert hardening.radius == 60.5
    assert np.mean(cases["after"] <= 60.5) < np.mean(cases["before"] <= 60.5) / 2
    assert result.metrics["hardening/after/roc_auc"] == pytest.approx(roc_auc_score(TRUTH, new))
    assert hardening.decisions["after"]["decline"] == np.mean(new > 0.5)
    assert "proved" in " ".join(hardening_sentences(result))


class Replacing(Defense):
    retrains = True

    def __init__(self, replacement):
        vars(self).update(replacement=replacement, seen=[])

    def retrain(self, training):
        self.seen.append(training.originals)
        return self.replacement


def test_declining_everyone_is_called_a_shift():
    everyone = DummyClassifier(strategy="constant", constant=1).fit(TRAIN, LABELS)
    result = harden(
        booster().fit(TRAIN, LABELS),
        source=1,
        defense=Replacing(everyone),
        select=Selection(5),
        epsilon=1,
    )
    assert result.hardening.evaded("after", 1)[0] == 0
    assert any("answers 1 for 100.0%" in warning for warning in result.warnings)
    assert result.metrics["hardening/after/roc_auc"] == 0.5


def test_rows_that_the_new_model_gives_away_count_as_evaded():
    model = booster().fit(TRAIN, LABELS)
    lenient = FixedThresholdClassifier(booster(), threshold=0.9).fit(TRAIN, LABELS)
    result = harden(model, None, source=1, defense=Replacing(lenient), epsilon=0)
    given_away = np.mean(lenient.predict(TEST[model.predict(TEST) == 1]) == 0)
    assert result.hardening.evaded("after", 0)[0] == pytest.approx(given_away)
    assert result.hardening.evaded("after_own_rows", 0)[0] == 0 < given_away
    assert "cost in accuracy is unknown" in " ".join(hardening_sentences(result))


def test_judged_rows_are_kept_out_of_training():
    model = booster().fit(TRAIN, LABELS)
    with_test = pd.concat([TRAIN, TEST]), pd.concat([LABELS, TRUTH])
    harden(model, reference=with_test, defense=(defense := Replacing(model)), epsilon=0)
    equals_test_row = TRAIN.merge(TEST.drop_duplicates())
    assert len(defense.seen[0]) == len(TRAIN) - len(equals_test_row)
    alone = harden(model, reference=None, defense=defense, epsilon=0)
    assert len(defense.seen[1]) + alone.hardening.held_out_rows == len(TEST)
    judged = alone.schema.encode(TEST.loc[alone.hardening.rows.index])
    assert {row.tobytes() for row in judged}.isdisjoint(row.tobytes() for row in defense.seen[1])
    assert any("trained on some" in warning for warning in alone.warnings)


def test_a_small_radius_does_not_hide_an_open_category(tmp_path):
    result = harden(booster().fit(TRAIN, LABELS), source=1, epsilon=0.02)
    assert result.hardening.evaded("after", "jump")[0] > 0.7
    assert "were not trained against" in " ".join(hardening_sentences(result))
    result.save(tmp_path)
    page = html.unescape((tmp_path / "report.html").read_text("utf-8"))
    assert all(cell in page for line in hardening_table(result) for cell in line.values())
    assert len(pd.read_parquet(tmp_path / "hardening.parquet")) == len(result.hardening.rows)
