"""Mislabelled table files, files without a header, grouped splits and pasted schema files."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

import tabprobe
from tabprobe import InputError
from tabprobe.data.splitting import Splitter
from tabprobe.data.tables import TableReader
from tabprobe.models.training.targets import Trainer
from tabprobe.schema.declaration import read_declaration

TABLE = pd.DataFrame({"age": [30, 41, 52], "rate": [0.5, 0.25, 0.75], "job": ["a", "b", "c"]})
CSV = TABLE.to_csv(index=False)
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n"
SCHEMA = """\
features:
  age: {mutable: false} # fixed
  income:
    min: 1000
    levels: [1, 2]
  tax:
    formula: income * 0.2
rules:
  - income >= 100 * age
"""


def write_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("loans.csv", CSV)


WRITERS = {
    "workbook": lambda path: TABLE.to_excel(path.with_suffix(".xlsx"), index=False),
    "parquet": TABLE.to_parquet,
    "gzip": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
    "zip": write_zip,
    "text": lambda path: path.write_text(CSV),
}


@pytest.mark.parametrize("name", ["loans.csv", "loans.xls", "loans"])
@pytest.mark.parametrize("file_format", WRITERS)
def test_format_is_detected_from_content(tmp_path, file_format, name):
    WRITERS[file_format](tmp_path / "written")
    path = next(tmp_path.iterdir()).rename(tmp_path / name)
    pd.testing.assert_frame_equal(TableReader().read(path), TABLE)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx", "a.csv.gz", "a.zip", "a.yaml"])
def test_git_lfs_pointer_is_identified(tmp_path, name):
    (tmp_path / name).write_text(LFS_POINTER)
    read = read_declaration if name.endswith("yaml") else TableReader().read
    with pytest.raises(InputError, match=f"{name} is a Git LFS pointer.*git lfs pull"):
        read(tmp_path / name)


def test_web_page_is_identified(tmp_path):
    (tmp_path / "loans.csv").write_text("\n<!DOCTYPE html>\n<html><body>Sign in, please</body>")
    with pytest.raises(InputError, match="HTML"):
        TableReader().read(tmp_path / "loans.csv")


@pytest.mark.parametrize("units", ["-,-,", "years,–,-"])
def test_units_row_may_hold_dashes(tmp_path, units):
    (tmp_path / "loans.csv").write_text(CSV.replace("job\n", f"job\n{units}\n"), "utf-8")
    pd.testing.assert_frame_equal(TableReader().read(tmp_path / "loans.csv"), TABLE)


@pytest.mark.parametrize("names", [["0", "1"], [0, 1]])
def test_model_trained_on_numbered_columns_is_audited(tmp_path, names):
    lines = [f"{index},{['tcp', 'udp'][index % 2]},{int(index > 50)}" for index in range(100)]
    (tmp_path / "flows.txt").write_text("\n".join(lines))
    frame = TableReader().read(tmp_path / "flows.txt")
    labels = frame.pop("2")
    model = Trainer("sklearn.tree.DecisionTreeClassifier", {}).fit(frame, labels, n_jobs=1)
    frame = frame.set_axis(names, axis=1)
    result = tabprobe.evaluate(
        model, frame[:3], labels[:3], (frame, labels), detectors=None, weak_spots=False, n_jobs=1
    )
    assert result.adversarial[names[0]].tolist() == [51, 51, 51]


@pytest.mark.parametrize("fraction", [0.02, 0.2, 0.3, 0.37, 0.4, 0.5, 0.7, 0.9, 0.98])
def test_grouped_split_has_the_requested_fraction(fraction):
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 150, 1500)
    labels = pd.Series(rng.random(1500) < 0.3)
    first, second = Splitter(labels, groups, 0).divide(np.arange(1500), fraction)
    assert sorted([*first, *second]) == list(range(1500))
    assert not set(groups[first]) & set(groups[second])
    assert len(second) / 1500 == pytest.approx(fraction, abs=0.015)
    assert labels[second].sum() / labels.sum() == pytest.approx(fraction, abs=0.015)


@pytest.mark.parametrize(("fraction", "expected"), [(0.1, 20), (0.7, 40), (0.9, 40)])
def test_split_of_few_groups_leaves_no_part_empty(fraction, expected):
    splitter = Splitter(pd.Series([0, 1] * 30), np.repeat([0, 1, 2], 20), 0)
    assert len(splitter.divide(np.arange(60), fraction)[1]) == expected


@pytest.mark.parametrize(
    ("group_count", "fraction", "message"),
    [(1, 0.5, "dataset.split.group"), (5, 20, "between 0 and 1, not 20"), (5, "20%", "'20%'")],
)
def test_impossible_split_names_the_setting(group_count, fraction, message):
    splitter = Splitter(pd.Series([0, 1] * 30), np.arange(60) % group_count, 0)
    with pytest.raises(InputError, match=message):
        splitter.divide(np.arange(60), fraction)


def read_schema(directory, text, encoding="utf-8"):
    (directory / "schema.yaml").write_text(text, encoding)
    return read_declaration(directory / "schema.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u3000"])
def test_unicode_spaces_in_schema_syntax_are_spaces(tmp_path, space, encoding):
    expected = read_schema(tmp_path, SCHEMA)
    assert read_schema(tmp_path, SCHEMA.replace(" ", space), encoding) == expected


def test_no_break_spaces_in_names_and_levels_are_kept(tmp_path):
    text = (
        """features:\n  loan~term:~{levels: [36~m,~"~60~m"]}\nrules:\n- "`loan~term`~!= '36~m'"\n"""
    )
    declared = read_schema(tmp_path, text.replace("~", "\u00a0"))
    assert list(declared["features"]["loan\u00a0term"]["levels"]) == [
        "36\u00a0m",
        "\u00a060\u00a0m",
    ]
    assert list(declared["rules"]) == ["`loan\u00a0term` != '36\u00a0m'"]


@pytest.mark.parametrize(
    ("text", "message"),
    [(SCHEMA.replace("  ", "\t"), "line 2. Indent with spaces"), (f"```\n{SCHEMA}```", "```")],
)
def test_tabs_and_code_fences_in_a_schema_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_schema(tmp_path, text)
