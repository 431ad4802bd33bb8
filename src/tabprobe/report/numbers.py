"""Numbers as people read them."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def percent(share: float) -> str:
    """A share as a percentage, or a dash for NaN. Only none is 0%, and only all is 100%."""
    if np.isnan(share):
        return "–"
    if 1e-12 < min(share, 1 - share) < 0.0005:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def with_interval(share: float, low: float, high: float) -> str:
    """A share with its interval, or a dash for NaN.

    Args:
        share: The estimate, from 0 to 1.
        low: The interval's lower end.
        high: Its upper end.
    """
    if np.isnan(share):
        return "–"
    digits = int(high - low < 0.03 or 1e-9 < low < 0.005 or 0.995 < high < 1 - 1e-9)
    return f"{percent(share)} ({low * 100:.{digits}f}–{high:.{digits}%})"


def points(change: float) -> str:
    """A change in a share, in percentage points with their sign."""
    return f"{round(100 * change, 1) + 0.0:+.1f}"


def rate(metrics: dict[str, float], name: str) -> str:
    """The share called `name` in `metrics`, with its interval."""
    return with_interval(*(metrics[name + end] for end in ("", "_low", "_high")))


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 row", "1,200 rows"."""
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def cell(value: Any) -> str:
    """A table's value with every digit, as a rounded one might not evade."""
    is_float = isinstance(value, float | np.floating)
    return np.format_float_positional(value, trim="-") if is_float else str(value)


def number(value: float) -> str:
    """A number to three significant digits, or whole if it is large."""
    if np.isnan(value):
        return "–"
    if 1e-9 < abs(value) < 1e-4:
        return np.format_float_positional(value, 3, fractional=False).rstrip("0")
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def exact(value: float) -> str:
    """A limit as the user wrote it, without the noise of floating point."""
    return np.format_float_positional(value, 12) if 1e-9 < value < 1e-4 else f"{value:,.12g}"


def money(amount: float, currency: str | None) -> str:
    """An amount to the cent, after a sign such as NT$ or before a name such as EUR."""
    if not np.isfinite(amount):
        return number(amount)
    text = f"{amount:.3g}" if 0 < amount < 0.1 else f"{amount:,.2f}".removesuffix(".00")
    if not currency:
        return text
    return f"{text} {currency}" if currency[-1].isalpha() else currency + text


def beside(score: float, edges: Iterable[float]) -> str:
    """A score with as many digits as it takes to show on which side of each edge it lies."""
    sides = np.sign(score - (edges := np.array(list(edges))))
    for digits in range(max(3, len(f"{abs(score):.0f}")), 18):
        shown = float(f"{score:.{digits}g}")
        if (np.sign(shown - edges) == sides).all():
            break
    return f"{shown:,.17g}" if shown % 1 == 0 else f"{shown:,}"
