"""What a search is, and the plain record that it leaves of one row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabprobe.oracle.oracle import Oracle

Search = Callable[[Oracle], Mapping[str, Any] | None]
"""Attacks one row. What it returns becomes extra columns of the result, except that a Certificate
under the key "certificate" is taken as its proof."""


@dataclass(frozen=True)
class Certificate:
    """A proof about one row.

    Args:
        lower_bound: No valid edit smaller than this fools the model. Infinite if none does at all.
        proven: Whether the bound meets the best row found, or shows that there is none.
        relaxed: The rules and dependent columns that the proof left free.
    """

    lower_bound: float
    proven: bool
    relaxed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Record:
    """All that is kept of one row's search.

    Args:
        index: The row's position among those under attack.
        best: The closest evasion, or else the original.
        fallback: An evasion a little farther out, for when `best` fails the final check.
        queries: How many queries were asked.
        curve: The distance so far at each of CHECKPOINTS.
        certificate: The proof, if the attack gives one.
        extras: Further columns for the result.
    """

    index: int
    best: np.ndarray
    fallback: np.ndarray
    queries: int
    curve: np.ndarray
    certificate: Certificate | None
    extras: Mapping[str, Any]

    @classmethod
    def of(cls, oracle: Oracle, search: Search) -> Record:
        """Run a search on a fresh oracle, and keep what it found."""
        extras = dict(search(oracle) or {})
        certificate = extras.pop("certificate", None)
        history = oracle.history
        curve = np.minimum.accumulate(history.curve)
        return cls(
            oracle.index, oracle.best, history.fallback, oracle.queries, curve, certificate, extras
        )

    def with_lower_bound(self, lower_bound: float) -> Record:
        """Return a copy whose certificate, if it has one, proves only `lower_bound`."""
        if self.certificate is None:
            return self
        certificate = replace(self.certificate, lower_bound=lower_bound, proven=False)
        return replace(self, certificate=certificate)

    @property
    def distance(self) -> float:
        """That of `best`, and infinite without an evasion."""
        return float(self.curve[-1])

    @property
    def lower_bound(self) -> float:
        """0 where nothing is proven."""
        return self.certificate.lower_bound if self.certificate else 0.0
