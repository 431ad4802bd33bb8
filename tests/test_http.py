"""The HTTP client alone, against mocks on loopback."""

import logging
import pickle
import time
import traceback
from base64 import b64encode
from itertools import pairwise, repeat

import numpy as np
import pandas as pd
import pytest
from conftest import unused_port
from servers import busy_until, kserve_protocol, mlflow_protocol, serving, status

from tabprobe import InputError
from tabprobe.models.backends.http.endpoint import Endpoint
from tabprobe.models.backends.http.replies import EndpointError
from tabprobe.models.tally import Counted, Tally

SECRET = "s3cr3t/Value+42"
NUMBERS = pd.DataFrame({"a": [0.1 + 0.2, 5e-324, np.nan], "b": [1, 2, 3]})
MIXED = NUMBERS.assign(
    small=np.float32([0.1, 1 / 3, 2]),
    long=pd.array([2**62 + 1, None, -1], "Int64"),
    flag=[True, False, True],
    text=['naïve "x"', None, "007"],
    level=pd.Categorical([10, None, 20]),
    day=pd.to_datetime(["2024-02-29 01:02:03", None, "2025-01-01 00:00:00"]),
)
ARRIVED = [
    [0.1 + 0.2, 1, float(np.float32(0.1)), 2**62 + 1, True, 'naïve "x"', 10, "2024-02-29T01:02:03"],
    [5e-324, 2, float(np.float32(1 / 3)), None, False, None, None, None],
    [None, 3, 2.0, -1, True, "007", 20, "2025-01-01T00:00:00"],
]


def scores(frame):
    second = frame.iloc[:, 1].to_numpy(float) / 3
    return np.column_stack([1 - second, second])


MLFLOW = mlflow_protocol(scores)


def test_values_arrive_exactly_in_capped_and_paced_requests():
    started = time.time()
    with serving(MLFLOW) as server:
        answers = Endpoint(server.url, max_rows=1, rate=10)(MIXED)
    times, paths, _, bodies = zip(*server.requests, strict=True)
    lines = [line for body in bodies for line in body["dataframe_split"]["data"]]
    assert (len(bodies), repr(lines)) == (3, repr([ARRIVED[0], ARRIVED[2], ARRIVED[1]]))
    assert set(paths) == {"/invocations"}
    assert times[-1] - started > 0.19
    np.testing.assert_array_equal(answers, scores(MIXED))


def test_kserve_gets_a_tensor_per_column_or_one_for_numbers():
    with serving(kserve_protocol(scores)) as server:
        url = f"{server.url}/v2/models/loans"
        assert Endpoint(url, protocol="kserve")(MIXED).tolist() == [0, 1, 1]
        answers = Endpoint(f"{url}/infer", protocol="kserve", answer="proba")(NUMBERS)
    np.testing.assert_array_equal(answers, scores(NUMBERS))
    _, (_, path, _, filled), (*_, blank), _, (*_, whole) = server.requests
    assert path == "/v2/models/loans/infer"
    for body, rows in ((filled, ARRIVED[::2]), (blank, ARRIVED[1:2])):
        assert [tensor["data"] for tensor in body["inputs"]] == np.array(rows, object).T.tolist()
    assert [(own["shape"], own["datatype"]) for own in whole["inputs"]] == [([3, 2], "FP64")]


def test_kserve_inputs_follow_the_models_metadata():
    def declaring(*inputs):
        keys = ("name", "datatype", "shape")
        metadata = {"name": "loans", "inputs": [dict(zip(keys, i, strict=True)) for i in inputs]}
        with serving(kserve_protocol(scores), metadata=metadata) as server:
            Endpoint(f"{server.url}/v2/models/loans", protocol="kserve")(NUMBERS)
        return [tuple(map(own.get, keys)) for own in server.requests[-1][-1]["inputs"]]

    assert declaring(("input__0", "FP32", [-1, 2])) == [("input__0", "FP32", [3, 2])]
    assert declaring(("b", "FP32", [-1, 1]), ("a", "FP64", [-1])) == [
        ("b", "FP32", [3, 1]),
        ("a", "FP64", [3]),
    ]
    with pytest.raises(InputError, match="takes 'a' as INT64, which cannot hold 0"):
        declaring(("a", "INT64", [-1]), ("b", "INT64", [-1]))


@pytest.mark.parametrize(
    ("settings", "body", "reply", "expected"),
    [
        ({}, {"instances": [{"b": 1}, {"b": 2}]}, {"predictions": ["no", "yes"]}, ["no", "yes"]),
        ({"input": "", "layout": "arrays"}, [[1], [2]], [[0.5], [1]], [0.5, 1]),
        (
            {"input": "data.rows", "layout": "columns", "answer": "$.result[*].risk.1"},
            {"data": {"rows": {"b": [1, 2]}}},
            {"result": [{"risk": [0.9, 0.1], "id": 7}, {"risk": [0.2, 0.8], "id": 8}]},
            [0.1, 0.8],
        ),
        (
            {"protocol": "mlflow", "layout": "records"},
            {"dataframe_records": [{"b": 1}, {"b": 2}]},
            {"predictions": [{"p10": 0.25, "p9": 0.75}, {"p9": 0, "p10": 1}]},
            [[0.75, 0.25], [0, 1]],
        ),
    ],
)
def test_rows_and_answers_lie_where_the_settings_say(settings, body, reply, expected):
    with serving(lambda _: ([], reply)) as server:
        endpoint = Endpoint(server.url, **{"protocol": "json", "columns": ["b"]} | settings)
        assert endpoint(NUMBERS[:2]).tolist() == expected
    assert server.requests[0][-1] == body


def test_waits_follow_retry_after_in_both_forms_and_else_double():
    faults = [status(429, Retry_After="1"), busy_until(2), status(500), status(500)]
    with serving(MLFLOW, faults) as server:
        Endpoint(server.url, backoff=0.03)(NUMBERS)
    waits = [later[0] - sooner[0] for sooner, later in pairwise(server.requests)]
    assert (np.array(waits) >= [1, 0.99, 0.12, 0.24]).all()


@pytest.mark.parametrize(
    ("fault", "tries", "message"),
    [
        (status(503), 3, "after 3 tries, .* answered 503"),
        (status(400, b"Failed on [...] Error: no column c"), 1, "answered 400: no column c"),
        (status(200, b'{"predictions": [1]}'), 3, "1 answers for 2 rows"),
        (status(200, b'{"predictions": [{"y": 1, "p": 0.7}, {}]}'), 3, "has y, p; name the answer"),
    ],
)
def test_a_request_that_fails_for_good_is_explained_and_counted(fault, tries, message):
    tally = Tally()
    with serving(MLFLOW, repeat(fault)) as server, pytest.raises(EndpointError, match=message):
        Counted(Endpoint(server.url, max_rows=2, retries=2, backoff=0), tally)(NUMBERS)
    assert server.rows == tally.metrics["rows_sent"] == 2 * tries


def test_rows_that_reach_no_server_are_not_counted():
    tally, endpoint = Tally(), Endpoint(f"http://127.0.0.1:{unused_port()}", backoff=0)
    with pytest.raises(EndpointError, match="could not be reached"):
        Counted(endpoint, tally)(NUMBERS)
    assert tally.metrics["rows_sent"] == 0


@pytest.mark.parametrize(
    ("variables", "sent"),
    [
        ({"TOKEN": f"{SECRET}\n"}, f"Bearer {SECRET}"),
        ({"USER": "ann", "PASSWORD": SECRET}, b64encode(f"ann:{SECRET}".encode()).decode()),
        ({"HEADERS": f"X-Api-Key: {SECRET}"}, SECRET),
        ({"QUERY": "code=s3cr3t%2FValue%2B42"}, "s3cr3t%2FValue%2B42"),
    ],
)
def test_credentials_reach_the_server_and_nothing_else(variables, sent, monkeypatch, caplog):
    def echo(handler, _):
        handler.reply(400, [handler.path, *handler.headers.values()][::-1])

    for name, value in variables.items():
        monkeypatch.setenv(f"TABPROBE_HTTP_{name}", value)
    caplog.set_level(logging.DEBUG, "urllib3")
    caplog.set_level(logging.DEBUG)
    with serving(MLFLOW) as elsewhere:
        faults = [status(307, Location=f"{elsewhere.url}/in?key={SECRET}"), echo]
        with serving(MLFLOW, faults) as server:
            endpoint, seen = Endpoint(server.url), []
            for message in (f"redirect to {elsewhere.url}/in,", "hidden"):
                with pytest.raises(EndpointError, match=message) as caught:
                    endpoint(NUMBERS)
                seen += traceback.format_exception(caught.value)
    assert sent in str(server.requests[0])
    assert not elsewhere.requests
    assert "POST" in caplog.text
    kept = f"{seen} {caplog.text} {endpoint!r} {pickle.dumps(endpoint)}"
    assert sent not in kept
    assert "s3cr3t" not in kept


def test_a_netrc_file_is_left_alone(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login ann password s3cr3t")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with serving(MLFLOW) as server:
        Endpoint(f"{server.url}?api-version=2")(NUMBERS)
    _, path, headers, _ = server.requests[0]
    assert path == "/invocations?api-version=2"
    assert "Authorization" not in headers


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "http://ann:s3cr3t@127.0.0.1"}, "TABPROBE_HTTP_PASSWORD"),
        ({"url": "http://ann:s3cr3t/x@127.0.0.1"}, "TABPROBE_HTTP_PASSWORD"),
        ({"url": "http://127.0.0.1/score?version=2&t=s3cr3t"}, "TABPROBE_HTTP_QUERY"),
        ({"url": "127.0.0.1:5000"}, "must read http"),
        ({"credentials": "s3cr3t"}, "names of variables"),
        ({"protocol": "kserv"}, "did you mean 'kserve'"),
        ({"protocol": "kserve", "layout": "split"}, "unknown layout"),
        ({"max_rows": 0}, "`max_rows`"),
        ({"rate": 0}, "`rate`"),
        ({"timeout": "long"}, "`timeout`"),
        ({"retries": -1}, "`retries`"),
    ],
)
def test_mistakes_are_named_without_quoting_a_secret(settings, message):
    with pytest.raises(InputError, match=message) as caught:
        Endpoint(**{"url": "http://127.0.0.1"} | settings)
    assert "s3cr3t" not in str(caught.value)
