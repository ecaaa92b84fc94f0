"""The progress bar of the commands. It writes to standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from inkdigit.core.progress import Progress

LOG_SECONDS = 15.0


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a function to call with (activity, done, total). Away from a terminal it logs a line now and then."""
    if not sys.stderr.isatty():
        yield _logger()
        return

    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with progress.Progress(
        *columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=False
    ) as bar:
        task = bar.add_task("preparing", total=None)

        def show(activity: str, done: int, total: int) -> None:
            if activity != bar.tasks[0].description:
                bar.reset(task, description=activity, total=total, completed=done)  # a fresh estimate of the time left
            bar.update(task, total=total, completed=done)

        yield show


def _logger() -> Progress:
    last_activity, last_time = "", 0.0

    def log(activity: str, done: int, total: int) -> None:
        nonlocal last_activity, last_time
        if activity != last_activity or time.monotonic() - last_time >= LOG_SECONDS:
            print(f"{activity}: {done:,} of {total:,}", file=sys.stderr, flush=True)
            last_activity, last_time = activity, time.monotonic()

    return log
