"""Divides the sources of a batch into parts, and groups the parts into tasks."""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from inkdigit.core.folders import picture_files
from inkdigit.core.images import Document, PictureError, Source, detached, name_of
from inkdigit.core.zips import is_zip, member_stamp

Sources = Source | Iterable[Source] | Mapping[str, Source]  # the keys of a mapping name its pictures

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
    stamp: int = 0  # changes with the file: when it was modified or, in a zip, its checksum


def parts_of(sources: Sources, skipped: list[str] | None = None) -> Iterator[Part]:
    """Yield the parts of pictures, PDFs and folders in order. `skipped` gains the other files in those folders."""
    named = sources.items() if isinstance(sources, Mapping) else (("", source) for source in _several(sources))
    for number, (name, source) in enumerate(named, 1):
        if path := name_of(source):
            yield from _parts_on_disk(path, str(name) or path, skipped)
        else:
            yield from _split(_part_in_memory(source, str(name), number))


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


def _several(sources: Any) -> Iterable[Source]:
    """Take a lone source for a list of one, since a path, a file and an array can all be iterated."""
    is_picture = isinstance(sources, np.ndarray) and (sources.ndim == 2 or (sources.ndim == 3 and sources.shape[2] < 5))
    is_lone = is_picture or isinstance(sources, str | bytes | bytearray | memoryview) or hasattr(sources, "read")
    return [sources] if is_lone or not isinstance(sources, Iterable) else sources


def _parts_on_disk(path: str, name: str, skipped: list[str] | None) -> Iterator[Part]:
    here = "" if Path(path).is_absolute() else Path.cwd()  # workers may have started in another folder
    # An empty folder stands for itself, and gets a row that says so.
    for file in ((Path(path).is_dir() or is_zip(path)) and list(picture_files(path, skipped))) or [path]:
        whole = os.path.join(here, file)  # noqa: PTH118 (a Path for each of 100,000 crops would double the wait)
        size_bytes, stamp = 0, 0
        with suppress(OSError, ValueError, BadZipFile):  # reading it will name the cause
            size_bytes, stamp = member_stamp(whole) or ((stat := os.stat(whole)).st_size, stat.st_mtime_ns)  # noqa: PTH116
        yield from _split(Part(whole, name + file.removeprefix(path), None, size_bytes, stamp))


def _part_in_memory(source: Source, name: str, number: int) -> Part:
    """Name a picture by its place in the call and by a checksum, so that results of different calls differ too."""
    own_name = getattr(source, "name", None)  # of an open file
    content = b""
    with suppress(Exception):  # reading it will name the cause
        source = detached(source)
        content = source if isinstance(source, bytes) else source.tobytes()  # type: ignore[union-attr]
    name = name or (own_name if isinstance(own_name, str) else f"<picture {number}, {zlib.crc32(content):08x}>")
    return Part(source, name, None, len(content))


def _split(part: Part) -> list[Part]:
    """Split a file of several pages, so that they can be read side by side."""
    is_large = isinstance(part.source, bytes) and part.size_bytes > _TASK_BYTES
    if is_large or part.name.lower().endswith(_PAGED_SUFFIXES):
        with suppress(PictureError), Document(part.source) as document:
            if len(document) > 1:
                return [part._replace(page=number) for number in range(1, len(document) + 1)]
    return [part]
