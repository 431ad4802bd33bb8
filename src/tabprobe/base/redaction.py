"""Finding the credentials in URIs, and removing them from text that is printed or saved."""

import re
from collections.abc import Callable
from urllib.parse import unquote

REDACTED = "[hidden]"
MIN_SECRET_LENGTH = 4
# A password may hold unescaped characters, so the user information ends at the last `@` before
# the next URI. `pathlib` turns `://` into `:/`.
_URI_CHARACTER = r"(?:(?!,['\"]?[\w+.-]+://)\S)"
USER_INFORMATION = re.compile(
    rf"(?<=\w:/)(/?)([^/\s:'\"]*:(?!\d+[/?,'\"]){_URI_CHARACTER}*(?=@))|(?<=\w:/)(/)([^/\s]+(?=@))"
)
SECRET_PARAMETER = re.compile(
    r"([?&;][\w.-]*(?:pass|pwd|token|secret|key|sig|cred|auth|connect\b)[\w.-]*=)([^&\s'\",]+)",
    re.IGNORECASE,
)

_known_secrets: set[str] = set()


def substitute_credentials(text: str, substitute: Callable[[str], str]) -> str:
    """Return `text` with the user information and the secret query values of its URIs replaced.

    Args:
        text: Any text that may hold URIs.
        substitute: Returns the replacement of one credential.
    """
    if ":/" not in text:
        return text

    def replace_match(match: re.Match[str]) -> str:
        prefix, credential = (group for group in match.groups() if group is not None)
        return prefix + substitute(credential)

    return SECRET_PARAMETER.sub(replace_match, USER_INFORMATION.sub(replace_match, text))


def register_secrets(text: str) -> None:
    """Make `redact` remove the passwords of the URIs in `text` even where they stand alone."""

    def register(credential: str) -> str:
        secret = credential.split(":", 1)[-1]
        if ":" in credential and len(secret) >= MIN_SECRET_LENGTH:
            _known_secrets.update((secret, unquote(secret)))
        return credential

    substitute_credentials(text, register)


def redact(text: str) -> str:
    """Return `text` without the credentials of its URIs."""
    return substitute_credentials(text, lambda _: REDACTED)


def redact_message(message: str) -> str:
    """Return an error message without the credentials of its URIs or any registered password."""
    message = redact(message)
    for secret in sorted(_known_secrets, key=len, reverse=True):
        message = message.replace(secret, REDACTED)
    return message
