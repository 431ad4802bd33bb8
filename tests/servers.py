"""Mock model servers on loopback, written from each protocol's public specification."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd

TIMEOUT = 0.5
KSERVE_TYPES = {"BOOL": bool, "INT64": int, "FP32": float, "FP64": float, "BYTES": str}


def mlflow_protocol(predict):
    def respond(body):
        split = body["dataframe_split"]
        frame = pd.DataFrame(split["data"], columns=split["columns"])
        return frame, {"predictions": np.asarray(predict(frame)).tolist()}

    return respond


def kserve_protocol(predict):
    """Tensors are flat and in row-major order, and hold only values of their datatype."""

    def respond(body):
        tensors = {}
        for tensor in body["inputs"]:
            assert {type(cell) for cell in tensor["data"]} <= {
                KSERVE_TYPES[tensor["datatype"]],
                type(None),
            }
            tensors[tensor["name"]] = np.array(tensor["data"], object).reshape(tensor["shape"])
        if len(tensors) == 1:
            frame = pd.DataFrame(*tensors.values())
        else:
            frame = pd.DataFrame({name: cells.ravel() for name, cells in tensors.items()})
        scores = np.asarray(predict(frame.infer_objects()))
        outputs = [
            {"name": name, "datatype": kind, "shape": own.shape, "data": own.ravel().tolist()}
            for name, kind, own in [("label", "INT64", scores.argmax(1)), ("proba", "FP64", scores)]
            if {"name": name} in body.get("outputs", [{"name": name}])
        ]
        return frame, {"model_name": "loans", "outputs": outputs}

    return respond


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((time.time(), self.path, dict(self.headers), None))
        self.reply(200 if self.server.metadata else 404, self.server.metadata or {"error": "none"})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((time.time(), self.path, dict(self.headers), body))
        frame, reply = self.server.respond(body)
        self.server.frames.append(frame)
        fault = next(self.server.faults, None)
        with suppress(ConnectionError):
            fault(self, reply) if fault else self.reply(200, reply)

    def reply(self, status, content, headers=None, missing=0):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content) + missing, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)
        self.close_connection = bool(missing)


class Server(ThreadingHTTPServer):
    def handle_error(self, *_):
        """A client that timed out has hung up."""

    @property
    def rows(self):
        return sum(map(len, self.frames))


@contextmanager
def serving(respond, faults=(), metadata=None):
    """Each of `faults` spoils the reply to one request, in turn. None spares one."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.respond, server.faults, server.metadata = respond, iter(faults), metadata
        server.requests, server.frames = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def status(code, content=b"", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda handler, _: handler.reply(code, content, named)


def busy_until(seconds):
    def fault(handler, _):
        handler.reply(503, b"", {"Retry-After": formatdate(time.time() + seconds, usegmt=True)})

    return fault


def changed(change):
    return lambda handler, reply: handler.reply(200, {"predictions": change(reply["predictions"])})


def silence(handler, _):
    time.sleep(3 * TIMEOUT)
    handler.close_connection = True


def trickle(handler, _):
    handler.reply(200, b" ", missing=1_000)
    for _ in range(1_000):
        time.sleep(TIMEOUT / 5)
        handler.wfile.write(b" ")


def hang_up(handler, _):
    handler.close_connection = True


FAULTS = [
    status(429, Retry_After="0"),
    status(503),
    silence,
    trickle,
    hang_up,
    changed(lambda answers: answers[:-1]),
    changed(lambda answers: [None, *answers[1:]]),
    changed(lambda answers: [[np.nan, 1.0], *answers[1:]]),
    changed(lambda answers: ["busy"] * len(answers)),
    changed(lambda answers: [[0.2, 0.3, 0.5]] * len(answers)),
    status(200, b"<html>Try later</html>"),
    status(200, b'{"error": "warming up"}'),
    status(502, Retry_After="soon"),
    lambda handler, reply: handler.reply(200, json.dumps(reply).encode()[:9], missing=50),
]
