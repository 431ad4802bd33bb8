"""Searching rows in this process."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from math import ceil

from tabprobe.base.parallel import wait_for
from tabprobe.models.backends.trees.batch_predict import BLOCK
from tabprobe.runner.merging import rows_in_flight, run_merged
from tabprobe.runner.worklist import Worklist

# A batch is read several times over, which is quicker while it fits in a core's own cache.
CACHED_CELLS = 2**16


def on_threads(worklist: Worklist, threads: int, until: Callable[[], bool] = lambda: False) -> None:
    """The work happens on other threads, so that Ctrl-C lands here and not inside compiled code.

    Args:
        worklist: The rows.
        threads: How many to use at most.
        until: Called now and then. The searches are stopped once it is true.
    """
    threads = min(threads, len(worklist.rows))
    with ThreadPoolExecutor(max(1, threads)) as pool:
        try:
            wait_for([pool.submit(work, worklist, threads) for _ in range(threads)], until)
        finally:
            worklist.stop()


def work(worklist: Worklist, threads: int = 1) -> None:
    """Attack rows on this thread, which is one of `threads`, until none is left."""
    problem = worklist.problem
    if responder := problem.model.responder:
        is_wide = BLOCK * problem.originals.shape[1] > CACHED_CELLS
        for oracle in worklist.oracles(BLOCK // 2 if is_wide else BLOCK, responder):
            worklist.attack(oracle)
    else:
        run_merged(worklist, min(rows_in_flight(problem), ceil(len(worklist.rows) / threads)))
