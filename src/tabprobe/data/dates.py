"""Dates written as text."""

import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format


def date_format(texts: pd.Series) -> str | None:
    """The format that fits every text, if just one does."""
    if texts.str.match(r"\d{4}-\d\d-\d\d").all():
        return "ISO8601"
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(texts.iloc[0], dayfirst=first) for first in (True, False)}
    fitting = [form for form in guesses if form and _parsed(texts, form).notna().all()]
    return fitting[0] if len(fitting) == 1 else None


def date_parts(column: pd.Series, form: str) -> dict[str, pd.Series]:
    """A `column` of dates in the format `form`, as columns of numbers by their names."""
    stamps = _parsed(column.astype("str"), form).dt
    parts = {
        "year": stamps.year,
        "month": stamps.month,
        "day": stamps.day,
        "weekday": stamps.day_of_week,
        "time": stamps.hour * 3600 + stamps.minute * 60 + stamps.second,
    }
    return {f"{column.name}_{part}": values for part, values in parts.items()}


def _parsed(texts: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(texts, format=form, errors="coerce", utc=True)
