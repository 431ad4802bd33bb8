"""Keeping credentials out of the settings, which Hydra logs and saves."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig, ListConfig, OmegaConf, flag_override

from tabprobe.app.job import Job
from tabprobe.base.errors import InputError, listed
from tabprobe.base.redaction import REDACTED, redact, register_secrets, substitute_credentials
from tabprobe.models.backends.http.credentials import PREFIX, is_loopback, refuse_secret_url

MLFLOW_CREDENTIAL_VARIABLES = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")


def refuse_secret_arguments(arguments: Sequence[str]) -> None:
    """Raises an InputError for a credential on the command line, before Hydra has saved it."""
    for key, _, value in (argument.lstrip("+").partition("=") for argument in arguments):
        if key == "model.url":
            refuse_secret_url(value)
        elif re.fullmatch(r"model\.(\w*(token|password|secret|api_?key)|auth|headers)\b.*", key):
            raise InputError(
                f"`{key}` would be saved with the run; give credentials in the environment, "
                f"as {PREFIX}_TOKEN or {PREFIX}_HEADERS"
            )


def refuse_secret_settings(job: Job) -> None:
    """The same for a URL from a config file or a variable. A sweep's copy of it is removed."""
    try:
        refuse_secret_url(str(job.settings["model"].get("url", "")))
    except InputError:
        if job.in_sweep:
            (job.folder.parent / "multirun.yaml").unlink(missing_ok=True)
        raise


def validate_tracking_transport(tracking: Mapping[str, Any]) -> None:
    """Raise an InputError if MLflow would send credentials unencrypted beyond loopback.

    Args:
        tracking: The `tracking` settings.
    """
    uri = tracking["uri"]
    if not uri.lower().startswith("http://") or tracking["allow_insecure_http"]:
        return
    sources = [name for name in MLFLOW_CREDENTIAL_VARIABLES if os.environ.get(name)]
    if (redacted_uri := redact(uri)) != uri:
        sources.append("`tracking.uri`")
    public_uri = redacted_uri.replace(f"{REDACTED}@", "")
    if sources and not is_loopback(public_uri):
        raise InputError(
            f"the credentials in {listed(sources)} would be sent unencrypted to {public_uri}. Use "
            "an https:// URI, or set tracking.allow_insecure_http=true if the network is trusted"
        )


def move_credentials_to_environment(key: str, text: str) -> str:
    """Return `text` with each credential of a URI replaced by an `${oc.env:...}` interpolation.

    Args:
        key: The dotted name of the setting, after which the variables are named.
        text: The value of the setting.
    """
    stem = "_".join(["TABPROBE", *re.findall(r"[A-Z\d]+", key.upper()), "CREDENTIALS"])

    def export_credential(credential: str) -> str:
        if "${" in credential:
            return credential
        names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        name = next(name for name in names if os.environ.setdefault(name, credential) == credential)
        return f"${{oc.env:{name}}}"

    register_secrets(text)
    return substitute_credentials(text, export_credential)


def protect_argument(argument: str) -> str:
    """Return a word of the command line with its credentials moved to the environment."""
    key, equals, value = argument.partition("=")
    return key + equals + move_credentials_to_environment(key, value)


def protect_config(config: DictConfig | ListConfig, prefix: str = "") -> None:
    """Move the credentials in `config` to the environment, in place.

    Args:
        config: A composed config, or one of its nodes.
        prefix: The dotted name of that node.
    """
    values: Any = OmegaConf.to_container(config, resolve=False)
    for key, value in values.items() if isinstance(values, dict) else enumerate(values):
        name = f"{prefix}.{key}"
        if isinstance(value, dict | list):
            protect_config(config[key], name)
        elif isinstance(value, str):
            protected_value = move_credentials_to_environment(name, value)
            if protected_value != value:
                with flag_override(config, "readonly", False):
                    config[key] = protected_value


class SweepCredentialFilter(Callback):
    """Removes credentials from the config that a sweep saves and hands to its launcher."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        protect_config(config)
