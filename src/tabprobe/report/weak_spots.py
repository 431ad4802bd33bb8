"""The weak spots in words and tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.report import sizes, terms
from tabprobe.report.numbers import cell, counted, exact, percent, with_interval
from tabprobe.results.result import Result
from tabprobe.results.weak_spots.study import WeakSpots

COLUMNS_SHOWN = 10
Table = list[dict[str, str]]


def weak_spot_sentences(result: Result, spots: WeakSpots) -> Iterator[str]:
    """The single edit that does most, any that the size hides, and what verifying would gain."""
    if count := len(spots.missed):
        yield (
            f"The attack missed {counted(count, 'row')} that an edit of one column evades "
            f"{sizes.within(result)}, so the shares above are too low."
        )
    yield from _leading_edits(result, spots.edits)
    if len(spots.verified) > 1:
        yield _gain(result, spots.verified)


def _leading_edits(result: Result, edits: pd.DataFrame) -> Iterator[str]:
    within, beyond, best = edits[edits["evaded"] > 0], edits[edits["evaded"] == 0], 0.0
    if len(within):
        line = within.loc[(shares := within["evaded"] / within["rows"]).idxmax()]
        yield (
            f"The best single edit found within the limit is {_edit(line)}, which evades "
            f"{percent(best := shares.max())} of the {terms.rows_of(result, line['source'])}."
        )
    if len(beyond) and (shares := beyond["evaded_at_any_size"] / beyond["rows"]).max() > best / 2:
        line = beyond.loc[shares.idxmax()]
        yield (
            f"Beyond the limit, {_edit(line)} ({terms.sized(result, line['median_size'])}) "
            f"evades {percent(shares.max())} of the {terms.rows_of(result, line['source'])}."
        )


def _gain(result: Result, verified: pd.DataFrame) -> str:
    start, *steps = verified.itertuples()
    share = "the share evaded within the limit" + ", over all directions," * (
        len(result.directions) > 1
    )
    shares = [with_interval(own.share, own.low, own.high) for own in steps]
    first, *further = map(terms.column, steps[-1].verified)
    moves = [f"Verifying {first} would take {share} from {percent(start.share)} to {shares[0]}"]
    moves += [f"{name} as well, to {own}" for name, own in zip(further, shares[1:], strict=True)]
    # The rows that the run itself left undecided were not followed, and may still be evaded.
    rows, evaded, proven = result.directions[["rows", "evaded", "proven"]].sum()
    is_proven = evaded + proven == rows and all(s.evaded + s.proven == s.followed for s in steps)
    return "; ".join(moves) + "." + " These are not proven, and may be too low." * (not is_proven)


def _edit(line: Any) -> str:
    column, action, value = terms.column(line["column"]), line["action"], line["value"]
    if action == "blank":
        return f"{column} left blank"
    if action == "set":
        return (
            f'{column} set to "{value}"'
            if isinstance(value, str)
            else f"{column} set to {cell(value)}"
        )
    how_far = "as far as allowed" if np.isinf(value) else f"by up to {exact(value)}"
    return f"{column} {'raised' if action == 'raise' else 'lowered'} {how_far}"


def edit_tables(result: Result, spots: WeakSpots) -> dict[str, Table]:
    """By the rows that they were made on, the single edits that evade most of them."""
    within, beyond = (f"Evades {sizes.limit(result, size)}" for size in (spots.size, np.inf))
    tables: dict[str, Table] = {
        terms.rows_of(result, own): [] for own in result.directions["source"]
    }
    for line in spots.edits.to_dict("records"):
        tables.setdefault(terms.rows_of(result, line["source"]), []).append(
            {
                "Edit": _edit(line),
                within: _part(line["evaded"], line["rows"]),
                beyond: _part(line["evaded_at_any_size"], line["rows"]),
                f"Median {terms.measure(result)}": terms.size(result, line["median_size"]),
            }
        )
    return tables


def column_table(result: Result, spots: WeakSpots) -> Table:
    """A table row for each of the columns that achieve most alone."""
    within, beyond = (f"Evades {sizes.limit(result, size)}" for size in (spots.size, np.inf))
    return [
        {
            "Column": str(line.Index),
            within: _part(line.evaded, spots.rows) if line.tried else "not tried",
            beyond: _part(line.evaded_at_any_size, spots.rows) if line.tried else "not tried",
            "Evasions that use it": f"{line.used:,}",
        }
        for line in spots.columns.head(COLUMNS_SHOWN).itertuples()
    ]


def verified_table(result: Result, spots: WeakSpots) -> Table:
    """A table row for each number of verified columns."""
    within = f"Evaded {sizes.limit(result, spots.size)}"
    return [
        {
            "Verified": "and " * (len(line.verified) > 1) + line.verified[-1]
            if line.verified
            else "nothing",
            within: with_interval(line.share, line.low, line.high),
            "Evidence": _evidence(line, spots.rows),
        }
        for line in spots.verified.itertuples()
    ]


def _evidence(line: Any, rows: int) -> str:
    if not line.verified:
        evaded = round(line.share * rows)
        return counted(
            evaded, "evaded row"
        ) + f", of which {line.followed:,} are followed below" * (line.followed < evaded)
    counts = {
        "still evaded": line.evaded,
        "proven to hold": line.proven,
        "with no edit found": line.followed - line.evaded - line.proven,
    }
    return ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)


def _part(count: int, rows: int) -> str:
    return f"{percent(count / rows)} ({count:,} of {rows:,})"
