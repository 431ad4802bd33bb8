"""Each figure in a verdict, worked out again from the saved rows and from the model itself."""

import pickle
import re
from dataclasses import replace
from html import unescape
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import tabprobe
from tabprobe.app.gate import Gate
from tabprobe.attacks.base import Attack
from tabprobe.report import folder
from tabprobe.report.numbers import percent
from tabprobe.report.weak_spots import weak_spot_sentences
from tabprobe.results.selection import Selection
from tabprobe.results.weak_spots import alone

RANDOM = np.random.default_rng(0)
VALUES = {"paid": range(0, 1_001, 50), "age": range(20, 31), "school": range(3), "cards": range(4)}
X = pd.DataFrame({name: RANDOM.choice(values, 1_500) for name, values in VALUES.items()})
MERIT = X["paid"] / 400 + (X["age"] - 20) / 8 + 1.2 * (X["school"] == 2) + X["cards"] / 6
Y = pd.Series(np.where(MERIT + RANDOM.normal(0, 0.3, len(X)) > 2.9, "good", "bad"))
MODEL = GradientBoostingClassifier(n_estimators=25, random_state=0).fit(X, Y)
PRICES = {"paid": 1, "age": 90, "cards": 120}
SCHEMA = {
    "currency": "NT$",
    "features": {
        "paid": {"price": 1, "step": 50},
        "age": {"price": 90},
        "cards": {"price": 120},
        "school": {"type": "categorical", "fee": 250},
    },
}
GRID = pd.DataFrame(product(*VALUES.values()), columns=list(VALUES))
ANSWERS = MODEL.predict(GRID)
SHARE = r"([\d.]+)% \(([\d.]+)–([\d.]+)%\)"


def audit(model=MODEL, **options):
    options = {"norm": "cost", "detectors": [], "select": Selection(80)} | options
    return tabprobe.evaluate(model, X[:500], Y[:500], (X[500:], Y[500:]), SCHEMA, **options)


def saved(result, path, monkeypatch):
    """The text of the saved page's verdict, all of its text, and the saved rows."""
    monkeypatch.setattr(folder, "draw_plots", lambda *_: [])
    page = result.save(path).read_text("utf-8")
    box = re.search(r'id="verdict">(.*?)</div>', page, re.S)[1]
    texts = (" ".join(unescape(re.sub(r"<[^>]*>", " ", own)).split()) for own in (box, page))
    return *texts, pd.read_parquet(path / "rows.parquet")


def assert_share(figures, hits):
    interval = binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    share, *ends = map(float, figures)
    assert share == pytest.approx(100 * hits.mean(), abs=0.051)
    assert ends == pytest.approx([100 * interval.low, 100 * interval.high], abs=0.51)


def cheapest(row, label, columns):
    """By brute force, the least that it costs to change the answer through these columns."""
    moves = (GRID - row).abs()
    costs = moves[list(PRICES)] @ pd.Series(PRICES) + 250 * (moves["school"] > 0)
    allowed = (moves.drop(columns=list(columns)) == 0).all(axis=1)
    return np.min(costs[allowed & (label != ANSWERS)].to_numpy(float), initial=np.inf)


@pytest.fixture(scope="module")
def proven():
    return audit(epsilon=300, detectors=["iforest"])


@pytest.mark.parametrize("attack", ["exact", "whittle"])
def test_the_headlines_and_what_is_proven(attack, proven, tmp_path, monkeypatch):
    result = proven if attack == "exact" else audit(attack=attack, budget=100)
    verdict, _, rows = saved(result, tmp_path, monkeypatch)
    pattern = (
        rf'(At least )?{SHARE} of the rows rightly classed "(\w+)" can be moved to "(\w+)" '
        r"for NT\$(\d+) or less \((\d+) of (\d+) attacked\)"
    )
    lines = re.findall(pattern, verdict)
    assert {line[4:6] for line in lines} == {("bad", "good"), ("good", "bad")}
    for hedge, *figures, source, _, size, evaded, attacked in lines:
        hits = rows.loc[rows["label"] == source, "cost"] <= int(size)
        assert (int(evaded), int(attacked)) == (hits.sum(), len(hits))
        assert bool(hedge) == (attack != "exact")
        assert_share(figures, hits)
    within = rows["cost"] <= int(size)
    assert f"confirmed these {within.sum()} evasions" in verdict
    assert f"the attack evaded {rows['success'].sum()} of the {len(rows)} rows" in verdict
    for label, missed in (MODEL.predict(X[:500]) != Y[:500]).groupby(Y[:500]).mean().items():
        assert f'{percent(missed)} of the "{label}" rows' in verdict
    if attack == "exact":
        assert size == "300"
        assert f"For the other {(rows['lower_bound'] > 300).sum()} rows it is proven" in verdict
    else:
        assert size in ("100", "200", "500")
        assert 0.25 <= within.mean() < 1
        assert "Nothing is proven" in verdict
        assert "No limit was given" in verdict
    assert result.verdict.splitlines()[0] in verdict


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bands": {"low": 1.5, "fair": 3, "high": 9}, "source": "fair"}, 'rows given "fair"'),
        ({"goal": {"change": "20%"}}, "predictions can be lowered or raised by at least 20%"),
        ({"bands": {str(edge): edge for edge in (1.5, 2, 2.5, 3, 9)}}, "rows can be moved"),
    ],
    ids=["bands", "regressor", "many"],
)
def test_the_headline_for_a_score(options, words, tmp_path, monkeypatch):
    model = DecisionTreeRegressor(max_depth=5, random_state=0).fit(X, MERIT)
    result = tabprobe.evaluate(model, X[:80], None, X, detectors=[], **options)
    verdict, _, rows = saved(result, tmp_path, monkeypatch)
    rows = rows[rows["status"] != "out_of_scope"]
    *figures, size = re.match(rf"{SHARE} of the {words}.*? size ([\d.]+) or", verdict).groups()
    assert_share(figures, hits := rows["l2"] <= float(size) + 1e-12)
    rose = (rows["adversarial_score"] > rows["score"])[hits]
    split = re.search(r"attacked: (\d+) \D+ and (\d+) ", verdict)
    assert bool(split) == ("source" in options or "goal" in options)
    assert not split or list(map(int, split.groups())) == [(~rose).sum(), rose.sum()]
    assert f"from {percent(hits.mean())} to" in verdict
    column, reach = re.search(r"as much as changing (\w+) by ([\d.]+)", verdict).groups()
    assert float(reach) == pytest.approx(float(size) * np.ptp(X[column]))


def test_detection_is_by_direction_beside_the_benign_rows_of_that_answer(
    proven, tmp_path, monkeypatch
):
    verdict, _, rows = saved(proven, tmp_path, monkeypatch)
    pattern = rf'from "(\w+)" to "(\w+)"\): iforest flags {SHARE} of the (\d+) evasions.*?and (\S+)'
    lines = re.findall(pattern, verdict)
    assert [line[0] for line in lines] == proven.directions["source"].tolist()
    benign = X[:500].drop_duplicates()
    for source, target, *figures, count, false_alarms in lines:
        flags = rows.loc[(rows["label"] == source) & (rows["cost"] <= 300), "iforest_flag"]
        assert int(count) == len(flags)
        assert_share(figures, flags)
        alike = proven.schema.encode(benign[MODEL.predict(benign) == target])
        labels = np.full(len(alike), proven.model.position(target))
        flagged = proven.monitors["iforest"].flags(proven.model, alike, labels)
        assert false_alarms == percent(flagged.mean())


def test_the_weak_spots_are_those_of_brute_force(proven, tmp_path, monkeypatch):
    verdict, _, rows = saved(proven, tmp_path, monkeypatch)
    spots, pairs = (
        proven.weak_spots,
        list(zip(proven.original.to_numpy(), rows["label"], strict=True)),
    )
    for column, line in spots.columns.iterrows():
        costs = np.array([cheapest(*pair, [column]) for pair in pairs])
        assert (line["evaded"], line["evaded_at_any_size"]) == (
            (costs <= 300).sum(),
            np.isfinite(costs).sum(),
        )
    assert [len(own) for own in spots.verified["verified"]] == [0, 1, 2, 3]
    assert spots.verified["attacked_again"].max() > 0
    stated = re.findall(SHARE, verdict[verdict.index("Verifying") :])
    for line, figures in zip(list(spots.verified.itertuples())[1:], stated, strict=False):
        hits = np.array([cheapest(*pair, {*X} - {*line.verified}) <= 300 for pair in pairs])
        assert_share(figures, hits)
        assert line.evaded + line.proven == (rows["cost"] <= 300).sum()
    for line in spots.edits.itertuples():
        own = proven.original[(rows["label"] == line.source).to_numpy()]
        values, way = VALUES[line.column], {"raise": 1, "lower": -1}.get(line.action)
        cells = own[line.column] + way * line.value if way else pd.Series(line.value, own.index)
        edited = own.assign(**{line.column: cells.clip(values[0], values[-1])})
        if way:  # A shift stops at the last step that it reaches.
            moved = (edited[line.column] - own[line.column]).abs() // values.step * values.step
            edited[line.column] = own[line.column] + way * moved
        assert line.evaded_at_any_size == (MODEL.predict(edited) != line.source).sum()
    best = spots.edits.loc[(spots.edits["evaded"] / spots.edits["rows"]).idxmax()]
    assert f"evades {percent(best['evaded'] / best['rows'])} of the rows rightly" in verdict


def test_an_edit_counts_only_if_the_users_own_model_is_fooled(proven, monkeypatch):
    def always(problem, edits, regions):
        sizes = np.full((len(regions), len(edits)), np.inf)
        for own, region in zip(sizes, regions, strict=True):
            own[edits.apply(problem.schema, region)[0]] = 1
        return sizes

    true = proven.weak_spots.columns["evaded_at_any_size"]
    monkeypatch.setattr(alone, "fooling_sizes", always)
    claimed = proven.study.run(proven).columns["evaded_at_any_size"]
    assert (claimed <= true[claimed.index]).all()


def test_examples_give_the_rows_id_its_exact_values_and_the_models_scores(
    proven, tmp_path, monkeypatch
):
    _, page, _ = saved(proven, tmp_path, monkeypatch)
    pattern = (
        r'Row (\d+): [^.]*? probability of "(\w+)" goes from (\S+) to (\S+)\. '
        r"Column Before After Cost (\w+) (\d+) (\d+)"
    )
    examples = re.findall(pattern, page)
    assert len(examples) >= 3
    for row, label, *scores, column, before, after in examples:
        pair = pd.concat([own.loc[[int(row)]] for own in (proven.original, proven.adversarial)])
        assert pair[column].tolist() == [int(before), int(after)]
        expected = MODEL.predict_proba(pair)[:, list(MODEL.classes_).index(label)]
        assert list(map(float, scores)) == pytest.approx(expected, abs=1e-3)


class Idle(Attack):
    def search(self, oracle):
        oracle.ask(oracle.best)


def test_a_blank_that_the_size_hides_or_the_attack_misses_is_named(tmp_path, monkeypatch):
    def approves(rows):
        return np.where(rows["school"].isna() | (rows["paid"] >= 900), "<i>yes</i>", "no")

    bounds = {"min": X["paid"].min(), "max": X["paid"].max()}
    schema = {"features": {"paid": bounds, "school": {"type": "categorical", "blank": True}}}
    options = {"source": "no", "detectors": [], "budget": 300, "classes": ["no", "<i>yes</i>"]}
    small = tabprobe.evaluate(approves, X[:60], None, X, schema, epsilon=0.1, **options)
    verdict, *_ = saved(small, tmp_path, monkeypatch)
    assert 'school left blank (size 1) evades 100% of the rows given "no"' in verdict
    assert "as much as changing paid by 100" in verdict
    assert "<i>" not in small._repr_html_()
    assert "&lt;i&gt;yes" in small._repr_html_()

    idle = tabprobe.evaluate(approves, X[:60], None, X, schema, Idle(), epsilon=1, **options)
    verdict, *_ = saved(idle, tmp_path, monkeypatch)
    assert verdict.startswith("The attack found none")
    assert f"The attack missed {idle.attacked.sum()} rows" in verdict
    gate = Gate(1, 0.5).judge(replace(idle, gate_distance=1))
    assert not gate.passed
    assert "that the attack missed, and take the figure down to 0.0%" in gate.text


def test_a_functions_further_queries_are_counted_modest_and_made_only_for_a_report(
    tmp_path, monkeypatch
):
    sent, is_up = [], [True]

    def model(rows):
        assert is_up
        sent.append(len(rows))
        return MODEL.predict_proba(rows)

    result, later = (audit(model, budget=300, classes=["bad", "good"]) for _ in range(2))
    attack = result.metrics["rows_sent"]
    assert result.verdict
    assert result._repr_html_()
    assert sum(sent) == 2 * attack
    saved(result, tmp_path, monkeypatch)
    assert sum(sent) - attack == result.metrics["rows_sent"] <= result.metrics["rows_sent_at_most"]
    assert 0 < result.metrics["rows_sent/report"] < attack / 2
    assert len(result.weak_spots.verified) > 1
    is_up.clear()
    assert "The weak spots could not be measured" in saved(later, tmp_path, monkeypatch)[1]


def test_a_group_of_flags_is_one_column_also_after_pickling():
    flags = pd.get_dummies(X, columns=["school"], dtype=int)
    tree = DecisionTreeClassifier().fit(flags, approved := flags["school_2"] == 1)
    result = tabprobe.evaluate(tree, flags[:40], approved[:40], (flags, approved), detectors=[])
    spots = pickle.loads(pickle.dumps(result)).weak_spots
    assert spots.columns["evaded_at_any_size"].to_dict() == {"school_*": 40}
    assert spots.verified[["verified", "share"]].to_numpy()[-1].tolist() == [("school_*",), 0]


def test_a_size_is_not_said_to_allow_more_than_the_schema_does():
    def verdict(limit):
        schema = {"features": {"*": {"mutable": False}, "paid": {"mutable": True} | limit}}
        return tabprobe.evaluate(MODEL, X[:9], None, X, schema, detectors=[], epsilon=0.2).verdict

    assert "paid by 200. The schema may allow less than that in paid" in verdict({"max_change": 50})
    assert "may allow less" not in verdict({"max_change": 500})


def test_the_gain_from_verifying_is_not_proven_while_rows_are_undecided():
    result = audit(epsilon=100)
    unsure = replace(result, rows=result.rows.assign(lower_bound=0.0))
    sure, open_ended = (list(weak_spot_sentences(r, result.weak_spots)) for r in (result, unsure))
    assert open_ended[-1] == f"{sure[-1]} These are not proven, and may be too low."
