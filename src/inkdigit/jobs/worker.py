"""The task that a thread, a process or a cluster's worker runs."""

import os
import warnings
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock

from inkdigit.core.images import Grey, name_of
from inkdigit.jobs.settings import Settings, Tools
from inkdigit.reading.batch import Part, read_part
from inkdigit.reading.overlay import save_overlay, save_stages
from inkdigit.reading.results import Result

_BUILDING = Lock()


@dataclass(frozen=True)
class Assignment:
    """All that a worker must know of a job. It is small, since it travels with every task."""

    settings: Settings
    fingerprint: str  # changes with the files behind the settings, so that no worker keeps a stale reader
    folder: str  # which relative paths start from
    overlay_root: str  # the folder whose layout the overlays copy


def read_task(assignment: Assignment, parts: list[Part], tools: Tools | None = None) -> list[list[Result]]:
    """Return the results of each part. Without `tools`, this process builds its own, once for the job."""
    if tools is None:
        with _BUILDING:
            tools = _tools_for(assignment)
    return [_read(assignment, tools, part) for part in parts]


def can_see(path: str) -> bool:
    """Return whether this machine has `path`."""
    return Path(path).exists()


def ignore_decoder_warnings() -> None:
    """Silence Pillow's remarks on odd files: whatever stops one from being read ends in a `failed` row."""
    warnings.filterwarnings("ignore", module="PIL")


@lru_cache(maxsize=2)
def _tools_for(assignment: Assignment) -> Tools:
    ignore_decoder_warnings()
    return assignment.settings.build()


def _read(assignment: Assignment, tools: Tools, part: Part) -> list[Result]:
    name = name_of(part.source)
    path = os.path.join(assignment.folder, name)  # noqa: PTH118 (a Path costs 1% of reading a crop)
    root = assignment.overlay_root
    watch = partial(_save_pictures, assignment.settings, tools, os.path.relpath(path, root)) if root else None
    results = read_part(part._replace(source=path), (tools.form or tools.reader).read_page, name=name, watch=watch)
    return list(tools.form.with_every_field(results) if tools.form else results)


def _save_pictures(settings: Settings, tools: Tools, name: str, grey: Grey, results: list[Result]) -> None:
    if settings.overlay:
        save_overlay(grey, results, settings.overlay, name)
    if settings.stages:
        save_stages(tools.reader.stages(grey), settings.stages, name, results[0].page)
