"""Divides the sources of a batch into parts, and groups the parts into tasks."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from inkdigit.core.folders import picture_files
from inkdigit.core.images import Document, PictureError, Source, name_of

# Small crops travel together, since handing a task over costs about as much as reading one.
_TASK_BYTES = 128_000
_TASK_PARTS = 16
_PAGED_SUFFIXES = (".pdf", ".tif", ".tiff")


class Part(NamedTuple):
    """The unit of work and of resuming: a whole picture, or one page of a long file."""

    source: Source
    name: str  # the `file` of its results
    page: int | None = None  # None is every page
    size_bytes: int = 0
    modified_ns: int = 0


def parts_of(sources: Iterable[Source], skipped: list[str] | None = None) -> Iterator[Part]:
    """Yield the parts of pictures, PDFs and folders in order. `skipped` gains the other files in those folders."""
    here = os.getcwd()  # noqa: PTH109 (here and below, a Path for each of 100,000 crops would double the wait)
    for source in sources:
        if not (path := name_of(source)):
            size_bytes = source.nbytes if isinstance(source, np.ndarray) else _TASK_BYTES
            yield from _split(Part(source, "", None, len(source) if isinstance(source, bytes) else size_bytes))
            continue
        # An empty folder stands for itself, and gets a row that says so.
        for name in (os.path.isdir(path) and list(picture_files(path, skipped))) or [path]:  # noqa: PTH112
            whole = os.path.join(here, name)  # noqa: PTH118 (workers may have started in another folder)
            try:
                stat = os.stat(whole)  # noqa: PTH116
            except (OSError, ValueError):  # reading it will name the cause
                yield Part(whole, name)
            else:
                yield from _split(Part(whole, name, None, stat.st_size, stat.st_mtime_ns))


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


def _split(part: Part) -> list[Part]:
    """Split a file of several pages, so that they can be read side by side."""
    is_large = isinstance(part.source, bytes) and part.size_bytes > _TASK_BYTES
    if is_large or part.name.lower().endswith(_PAGED_SUFFIXES):
        with suppress(PictureError), Document(part.source) as document:
            if len(document) > 1:
                return [part._replace(page=number) for number in range(1, len(document) + 1)]
    return [part]
