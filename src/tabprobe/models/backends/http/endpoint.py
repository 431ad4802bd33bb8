"""A deployed model as a function of a DataFrame."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, require_known
from tabprobe.base.settings import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    validate_fields,
)
from tabprobe.models.backends.http.batches import split_into_batches
from tabprobe.models.backends.http.credentials import PREFIX, Credentials, refuse_secret_url
from tabprobe.models.backends.http.protocols import PROTOCOLS, Json, KServe
from tabprobe.models.backends.http.replies import BadReply, EndpointError, as_answers

if TYPE_CHECKING:
    from tabprobe.models.backends.http.transport import Transport


@dataclass(frozen=True)
class Endpoint:
    """A model behind HTTP, to pass to `evaluate` or to call on a DataFrame.

    Args:
        url: Where to post rows. For MLflow, the server's bare address is enough.
        protocol: `mlflow`, `kserve` for the V2 protocol, or `json`.
        answer: The path to the answers in a reply, such as `result.scores`; for KServe, the name
            of the output tensor.
        input: For `json`, the path at which a request holds the rows: `instances` by default, and
            "" for a bare list. For KServe, the name of the one input tensor.
        layout: How rows are written: `records`, `arrays`, `split` or `columns`. By default, as
            is usual for the protocol.
        columns: The columns to send, in order; by default all.
        max_rows: The most rows in one request.
        rate: The most requests in a second, retries included; by default there is no limit.
        timeout: Seconds to wait for a reply.
        retries: How often to repeat a request after a passing fault or a bad reply.
        backoff: Seconds from which the waits between tries double.
        credentials: How the names of the environment variables with credentials begin. They end
            in `_TOKEN`, `_USER` and `_PASSWORD`, `_HEADERS` or `_QUERY`.
        allow_insecure_http: Whether credentials may be sent over `http://` to a host other than
            loopback.
    """

    url: str
    _: KW_ONLY
    protocol: str = "mlflow"
    answer: str | int | None = None
    input: str | int | None = None
    layout: str | None = None
    columns: Sequence[str] | None = None
    max_rows: PositiveInt = 1_000
    rate: PositiveFloat | None = None
    timeout: PositiveFloat = 30.0
    retries: NonNegativeInt = 10
    backoff: NonNegativeFloat = 0.25
    credentials: str = PREFIX
    allow_insecure_http: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Z][A-Z\d_]*", str(self.credentials)):
            raise InputError(f"`credentials` must begin the names of variables, as {PREFIX} does")
        refuse_secret_url(str(self.url), self.credentials)
        validate_fields(self)
        if not _is_address(self.url):
            raise InputError("the endpoint's URL must read http(s)://HOST[:PORT][/PATH]")
        require_known(self.protocol, PROTOCOLS, "protocol")
        if self.layout is not None:
            require_known(self.layout, PROTOCOLS[self.protocol].layouts, "layout")
        if not isinstance(self.columns, list | tuple | pd.Index | None):
            raise InputError(f"`columns` must be a list of names, not {self.columns!r}")

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Endpoint:
        """The endpoint that the settings of `model=http` describe."""
        return cls(**{own.name: settings[own.name] for own in fields(cls) if own.name in settings})

    def __getstate__(self) -> dict[str, Any]:
        """Only the settings: a connection, with its cookies, stays in its process."""
        return {own.name: getattr(self, own.name) for own in fields(self)}

    @property
    def feature_names_in_(self) -> Sequence[str] | None:
        """The columns that the model reads, under the name that scikit-learn gives them."""
        return self.columns

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        """The server's answer for each row. Raises EndpointError if it gives none."""
        frame = frame if self.columns is None else frame[list(self.columns)]
        if not len(frame):
            return np.zeros(0)
        batches = list(split_into_batches(frame, self.max_rows))
        answers = []
        for indices in batches:
            body = self._protocol.request(frame.iloc[indices])
            read = partial(self._read, len(indices))
            answers.append(self._transport.ask(self._address, body, len(indices), read))
        return np.concatenate(answers)[np.argsort(np.concatenate(batches))]

    def _read(self, rows: int, reply: Any) -> np.ndarray:
        answers = as_answers(self._protocol.answers(reply), rows)
        form = answers.dtype.kind == "U", answers.shape[1:]
        if vars(self).setdefault("_first_form", form) != form:
            raise BadReply("its answers are of another kind than before")
        return answers

    @cached_property
    def _address(self) -> str:
        parts = urlsplit(self.url)
        path = parts.path
        if self.protocol == "mlflow" and not path.strip("/"):
            path = "/invocations"
        elif self.protocol == "kserve":
            path = path.rstrip("/").removesuffix("/infer") + "/infer"
        return parts._replace(path=path).geturl()

    @cached_property
    def _transport(self) -> Transport:
        from tabprobe.models.backends.http.transport import Transport

        limits = self.timeout, self.retries, self.backoff, self.rate
        return Transport(Credentials(self.credentials, self.allow_insecure_http), *limits)

    @cached_property
    def _protocol(self) -> Json:
        paths = (None if path is None else str(path) for path in (self.input, self.answer))
        protocol = PROTOCOLS[self.protocol](self.layout, *paths)
        if isinstance(protocol, KServe):
            url = "".join(self._address.rsplit("/infer", 1))
            with suppress(EndpointError):  # A gateway may let only the inference requests through.
                declared = self._transport.ask(url, None, 0, protocol.declared_in)
                return replace(protocol, declared=declared)
        return protocol


def _is_address(url: Any) -> bool:
    try:
        parts = urlsplit(str(url))
        has_host = bool(parts.hostname) and parts.port != 0 and not re.search(r"\s", parts.netloc)
    except ValueError:
        return False
    return has_host and parts.scheme in ("http", "https")
