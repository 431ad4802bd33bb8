"""Rows with their labels, as a user passes them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, listed
from tabprobe.data.object_columns import convert_object_columns
from tabprobe.data.table_format import TableFormat, convert_to_pandas, get_arrow_library

MAX_COLUMNS = 200_000


@dataclass(frozen=True)
class Labelled:
    """Rows with their labels.

    Args:
        frame: The rows.
        labels: One for each row, or None if there are none.
        table_format: The format in which the user passed the rows.
    """

    frame: pd.DataFrame
    labels: pd.Series | None
    table_format: TableFormat = field(default_factory=TableFormat)

    @classmethod
    def of(cls, pair: Any, what: str) -> Labelled:
        """From a user's `pair` of rows and labels, or from rows alone. Errors call it `what`."""
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            if isinstance(pair, tuple) or not (get_arrow_library(pair) or np.ndim(pair) == 2):
                raise InputError(f"{what} must be a table, or a pair: rows and their labels")
            pair = pair, None
        frame, table_format = convert_to_pandas(pair[0])
        if frame.empty or frame.shape[1] > MAX_COLUMNS:
            raise InputError(f"{what} must have rows, and between 1 and {MAX_COLUMNS:,} columns")
        if len(repeated := frame.columns[frame.columns.duplicated()]):
            raise InputError(f"{what} repeats the column names {listed(repeated)}")
        if pair[1] is None:
            return cls(frame, None, table_format)
        labels = convert_to_pandas(pair[1])[0] if get_arrow_library(pair[1]) else pair[1]
        labels = pd.Series(np.ravel(labels))
        if len(labels) != len(frame):
            raise InputError(f"{what} has {len(frame)} rows but {len(labels)} labels")
        if labels.hasnans:
            raise InputError(f"{what} has {labels.isna().sum()} rows without a label")
        (label_frame,), _ = convert_object_columns([labels.to_frame()])
        return cls(frame, label_frame[0].rename(None), table_format)

    def sample(self, count: int, seed: int) -> Labelled:
        """At most `count` distinct rows in random order: copies would straddle a later split."""
        chosen = np.random.default_rng(seed).permutation(len(self.frame))[:count]
        rows = self.frame.iloc[chosen]
        # A column that the model never reads may hold lists, which have no hash.
        if len(objects := rows.columns[rows.dtypes.eq(np.dtype(object))]):
            rows = rows.astype(dict.fromkeys(objects, str))
        contents = pd.util.hash_pandas_object(rows, index=False)
        return self.take(chosen[~contents.duplicated().to_numpy()])

    def take(self, positions: np.ndarray) -> Labelled:
        """The rows at these positions."""
        labels = None if self.labels is None else self.labels.iloc[positions]
        return replace(self, frame=self.frame.iloc[positions], labels=labels)


def convert_tables(test: tuple[Any, Any], **others: Any) -> dict[str, Labelled]:
    """Convert the tables of one evaluation, giving numbers of dtype `object` a numeric dtype.

    Args:
        test: `X` and `y`, which are returned under the key `test`.
        **others: Rows, or a pair of rows and labels, by parameter name. None is omitted.
    """
    tables = {"test": Labelled.of(test, "X")}
    for name, table in others.items():
        if table is not None:
            tables[name] = Labelled.of(table, f"`{name}`")
    frames, object_columns = convert_object_columns([table.frame for table in tables.values()])
    table_format = replace(tables["test"].table_format, object_columns=object_columns)
    return {
        name: Labelled(frame, table.labels, table_format)
        for (name, table), frame in zip(tables.items(), frames, strict=True)
    }
