"""Where work runs: this machine's threads or processes, or a Dask cluster, all behind one `Executor`."""

import logging
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from inkdigit.core.environment import cpu_quota
from inkdigit.core.errors import InkdigitError, UsageError

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 60
_WINDOWS_MAX_PROCESSES = 61  # as many as Python can wait for there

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
    """Return how many cores this process may run on and, in a container, has the time for."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, cpu_quota() or cores)


@contextmanager
def open_pool(cluster: str | None = None, *, workers: int | None = None, processes: bool = False) -> Iterator[Pool]:
    """Yield the Dask cluster whose scheduler is at `cluster`, or else `workers` local threads or processes.

    Tasks for processes or a cluster are module-level functions. Dask runs a lost worker's tasks again.
    """
    workers = workers or usable_cores()
    if processes and sys.platform == "win32":
        workers = min(workers, _WINDOWS_MAX_PROCESSES)
    local = _process_pool if processes else _thread_pool
    with _cluster_pool(cluster) if cluster else local(workers) as pool:
        yield pool


@contextmanager
def _thread_pool(workers: int) -> Iterator[Pool]:
    executor = ThreadPoolExecutor(workers)
    try:
        yield Pool(executor, workers)
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def _process_pool(workers: int) -> Iterator[Pool]:
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # Forking a process that has started threads, as PyTorch and ONNX Runtime do, can deadlock.
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    executor = ProcessPoolExecutor(workers, context, _follow_parent, (lifeline,))
    try:
        yield Pool(executor, workers)
        executor.shutdown(cancel_futures=True)
    except BrokenProcessPool as error:
        raise InkdigitError("a worker process died, perhaps for lack of memory; run the command again") from error
    finally:
        held.close()
        executor.shutdown(cancel_futures=True)
        lifeline.close()


def _follow_parent(lifeline: Any) -> None:
    """Leave Ctrl-C to the parent, and exit at once when it lets go of the pipe or dies."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster_pool(address: str) -> Iterator[Pool]:
    try:
        import distributed
    except ModuleNotFoundError as error:
        raise UsageError('--cluster needs Dask: in the source folder, run pip install ".[cluster]"') from error
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InkdigitError(f"no Dask scheduler answers at {address}; start one with `dask scheduler`") from error
    with _without_logs("distributed.client"), client:
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except TimeoutError as error:
            raise InkdigitError(f"the cluster has no workers; start some with `dask worker {address}`") from error
        try:
            yield Pool(client.get_executor(pure=False), sum(client.nthreads().values()))
        except distributed.KilledWorker as error:
            raise InkdigitError("one task killed several workers in turn; give the workers more memory") from error
        except Exception as error:  # Which one a lost scheduler raises depends on the moment and on Dask's version.
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise InkdigitError(f"the scheduler at {address} stopped; start it, and run the command again") from error


@contextmanager
def _without_logs(name: str) -> Iterator[None]:
    """Dask logs tracebacks for a lost connection, which ends here in one line anyway."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)
