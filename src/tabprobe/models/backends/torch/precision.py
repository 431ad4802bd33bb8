"""Making a GPU compute in float32, and the same way each time.

By default its convolutions round their inputs to 10 bits (TF32). An attack ends far closer to the
boundary than that error, so its probes would read noise and its evasions would not hold elsewhere.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

import torch

# The settings belong to the process, so one thread must not restore them under another.
_LOCK = RLock()


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Turns TF32 and unrepeatable kernels off for a while, if `device` is a CUDA device."""
    if device.type != "cuda":
        yield
        return
    with _LOCK:
        wanted = _settings()
        before = [(owner, name, getattr(owner, name)) for owner, name, _ in wanted]
        try:
            for setting in wanted:
                setattr(*setting)
            yield
        finally:
            for setting in before:
                setattr(*setting)


def _settings() -> list[tuple[Any, str, object]]:
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    repeatable = [(cudnn, "deterministic", True), (cudnn, "benchmark", False)]
    # From 2.9 torch has two sets of switches, and refuses to read the old once the new were used.
    try:
        allowing = [owner for owner in (matmul, cudnn) if owner.allow_tf32]
    except RuntimeError:
        owners = matmul, cudnn.conv, cudnn.rnn
        return [*repeatable, *((owner, "fp32_precision", "ieee") for owner in owners)]
    return [*repeatable, *((owner, "allow_tf32", False) for owner in allowing)]
