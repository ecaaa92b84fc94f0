"""The requests that check one results file."""

import threading
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from flask import Blueprint, Response, abort, request
from PIL import Image

from inkdigit.reading.arrangement import Rows
from inkdigit.reading.results import Result
from inkdigit.review.export import export_labelled, export_table
from inkdigit.review.job import Job
from inkdigit.review.pictures import as_jpeg, as_png, cut_with_surroundings
from inkdigit.review.replies import Plain, Shown, preview, shown

_ROW = "/<edition>/rows/<int:position>"


class JobRoutes:
    """Requests name a row by its position in one edition of the results, never by a path."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._reopening = threading.Lock()
        self._has_been_shown = False

    def blueprint(self) -> Blueprint:
        """Return the routes."""
        routes = Blueprint("job", __name__, url_prefix="/job")
        routes.get("")(self.everything)
        routes.put(_ROW)(self.correct)
        routes.get(f"{_ROW}/crop")(self.crop)
        routes.get(f"{_ROW}/preview")(self.page_preview)
        routes.get(f"{_ROW}/page")(self.full_page)
        routes.post("/<edition>/undo")(self.undo)
        routes.get("/table.<any(csv, xlsx, json):suffix>")(self.table)
        routes.post("/labelled")(self.labelled)
        return routes

    def everything(self) -> Plain:
        """Return every row, so that moving, filtering and searching need no request."""
        job = self._current(afresh=self._has_been_shown)
        self._has_been_shown = True
        return {
            "name": job.path.name,
            "edition": job.edition,
            "corrections_file": str(job.store.path),
            "set_aside": len(job.set_aside),
            "rows": [_row(job, position) for position in range(len(job.results))],
        }

    def correct(self, edition: str, position: int) -> Plain:
        """Answer only when the correction is on disk."""
        job, _ = self._find(edition, position)
        body = request.get_json()
        if not isinstance(body, dict) or not isinstance(body.get("text"), str):
            abort(400, 'a correction is {"text": "..."}')
        job.correct(position, body["text"])
        return {"row": _row(job, position)}

    def undo(self, edition: str) -> Plain:
        """Take back the latest correction, and return its row, if there is one."""
        job = self._edition(edition)
        position = job.undo()
        return {} if position is None else {"position": position, "row": _row(job, position)}

    def crop(self, edition: str, position: int) -> Response:
        """Return a row's crop."""
        row, page = self._page(edition, position)
        if row.box is None:
            abort(404, "this row has no box")
        return Response(as_jpeg(cut_with_surroundings(page, row.box, row.turn_deg)), mimetype="image/jpeg")

    def page_preview(self, edition: str, position: int) -> Response:
        """Return a row's page, reduced."""
        return preview(self._page(edition, position)[1])

    def full_page(self, edition: str, position: int) -> Response:
        """Return a row's page, whole and upright, to draw a template on."""
        row, page = self._page(edition, position)
        return Response(as_png(page.rotate(-row.turn_deg, expand=True)), mimetype="image/png")

    def table(self, suffix: str) -> Response:
        """Return the corrected table."""
        rows: Any = request.args.get("rows", "field")
        if rows not in get_args(Rows):
            abort(400, f"rows is one of {', '.join(get_args(Rows))}")
        with TemporaryDirectory() as scratch:
            path = Path(scratch, f"checked.{suffix}")
            export_table(self._current(afresh=True), path, rows)
            return Response(path.read_bytes(), mimetype="application/octet-stream")

    def labelled(self) -> Plain:
        """Make a new labelled folder beside the corrections."""
        job = self._current(afresh=True)
        names = (f"{job.path.stem}-labelled" + (f"-{number}" if number > 1 else "") for number in count(1))
        folder = next(folder for name in names if not (folder := job.store.path.absolute().with_name(name)).exists())
        return {"folder": str(folder), **export_labelled(job, folder)._asdict()}

    def _current(self, *, afresh: bool = False) -> Job:
        """Return the job. `afresh` takes in what another review of the same results has stored."""
        with self._reopening:
            if (afresh and self._job.path.exists()) or self._job.is_outdated():
                self._job = self._job.reopened()
            return self._job

    def _edition(self, edition: str) -> Job:
        job = self._current()
        if job.edition != edition:
            abort(409, f"{job.path.name} has been written again")
        return job

    def _find(self, edition: str, position: int) -> tuple[Job, Result]:
        job = self._edition(edition)
        if position >= len(job.results):
            abort(404, "there is no such row")
        return job, job.results[position]

    def _page(self, edition: str, position: int) -> tuple[Result, Image.Image]:
        job, row = self._find(edition, position)
        return row, job.page(position)


def _row(job: Job, position: int) -> Shown:
    correction = job.correction(position)
    return shown(job.unchecked_row(position), correction.text if correction else None)
