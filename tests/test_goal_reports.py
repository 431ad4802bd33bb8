"""What a run with bands, a goal, prices or blanks tells its reader."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import tabprobe
from tabprobe.app.compose import settings_for
from tabprobe.app.gate import Gate
from tabprobe.app.options import evaluation_options
from tabprobe.app.workspace import Workspace
from tabprobe.comparison.document import write_comparison
from tabprobe.comparison.runs import read_run
from tabprobe.models.training.export import save_model
from tabprobe.report.numbers import beside, money
from tabprobe.report.page import write_report
from tabprobe.report.score_plot import scores

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "paid": RANDOM.integers(0, 5_000, 400),
        "school": RANDOM.choice(["none", "<b>college</b>", "degree"], 400),
    }
)
SCHEMA = {
    "currency": "NT$",
    "max_edits": 1,
    "features": {
        "paid": {"price": 1, "max_change": [0, 3_000]},
        "school": {"blank": True, "fee": 1_500, "transitions": {"none": ["degree"]}},
    },
}


def risk(rows):
    return np.where(rows["school"].isna() | (rows["paid"] >= 4_000), 0.1999, 0.9)


def page_of(result, folder):
    write_report(result, folder / "report.html", [], [], None)
    return (folder / "report.html").read_text("utf-8")


def words(page):
    return " ".join(unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.S)).split())


def test_bands_in_money_with_blanks(tmp_path):
    rows = pd.DataFrame(
        {"paid": [3_990, 10, 4_500], "school": ["degree", "<b>college</b>", "none"]}
    )
    bands = {"approve": 0.2, "review": 0.5, "decline": 1}
    options = {"source": "decline", "target": "approve", "norm": "cost", "detectors": []}
    result = tabprobe.evaluate(risk, rows, None, X, SCHEMA, budget=300, bands=bands, **options)
    np.testing.assert_array_equal(result.rows["cost"], [10, 1_500, np.nan])
    text = words(page := page_of(result, tmp_path))
    for phrase in (
        'of the rows given "decline" can be moved to "approve" for NT$10 or less (1 of 2 attacked)',
        "the cost runs from NT$10 to NT$1,500",
        "cost NT$10 The score goes from 0.9 to 0.1999.",
        "paid 3990 4000 NT$10",
        "school <b>college</b> blank NT$1,500",
        "1 leave a cell blank, in school",
        "at most 1 of them in one row",
        "never down, up by at most 3,000 NT$1 per unit",
        "none may become only (degree), may be blank NT$1,500 for any change",
    ):
        assert phrase in text
    assert "accuracy" not in text.lower()
    assert "<b>college" not in page
    verdict = Gate(100, 0.9).judge(result)
    assert not verdict.passed
    assert "decisions that hold at NT$100 is 50.0%" in verdict.text


@pytest.mark.parametrize("label", ["dataset.label=price", "seed=0"], ids=["labels", "none"])
def test_a_regressor_from_files_to_a_comparison(label, tmp_path):
    table = X[["paid"]].assign(price=X["paid"] * 1.5 + 0.25)
    table.to_csv(tmp_path / "rows.csv", index=False)
    model = DecisionTreeRegressor(max_depth=5).fit(table[["paid"]], table["price"])
    settings = [
        *("dataset=file", f"dataset.path={tmp_path / 'rows.csv'}", label, "detector=none"),
        *("model=file", f"model.path={save_model(model, tmp_path)}", "goal={above:5000}"),
        *(f"paths.cache={tmp_path}", "rows=30", "budget=100"),
    ]
    workspace = Workspace(settings_for(*settings))
    test, reference = map(workspace.dataset.part, ("test", "target"))
    result = tabprobe.evaluate(workspace.model, *test, reference, **evaluation_options(workspace))
    assert (model.predict(result.original[["paid"]]) <= 5_000).all()
    assert (model.predict(result.adversarial[["paid"]]) > 5_000).all()
    text = words(page_of(result, tmp_path))
    assert (
        "predictions that are at most 5,000 can be taken above 5,000 with an edit of size" in text
    )
    assert "The prediction goes from" in text
    assert ("R²" in text) == (label != "seed=0")
    assert "accuracy" not in text.lower()
    scores(result, tmp_path / "scores.png")

    result.save(tmp_path / "run")
    tables = write_comparison([read_run(tmp_path / "run")], None, tmp_path)
    assert "100%" in tables["table2_success"]
    assert ("r2" in tables.get("table1_models", "")) == (label != "seed=0")


def test_numbers_keep_their_side_of_an_edge_and_their_currency():
    assert [beside(score, [0.2]) for score in (0.19996, 0.2, 0.61234)] == [
        "0.19996",
        "0.2",
        "0.612",
    ]
    assert beside(123_456.7, [100]) == "123,457"
    assert [money(1_234.5, "EUR"), money(2_000, "$"), money(0.05, None)] == [
        *("1,234.50 EUR", "$2,000", "0.05")
    ]
