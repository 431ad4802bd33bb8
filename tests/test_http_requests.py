"""Batching, KServe outputs, back-off and credential transport, against mocks on loopback."""

import os
import socket
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from servers import kserve_protocol, mlflow_protocol, serving, status

from tabprobe import Endpoint, InputError
from tabprobe.models.backends.http.credentials import is_loopback
from tabprobe.models.backends.http.replies import EndpointError

ROWS = pd.DataFrame({"a": [0.1, 0.8, 0.6], "b": [1, 2, 3]})
RISK = ROWS["a"].to_numpy()
PROBABILITIES = np.column_stack([1 - RISK, RISK])
RESPOND = mlflow_protocol(lambda frame: frame["a"])
SECRET = "s3cr3t"


def query_kserve(outputs):
    datatypes = {"f": "FP64", "i": "INT64", "b": "BOOL"}
    tensors = [
        {
            "name": name,
            "datatype": datatypes[values.dtype.kind],
            "shape": values.shape,
            "data": values.ravel().tolist(),
        }
        for name, values in outputs.items()
    ]
    with serving(lambda _: ([], {"outputs": tensors})) as server:
        return Endpoint(f"{server.url}/v2/models/risk", protocol="kserve", retries=0)(ROWS)


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        ({"p_0": 1 - RISK[:, None], "p_1": RISK[:, None]}, PROBABILITIES),
        ({"p_10": RISK, "p_9": 1 - RISK, "label": np.array([0, 1, 1])}, PROBABILITIES),
        ({"is_0": RISK < 0.5, "is_1": RISK > 0.5}, [[1, 0], [0, 1], [0, 1]]),
        ({"a": RISK / 2, "b": 1 - RISK, "c": RISK / 2}, np.c_[RISK / 2, 1 - RISK, RISK / 2]),
        ({"label": RISK.round(), "probability": RISK}, [0, 1, 1]),
        ({"score": RISK, "label": np.array([0, 1, 1])}, RISK),
        ({"scores": PROBABILITIES, "margin": RISK}, PROBABILITIES),
    ],
)
def test_kserve_outputs_are_read_in_class_order(outputs, expected):
    np.testing.assert_array_equal(query_kserve(outputs), expected)


def test_ambiguous_kserve_outputs_are_refused_by_name():
    with pytest.raises(EndpointError, match=r"model\.answer: logit_0, logit_1"):
        query_kserve({"logit_0": -RISK, "logit_1": RISK})


@pytest.mark.parametrize("protocol", ["mlflow", "kserve"])
def test_answers_equal_those_of_single_row_requests(protocol):
    def predict(frame):
        """Depends on the dtypes that pandas infers from the whole request."""
        lengths = [len(repr(row)) for row in frame.drop(columns="amount").to_dict("records")]
        return np.column_stack([lengths, frame["amount"].astype(float).fillna(-1)])

    frame = pd.DataFrame(
        {
            "job": ["clerk", None, "pilot", None, "nurse", "clerk"],
            "children": pd.array([1, 2, None, None, 3, 4], "Int64"),
            "amount": [1.5, 2.5, 3.5, 4.5, np.nan, 6.5],
        }
    )
    respond = {"mlflow": mlflow_protocol, "kserve": kserve_protocol}[protocol](predict)
    with serving(respond) as server:
        answer = "proba" if protocol == "kserve" else None
        endpoint = Endpoint(server.url, protocol=protocol, answer=answer)
        together = endpoint(frame)
        assert sorted(map(len, server.frames)) == [1, 1, 1, 3]
        alone = np.concatenate([endpoint(frame.iloc[[index]]) for index in range(len(frame))])
    np.testing.assert_array_equal(together, alone)


def test_first_retry_waits_for_backoff():
    with serving(RESPOND, [status(503), status(503)]) as server:
        Endpoint(server.url, backoff=0.1)(ROWS)
    delays = [later[0] - earlier[0] for earlier, later in pairwise(server.requests)]
    assert delays[0] >= 0.1
    assert delays[1] >= 0.2


@pytest.fixture
def proxy(monkeypatch):
    """A mock proxy that answers every request itself. No other host can be resolved."""
    getaddrinfo = socket.getaddrinfo

    def resolve_loopback_only(host, *arguments, **options):
        assert host == "127.0.0.1"
        return getaddrinfo(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with serving(RESPOND) as server:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, server.url)
        yield server


@pytest.mark.parametrize("protocol", ["mlflow", "kserve"])
@pytest.mark.parametrize(
    ("suffix", "value"),
    [("TOKEN", SECRET), ("USER", SECRET), ("HEADERS", f"Key: {SECRET}"), ("QUERY", f"k={SECRET}")],
)
def test_credentials_are_refused_over_plain_http(proxy, monkeypatch, protocol, suffix, value):
    endpoint = Endpoint("http://models.invalid/risk", protocol=protocol, credentials="STAGING")
    monkeypatch.setenv(f"STAGING_{suffix}", value)
    with pytest.raises(InputError, match=f"STAGING_{suffix} .* model.allow_insecure_http") as error:
        endpoint(ROWS)
    assert SECRET not in str(error.value)
    assert not proxy.requests


def test_plain_http_works_without_credentials_or_with_the_setting(proxy, monkeypatch):
    np.testing.assert_array_equal(Endpoint("http://models.invalid")(ROWS), RISK)
    monkeypatch.setenv("TABPROBE_HTTP_TOKEN", SECRET)
    Endpoint("http://models.invalid", allow_insecure_http=True)(ROWS)
    sent = [headers.get("Authorization") for _, _, headers, _ in proxy.requests]
    assert sent == [None, f"Bearer {SECRET}"]
    with pytest.raises(InputError, match="`allow_insecure_http` must be of type boolean"):
        Endpoint("http://models.invalid", allow_insecure_http="false")


def test_loopback_credentials_reach_neither_proxy_nor_redirect_target(proxy, monkeypatch):
    monkeypatch.setenv("TABPROBE_HTTP_TOKEN", SECRET)
    with serving(RESPOND, [None, status(307, Location=proxy.url)]) as server:
        np.testing.assert_array_equal(Endpoint(server.url)(ROWS), RISK)
        with pytest.raises(EndpointError, match="never followed"):
            Endpoint(server.url)(ROWS)
    assert not proxy.requests


def test_loopback_is_recognized_by_address_and_not_by_prefix():
    assert all(is_loopback(f"http://{host}:80") for host in ("LocalHost", "127.1.2.3", "[::1]"))
    assert not any(is_loopback(f"http://{host}.invalid") for host in ("localhost", "127.0.0.1"))
