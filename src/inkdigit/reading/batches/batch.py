"""Reads many sources on every core or on a cluster, and gives their results in order."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path

from inkdigit.core.errors import InkdigitError
from inkdigit.core.pool import Pool, open_pool, usable_cores
from inkdigit.core.progress import Progress
from inkdigit.core.zips import close_zips
from inkdigit.reading.batches.parts import Part, Sources, parts_of, tasks_of
from inkdigit.reading.batches.worker import PageReader, ReadPage, read_part, read_task, read_task_elsewhere
from inkdigit.reading.overlay import Drawings
from inkdigit.reading.results import Result

# Threads start at once but take turns at Python. From this many tasks a core, processes repay their start.
_TASKS_A_PROCESS = 60


def read_sources(sources: Sources, read_page: ReadPage, workers: int | None = None) -> Iterator[Result]:
    """Yield the results of pictures, PDFs and folders as they come, drawing only a few sources ahead."""

    def read(task: list[Part]) -> list[Result]:
        return [result for part in task for result in read_part(part, read_page, None)]

    try:
        tasks = tasks_of(parts_of(sources))
        opening = list(islice(tasks, 2))
        if len(opening) == 1:  # one picture is read sooner than a thread starts
            yield from read(opening[0])
            return
        with open_pool(workers=workers) as pool:
            yield from chain.from_iterable(pool.map_in_order(read, chain(opening, tasks)))
    finally:
        close_zips()


class Batch:
    """Files and folders that are listed before they are read, so that reading can show progress and resume.

    Other processes, and the workers of a Dask `cluster`, get their reader by calling `build`, which must be small and
    hashable; without it, threads do the work. `fingerprint` must change whenever the reader's results could.
    """

    def __init__(
        self,
        paths: Iterable[Path | str],
        reader: PageReader,
        *,
        fingerprint: str = "",
        build: Callable[[], PageReader] | None = None,
        overlay: Path | None = None,
        stages: Path | None = None,
        cluster: str | None = None,
        workers: int | None = None,
    ) -> None:
        self._reader, self._build, self._fingerprint = reader, build, fingerprint
        self._cluster, self._workers = cluster, workers or usable_cores()
        self.skipped: list[str] = []
        self.parts = list(parts_of(paths, self.skipped))
        self.files = list(dict.fromkeys(str(part.source) for part in self.parts))
        self._drawings = Drawings.of(self.files, overlay, stages) if overlay or stages else None

    def results(self, progress: Progress) -> Iterator[Result]:
        """Yield every result in order, as it comes."""
        for _, results in self.read_parts(self.parts, progress):
            yield from results

    @contextmanager
    def resumed(self, output: Path, progress: Progress) -> Iterator[Iterator[Result]]:
        """Read what an earlier run for `output` had not, then yield all the results for the block to write."""
        from inkdigit.reading.batches.journal import journal_for

        with journal_for(output, self._fingerprint) as journal:
            for part, results in self.read_parts([part for part in self.parts if part not in journal], progress):
                journal.add(part, results)
            yield chain.from_iterable(map(journal.results_of, self.parts))

    def read_parts(self, parts: list[Part], progress: Progress) -> Iterator[tuple[Part, list[Result]]]:
        """Read some of the parts, and yield each in order with its results."""
        tasks = list(tasks_of(parts))
        processes = bool(self._build) and self._workers > 1 and len(tasks) >= _TASKS_A_PROCESS * self._workers
        read = partial(read_task, self._reader, self._drawings)
        if self._build and (processes or self._cluster):
            read = partial(read_task_elsewhere, self._build, self._fingerprint, self._drawings)
        done = len(self.parts) - len(parts)
        activity = f"Resuming, {done:,} done before" if done else "Reading"
        with open_pool(self._cluster, workers=self._workers, processes=processes) as pool:
            if self._cluster:
                self._check_sharing(pool)
            for task, outcomes in zip(tasks, pool.map_in_order(read, tasks), strict=True):
                yield from zip(task, outcomes, strict=True)
                done += len(task)
                progress(activity, done, len(self.parts))

    def _check_sharing(self, pool: Pool) -> None:
        sample = next(filter(os.path.exists, self.files), None)
        if sample and not pool.executor.submit(os.path.exists, sample).result():
            raise InkdigitError(f"the cluster's workers cannot see {sample}; mount its folder at that path on each")
