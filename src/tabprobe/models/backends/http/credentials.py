"""Credentials, which are read from the environment for each request and kept nowhere else."""

import json
import os
import re
from base64 import b64encode
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import parse_qsl, quote, quote_plus, urlsplit

from tabprobe.base.errors import InputError, listed

PREFIX = "TABPROBE_HTTP"
HIDDEN = "[hidden]"
# A secret can go by any name, so these are the only parameters that a URL's query may have.
PUBLIC_PARAMETER = re.compile(r"(\w+[-_])?version|v|model([-_]?name)?|deployment|format", re.I)


def refuse_secret_url(url: str, prefix: str = PREFIX) -> None:
    """Raises an InputError, which does not quote the URL, if it may hold a credential.

    Args:
        url: The endpoint's address, or a command-line value with several of them.
        prefix: How the names of the variables for credentials begin.
    """
    why = "since the URL is saved with the run"
    if re.search(r"(^|//)[^/]*@|//[^/]*:(?!\d+[/,'\"]).*@", url):
        raise InputError(
            f"the endpoint's URL may not hold a user or a password, {why}; "
            f"set {prefix}_USER and {prefix}_PASSWORD in the environment"
        )
    names = re.findall(r"[?&;#]([^=&;#]*)", url)
    if not all(map(PUBLIC_PARAMETER.fullmatch, names)):
        raise InputError(
            f"the query in the endpoint's URL may name only a version or a model, {why}; "
            f"set the rest as {prefix}_QUERY in the environment"
        )


def without_secrets(url: str) -> str:
    """A URL from elsewhere, less its user, password and query."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def is_loopback(url: str) -> bool:
    """Return whether the host of `url` is `localhost` or a loopback address, without using DNS."""
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Credentials:
    """The names of the variables that hold credentials, and never their values.

    Args:
        prefix: The variables are this with `_TOKEN`, `_USER`, `_PASSWORD`, `_HEADERS` or `_QUERY`.
        allow_insecure_http: Whether they may be sent unencrypted to a host other than loopback.
    """

    prefix: str = PREFIX
    allow_insecure_http: bool = False

    def validate_destination(self, url: str) -> None:
        """Raise an InputError if a request to `url` would expose a credential on the network."""
        parts = urlsplit(url)
        if parts.scheme == "https" or self.allow_insecure_http or is_loopback(url):
            return
        suffixes = ("TOKEN", "USER", "HEADERS", "QUERY")
        if names := [f"{self.prefix}_{suffix}" for suffix in suffixes if self._read(suffix)]:
            raise InputError(
                f"the credentials in {listed(names)} would be sent unencrypted to "
                f"http://{parts.netloc}. Use an https:// URL, or set "
                "model.allow_insecure_http=true (`allow_insecure_http=True` in Python) "
                "if the network is trusted"
            )

    def _read(self, suffix: str) -> str:
        return os.environ.get(f"{self.prefix}_{suffix}", "").strip()

    @property
    def query(self) -> str:
        return self._read("QUERY").removeprefix("?")

    @property
    def headers(self) -> dict[str, str]:
        headers = self._own_headers()
        if token := self._read("TOKEN"):
            headers["Authorization"] = f"Bearer {token}"
        elif user := self._read("USER"):
            pair = f"{user}:{self._read('PASSWORD')}"
            headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        # The HTTP library would quote such a header in its own error.
        if not all(text.isascii() and text.isprintable() for text in (*headers, *headers.values())):
            raise InputError(f"a {self.prefix}_ variable holds a character that no header may")
        return headers

    def _own_headers(self) -> dict[str, str]:
        lines = [line.partition(":") for line in self._read("HEADERS").splitlines() if line.strip()]
        if not all(colon and re.fullmatch(r"[\w-]+", name.strip()) for name, colon, _ in lines):
            raise InputError(f"each line of {self.prefix}_HEADERS must read `Name: value`")
        return {name.strip(): value.strip() for name, _, value in lines}

    def hide(self, text: str) -> str:
        """`text` without any credential, as it is or as a URL or JSON would spell it."""
        values = [self._read("PASSWORD"), self.query, *self.headers.values()]
        values += [value.split()[-1] for value in self.headers.values() if value]
        values += [value for _, value in parse_qsl(self.query)]
        spellings = {
            spelt
            for value in filter(None, values)
            for escaped in [json.dumps(value)[1:-1]]
            for spelt in (
                *(value, escaped, escaped.replace("/", r"\/")),
                *(quote(value), quote(value, safe=""), quote_plus(value)),
            )
        }
        for spelt in sorted(spellings, key=len, reverse=True):
            text = text.replace(spelt, HIDDEN)
        return text
