"""Where work runs: this machine's threads or processes, or a Dask cluster, all behind one `Executor`."""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from inkdigit.errors import InkdigitError, UsageError

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 60

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Pool(NamedTuple):
    """An executor, and how many tasks it runs at once."""

    executor: Executor
    workers: int

    def map_in_order(self, task: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
        """Yield `task(item)` for each item, drawing only a few items ahead, so that memory stays flat."""
        waiting: deque[Future[Outcome]] = deque()
        try:
            for item in items:
                waiting.append(self.executor.submit(task, item))
                while waiting and (len(waiting) > 4 * self.workers or waiting[0].done()):
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.cancel()


def usable_cores() -> int:
    """Return how many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def open_pool(cluster: str | None = None, *, workers: int | None = None, processes: bool = False) -> Iterator[Pool]:
    """Yield the Dask cluster whose scheduler is at `cluster`, or else `workers` local threads or processes.

    Tasks for processes or a cluster are module-level functions. Dask runs a lost worker's tasks again.
    """
    if cluster:
        with _cluster_pool(cluster) as pool:
            yield pool
        return
    workers = workers or usable_cores()
    executor = _process_executor(workers) if processes else ThreadPoolExecutor(workers)
    try:
        yield Pool(executor, workers)
    finally:
        executor.shutdown(cancel_futures=True)


def _process_executor(workers: int) -> Executor:
    from concurrent.futures import ProcessPoolExecutor

    # Forking a process that has started threads, as PyTorch and ONNX Runtime do, can deadlock.
    return ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn"))


@contextmanager
def _cluster_pool(address: str) -> Iterator[Pool]:
    try:
        import distributed
    except ModuleNotFoundError as error:
        raise UsageError('--cluster needs Dask: pip install "inkdigit[cluster]"') from error
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InkdigitError(f"no Dask scheduler answers at {address}; start one with `dask scheduler`") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except TimeoutError as error:
            raise InkdigitError(f"the cluster has no workers; start some with `dask worker {address}`") from error
        try:
            yield Pool(client.get_executor(pure=False), sum(client.nthreads().values()))
        except distributed.KilledWorker as error:
            raise InkdigitError("one task killed several workers in turn; give the workers more memory") from error
