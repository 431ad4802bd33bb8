import gzip
import hashlib
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from raw_files import write_hate_raw, write_icu
from test_reading import read_table

import tabprobe
from tabprobe import InputError
from tabprobe.app.compose import settings_for
from tabprobe.app.workspace import Workspace
from tabprobe.data import imputation, steps
from tabprobe.data.balance import oversampled
from tabprobe.data.downloads import Download
from tabprobe.models.training.tuning import folds_of
from tabprobe.results.selection import Selection

CLEAN = pd.DataFrame(
    {
        "amount": [1234.5, 0.25, np.nan, 7.0],
        "count": [1, 20, 3, 4],
        "town": ["Århus", "a, b", "x;y", "z"],
    }
)
TEXT = CLEAN.to_csv(index=False)


@pytest.fixture
def workspace(tmp_path):
    return lambda *overrides: Workspace(
        settings_for(
            f"paths.cache={tmp_path}/cache", f"paths.artifacts={tmp_path}/artifacts", *overrides
        )
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        CLEAN.to_csv(index=False, sep="\t"),
        CLEAN.to_csv(index=False, sep="|"),
        CLEAN.to_csv(index=False, sep=";", decimal=","),
        "Loans, 2026\n\n" + TEXT,
        "Loans,,\n,,\n" + TEXT + ",,\n\n",
        TEXT.replace("\n", ",\n"),
        TEXT.replace("\n,3", "\n#DIV/0!,3"),
        TEXT.replace("amount,count", " amount , count").replace("z", " z "),
        TEXT.replace("1234.5", '"$1,234.50"').replace("\n,3", "\n?,3"),
    ],
)
def test_a_table_as_people_save_it(text, tmp_path):
    (tmp_path / "t.csv").write_bytes(text.encode())
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.csv"), CLEAN)


def test_compressed_parquet_and_excel(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    CLEAN.to_csv(tmp_path / "t.zip", index=False)
    CLEAN.to_parquet(tmp_path / "t.parquet")
    CLEAN.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(read_table(path), CLEAN)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_numbers_are_read_to_the_last_bit(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "bits.csv"
    for layout in ({}, {"sep": ";", "decimal": ","}):
        pd.DataFrame({"x": [*values, 0.5], "y": 1}).to_csv(path, index=False, **layout)
        assert read_table(path)["x"].tolist() == [*values, 0.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n", "has no rows"),
        (b"a,b,a\n1,2,3\n", "repeats the column names a"),
        (b"a,b\n1,2\n3,4\n5,6,7\n", "line 4"),
        (b'a,b\n"1,234",x\n"2,500",y\n', "set dataset.decimal"),
        ("a,b\n1,é\n".encode("cp1252"), "set dataset.encoding"),
        (
            ("a,b\n" + "".join(f"{i},x\n" for i in range(50)) + "12o,x\n").encode(),
            "'a' holds numbers, but data row 51 has '12o'",
        ),
    ],
)
def test_a_bad_file_is_named(content, message, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message) as error:
        read_table(tmp_path / "t.csv")
    assert "t.csv" in str(error.value)


def test_downloads_are_checked_and_kept(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "x.csv").write_text("real")
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/{{file}}"
    digest = hashlib.sha256(b"real").hexdigest()

    def fetch(cache, checksum):
        return Download(
            "set", url, {"x.csv": checksum}, str(tmp_path / "mirror"), str(tmp_path / cache)
        ).paths()[0]

    assert fetch("a", digest).read_text() == "real"
    with pytest.raises(InputError, match="checksum is wrong"):
        fetch("b", "0" * 64)
    server.shutdown()
    server.server_close()
    assert fetch("a", digest).read_text() == "real"
    with pytest.raises(
        InputError, match=rf"x\.csv.*{server.server_port}.*{re.escape(str(tmp_path / 'c' / 'set'))}"
    ):
        fetch("c", digest)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=40))
def test_oversampling_evens_classes_and_keeps_every_row(labels):
    positions = oversampled(labels, 0)
    assert set(positions) == set(range(len(labels)))
    assert pd.Series(labels)[positions].value_counts().nunique() == 1


def test_adult_is_split_before_it_is_oversampled(workspace):
    data = workspace().dataset
    target, attacker, test = (set(data.parts[name]) for name in ("target", "attacker", "test"))
    assert data.frame.shape == (48_842, 14)
    assert len(target) + len(attacker) + len(test) == len(target | attacker | test) == 48_842
    assert len(test) == 12_211
    assert data.part("target")[1].value_counts().nunique() == 1
    rows = data.parts["target"]
    for train, held_out in folds_of(data.labels.iloc[rows], rows, 3, 0):
        assert not set(rows[train]) & set(rows[held_out])
    paper = workspace("experiment=paper").dataset
    assert set(paper.parts["target"]) & set(paper.parts["attacker"])


@pytest.mark.parametrize(
    ("name", "rows", "columns"),
    [("hate", 4_971, 98), ("url", 11_430, 87), ("support2", 9_105, 31), ("video", 12_472, 23)],
)
def test_real_data_sets_are_attacked_within_their_rules(name, rows, columns, workspace, mirrored):
    mirrored(name)
    space = workspace(f"dataset={name}", "model=lgb")
    data = space.dataset
    assert data.frame.shape == (rows, columns)
    if data.groups is not None:
        assert not set(data.groups[data.parts["test"]]) & set(data.groups[data.parts["target"]])
    asked = []

    def spy(frame):
        asked.append(frame)
        return space.model.predict(frame)

    result = tabprobe.evaluate(
        spy,
        *data.part("test"),
        data.part("attacker"),
        data.schema,
        "hsj",
        400,
        detectors=[],
        select=Selection(6),
    )
    queries = pd.concat(asked[1:])
    assert result.metrics["success_rate"] > 0.8
    assert len(queries) > 2_000
    for rule in data.schema["rules"]:
        assert queries.eval(rule, engine="python").all(), rule
    for column, own in data.schema["features"].items():
        if "formula" in own:
            np.testing.assert_allclose(queries[column], queries.eval(own["formula"]), rtol=1e-9)


def test_icu_pipeline_on_a_generated_file(workspace, mirrored, tmp_path):
    write_icu(mirrored("formats"), tmp_path / "icu.csv", 2_500)
    space = workspace("dataset=icu", f"dataset.path={tmp_path}/icu.csv", "model=lgb")
    data, log = space.dataset, " ".join(space.dataset.log)
    assert not data.frame.isna().any(axis=None)
    assert "encounter_id" not in data.frame
    assert {"bmi", "weight", "height", "d1_mbp_invasive_max"} <= set(data.frame)
    assert "DropEmptyColumns removed" in log
    assert "rules along with their columns" in log
    result = tabprobe.evaluate(
        space.model,
        *data.part("test"),
        data.part("attacker"),
        data.schema,
        budget=300,
        detectors=[],
        select=Selection(6),
    )
    edited = result.adversarial[result.adversarial["weight"] != result.original["weight"]]
    assert result.rows["success"].any()
    np.testing.assert_allclose(edited["bmi"], edited["weight"] / (edited["height"] / 100) ** 2)
    pd.read_csv(tmp_path / "icu.csv").drop(columns="d1_mbp_invasive_min").to_csv(
        tmp_path / "short.csv", index=False
    )
    with pytest.raises(InputError, match=r"short\.csv lacks the columns d1_mbp_invasive_min"):
        _ = workspace("dataset=icu", f"dataset.path={tmp_path}/short.csv").dataset


def test_hate_raw_pipeline_on_a_generated_file(workspace, mirrored, tmp_path):
    write_hate_raw(mirrored("formats"), tmp_path / "users.csv", 600, labelled=0.6)
    data = workspace("dataset=hate_raw", f"dataset.path={tmp_path}/users.csv").dataset
    assert set(data.labels) == {"hateful", "normal"}
    assert 40 <= data.frame.shape[1] <= 160
    assert not [name for name in data.frame if "glove" in name or name.endswith("_neigh")]


@pytest.mark.parametrize(("name", "source"), [("icu", "PhysioNet"), ("hate_raw", "kaggle")])
def test_a_file_that_users_must_bring_says_where_from(name, source, workspace, tmp_path):
    with pytest.raises(InputError, match=source):
        _ = workspace(f"dataset={name}", f"paths.mirror={tmp_path}").dataset


def test_steps_learn_from_training_rows_and_say_what_they_did():
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    frame = pd.DataFrame(
        {
            "x": x,
            "twin": 2 * x,
            "needed": -x,
            "noise": random.normal(size=400),
            "flat": np.arange(400) < 20,
        }
    )
    labels = pd.Series(x > 0)
    correlated = steps.DropCorrelated(limit=0.9, protected=["needed", "twin"]).fit(frame, labels)
    assert correlated.dropped_ == ["x"]
    assert "kept needed" in correlated.log_[1]
    assert steps.DropNearConstant(share=0.75).fit(frame, labels).dropped_ == ["flat"]
    forest = {"_target_": "sklearn.ensemble.RandomForestClassifier", "random_state": 0}
    assert steps.KeepTopFeatures(models=[forest], top=3, min_importance=0).fit(
        frame, labels
    ).dropped_ == ["noise", "flat"]
    later = pd.DataFrame(
        {"x": [1.0, 99.0], "twin": [np.nan, 0], "needed": -1.0, "noise": 0.0, "flat": False}
    )
    assert steps.ClipOutliers(tail=0.001).fit(frame, labels).transform(later)["x"][1] == x.max()
    assert imputation.ImputeByRegression(neighbours=3).fit(frame, labels).transform(later)["twin"][
        0
    ] == pytest.approx(2, abs=0.05)
    assert (
        imputation.ImputeByMedian().fit(frame, labels).transform(later)["twin"][0]
        == np.sort(2 * x)[200]
    )
    assert imputation.FillFromFormula(column="twin", formula="2 * x").fit(frame, labels).transform(
        later
    )["twin"].tolist() == [2, 0]


def test_timestamps_are_split_unless_they_are_ambiguous():
    frame = pd.DataFrame(
        {
            "iso": ["2024-03-01 10:30:00"] * 2,
            "clear": ["01/02/2024", "25/02/2024"],
            "unclear": ["01/02/2024"] * 2,
        }
    )
    step = steps.SplitTimestamps().fit(frame, None)
    parts = step.transform(frame).iloc[0]
    assert (parts["iso_month"], parts["iso_time"], parts["clear_month"]) == (3, 37_800, 2)
    assert "unclear_day" not in parts
    assert "either way round" in step.log_[2]


def test_accountants_negative_numbers(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1.5-,a\n(2.5),b\n3,c\n")
    assert read_table(tmp_path / "t.csv")["x"].tolist() == [-1.5, -2.5, 3]


@pytest.mark.parametrize(
    ("text", "message"), [("[1]", "must map"), ("machines: 'other:1'", "sets machines")]
)
def test_a_tuned_file_holds_only_hyperparameters(text, message, workspace):
    space = workspace("model=lgb")
    space.tuned_path("lgb").parent.mkdir(parents=True)
    space.tuned_path("lgb").write_text(text)
    with pytest.raises(InputError, match=rf"lgb\.yaml {message}"):
        space.tuned("lgb")
