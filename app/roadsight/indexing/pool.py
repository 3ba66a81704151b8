"""Where jobs run: worker processes here, or a Dask cluster."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any

import psutil

from roadsight.errors import RoadsightError

MEMORY_A_WORKER = 1 << 30


def _start_worker(lifeline: Connection) -> None:
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def leave_with_the_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    threading.Thread(target=leave_with_the_parent, daemon=True).start()


class Pool:
    """Starts on first use. Closing it ends local workers at once, as does the death of this process."""

    def __init__(self, workers: int | None = None, cluster: str | None = None) -> None:
        cores = min(psutil.cpu_count(logical=False) or 1, len(getattr(os, "sched_getaffinity", range)(0)) or 61)
        self.workers = workers or max(1, min(cores, psutil.virtual_memory().available // MEMORY_A_WORKER))
        self._cluster, self._resources = cluster, ExitStack()
        self._executor: Executor | None = None

    def submit(self, job: Callable[..., Any], *arguments: object) -> Future[Any]:
        self._executor = self._executor or (self._connect(self._cluster) if self._cluster else self._spawn())
        try:
            return self._executor.submit(job, *arguments)
        except BrokenExecutor:  # a worker crashed, which ends the whole pool
            self.close()
            return self.submit(job, *arguments)

    def _spawn(self) -> Executor:
        context = get_context("spawn")
        lifeline, held = context.Pipe(duplex=False)
        executor = ProcessPoolExecutor(self.workers, context, _start_worker, (lifeline,))
        self._resources.callback(lifeline.close)
        self._resources.callback(executor.shutdown, cancel_futures=True)
        self._resources.callback(held.close)
        return executor

    def _connect(self, address: str) -> Executor:
        try:
            from distributed import Client

            client = self._resources.enter_context(Client(address, timeout=20, set_as_default=False))  # type: ignore[no-untyped-call]
        except ImportError as error:
            raise RoadsightError("A cluster needs Dask. Install Roadsight with its `cluster` extra.") from error
        except (OSError, ValueError) as error:
            raise RoadsightError(f"The cluster at {address} cannot be reached: {error}") from error
        self.workers = max(2, sum(client.nthreads().values()))
        return client.get_executor(pure=False)  # type: ignore[no-any-return]

    def close(self) -> None:
        self._resources.close()
        self._executor = None
