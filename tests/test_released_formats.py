"""Files as a released tabprobe wrote them. Never write these again: add a folder for a new format.

The scores beside each guard are those that the release itself gave for `rows.parquet`.
"""

from pathlib import Path

import pandas as pd
import pytest

import tabprobe
from tabprobe.comparison.document import write_comparison
from tabprobe.comparison.runs import read_run
from tabprobe.models.files import load_model

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize(
    "model", sorted(RELEASED.glob("*/*_model.*")), ids=lambda path: path.parent.name + path.name
)
def test_a_saved_model_and_guard_score_rows_as_they_did(model):
    folder, kind = model.parent, model.stem.removesuffix("_model")
    guard = tabprobe.load_guard(folder / f"{kind}_guard.npz", load_model(str(model)))
    scores = guard.score(pd.read_parquet(folder / "rows.parquet"))
    expected = pd.read_parquet(folder / f"{kind}_scores.parquet")
    pd.testing.assert_frame_equal(scores, expected, rtol=1e-3, atol=1e-5)


def test_a_saved_run_can_be_compared(tmp_path):
    run = read_run(RELEASED / "format1" / "run")
    tables = write_comparison([run], None, tmp_path)
    assert {"table1_models", "table3_queries", "table4_shap", "defenses"} <= set(tables)
    assert pd.read_csv(tmp_path / "table2_success.csv")["rows"][0] == run.metrics["attacked_rows"]
    assert len(list(tmp_path.glob("fig*.png"))) == 3
