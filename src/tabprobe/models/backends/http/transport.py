"""Requests to one server: paced, timed out, tried again, and never redirected."""

import json
import logging
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from threading import Lock
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from urllib3 import exceptions
from urllib3.util import Retry

from tabprobe.base.waiting import pause
from tabprobe.models.backends.http.credentials import Credentials, is_loopback, without_secrets
from tabprobe.models.backends.http.replies import BadReply, EndpointError, Unavailable
from tabprobe.models.tally import report_sent

OUTAGE_STATUSES = (408, 425, 429, 502, 503, 504, *range(520, 525))
INTERNAL_ERROR = 500
LONGEST_WAIT = 30.0
# A fault before the first answer, or from a server that is up, is likely a mistake and should show.
LONGEST_SHORT_WAIT = 1.0
QUOTED_CHARACTERS = 160


@dataclass(frozen=True)
class _Fault:
    """One failed try, in words only: the library's own errors carry the request's credentials."""

    reason: str
    is_outage: bool = False
    arrived: bool = True
    is_final: bool = False
    retry_after: str = ""


class Transport:
    """Sends JSON and reads JSON back.

    Args:
        credentials: What to add to each request.
        timeout: Seconds to wait for a whole reply.
        retries: How often to repeat a request that failed.
        backoff: Seconds from which the waits between tries double.
        rate: The most requests in a second, or None for no limit.
    """

    def __init__(
        self,
        credentials: Credentials,
        timeout: float,
        retries: int,
        backoff: float,
        rate: float | None,
    ) -> None:
        self.credentials, self.timeout, self.rate = credentials, timeout, rate
        self.policy = Retry(retries, backoff_factor=backoff, backoff_max=LONGEST_SHORT_WAIT)
        self.session = requests.Session()
        self.session.auth = self._sign  # With its own `auth`, a session leaves .netrc alone.
        self._turn, self._next_start = Lock(), 0.0
        for name in ("urllib3.connectionpool", "urllib3.connection"):
            logging.getLogger(name).addFilter(_QueryFilter(credentials))

    def ask[T](self, url: str, body: Any, rows: int, read: Callable[[Any], T]) -> T:
        """What `read` makes of the first good reply. Raises EndpointError if none comes.

        Args:
            url: Where to send the request.
            body: What to post as JSON, or None for a GET.
            rows: How many rows the body holds, which are counted each time that they go out.
            read: Takes the reply's JSON, and raises BadReply if it is short or malformed.
        """
        data = None if body is None else json.dumps(body, allow_nan=False).encode()
        retry, arrived = self.policy, False
        while True:
            self.credentials.validate_destination(url)
            self._wait_for_turn()
            outcome = self._try(url, data, read)
            is_lost = isinstance(outcome, _Fault) and not outcome.arrived
            report_sent(0 if is_lost else rows, again=arrived)
            arrived |= not is_lost
            if not isinstance(outcome, _Fault):
                self.policy = self.policy.new(backoff_max=LONGEST_WAIT)
                return outcome
            if outcome.is_final:
                raise EndpointError(f"{url} {outcome.reason}")
            if not retry.total:
                kind = Unavailable if outcome.is_outage else EndpointError
                raise kind(f"after {len(retry.history) + 1} tries, {url} {outcome.reason}")
            retry = retry.increment()
            pause(_seconds_to_wait(retry, outcome))

    def _wait_for_turn(self) -> None:
        if self.rate:
            with self._turn:
                pause(self._next_start - time.monotonic())
                self._next_start = time.monotonic() + 1 / self.rate

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers.update(self.credentials.headers)
        return request

    def _try[T](self, url: str, data: bytes | None, read: Callable[[Any], T]) -> T | _Fault:
        try:
            response, content = self._exchange(url, data)
        except (OSError, exceptions.HTTPError) as error:
            return self._network_fault(error)
        if not 200 <= response.status_code < 300:
            return self._status_fault(url, response, content)
        try:
            return read(json.loads(content))
        except BadReply as error:
            return _Fault(f"gave a bad reply: {self._quoted(str(error))}")
        except ValueError, RecursionError:
            return _Fault("gave a reply that is not JSON")

    def _exchange(self, url: str, data: bytes | None) -> tuple[requests.Response, bytes]:
        deadline, content = time.monotonic() + self.timeout, bytearray()
        host = urlsplit(url).hostname or ""
        with self.session.request(
            "GET" if data is None else "POST",
            url,
            params=self.credentials.query,
            data=data,
            headers={"Content-Type": "application/json", "Accept": "application/json"},
            timeout=self.timeout,
            proxies={"no_proxy": host} if is_loopback(url) else None,
            allow_redirects=False,
            stream=True,
        ) as response:
            # The library's time-out starts afresh with each byte, so a trickle would never end.
            while chunk := response.raw.read1(2**16, decode_content=True):
                content += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
        return response, bytes(content)

    def _network_fault(self, error: Exception) -> _Fault:
        # urllib3 raises MaxRetryError only for what goes wrong before a request is on its way.
        if error.args and isinstance(error.args[0], exceptions.MaxRetryError):
            cause = self._quoted(str(error.args[0].reason).rpartition("): ")[2])
            is_distrusted = "CERTIFICATE_VERIFY_FAILED" in cause
            reason = f"could not be reached: {cause}"
            return _Fault(reason, is_outage=True, arrived=False, is_final=is_distrusted)
        if isinstance(error, requests.Timeout | exceptions.TimeoutError | TimeoutError):
            return _Fault(
                f"did not answer within {self.timeout:g} s (model.timeout)", is_outage=True
            )
        return _Fault(f"broke off its reply ({type(error).__name__})", is_outage=True)

    def _status_fault(self, url: str, response: requests.Response, content: bytes) -> _Fault:
        status = response.status_code
        if response.is_redirect:
            target = self._quoted(without_secrets(urljoin(url, response.headers["Location"])))
            detail = f"a redirect to {target}, which is never followed; correct model.url"
        elif status in (401, 403):
            detail = f"it wants other credentials, such as {self.credentials.prefix}_TOKEN"
        elif status == 413:
            detail = "the request is too large; lower model.max_rows"
        else:
            detail = self._quoted(content.decode(errors="replace"), keep_end=True)
        reason = f"answered {status}: {detail}".removesuffix(": ")
        retry_after = response.headers.get("Retry-After", "")
        is_outage = status in OUTAGE_STATUSES
        is_final = not is_outage and status != INTERNAL_ERROR
        return _Fault(reason, is_outage, is_final=is_final, retry_after=retry_after)

    def _quoted(self, text: str, keep_end: bool = False) -> str:
        """A server's words on one short line. MLflow puts the cause after a print of the rows."""
        text = " ".join(self.credentials.hide(text).split())
        text = text.rpartition("Error: ")[2] if keep_end else text
        return "".join(filter(str.isprintable, text[:QUOTED_CHARACTERS]))


def _seconds_to_wait(retry: Retry, fault: _Fault) -> float:
    """The back-off, or the time that the server asked for, in seconds or as a date, if longer."""
    # urllib3's back-off is 0 before the first retry.
    backoff = max(retry.get_backoff_time(), min(retry.backoff_factor, retry.backoff_max))
    retry_after = fault.retry_after
    if re.fullmatch(r"\d+\.\d+", retry_after):  # The standard has no fractions, but servers do.
        retry_after = str(ceil(float(retry_after)))
    asked = 0.0
    with suppress(exceptions.InvalidHeader):
        asked = retry.parse_retry_after(retry_after)
    return max(asked, backoff if fault.is_outage else min(backoff, LONGEST_SHORT_WAIT))


@dataclass(frozen=True)
class _QueryFilter:
    """urllib3 logs the address of each request, with its query."""

    credentials: Credentials

    def filter(self, record: logging.LogRecord) -> bool:
        if self.credentials.query:
            record.msg, record.args = self.credentials.hide(record.getMessage()), ()
        return True
