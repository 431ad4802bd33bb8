"""A size of edit in words, and in the user's own units."""

from collections.abc import Iterator

import numpy as np

from tabprobe.base.errors import listed
from tabprobe.report.numbers import counted, exact, money, number
from tabprobe.report.terms import column
from tabprobe.results.directions import round_sizes
from tabprobe.results.result import Result
from tabprobe.schema.distance import NORM_NAMES
from tabprobe.schema.features import Feature

COLUMNS_NAMED = 2


def amount(result: Result, size: float) -> str:
    """A size that was chosen, and so is given in full: "NT$2,000", "3 columns" or "size 0.05"."""
    if result.norm == "cost":
        return money(size, result.schema.currency)
    if result.norm == "l0":
        return counted(int(size), "value" if result.schema.shape else "column")
    return f"size {exact(size)}"


def limit(result: Result, size: float) -> str:
    """A size as a heading: "up to NT$2,000"."""
    if np.isinf(size):
        return "at any cost" if result.norm == "cost" else "at any size"
    return f"up to {amount(result, size)}"


def within(result: Result) -> str:
    """The verdict's size as the end of a sentence: "for NT$2,000 or less"."""
    if np.isinf(size := result.size):
        return "with any edit that is allowed"
    if result.norm == "cost":
        return f"for {amount(result, size)} or less" if size else "at no cost"
    if result.norm == "l0":
        return f"by changing at most {amount(result, size)}"
    return f"with an edit of {amount(result, size)} or less"


def ladder(result: Result) -> list[float]:
    """The verdict's size among the others that were asked for, or else among round ones."""
    size, others = result.size, result.epsilon
    # An attack that is bounded by epsilon has not searched at any other size.
    if len(others) < 2 and 0 < size < result.searched_within == np.inf:
        rounds = round_sizes(size / 10) + round_sizes(size) + round_sizes(size * 10)
        rounds = [own for own in rounds if own >= 1 or result.norm != "l0"]
        below, above = [s for s in rounds if s <= size / 2], [s for s in rounds if s >= size * 2]
        others = (*others, *below[-1:], *above[:1])
    reach = result.searched_within
    return sorted(own for own in {size, *others, reach} if own <= reach)


def explanation(result: Result) -> Iterator[str]:
    """What the verdict's size amounts to, what it leaves out, and where it comes from."""
    if np.isinf(result.size):
        return
    yield from _in_pixels(result) if result.schema.shape else _in_units(result)
    yield from _left_out(result)
    if result.given_size is None:
        yield (
            "No limit was given, so this is a round one near the median evasion; "
            "set epsilon to what an attacker could afford."
        )


def _subject(result: Result) -> str:
    return f"Size {exact(result.size)} ({NORM_NAMES[result.norm]}) is as much as changing"


def _in_pixels(result: Result) -> Iterator[str]:
    if result.norm not in ("cost", "l0"):
        power = result.schema.metric(result.norm).power
        share = min(1, result.size / len(result.schema.features) ** (1 / power))
        yield f"{_subject(result)} every pixel by {number(100 * share)}% of its range."


def _in_units(result: Result) -> Iterator[str]:
    schema = result.schema
    used = schema.names.get_indexer(result.features.index)
    features = (
        schema.features[j] for j in dict.fromkeys([*used, *np.flatnonzero(schema.editable)])
    )
    numbers = [
        own
        for own in features
        if own.type in ("numeric", "integer") and own.mutable and not own.follows and own.weight
    ][:COLUMNS_NAMED]
    moves = [
        f"{column(own.name)} by {number(reach)}"
        if (reach := result.size / own.weight) < own.high - own.low
        else f"{column(own.name)} across its whole range"
        for own in numbers
    ]
    if moves and result.size and result.norm not in ("cost", "l0"):
        at_once = f"{', '.join(moves)} and every other number likewise, all at once"
        yield f"{_subject(result)} {at_once if result.norm == 'linf' else ' or '.join(moves)}."
        if capped := [column(own.name) for own in numbers if _is_capped(own, result.size)]:
            yield f"The schema may allow less than that in {' and '.join(capped)}."


def _is_capped(feature: Feature, size: float) -> bool:
    """Whether `max_change` can stop an edit short of this size."""
    reach = min(size / feature.weight, feature.high - feature.low)
    return max(feature.max_change) < reach or max(feature.max_share) < np.inf


def _left_out(result: Result) -> Iterator[str]:
    """A small size hides every edit that has a least size, so the reader has to be told."""
    schema, metric = result.schema, result.schema.metric(result.norm)
    if result.norm == "cost":
        if (dear := schema.editable & (metric.fee > result.size)).any():
            yield f"Any edit of {listed(schema.names[dear], 3)} costs more than that."
        if (free := schema.editable & ~schema.array("is_priced")).any():
            yield f"The schema puts no price on {listed(schema.names[free], 3)}."
        return
    jumps = schema.editable & (schema.nominal | schema.may_blank)
    if jumps.any() and (least := metric.blank[jumps].min()) > result.size:
        yield f"A new category or a blank counts as {exact(least)} or more, so is left out."
