"""The threat model that a run assumed, in plain words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tabprobe.base.errors import listed
from tabprobe.report.numbers import counted, exact, money
from tabprobe.results.result import Result
from tabprobe.schema.features import Feature
from tabprobe.schema.schema import Schema

MAX_LISTED_COLUMNS = 1_200
MAX_NAMED_COLUMNS = 20
INFERRED_LIMITS = {
    "frozen": "no edit of {}",
    "retyped": "numbers read as categories in {}",
    "grouped": "one flag set in each group of {}",
    "bounded": "only the observed range or levels of {}",
}


def reach(result: Result) -> str:
    """How much of a row the attacker may edit."""
    schema, count = result.schema, result.schema.editable.sum()
    total = counted(len(schema.features), "pixel value" if schema.shape else "column")
    what = f"{count:,} of {total}"
    limit = f", and at most {schema.max_edits} of them in one row" if schema.max_edits else ""
    return f"The attacker may edit {what}{limit}."


def describe_inferred_limits(result: Result) -> Iterator[str]:
    """Yield a sentence that names the columns on whose inferred limits robustness rests, if any."""
    clauses = [
        INFERRED_LIMITS[limit_type].format(listed(names, MAX_NAMED_COLUMNS))
        for limit_type, names in result.inferred_limits.items()
    ]
    if clauses:
        yield f"Robustness also rests on limits that were inferred: {'; '.join(clauses)}."


def overview(result: Result) -> Iterator[str]:
    """What holds for the row as a whole."""
    schema, bands = result.schema, result.model.bands
    yield reach(result)
    if schema.may_blank.any():
        where = _names(schema, schema.may_blank)
        yield f"A cell may be emptied, or an empty one filled, in {where}."
    else:
        yield "No cell may be emptied or filled."
    if bands and not bands.goals:
        ranges = (
            f"{name} up to {exact(e)}" for name, e in zip(bands.names, bands.edges, strict=False)
        )
        yield f"The bands of the score are {', '.join(ranges)}, and {bands.names[-1]} above that."


def blanks(result: Result) -> Iterator[str]:
    """What the evasions did with missing cells, and what they were not allowed to do."""
    schema = result.schema
    before, after = (
        np.isnan(schema.encode(rows)) for rows in (result.original, result.adversarial)
    )
    for cells, done in ((after & ~before, "leave a cell blank"), (before & ~after, "fill a blank")):
        if count := cells.any(axis=1).sum():
            yield f"Of the evasions, {count:,} {done}, in {_names(schema, cells.any(axis=0))}."
    if (stuck := before.any(axis=0) & schema.free & ~schema.may_blank).any():
        yield f"Missing cells stay missing in {_names(schema, stuck)}: filling them was not tried."


def columns(schema: Schema) -> Iterator[dict[str, Any]]:
    """A table row for each column, or one for all pixels. The editable columns come first."""
    shown = np.argsort(~schema.array("mutable"), kind="stable")
    for j in shown[: 1 if schema.shape else MAX_LISTED_COLUMNS]:
        feature = schema.features[j]
        row = {
            "Column": "every pixel" if schema.shape else feature.name,
            "Type": feature.type,
            "Allowed": allowance(feature, bool(schema.may_blank[j])),
        }
        yield row | ({"Cost": _cost(feature, schema.currency)} if schema.is_priced else {})


def allowance(feature: Feature, may_blank: bool = False) -> str:
    """What an attacker may do to a column.

    Args:
        feature: The column.
        may_blank: Whether its cells may be emptied and filled.
    """
    if feature.formula:
        return f"follows: {feature.formula}"
    if feature.learned:
        return "follows the other columns, by a learned model"
    if not feature.mutable or (feature.low == feature.high and not may_blank):
        return "cannot be edited"
    terms = [*_values(feature), *_moves(feature), *["may be blank"] * may_blank]
    if not feature.nominal and feature.span != feature.high - feature.low:
        terms.append(f"a change of {feature.span:,.6g} counts as 1")
    if feature.cost != 1:
        terms.append(f"changes count {feature.cost:g} times")
    return ", ".join(terms)


def _values(feature: Feature) -> Iterator[str]:
    if feature.nominal:
        yield f"any of {feature.high + 1:.0f} levels"
    elif feature.levels:
        yield f"{feature.levels[int(feature.low)]} to {feature.levels[int(feature.high)]}"
    else:
        bounds = feature.low, feature.high
        yield " to ".join(exact(end) if end % 1 == 0 else f"{end:,.6g}" for end in bounds)
        if feature.step and feature.type != "boolean":
            yield f"in steps of {exact(feature.step)}"


def _moves(feature: Feature) -> Iterator[str]:
    if feature.direction:
        yield f"only {feature.direction}"
    down, up = map(_limit, feature.max_change, feature.max_share, strict=True)
    if down == up != "":
        yield f"by at most {up}"
    else:
        for way, most in (("down", down), ("up", up)):
            if most:
                yield f"never {way}" if most in ("0", "0%") else f"{way} by at most {most}"
    for code, targets in feature.transitions:
        others = listed(_level(feature, target) for target in targets if target != code)
        start = _level(feature, code)
        yield f"{start} may become only ({others})" if others else f"{start} cannot change"


def _limit(amount: float, share: float) -> str:
    limits = [exact(amount)] * (amount < np.inf) + [f"{exact(100 * share)}%"] * (share < np.inf)
    return " and ".join(limits)


def _level(feature: Feature, code: int) -> Any:
    return feature.levels[code] if feature.levels else code


def _cost(feature: Feature, currency: str | None) -> str:
    if not feature.is_priced:
        return "free" if feature.mutable and not feature.follows else ""
    down, up = (money(price, currency) for price in feature.price)
    terms = [f"{money(feature.fee, currency)} for any change"] * (feature.fee > 0)
    if any(feature.price):
        terms.append(f"{up} per unit" if down == up else f"{down} per unit down, {up} per unit up")
    return ", plus ".join(terms)


def _names(schema: Schema, chosen: np.ndarray) -> str:
    return listed(schema.names[chosen], 5)
