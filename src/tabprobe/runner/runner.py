"""Running one search per row, on the executor that was asked for or that suits the model."""

import multiprocessing
import re
import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from tabprobe.base import progress
from tabprobe.base.errors import ExecutorError, InputError, require_known
from tabprobe.base.parallel import workers
from tabprobe.models.model import Model
from tabprobe.oracle.problem import Problem
from tabprobe.runner.ledger import Ledger
from tabprobe.runner.parcel import Parcel
from tabprobe.runner.processes import despite_deaths, on_processes
from tabprobe.runner.records import Record, Search
from tabprobe.runner.sharing import MIN_ROWS, START_UP_SECONDS, Dealer, Trial, share
from tabprobe.runner.threads import on_threads

EXECUTORS = ("auto", "threads", "processes", "dask")
SCHEDULER = re.compile(r"(tcp|tls)://.+")
SECONDS_PER_PROCESS = 2 * START_UP_SECONDS
"""The least work for which a further process is started unasked."""

Executor = Any
"""One of EXECUTORS, the address of a Dask scheduler, or a `distributed.Client`."""


def check_executor(executor: Executor) -> None:
    """Refuse what is no executor, or one that is not installed."""
    distributed = sys.modules.get("distributed")
    if distributed and isinstance(executor, distributed.Client):
        return
    if not SCHEDULER.fullmatch(str(executor)):
        require_known(str(executor), (*EXECUTORS, "tcp://SCHEDULER:PORT"), "executor")
    if executor not in EXECUTORS[:3] and not find_spec("distributed"):
        raise InputError("this executor needs Dask; install tabprobe with the extra `dask`")


def run_all(problem: Problem, search: Search) -> list[Record]:
    """Attack every row, and give the records in order.

    Args:
        problem: The rows and the model.
        search: The attack on one row.
    """
    complete(ledger := Ledger(problem), search, "auto")
    return ledger.in_order()


def complete(ledger: Ledger, search: Search, executor: Executor) -> None:
    """Attack the rows that have no record yet. After an error, the ledger holds all that finished.

    Args:
        ledger: Has the problem, and takes each record as soon as it is finished.
        search: The attack on one row.
        executor: Where to search.
    """
    model = ledger.problem.model
    cores = workers(model.n_jobs)
    with progress.bar("Attacking", len(ledger.unfinished())) as ledger.on_record:
        if executor in ("auto", "processes") and cores > 1 and _is_local_library(model):
            _share_if_long(ledger, search, cores, is_asked=executor == "processes")
        if ledger.is_complete():
            return
        if executor in ("auto", "threads"):
            threads = cores if executor == "threads" or model.responder else 1
            on_threads(ledger.worklist(search, ledger.unfinished(), ledger.transcripts()), threads)
        elif executor == "processes":
            on_processes(ledger, _parcel(ledger, search), cores)
        else:
            from tabprobe.runner.cluster import on_cluster

            cluster = None if executor == "dask" else executor
            on_cluster(ledger, _parcel(ledger, search), cluster, cores)


def _is_local_library(model: Model) -> bool:
    """Whether Python calls it, and copies of it can neither notice nor hinder each other.

    A function may keep state or call a server, and copies on a GPU would compete for it.
    """
    if model.responder or multiprocessing.current_process().daemon:
        return False
    if model.traits.network:
        return model.backend.network.device.type == "cpu"
    return not model.opaque or hasattr(model.classifier.original, "get_params")


def _share_if_long(ledger: Ledger, search: Search, cores: int, is_asked: bool) -> None:
    """This process works too, so no core is idle while the others start. It may leave rows."""
    most = min(cores, len(ledger.unfinished()) // MIN_ROWS)
    parcel: Parcel | None = None
    processes = most

    def is_worth_moving(seconds: float) -> bool:
        nonlocal parcel, processes
        processes = most if is_asked else min(most, int(seconds / SECONDS_PER_PROCESS))
        if processes > 1:
            with suppress(InputError):
                parcel = _parcel(ledger, search)
        return bool(parcel) if is_asked else bool(parcel and not parcel.holds_users_code)

    def attempt() -> None:
        assert parcel
        dealer = Dealer(ledger, processes, trial.seconds_per_row)
        share(ledger, search, parcel, dealer, processes - 1)

    if most > 1:
        (trial := Trial(ledger, search)).run(is_worth_moving)
        with suppress(*() if is_asked else (ExecutorError,)):
            despite_deaths(ledger, attempt)


def _parcel(ledger: Ledger, search: Search) -> Parcel:
    return Parcel.of(ledger.problem, search, keeps_answers=bool(ledger.checkpoint))
