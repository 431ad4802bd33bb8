"""Recognising the reference rows that are copies of test rows, which training must leave out."""

import numpy as np
import pandas as pd

from tabprobe.schema.schema import Schema

# Rows that are equal by coincidence count as copies too, up to this fraction of the reference rows.
MAX_COINCIDENT_FRACTION = 0.1
# A row is a common pattern if independent columns would yield this many rows with its values.
MIN_EXPECTED_MATCHES = 0.05
# All rows are common patterns if the reference rows have this many copies of each, on average.
MIN_MEAN_COPIES = 10


def compute_record_keys(
    schema: Schema, test: pd.DataFrame, reference: pd.DataFrame
) -> list[np.ndarray]:
    """Return a key for each row of `test` and of `reference`, equal for copies of one record.

    Equal values are the same record, whatever the index. But a few discrete columns do not
    identify a record, and removing every equal row would remove whole patterns from training.
    Where that affects many reference rows, such rows are copies only if their index is equal too.

    Args:
        schema: The columns to compare.
        test: The test rows.
        reference: The reference rows.
    """
    tables = [_encode_canonically(schema, frame) for frame in (test, reference)]
    value_keys = [pd.util.hash_pandas_object(table, index=False) for table in tables]
    common_keys = value_keys[1][_find_common_rows(tables[1], value_keys[1])]
    if common_keys.isin(value_keys[0]).sum() <= MAX_COINCIDENT_FRACTION * len(reference):
        return [keys.to_numpy() for keys in value_keys]
    return [
        np.where(keys.isin(common_keys), pd.util.hash_pandas_object(keys), keys)
        for keys in value_keys
    ]


def _encode_canonically(schema: Schema, frame: pd.DataFrame) -> pd.DataFrame:
    """Encode `frame` with one bit pattern for 0 and for NaN, and fractions rounded to float32.

    A copy of a row can have another dtype, or differ in its last bit after a trip through text.
    """
    rows = schema.encode(frame)
    with np.errstate(over="ignore"):
        rows = np.where(schema.is_integer, rows, rows.astype(np.float32))
    return pd.DataFrame(np.where(np.isnan(rows), np.nan, rows + 0.0), frame.index)


def _find_common_rows(table: pd.DataFrame, keys: pd.Series) -> np.ndarray:
    """Per row of `table`, whether other records are likely to have the same values.

    A value's frequency leaves out the row's own copies, so an oversampled record is not common.
    """
    row_count = len(table)
    if row_count >= MIN_MEAN_COPIES * keys.nunique():
        return np.ones(row_count, bool)
    copy_counts = _count_equal_values(keys)
    expected_matches = np.full(row_count, float(row_count))
    for _, column in table.items():
        other_counts = _count_equal_values(column) - copy_counts
        expected_matches *= other_counts / np.maximum(row_count - copy_counts, 1)
    return expected_matches >= MIN_EXPECTED_MATCHES


def _count_equal_values(values: pd.Series) -> np.ndarray:
    codes, _ = pd.factorize(values, use_na_sentinel=False)
    return np.bincount(codes)[codes]
