"""One run of `inkdigit read`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

from inkdigit import __version__
from inkdigit.core.errors import InkdigitError
from inkdigit.core.pool import Pool, open_pool, usable_cores
from inkdigit.core.progress import Progress
from inkdigit.jobs.files import check_overlay_folder, check_results_path, list_inputs
from inkdigit.jobs.settings import Settings
from inkdigit.jobs.worker import Assignment, can_see, read_task
from inkdigit.reading.batch import Part, parts_of, tasks_of
from inkdigit.reading.results import Result

# Threads start at once but take turns at Python. From this many tasks a core, processes repay their start.
_TASKS_A_PROCESS = 60


class Job:
    """Files and folders to read under some settings, here or on the Dask `cluster` at an address.

    Making one checks everything that can be checked before any reading.
    """

    def __init__(
        self, paths: Iterable[str], settings: Settings, *, cluster: str | None = None, workers: int | None = None
    ) -> None:
        self._settings = settings
        self._tools = settings.build()
        self._cluster, self._workers = cluster, workers or usable_cores()
        self._inputs, self.skipped = list_inputs(paths)
        for folder in filter(None, (settings.overlay, settings.stages)):
            check_overlay_folder(folder, self._inputs, self._tools.files)
        self._parts = [part for path in self._inputs for part in parts_of(path)]
        stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in self._tools.files]
        self._fingerprint = repr((__version__, settings, stamps))

    def check_output(self, output: Path) -> None:
        """Refuse an output that would overwrite something other than earlier results."""
        check_results_path(output, chain(self._tools.files, self._inputs))

    def results(self, progress: Progress) -> Iterator[Result]:
        """Yield every result in order, as it comes."""
        for _, results in self._read(self._parts, progress):
            yield from results

    @contextmanager
    def resumed(self, output: Path, progress: Progress) -> Iterator[Iterator[Result]]:
        """Read what an earlier run for `output` had not, then yield all the results for the block to write."""
        from inkdigit.jobs.journal import journal_for

        with journal_for(output, self._fingerprint) as journal:
            for part, results in self._read([part for part in self._parts if part not in journal], progress):
                journal.add(part, results)
            yield chain.from_iterable(map(journal.results_of, self._parts))

    def _read(self, parts: list[Part], progress: Progress) -> Iterator[tuple[Part, list[Result]]]:
        tasks = list(tasks_of(parts))
        processes = self._workers > 1 and len(tasks) >= _TASKS_A_PROCESS * self._workers
        assignment = Assignment(self._settings.seen_from_anywhere(), self._fingerprint, str(Path.cwd()), self._root())
        task = partial(read_task, assignment, tools=None if processes or self._cluster else self._tools)
        done = len(self._parts) - len(parts)
        activity = f"Reading on, {done:,} done before" if done else "Reading"
        with open_pool(self._cluster, workers=self._workers, processes=processes) as pool:
            if self._cluster:
                self._check_sharing(pool)
            for grouped, outcomes in zip(tasks, pool.map_in_order(task, tasks), strict=True):
                yield from zip(grouped, outcomes, strict=True)
                done += len(grouped)
                progress(activity, done, len(self._parts))

    def _root(self) -> str:
        """Return the deepest folder that holds every input: overlays mirror what is below it, so no two collide."""
        if not (self._settings.overlay or self._settings.stages):
            return ""
        return os.path.commonpath({os.path.dirname(os.path.abspath(path)) for path in self._inputs})  # noqa: PTH100, PTH120

    def _check_sharing(self, pool: Pool) -> None:
        sample = next((str(Path(path).absolute()) for path in self._inputs if can_see(path)), None)
        if sample and not pool.executor.submit(can_see, sample).result():
            raise InkdigitError(f"the cluster's workers cannot see {sample}; mount its folder at that path on each")
