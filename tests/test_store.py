"""What is kept between runs: it comes back as it was, runs no code, and is never stale."""

import datetime
import importlib
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import tabprobe
from tabprobe.app.compose import settings_for
from tabprobe.app.user_code import allow_imports
from tabprobe.app.workspace import Workspace
from tabprobe.base import skops_files
from tabprobe.base.sources import named_code_digest
from tabprobe.base.store import Store
from tabprobe.contract.tables import mixed_model, mixed_table
from tabprobe.defenses.base import Defense

FRAME, LABELS = mixed_table()


def stored(value, folder):
    Store(folder).get("kind", (), lambda: value)
    return Store(folder).get("kind", (), lambda: pytest.fail("it was built again"))


def test_an_awkward_table_comes_back_as_it_was(tmp_path):
    frame = pd.DataFrame(
        {
            " padded ": ["02139", None, "NA"],
            "flag": np.array([True, np.nan, False], object),
            "mixed": np.array([1, True, None], object),
            "money": [Decimal("1.10"), Decimal("2"), pd.NA],
            "day": [datetime.date(2020, 1, 2)] * 3,
            "codes": pd.Categorical([3, 1, None], [3, 2, 1], ordered=True),
            "big": pd.array([2**53 + 1, None, 0], "Int64"),
            "when": pd.date_range("2020-01-01", periods=3, tz="UTC"),
            "naive": pd.date_range("2020-01-01", periods=3),
            "single": np.float32([0.1, np.nan, np.inf]),
            7: [1, 2, 3],
        },
        pd.Index(["a", "a", "c"], name="id"),
    )
    back, labels = stored((frame, frame["flag"]), tmp_path)
    pd.testing.assert_frame_equal(back, frame, check_exact=True)
    pd.testing.assert_series_equal(labels, frame["flag"])
    assert back.map(repr).equals(frame.map(repr))


@pytest.mark.parametrize("kind", ["xgb", "lgb", "gb", "rf", "mlp"])
def test_a_stored_model_answers_as_it_did(kind, tmp_path):
    model = mixed_model(kind)
    back = stored(model, tmp_path)
    np.testing.assert_array_equal(back.predict_proba(FRAME), model.predict_proba(FRAME))


def test_a_whole_run_is_stored_without_pickle_and_repeats(tmp_path, loans, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = settings_for(*loans, "model=lgb")

    def run():
        workspace = Workspace(settings)
        frame, labels = workspace.dataset.part("test")
        return tabprobe.evaluate(
            workspace.model,
            frame[:8],
            labels[:8],
            workspace.dataset.part("target"),
            {"features": {"debt": {"learned": True}}},
            tabprobe.make("attack", "transfer", surrogate={"epochs": 1}),
            detectors=["iforest", "shap"],
            defense=tabprobe.make("defense", "adv_training", rounds=1, queries=20),
            store=workspace.store,
        )

    def files():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob(".cache/**/*.npz")}

    first, written = run(), files()
    kinds = {path.relative_to(tmp_path).parts[1] for path in written}
    assert kinds == {"data", "models", "dependents", "hardened", "detectors", "surrogates"}
    for path in written:
        with np.load(path, allow_pickle=False) as arrays:
            assert not any(array.dtype.hasobject for array in arrays.values())
    pd.testing.assert_frame_equal(run().rows, first.rows)
    assert files() == written


class Marker:
    """Unpickling it makes a folder."""

    def __reduce__(self):
        return os.mkdir, ("code_ran",)


@pytest.mark.parametrize("place", ["cache", "artifacts"])
@pytest.mark.parametrize("damage", ["pickle", "pickled array", "cut short", "changed byte"])
def test_a_bad_file_is_rebuilt_and_never_run(damage, place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store, value = Store(tmp_path / "cache", tmp_path / "artifacts"), np.arange(5_000)
    store.get("kind", (), lambda: value, publish=place == "artifacts")
    [path] = tmp_path.glob(f"{place}/kind/*.npz")
    whole = path.read_bytes()
    if damage == "pickled array":
        np.savez(path, format=3, layout=np.array([Marker()]))
    else:
        changed = whole[:9_000] + b"\xff" + whole[9_001:]
        contents = {"pickle": pickle.dumps(Marker()), "cut short": whole[:5_000]}
        path.write_bytes(contents.get(damage, changed))
    for build in (lambda: value, pytest.fail):
        np.testing.assert_array_equal(store.get("kind", (), build), value)
    assert not (tmp_path / "code_ran").exists()


def test_what_needs_code_is_not_stored(tmp_path):
    model = make_pipeline(FunctionTransformer(os.path.abspath), LogisticRegression())
    for value in (model, Marker()):
        assert Store(tmp_path).get("kind", (), lambda value=value: value) is value
    assert not list(tmp_path.rglob("*.npz"))


def ordinary_models():
    import lightgbm
    import xgboost
    from sklearn import calibration, compose, ensemble, metrics, preprocessing
    from sklearn import model_selection as selection

    linear, small = LogisticRegression(), {"n_estimators": 2}
    levels = compose.make_column_selector(dtype_include="category")
    encode = compose.make_column_transformer((preprocessing.OneHotEncoder(), levels))
    scoring = {"a": metrics.make_scorer(metrics.fbeta_score, beta=2), "b": "roc_auc"}
    folds = selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=1)
    inner = [
        selection.GridSearchCV(linear, {"C": [1]}, scoring=scoring, refit="a", cv=folds),
        calibration.CalibratedClassifierCV(xgboost.XGBClassifier(**small), cv=2),
        selection.TunedThresholdClassifierCV(linear, cv=2),
        selection.FixedThresholdClassifier(lightgbm.LGBMClassifier(**small, verbose=-1)),
        ensemble.StackingClassifier([("a", ensemble.RandomForestClassifier(2))], cv=2),
    ]
    if find_spec("catboost"):
        from catboost import CatBoostClassifier

        inner.append(CatBoostClassifier(iterations=2, verbose=0, allow_writing_files=False))
    histogram = ensemble.HistGradientBoostingClassifier(
        max_iter=2, categorical_features="from_dtype"
    )
    return [histogram, *(make_pipeline(encode, model) for model in inner)]


def test_ordinary_models_are_trusted():
    frame = pd.DataFrame({"a": pd.Categorical(list("xyz") * 20), "b": range(60)})
    for model in ordinary_models():
        contents = skops_files.skops_io().dumps(model.fit(frame, (frame["a"] == "x") * 1))
        assert (skops_files.load_trusted(contents).predict(frame) == model.predict(frame)).all()


@pytest.mark.parametrize(
    "name",
    [
        "sklearn.datasets._base.urlretrieve",
        "sklearn.utils.discovery.import_module",
        "sklearn.datasets._base.clear_data_home",
        "xgboost.core.ctypes",
        "lightgbm.basic.Booster.save_model",
    ],
)
def test_a_name_is_not_trusted_for_its_library(name):
    assert skops_files.untrusted([name]) == [name]


@dataclass(frozen=True, kw_only=True)
class Unchanged(Defense):
    retrains = True

    def retrain(self, training):
        return training.model.classifier.original


def test_a_custom_defence_gets_no_other_models_copy(tmp_path):
    from sklearn.naive_bayes import GaussianNB

    rows = FRAME[["age"]]
    for labels in (rows["age"] > 30, rows["age"] < 30):
        model = GaussianNB().fit(rows, labels)
        options = {
            "detectors": [],
            "budget": 5,
            "defense": Unchanged(),
            "store": Store(tmp_path),
            "epsilon": 0.1,
        }
        result = tabprobe.evaluate(model, rows[:40], rows["age"][:40] > 30, **options)
        assert result.model.classifier.original is model


@pytest.fixture
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_parts").mkdir()
    (tmp_path / "own_parts" / "limit.py").write_text("LIMIT = 1")
    (tmp_path / "own_attack.py").write_text(
        "def limit():\n    from own_parts.limit import LIMIT\n    return LIMIT"
    )
    (tmp_path / "optional_extra.py").write_text("open('code_ran', 'w')")
    allow_imports({"model": {}, "attack": {"_target_": "own_attack.limit"}})
    yield tmp_path
    for name in ("own_attack", "own_parts", "own_parts.limit"):
        sys.modules.pop(name, None)


def test_only_named_modules_and_their_helpers_are_imported_from_the_folder(working_folder):
    assert importlib.import_module("own_attack").limit() == 1
    with pytest.raises(ImportError):
        importlib.import_module("optional_extra")
    assert not (working_folder / "code_ran").exists()


def test_the_digest_of_a_users_code_follows_its_helpers_alone(working_folder):
    before = named_code_digest("own_attack.limit")
    (working_folder / "optional_extra.py").write_text("")
    assert named_code_digest("own_attack.limit") == before
    (working_folder / "own_parts" / "limit.py").write_text("LIMIT = 2")
    assert named_code_digest("own_attack.limit") != before


def test_compiled_code_follows_an_edit_to_a_helper_and_to_a_struct(tmp_path):
    head = "from tabprobe.base.compiled import compiled\n"
    (tmp_path / "adds.py").write_text(
        f"{head}import helper\n@compiled\ndef add(x): return x + helper.amount()"
    )
    (tmp_path / "reads.py").write_text(f"{head}@compiled\ndef read(pair): return pair.a")
    script = "import adds, reads, pairs; print(adds.add(0), reads.read(pairs.Pair(a=1, b=2)))"
    for amount, fields in ((1, "a: int; b: int"), (20, "b: int;  a: int")):
        (tmp_path / "helper.py").write_text(f"{head}@compiled\ndef amount(): return {amount}")
        (tmp_path / "pairs.py").write_text(
            f"from tabprobe.base.struct import Struct\nclass Pair(Struct): {fields}"
        )
        printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
        assert printed.split() == [str(amount), "1"]
