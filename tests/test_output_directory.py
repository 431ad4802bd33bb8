"""Only tabprobe's own unchanged files are replaced, and only by complete ones."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT

import tabprobe
from tabprobe.base.output_directory import MANIFEST, replace_files

ROWS = pd.DataFrame({"x": range(40)})


def predict(rows):
    return (rows["x"] > 19).astype(int)


def read_tree(directory):
    paths = (path for path in Path(directory).rglob("*") if path.is_file())
    return {str(p.relative_to(directory)): p.read_bytes() for p in paths if p.name != ".lock"}


def write_files(directory, contents, group="run", **options):
    with replace_files(directory, group, **options) as staging_directory:
        for name, text in contents.items():
            (staging_directory / name).write_text(text)


@pytest.fixture(scope="module")
def result():
    options = {"attack": "hsj", "budget": 50, "detectors": [], "n_jobs": 1, "weak_spots": False}
    return tabprobe.evaluate(predict, ROWS[:4], None, ROWS, **options)


@pytest.fixture(autouse=True)
def skip_plots(monkeypatch):
    monkeypatch.setattr("tabprobe.report.folder.draw_plots", lambda *_: [])


def test_obsolete_files_are_removed_unless_edited_kept_or_of_another_group(tmp_path):
    write_files(tmp_path, dict.fromkeys(["replaced.txt", "obsolete", "edited", "model.x"], "old"))
    write_files(tmp_path, {"other": "old"}, group="other")
    (tmp_path / "edited").write_text("user")
    write_files(tmp_path, {"replaced.txt": "new"}, keep=["model.*"])
    files = read_tree(tmp_path)
    del files[MANIFEST]
    assert files == {"replaced.txt": b"new", "edited": b"user", "model.x": b"old", "other": b"old"}


def test_conflict_changes_nothing_and_backup_keeps_every_version(tmp_path):
    write_files(tmp_path, {"a": "old", "b": "old"})
    (tmp_path / "b").write_text("first")
    expected = read_tree(tmp_path)
    with pytest.raises(tabprobe.InputError, match=r"cannot replace .*/b,"):
        write_files(tmp_path, {"a": "new", "b": "new"})
    assert read_tree(tmp_path) == expected
    write_files(tmp_path, {"b": "new"}, back_up=True)
    (tmp_path / "b").write_text("second")
    write_files(tmp_path, {"b": "new"}, back_up=True)
    assert [path.read_text() for path in sorted(tmp_path.glob("*/b"))] == ["first", "second"]


@pytest.mark.parametrize("name", ["metrics.json", "run.json", "report.html", "rows.parquet"])
def test_save_refuses_to_replace_a_user_file(name, result, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(tabprobe.InputError, match=name):
        result.save(tmp_path)
    assert read_tree(tmp_path) == {name: b"{}"}


def test_failed_save_keeps_the_earlier_run(result, tmp_path, monkeypatch):
    result.save(tmp_path)
    expected = read_tree(tmp_path)
    monkeypatch.setattr("tabprobe.report.folder.write_report", None)
    with pytest.raises(TypeError):
        result.save(tmp_path)
    assert read_tree(tmp_path) == expected


def test_directory_of_a_released_version_is_reused_without_loss(result, tmp_path):
    shutil.copytree(ROOT / "tests/released/format1/run_with_rows", tmp_path, dirs_exist_ok=True)
    earlier_contents = set(read_tree(tmp_path).values())
    result.save(tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_text())["attacked_rows"] == 4
    assert earlier_contents <= set(read_tree(tmp_path).values())


def test_resume_does_not_truncate_a_user_file(tmp_path):
    (path := tmp_path / "checkpoint" / "rows.log").parent.mkdir()
    path.write_text("epoch 1: 40 rows\n")
    with pytest.raises(tabprobe.InputError, match="not a checkpoint"):
        tabprobe.evaluate(predict, ROWS, detectors=[], resume=tmp_path)
    assert path.read_text() == "epoch 1: 40 rows\n"
