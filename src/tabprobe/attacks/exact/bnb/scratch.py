"""Trial rows for the solver. The heavy steps go through hooks, so that they are compiled once."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from tabprobe.base.compiled import internal
from tabprobe.base.hooks import Hook, call_hook
from tabprobe.base.struct import Flags, Struct
from tabprobe.oracle.channel import Channel
from tabprobe.oracle.region import Region

# numba compiles a function once more for each narrower integer that it is passed.
as_int = cast(Callable[[Any], int], np.int64)


class Scratch(Struct):
    """Rows on which to set dependent columns and to ask the engine, which counts as no query.

    Attributes:
        region: The row under attack.
        channel: Holds the rows, and leads to the engine.
        broken: Per cell of those rows, whether its formula left its bounds.
        follow: The address of `set_dependents`, or 0 where no column needs it.
    """

    region: Region
    channel: Channel
    broken: Flags
    follow: int


@Hook
def set_dependents(scratch: Scratch, count: int) -> None:
    broken = scratch.region.set_dependents(scratch.channel.queries.batch(count))
    for k, cell in enumerate(broken.reshape(-1)):
        scratch.broken[k] = cell


@internal
def originals(scratch: Scratch, count: int) -> np.ndarray:
    """A (features, count) array with the original row in each place."""
    batch = scratch.channel.queries.batch(count)
    for j in range(len(batch)):
        for i in range(count):
            batch[j, i] = scratch.region.origin[j]
    return batch


@internal
def follow(scratch: Scratch, count: int) -> np.ndarray:
    """Set the dependent columns of those rows, and mark the cells that leave their bounds."""
    call_hook(scratch.follow, scratch, count)
    width = len(scratch.region.origin)
    return scratch.broken[: width * count].reshape(width, count)
