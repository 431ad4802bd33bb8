"""What a model that was trained elsewhere says about how its table must be read."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import pandas as pd

from tabprobe.data.levels import Levels


@dataclass(frozen=True)
class Expectations:
    """How to read each column for one model.

    Args:
        levels: The columns that it takes as categories, with its levels for each.
        ready: Columns that are already in the form that it knows.
        inputs: The columns that it reads. Other text in them is what `pandas.read_csv` gives.
        is_function: Whether it is the user's code, which may want text wherever pandas gives it.
        padded: The columns whose names keep the file's padding.
    """

    levels: Mapping[str, Levels] = field(default_factory=dict)
    ready: Mapping[str, pd.Series] = field(default_factory=dict)
    inputs: Collection[str] = ()
    is_function: bool = False
    padded: Collection[str] = ()


# From a table's cells as text, and each column's name in the file, to a model's expectations.
Expect = Callable[[pd.DataFrame, Mapping[str, str]], Expectations]
