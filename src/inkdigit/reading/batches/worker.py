"""What a thread, a process or a cluster's worker does. A bad file or page becomes a `failed` row."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Protocol

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.images import Document, Grey, PictureError
from inkdigit.reading.batches.parts import Part
from inkdigit.reading.overlay import Drawings
from inkdigit.reading.results import Result

ReadPage = Callable[[Grey], list[Result]]
_BUILDING = Lock()


class PageReader(Protocol):
    """A `Reader`, a `FormReader`, or anything else that gives at least one result for a page."""

    def read_page(self, grey: Grey, /) -> list[Result]: ...


def read_part(part: Part, read_page: ReadPage, watch: Callable[[Grey, list[Result]], None] | None) -> Iterator[Result]:
    """Yield the results of one part. `watch` sees each decoded page with its results."""
    try:
        document = Document(part.source)
    except PictureError as error:
        is_folder = isinstance(part.source, str) and Path(part.source).is_dir()
        reason = "the folder holds no pictures" if is_folder else error.cause
        yield Result(file=part.name, page=part.page or 1, status="failed", reason=reason)
        return
    with document:
        for number in [part.page] if part.page else range(1, len(document) + 1):
            try:
                grey = document.page(number)
                results = [replace(result, file=part.name, page=number) for result in read_page(grey)]
            except UsageError:
                raise
            except Exception as error:  # Whatever one odd page provokes, it must not cost the rest of the batch.
                yield Result(file=part.name, page=number, status="failed", reason=_cause(error))
                continue
            if watch:
                watch(grey, results)
            yield from results


def read_task(reader: PageReader, drawings: Drawings | None, parts: list[Part]) -> list[list[Result]]:
    """Return the results of each part."""
    return [
        list(read_part(part, reader.read_page, drawings and partial(drawings.save, reader, str(part.source))))
        for part in parts
    ]


def read_task_elsewhere(
    build: Callable[[], PageReader], fingerprint: str, drawings: Drawings | None, parts: list[Part]
) -> list[list[Result]]:
    """Do `read_task` in a process that builds its own reader, once for each `fingerprint`."""
    with _BUILDING:
        reader = _built(build, fingerprint)
    return read_task(reader, drawings, parts)


def ignore_decoder_warnings() -> None:
    """Silence Pillow's remarks on odd files: whatever stops one from being read ends in a `failed` row."""
    warnings.filterwarnings("ignore", module="PIL")


@lru_cache(maxsize=2)
def _built(build: Callable[[], PageReader], fingerprint: str) -> PageReader:
    ignore_decoder_warnings()
    return build()


def _cause(error: Exception) -> str:
    if isinstance(error, PictureError):
        return error.cause
    if isinstance(error, InkdigitError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory to read it"
    return f"it could not be read ({type(error).__name__}: {' '.join(str(error).split())})"
