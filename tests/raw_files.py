"""Random files with the headers and column statistics of two raw files that cannot be shared."""

import re

import numpy as np
import pandas as pd

CHUNK = 5_000


def write_icu(formats, path, rows):
    random, columns = np.random.default_rng(0), {}
    severity = random.normal(size=rows)
    for name, dtype, missing, stats, *_ in pd.read_csv(formats / "icu_column_stats.csv").itertuples(
        index=False
    ):
        if stats.startswith("Mean"):
            mean, deviation, low, middle, high, *_ = map(float, re.findall(r"-?\d+\.?\d*", stats))
            values = (mean + deviation * (0.5 * severity + 0.85 * random.normal(size=rows))).clip(
                low, high
            )
            values = values.round(
                -1 if "diagnosis" in name else 0 if dtype == "int64" or middle > 20 else 2
            )
        else:
            levels = [
                level for part in stats.split(" ; ") if (level := part.split(". ", 1)[1]) != "nan"
            ]
            weights = 0.5 ** np.arange(len(levels))
            values = random.choice(levels, rows, p=weights / weights.sum())
        columns[name] = pd.Series(values).mask(random.random(rows) < missing / 91_713)
    for name in [name for name in columns if name.endswith("_max")]:
        columns[name[:-3] + "min"] = columns[name[:-3] + "min"].clip(upper=columns[name])
    columns["hospital_death"] = (severity > 1.36).astype(int)
    header = list(pd.read_csv(formats / "icu_header.csv"))
    pd.DataFrame(columns)[header].to_csv(path, index=False, na_rep="NA")


def write_hate_raw(formats, path, rows, labelled=0.05):
    import pyarrow as pa
    from pyarrow import csv

    random, real = np.random.default_rng(0), pd.read_csv(formats / "hate_raw_20_rows.csv")
    names = (formats / "hate_raw_columns.txt").read_text().splitlines()
    sizes = real.select_dtypes("number").mean().reindex(names).fillna(1)
    with path.open("wb") as file:
        for start in range(0, rows, CHUNK):
            count = min(CHUNK, rows - start)
            hateful = random.random(count) < 0.11
            noise = random.normal(size=(count, len(names))) + hateful[:, None] * (
                np.arange(len(names)) % 9 == 0
            )
            values = np.where(
                random.random(noise.shape) < 0.02, np.nan, sizes.to_numpy() * np.exp(noise / 2)
            )
            frame = pd.DataFrame(values.astype("float32"), columns=names)
            frame["hate"] = np.where(
                random.random(count) < labelled, np.where(hateful, "hateful", "normal"), "other"
            )
            frame["hate_neigh"] = hateful
            frame["normal_neigh"] = ~hateful
            frame["hashtags"] = "one two"
            csv.write_csv(
                pa.Table.from_pandas(frame), file, csv.WriteOptions(include_header=not start)
            )
