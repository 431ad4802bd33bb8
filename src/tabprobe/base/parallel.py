"""Threads over compiled code that releases the GIL. Never fork: OpenMP libraries hang after it."""

import sys
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

TICK_SECONDS = 0.05


def workers(n_jobs: int) -> int:
    return int(joblib.effective_n_jobs(n_jobs))


def in_chunks(
    function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, size: int, n_jobs: int = 1
) -> np.ndarray:
    """Apply `function` to at most `size` rows at a time, which bounds its memory."""
    if len(rows) <= size:
        return function(rows)
    chunks = [rows[start : start + size] for start in range(0, len(rows), size)]
    if workers(n_jobs) == 1:
        return np.concatenate([function(chunk) for chunk in chunks])
    with ThreadPoolExecutor(workers(n_jobs)) as pool:
        return np.concatenate(list(pool.map(function, chunks)))


def wait_for(futures: Collection[Future[Any]], until: Callable[[], bool]) -> None:
    """Return once all futures are done or `until` is true, and raise the first of their errors."""
    while futures and not until():
        done, futures = wait(futures, TICK_SECONDS, FIRST_EXCEPTION)
        for future in done:
            future.result()


def bind_sklearn_config(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return `function` bound to this thread's scikit-learn configuration.

    `sklearn.set_config` is thread-local, so a worker thread or process starts with the defaults.
    """
    if (sklearn := sys.modules.get("sklearn")) is None:
        return function
    with ThreadPoolExecutor(1) as pool:
        defaults = pool.submit(sklearn.get_config).result()
    changes = {key: value for key, value in sklearn.get_config().items() if value != defaults[key]}
    return partial(_call_with_sklearn_config, function, changes) if changes else function


def _call_with_sklearn_config(
    function: Callable[[Any], Any], config: dict[str, Any], argument: Any
) -> Any:
    import sklearn

    with sklearn.config_context(**config):
        return function(argument)


@contextmanager
def on_one_core() -> Iterator[None]:
    """Keep the numerical libraries that this thread calls from starting threads of their own."""
    with ExitStack() as restore:
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_num_threads, torch.get_num_threads())
        restore.enter_context(threadpool_limits(1))
        if torch:
            torch.set_num_threads(1)
        yield
