"""Where independent runs go: this process, this machine's other cores, or a Dask cluster.

A task carries all its data, so workers need no shared files, and it gives the same result wherever it runs.
"""

import argparse
import multiprocessing
import os
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from nova_green.errors import GreenError, InputError, missing_extra
from nova_green_sim.code_digest import source_digest

Result = TypeVar("Result")

# Starting a worker takes about this long, so shorter work stays here. The first task also compiles for all.
WORKER_START_S = 4.0
CONNECT_TIMEOUT_S = 30
MAX_JOBS = 1024
# A worker has a core to itself, and its sums must not depend on how threads divide them.
ONE_THREAD = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
    "NPROC": "1",
}


def add_worker_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--jobs",
        type=int,
        default=os.environ.get("NOVA_GREEN_JOBS") or None,
        metavar="N",
        help="the number of local processes to use (default: NOVA_GREEN_JOBS, or else one for each core)",
    )
    where.add_argument("--dask", metavar="ADDRESS", help="run on this Dask cluster, such as tcp://HOST:8786")


def workers_from(args: argparse.Namespace) -> "Workers":
    if args.jobs is not None and not 1 <= args.jobs <= MAX_JOBS:
        raise InputError(f"--jobs is {args.jobs}, but must be from 1 to {MAX_JOBS}")
    return Workers(args.jobs, args.dask)


class Workers:
    """A context manager, which several threads may use at once."""

    def __init__(self, jobs: int | None = None, address: str | None = None) -> None:
        self.count = jobs or len(os.sched_getaffinity(0))
        self._patience_s = 0.0 if jobs else WORKER_START_S
        self._address, self._lock = address, threading.Lock()
        self._client: Any = None
        self._executor: Executor | None = None

    def __enter__(self) -> "Workers":
        if self._address:
            self._client = _connect(self._address)
            self.count = sum(self._client.nthreads().values())
            self._executor = self._client.get_executor(pure=False)
        return self

    def __exit__(self, *error: object) -> None:
        if self._client:
            self._client.close()
        elif self._executor:
            self._executor.shutdown(wait=not any(error), cancel_futures=True)

    def map(
        self, function: Callable[..., Result], tasks: Iterable[Sequence[Any]], apart: bool = False
    ) -> list[Result]:
        """`function(*task)` for each, in order. With `apart`, none runs in this process."""
        waiting, results = list(tasks)[::-1], []
        with self._lock:
            while waiting and not self._executor:
                if apart or (self.count > 1 and self._patience_s <= 0 and len(waiting) > 1):
                    self._executor = _local_executor(self.count)
                    break
                started_s = time.monotonic()
                results.append(function(*waiting.pop()))
                self._patience_s -= time.monotonic() - started_s
        if not (waiting and self._executor):
            return results
        # As bytes: Dask would hand over read-only arrays, for which numba compiles everything again.
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that tasks are large
            futures = [
                self._executor.submit(_run, source_digest(), pickle.dumps((function, task)))
                for task in waiting[::-1]
            ]
        try:
            return results + [pickle.loads(future.result()) for future in futures]
        except BrokenProcessPool as error:
            raise GreenError(
                "a worker was killed, perhaps because memory ran out: try fewer --jobs"
            ) from error


HERE = Workers(jobs=1)


def _run(digest: str, task: bytes) -> bytes:
    if digest != source_digest():
        raise GreenError("a worker has another release of nova-green, and would give other results")
    function, arguments = pickle.loads(task)
    return pickle.dumps(function(*arguments))


def _local_executor(count: int) -> Executor:
    os.environ.update(ONE_THREAD)
    # JAX does not survive a fork.
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _end_with_parent)


def _end_with_parent() -> None:
    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise missing_extra(error, "train") from error
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GreenError(f"no Dask scheduler at {address}: {' '.join(str(error).split())}") from error
    try:
        client.wait_for_workers(1, CONNECT_TIMEOUT_S)
    except TimeoutError as error:
        client.close()
        raise GreenError(f"the Dask cluster at {address} has no workers") from error
    return client
