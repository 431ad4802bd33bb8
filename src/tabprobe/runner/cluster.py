"""Searching rows on a Dask cluster, whose scheduler runs the tasks of a dead worker again."""

import logging
import os
import pickle
import time
import uuid
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster, Queue, get_worker
from joblib.externals.loky.backend.process import LokyProcess

from tabprobe.base.errors import ExecutorError, blamed_on
from tabprobe.base.parallel import TICK_SECONDS
from tabprobe.runner.ledger import Ledger
from tabprobe.runner.parcel import Parcel
from tabprobe.runner.worker import GRACE_SECONDS, MAX_DEATHS, ONE_THREAD, Task, tasks_for

LOCAL_SETTINGS = {
    # Dask's own default would run the user's script again in each worker.
    "distributed.worker.multiprocessing-method": "loky",
    "distributed.nanny.pre-spawn-environ": ONE_THREAD,
    "distributed.scheduler.allowed-failures": MAX_DEATHS,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Ctrl-C reaches the workers too, and this process decides what it does.
    "distributed.worker.preload": ["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"],
}
# Dask kills a worker that is slow to close, which loky's processes have no means for.
LokyProcess.kill = LokyProcess.terminate


def on_cluster(ledger: Ledger, parcel: Parcel, cluster: Any, workers: int) -> None:
    """Attack the unfinished rows.

    Args:
        ledger: Takes the progress.
        parcel: The problem and the search.
        cluster: A Client, a scheduler's address, or None for a cluster on this machine.
        workers: The size of such a local cluster.
    """
    with _client(cluster, workers) as client, ExitStack() as stack:
        threads = sum(client.nthreads().values()) or workers
        reports = Queue(f"tabprobe-{uuid.uuid4().hex}", client)
        stack.callback(_quietly, reports.close)
        with warnings.catch_warnings():
            # Scattered data would be lost with its worker, so the parcel goes in the graph.
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = client.submit(_unchanged, parcel, pure=False)
            tasks = tasks_for(ledger, threads)
            futures = client.map(_run, tasks, parcel=sent, queue=reports.name, pure=False)
        stack.callback(_quietly, _cancel, client, [sent, *futures], ledger, reports)
        while not ledger.is_complete():
            failed = [future for future in futures if future.status in ("error", "cancelled")]
            _receive(reports, ledger)
            if failed:
                _raise_error_of(failed[0])


def _cancel(client: Client, futures: list[Any], ledger: Ledger, reports: Queue) -> None:
    """Tasks that are under way notice this, and report once more."""
    client.cancel(futures)
    deadline = time.monotonic() + GRACE_SECONDS
    while not ledger.is_complete() and time.monotonic() < deadline and _receive(reports, ledger):
        pass


@contextmanager
def _client(cluster: Any, workers: int) -> Iterator[Client]:
    """A client that the caller made is left open."""
    if isinstance(cluster, Client):
        yield cluster
        return
    with ExitStack() as stack:
        if not (address := cluster or dask.config.get("scheduler-address", None)):
            address = stack.enter_context(local_cluster(workers))
        with blamed_on("cannot reach the Dask scheduler", ExecutorError):
            client = stack.enter_context(Client(address, set_as_default=False))
        yield client


@contextmanager
def local_cluster(workers: int) -> Iterator[LocalCluster]:
    """It listens on loopback only, and serves no pages."""
    environment = dict(os.environ)
    try:
        with (
            dask.config.set(LOCAL_SETTINGS),
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            ) as cluster,
        ):
            yield cluster
    finally:  # Dask sets its workers' variables in this process, and leaves them.
        os.environ.clear()
        os.environ.update(environment)


def _receive(reports: Queue, ledger: Ledger) -> bool:
    """Whether any report came within a moment."""
    time.sleep(4 * TICK_SECONDS)
    with blamed_on("the Dask scheduler was lost", ExecutorError):
        messages = reports.get(batch=True)
    for message in messages:
        ledger.add_from_worker(*pickle.loads(message))
    return bool(messages)


def _raise_error_of(future: Any) -> None:
    if future.status == "cancelled":
        raise ExecutorError("the Dask scheduler cancelled a task")
    try:
        future.result()
    except KilledWorker as error:
        raise ExecutorError(
            "Dask workers kept dying on the same rows; the model may crash, or memory may be short"
        ) from error


def _quietly(function: Any, *arguments: Any) -> None:
    """Tidying up fails when the scheduler is gone, which has been reported by then."""
    with suppress(Exception):
        function(*arguments)


def _unchanged(parcel: Parcel) -> Parcel:
    return parcel


def _run(task: Task, parcel: Parcel, queue: str) -> None:
    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    task.run(parcel, Queue(queue).put, is_cancelled=lambda: state.state == "cancelled")
