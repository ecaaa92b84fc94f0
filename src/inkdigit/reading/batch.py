"""Reads many files on every core, in order. A bad file or page becomes a `failed` row, and the rest go on."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.folders import picture_files
from inkdigit.core.images import Document, Grey, PictureError, Source, name_of
from inkdigit.core.pool import open_pool
from inkdigit.reading.results import Result

PageReader = Callable[[Grey], list[Result]]
PageWatcher = Callable[[Grey, list[Result]], None]

# Small crops travel together, since handing a task over costs about as much as reading one.
_TASK_BYTES = 128_000
_TASK_PARTS = 16
_PAGED_SUFFIXES = (".pdf", ".tif", ".tiff")


class Part(NamedTuple):
    """The unit of work and of resuming: a whole picture, or one page of a long file."""

    source: Source
    page: int | None = None  # None is every page
    size_bytes: int = 0
    modified_ns: int = 0


def read_sources(sources: Iterable[Source], read_page: PageReader, workers: int | None = None) -> Iterator[Result]:
    """Yield the results of pictures, PDFs and folders in their order, read on `workers` threads."""
    parts = (part for source in sources for found in expand(source) for part in parts_of(found))
    tasks = tasks_of(parts)
    opening = list(islice(tasks, 2))
    if len(opening) == 1:  # one picture is read sooner than a thread starts
        yield from _read_task(read_page, opening[0])
        return
    with open_pool(workers=workers) as pool:
        for results in pool.map_in_order(partial(_read_task, read_page), chain(opening, tasks)):
            yield from results


def expand(source: Source) -> Iterable[Source]:
    """Return the pictures in `source` if it is a folder that has some, or else `source` itself."""
    name = name_of(source)
    return (name and Path(name).is_dir() and list(picture_files(name))) or [source]


def parts_of(source: Source) -> list[Part]:
    """Split a file of several pages, so that they can be read side by side."""
    name = name_of(source)
    size_bytes, modified_ns = _TASK_BYTES, 0
    if name:
        with suppress(OSError, ValueError):  # reading it will name the cause
            stat = os.stat(name)  # noqa: PTH116 (a Path for each of 100,000 crops doubles the wait)
            size_bytes, modified_ns = stat.st_size, stat.st_mtime_ns
    elif isinstance(source, bytes | np.ndarray):
        size_bytes = len(source) if isinstance(source, bytes) else source.nbytes
    if (isinstance(source, bytes) and size_bytes > _TASK_BYTES) or name.lower().endswith(_PAGED_SUFFIXES):
        with suppress(PictureError), Document(source) as document:
            if len(document) > 1:
                return [Part(source, number, size_bytes, modified_ns) for number in range(1, len(document) + 1)]
    return [Part(source, None, size_bytes, modified_ns)]


def tasks_of(parts: Iterable[Part]) -> Iterator[list[Part]]:
    """Group parts, in order, into tasks that are each worth handing to a worker."""
    task: list[Part] = []
    size_bytes = 0
    for part in parts:
        task.append(part)
        size_bytes += _TASK_BYTES if part.page else part.size_bytes
        if size_bytes >= _TASK_BYTES or len(task) == _TASK_PARTS:
            yield task
            task, size_bytes = [], 0
    if task:
        yield task


def read_part(
    part: Part, read_page: PageReader, *, name: str | None = None, watch: PageWatcher | None = None
) -> Iterator[Result]:
    """Yield the results of one part, filed under `name`. `watch` sees each decoded page with its results."""
    name = name_of(part.source) if name is None else name
    try:
        document = Document(part.source)
    except PictureError as error:
        is_folder = bool(name) and Path(name_of(part.source)).is_dir()
        reason = "the folder holds no pictures" if is_folder else error.cause
        yield Result(file=name, page=part.page or 1, status="failed", reason=reason)
        return
    with document:
        for number in [part.page] if part.page else range(1, len(document) + 1):
            try:
                grey = document.page(number)
                results = [replace(result, file=name, page=number) for result in read_page(grey)]
            except UsageError:
                raise
            except Exception as error:  # Whatever one odd page provokes, it must not cost the rest of the batch.
                yield Result(file=name, page=number, status="failed", reason=_cause(error))
                continue
            if watch:
                watch(grey, results)
            yield from results


def _read_task(read_page: PageReader, parts: list[Part]) -> list[Result]:
    return list(chain.from_iterable(read_part(part, read_page) for part in parts))


def _cause(error: Exception) -> str:
    if isinstance(error, PictureError):
        return error.cause
    if isinstance(error, InkdigitError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory to read it"
    return f"it could not be read ({type(error).__name__}: {' '.join(str(error).split())})"
