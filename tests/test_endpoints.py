"""Whole audits of functions and endpoints: what they are sent, and what is said about it."""

import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from itertools import chain, repeat

import numpy as np
import pandas as pd
import pytest
import requests
from conftest import unused_port
from servers import FAULTS, TIMEOUT, kserve_protocol, mlflow_protocol, serving, status
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import tabprobe
from tabprobe.base.errors import ModelError
from tabprobe.contract.tables import SCHEMA, assert_valid, mixed_table
from tabprobe.planning import default_budget
from tabprobe.report.plots import draw_plots
from tabprobe.results.selection import Selection

X, Y = mixed_table(800)
SECRET = "s3cr3t-value"


def risk(rows):
    """Plain arithmetic, so that a row's score has the same bits in any batch."""
    merit = rows["income"] / 25 - rows["debt"] / 20 + rows["age"] / 40 - rows["late"] / 3
    merit += rows["score"].astype(float).fillna(0) / 2 + (rows["job"] == "pilot") - 1.3
    good = (0.5 + 0.5 * merit / (1 + abs(merit))).to_numpy(float)
    return np.column_stack([1 - good, good])


class Recorded:
    def __init__(self, function=risk):
        self.function, self.frames = function, []

    def __call__(self, rows):
        self.frames.append(rows.copy())
        return self.function(rows)

    @property
    def rows(self):
        return sum(map(len, self.frames))


def audit(model, **options):
    options = {"budget": 60, "detectors": ["shap"], "select": Selection(6)} | options
    tables = {"X": X[:100], "y": Y[:100], "reference": (X[100:], Y[100:]), "schema": SCHEMA}
    return tabprobe.evaluate(model, **tables | options)


def test_faults_change_no_row_and_the_total_is_the_servers_count():
    faults = chain([None, None], *([fault, None] for fault in FAULTS))
    with serving(mlflow_protocol(risk), faults) as server:
        result = audit(tabprobe.Endpoint(server.url, max_rows=70, timeout=TIMEOUT, backoff=0))
    calm = audit(local := Recorded())
    assert next(server.faults, "none left") == "none left"
    assert result.rows["success"].any()
    pd.testing.assert_frame_equal(result.rows, calm.rows, check_exact=True)
    pd.testing.assert_frame_equal(result.adversarial, calm.adversarial, check_exact=True)
    assert result.metrics["rows_sent"] == server.rows
    assert result.metrics["rows_sent/retries"] == server.rows - local.rows > 0
    assert max(map(len, server.frames)) == 70


def test_an_endpoints_scores_reach_the_attack_in_one_request_with_its_labels():
    run = partial(audit, attack="moeva", budget=300, detectors=None)
    with serving(mlflow_protocol(risk)) as server:
        result = run(tabprobe.Endpoint(server.url))
    assert result.rows["success"].any()
    pd.testing.assert_frame_equal(result.rows, run(risk).rows, check_exact=True)
    assert result.metrics["rows_sent/attack"] == result.rows["queries"].sum()
    assert result.metrics["rows_sent"] == server.rows


def in_records(body):
    frame = pd.DataFrame(body["rows"])
    return frame, {"result": [{"id": 1, "risk": score} for score in risk(frame)[:, 1]]}


@pytest.mark.parametrize(
    ("respond", "settings"),
    [
        (kserve_protocol(risk), {"protocol": "kserve", "answer": "proba"}),
        (in_records, {"protocol": "json", "input": "rows", "answer": "result.risk"}),
    ],
)
def test_other_protocols_give_the_functions_rows(respond, settings):
    run = partial(audit, threshold=0.6, classes=["bad", "good"], detectors=None)
    with serving(respond) as server:
        result = run(tabprobe.Endpoint(f"{server.url}/v2/models/loans", **settings))
    pd.testing.assert_frame_equal(result.rows, run(risk).rows, check_exact=True)
    assert result.metrics["rows_sent"] == server.rows


@pytest.mark.parametrize(
    ("options", "subject"),
    [
        ({"bands": {"decline": 0.3, "review": 0.6, "approve": 1}}, "the band"),
        ({"goal": {"change": 0.1}}, "the side of the median"),
    ],
)
def test_an_endpoints_score_can_be_cut_into_ranges(options, subject):
    def score(rows):
        return risk(rows)[:, 1]

    run = partial(audit, y=None, reference=(X[100:], None), **options)
    with serving(mlflow_protocol(score)) as server:
        result = run(tabprobe.Endpoint(server.url))
    pd.testing.assert_frame_equal(result.rows, run(score).rows, check_exact=True)
    assert result.rows["success"].any()
    assert server.rows == result.metrics["rows_sent"] <= result.metrics["rows_sent_at_most"]
    assert result.metrics["rows_sent/detectors"] <= 700
    assert any(subject in note for note in result.notes)
    assert result.metrics["shap/surrogate_agreement"] > 0.75
    assert result.readings[1].shap_values["shap"][:, 0].std() > 0.1


@pytest.mark.parametrize("answered", [0, 1])
def test_an_outage_at_set_up_is_no_mistake_and_no_refusal_of_blanks(answered):
    faults = chain([None] * answered, repeat(status(503)))
    with serving(mlflow_protocol(risk), faults) as server, pytest.raises(ModelError, match="503"):
        audit(
            tabprobe.Endpoint(server.url, retries=0), schema={"features": {"age": {"blank": True}}}
        )


def test_ctrl_c_ends_a_long_wait():
    def interrupt(handler, _):
        handler.reply(429, b"", {"Retry-After": 60})
        signal.raise_signal(signal.SIGINT)

    audit(risk, detectors=None)  # Anything that has to be compiled stays out of the timing.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with serving(mlflow_protocol(risk), [None] * 5 + [interrupt]) as server:
            started = time.monotonic()
            with pytest.raises(KeyboardInterrupt) as caught:
                audit(tabprobe.Endpoint(server.url), detectors=None)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - started < 30
    assert caught.value.result.metrics["rows_sent"] == server.rows


def test_a_rate_limit_is_not_multiplied_by_workers():
    with pytest.raises(tabprobe.InputError, match="`rate`"):
        audit(tabprobe.Endpoint(f"http://127.0.0.1:{unused_port()}", rate=5), executor="processes")


def test_an_endpoint_has_a_smaller_default_budget():
    endpoint, hsj = tabprobe.Endpoint("http://127.0.0.1"), partial(tabprobe.make, "attack", "hsj")
    assert default_budget(endpoint, hsj()) == 1_000
    assert default_budget(endpoint, hsj(budget=7_000)) == 7_000
    assert default_budget(risk, hsj()) == hsj().budget


def test_a_function_gets_only_valid_rows_and_detectors_ask_once_per_row(tmp_path):
    row = np.flatnonzero((risk(X)[:, 1] < 0.4) & (Y == "bad"))[:1]
    plain, watched = Recorded(), Recorded()
    run = partial(tabprobe.evaluate, X=X.iloc[row], y=Y.iloc[row], schema=SCHEMA, budget=200)
    run(plain, reference=(X, Y), detectors=None)
    result = run(watched, reference=(X, Y))
    draw_plots(result, tmp_path)
    assert watched.rows == result.metrics["rows_sent"]
    assert 0 < watched.rows - plain.rows == result.metrics["rows_sent/detectors"] <= len(X)
    assert result.metrics["rows_sent/attack"] == result.rows["queries"].sum()
    sent, digest = pd.concat(watched.frames), partial(pd.util.hash_pandas_object, index=False)
    edits = sent[~digest(sent).isin(digest(X)).to_numpy()]
    assert len(edits) > 100
    assert_valid(edits, X.iloc[row[0]], X)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"select": None, "attack": "hsj", "budget": 20},
        {"select": Selection(4, pairs=True, starts=3), "calibration": (X, Y)},
        {"defense": "region", "detectors": None},
        {"defense": "reject", "attack": "auto"},
    ],
)
def test_the_announced_figure_comes_first_and_is_an_upper_bound(options, caplog):
    def labels(rows):
        assert "at most" in caplog.text
        return risk(rows).argmax(axis=1)

    caplog.set_level("INFO", "tabprobe")
    result = audit(model := Recorded(labels), **options)
    announced = int(re.search(r"at most ([\d,]+) rows", caplog.text)[1].replace(",", ""))
    assert model.rows == result.metrics["rows_sent"] <= announced < 5 * model.rows


def test_the_surrogate_is_reported_and_finds_the_columns_that_matter():
    result = audit(risk, threshold=0.6)
    agreement = result.metrics["shap/surrogate_agreement"]
    assert any("surrogate" in note and f"{agreement:.1%}" in note for note in result.notes)
    rows, explainer = result.schema.encode(X[:100]), result.monitors["shap"].scorers[1].explainer
    agrees = (explainer.surrogate.margins(rows) > 0) == (risk(X[:100])[:, 1] >= 0.6)
    assert agreement == pytest.approx(agrees.mean(), abs=0.06)
    assert agreement > 0.85
    values = pd.DataFrame(explainer(result.model, rows), X.index[:100], result.schema.names)
    assert values["income"].corr(X["income"]) > 0.95
    assert values[["owner", "grade", "region"]].abs().mean().max() < values["income"].std() / 10


@pytest.mark.parametrize("method", ["auto", "permutation"])
def test_a_guard_of_a_function_is_saved_with_its_method(method, tmp_path):
    detectors = {"shap": tabprobe.make("detector", "shap", method=method)}
    guard = audit(risk, defense="reject", detectors=detectors, budget=5).model
    guard.save(tmp_path / "guard.npz", guard.schema.encode(X[:20]))
    loaded = tabprobe.load_guard(tmp_path / "guard.npz", model := Recorded())
    rows = X[:100].assign(debt=X["debt"][:100] * 2, income=X["income"][:100] * 2)
    scores = loaded.score(rows)
    pd.testing.assert_frame_equal(scores, guard.score(rows), check_exact=True)
    assert scores["shap_score"].any()
    assert (model.rows == 120) == (method == "auto")


def texts_under(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_the_command_reports_the_servers_count_and_keeps_no_credential(command, loans, tmp_path):
    faults = chain([status(503)], repeat(None))
    with serving(mlflow_protocol(risk), faults) as server:
        run = partial(command, *loans, "model=http", "detector=shap", "budget=50")
        done = run(f"model.url={server.url}", TABPROBE_HTTP_TOKEN=SECRET)
        refused = run(f"model.url={server.url}/invocations?key={SECRET}", status=2)
    assert {headers["Authorization"] for _, _, headers, _ in server.requests} == {
        f"Bearer {SECRET}"
    }
    assert SECRET not in done.stdout + done.stderr + refused.stdout + refused.stderr
    assert SECRET.encode() not in texts_under(tmp_path)
    assert done.stdout.index("at most") < done.stdout.index(f"{server.rows:,}")
    assert f"{server.rows:,}" in next(tmp_path.rglob("report.html")).read_text("utf-8")


@contextmanager
def mlflow_serving(folder):
    url = f"http://127.0.0.1:{(port := unused_port())}"
    arguments = f"models serve --env-manager local -h 127.0.0.1 -p {port} -m {folder.name}"
    server = subprocess.Popen(
        ["mlflow", *arguments.split()], cwd=folder.parent, start_new_session=True
    )
    try:
        yield url, server
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.mark.slow
def test_a_model_behind_mlflow_is_audited_with_one_command(command, loans, tmp_path):
    from tabprobe.app.tracking import mlflow

    table = pd.read_csv(tmp_path / "loans.csv")
    rows, labels = table.drop(columns="default"), table["default"]
    numbers = list(rows.select_dtypes("number"))
    steps = (SimpleImputer(), numbers), (OneHotEncoder(), ["grade", "region"])
    model = make_pipeline(make_column_transformer(*steps), LogisticRegression(solver="liblinear"))
    mlflow.sklearn.save_model(
        model.fit(rows, labels),
        tmp_path / "served",
        signature=mlflow.models.infer_signature(rows),
        serialization_format="cloudpickle",
        pip_requirements=[],
    )
    with mlflow_serving(tmp_path / "served") as (url, server):
        while not is_up(url):
            assert server.poll() is None
            time.sleep(0.2)
        command(*loans, "model=http", f"model.url={url}", "detector=none", "budget=100")
    folder = next(tmp_path.glob("outputs/*/*"))
    found, evasions = (pd.read_parquet(folder / f"{n}.parquet") for n in ("rows", "adversarial"))
    assert found["success"].all()
    assert (model.predict(evasions[rows.columns]) != found["label"]).all()


def is_up(url):
    try:
        return requests.get(f"{url}/ping", timeout=5).ok
    except requests.ConnectionError:
        return False
