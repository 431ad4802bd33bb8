"""pandas objects as arrays and lists, and back, with every dtype and cell as it was.

Parquet would not do: it loses categories of numbers, and refuses a column of mixed types.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd


def split_frame(frame: pd.DataFrame) -> list[Any]:
    """Columns of one NumPy dtype go together, which keeps a wide table quick."""
    alike, blocks = defaultdict(list), []
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, np.dtype) and not dtype.hasobject:
            alike[dtype].append(position)
        else:
            blocks.append(([position], _values(frame.iloc[:, position])))
    blocks += [(own, frame.iloc[:, own].to_numpy()) for own in alike.values()]
    return [blocks, frame.index, frame.columns, frame.attrs]


def join_frame(parts: list[Any]) -> pd.DataFrame:
    blocks, index, columns, attrs = parts
    pieces = [pd.DataFrame(cells, columns=own, dtype=cells.dtype) for own, cells in blocks]
    frame = pd.concat(pieces, axis=1).sort_index(axis=1)
    frame.index, frame.columns, frame.attrs = index, columns, attrs
    return frame


def split_series(series: pd.Series) -> list[Any]:
    return [_values(series), series.index, series.name]


def join_series(parts: list[Any]) -> pd.Series:
    values, index, name = parts
    return pd.Series(values, index, values.dtype, name)


def split_index(index: pd.Index) -> list[Any]:
    if isinstance(index, pd.RangeIndex):
        return [(index.start, index.stop, index.step), index.name]
    if isinstance(index, pd.MultiIndex):
        return [[index.get_level_values(level) for level in range(index.nlevels)], None]
    return [_values(index), index.name]


def join_index(parts: list[Any]) -> pd.Index:
    values, name = parts
    if isinstance(values, tuple):
        return pd.RangeIndex(*values, name=name)
    if isinstance(values, list):
        return pd.MultiIndex.from_arrays(values)
    return pd.Index(values, values.dtype, name=name, tupleize_cols=False)


def split_column(values: Any) -> list[Any]:
    """Each cell's position among the distinct values, those values, and the dtype."""
    if isinstance(values, pd.Categorical):
        return [values.codes, None, values.dtype]
    if isinstance(values, np.ndarray):
        # Told apart by how they print, since 1, 1.0 and True are equal, as are None and NaN here.
        cells = values.ravel()
        codes = pd.factorize(np.array(list(map(repr, cells)), object))[0]
        first = np.unique(codes, return_index=True)[1]
        return [codes.reshape(values.shape), list(cells[first]), values.dtype]
    codes, distinct = values.factorize()
    return [codes, distinct.tolist(), values.dtype]


def join_column(parts: list[Any]) -> Any:
    codes, distinct, dtype = parts
    if distinct is None:
        return pd.Categorical.from_codes(codes, dtype=dtype)
    if isinstance(dtype, np.dtype):
        return np.fromiter(distinct, object, len(distinct))[codes]
    return pd.array(distinct, dtype).take(codes, allow_fill=True)


def _values(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
