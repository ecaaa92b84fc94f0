"""The requests that check and mend results. They name a row by its position in one opening, never by a path."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from flask import Blueprint, Response, abort, request

from inkdigit.reading.arrangement import Rows
from inkdigit.review import headings, mending
from inkdigit.review.export import export_new_labelled, export_table
from inkdigit.review.geometry import Patch
from inkdigit.review.job import Job
from inkdigit.review.pictures import as_jpeg, as_png, cut_with_surroundings
from inkdigit.review.routes.replies import ZOOMABLE_SIDE_PX, Plain, Shown, preview, sent, shown_entry
from inkdigit.review.sheets import GridCell
from inkdigit.review.workspace import Workspace

_OPENING = "/<int:opening>"
_ROW = f"{_OPENING}/rows/<int:position>"
_LIKELY = 0.5  # a reading with this chance is more often right than wrong


class CheckingRoutes:
    """A change is answered only when it is on disk, with every row that has changed since the page last heard."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def blueprint(self) -> Blueprint:
        """Return the routes."""
        routes = Blueprint("checking", __name__, url_prefix="/job")
        routes.get("")(self.everything)
        routes.get("/summary")(self.summary)
        routes.get("/table.<any(csv, xlsx, json):suffix>")(self.table)
        routes.post("/labelled")(self.labelled)
        routes.get(f"{_OPENING}/changes")(self.changes)
        routes.get(f"{_OPENING}/easy")(self.easy)
        routes.post(f"{_OPENING}/confirm")(self.confirm)
        routes.post(f"{_OPENING}/<any(undo, redo):direction>")(self.undo_or_redo)
        routes.put(_ROW)(self.correct)
        routes.post(f"{_ROW}/<any(add, delete, split, join, move, fill, name):action>")(self.mend)
        routes.get(f"{_ROW}/headings")(self.column_names)
        routes.get(f"{_ROW}/crop")(self.crop)
        routes.get(f"{_ROW}/<any(preview, zoomable, page):size>")(self.page)
        return routes

    def everything(self) -> Plain:
        """Return every row, so that moving, filtering and searching need no request."""
        with self._workspace.lock:
            opening, job = self._workspace.hand_out()
            return {
                "name": self._workspace.name,
                "path": str(job.path.absolute()) if job else "",
                "opening": opening,
                "revision": len(job.history) if job else 0,
                "unapplied": len(job.ledger.unapplied()) if job else 0,
                "rows": [_row(job, position) for position in range(len(job.ledger.rows))] if job else [],
            }

    def changes(self, opening: int) -> Plain:
        """Return what other tabs have changed, and whether the results have been opened again."""
        with self._workspace.lock:
            if self._workspace.refresh() != opening or self._workspace.job is None:
                return {"is_outdated": self._workspace.opening != opening, "rows": {}}
            return self._changing(opening, lambda job: None)

    def correct(self, opening: int, position: int) -> Plain:
        """Store a value, unless the row has been given another since the page showed it."""

        def correct(job: Job) -> int:
            text, standing = sent("text", str), job.correction(position)
            if standing and request.get_json().get("was", standing.text) != standing.text != text:
                abort(409, f"this was corrected to {standing.text or 'empty'} in another tab")
            job.correct(position, text, overrule=sent("overrule", bool, False))
            return position

        return self._changing(opening, correct)

    def confirm(self, opening: int) -> Plain:
        """Confirm many readings at once."""
        if not all(type(position) is int for position in sent("positions", list)):
            abort(400, "positions are whole numbers")
        return self._changing(opening, lambda job: mending.confirm(job, sent("positions", list)))

    def mend(self, opening: int, position: int, action: str) -> Plain:
        """Add, delete, split, join or move a number, fill an empty cell, or name a column."""
        reader = self._workspace.reader
        actions: dict[str, Callable[[Job], int | None]] = {
            "add": lambda job: mending.add(job, position, _sent_patch(), reader()),
            "delete": lambda job: mending.delete(job, position),
            "split": lambda job: mending.split(job, position, sent("share", float), reader()),
            "join": lambda job: mending.join(job, position, sent("other", int), reader()),
            "move": lambda job: mending.move(job, position, _sent_cell(job, position)),
            "fill": lambda job: mending.fill(job, position, _sent_cell(job, position), sent("text", str)),
            "name": lambda job: headings.name_column(
                job, position, sent("table", int), sent("column", int), sent("text", str)
            ),
        }
        self._with_row(opening, position)
        return self._changing(opening, actions[action])

    def undo_or_redo(self, opening: int, direction: str) -> Plain:
        """Take back the latest step, or make it again."""
        if self._workspace.refresh() != opening:
            abort(409, "the results have just changed; try again")
        return self._changing(opening, Job.undo if direction == "undo" else Job.redo)

    def easy(self, opening: int) -> list[int]:
        """Return the unsure rows with nothing against them but their confidence, the likeliest first."""
        from inkdigit.reading.recognition.judge import PLAIN_DOUBT  # slow to import, and the page opens without it

        job = self._job(opening)
        rows = {position: job.row(position) for position in job.to_check()}
        plain = (position for position, row in rows.items() if row.box and row.reason == PLAIN_DOUBT)
        likely = (position for position in plain if rows[position].confidence >= _LIKELY)
        return sorted(likely, key=lambda position: -rows[position].confidence)

    def column_names(self, opening: int, position: int) -> Plain:
        """Return the names of the columns on a row's sheet."""
        job = self._with_row(opening, position)
        with self._workspace.lock:
            return {"names": headings.names_by_sheet(job).get(job.ledger.sheet_of[position], {})}

    def crop(self, opening: int, position: int) -> Response:
        """Return a row's crop."""
        job = self._with_row(opening, position)
        if (row := job.ledger.rows[position]).box is None:
            abort(404, "this row has no box")
        return Response(as_jpeg(cut_with_surroundings(job.page(position), Patch.of(row))), mimetype="image/jpeg")

    def page(self, opening: int, position: int, size: str) -> Response:
        """Return a row's page: reduced, nearly whole, or whole and upright to draw a template on."""
        job = self._with_row(opening, position)
        page = job.page(position)
        if size == "page":
            return Response(as_png(page.rotate(-job.ledger.rows[position].turn_deg, expand=True)), mimetype="image/png")
        return preview(page) if size == "preview" else preview(page, side_px=ZOOMABLE_SIDE_PX)

    def summary(self) -> Plain:
        """Return what an export would hold at this moment."""
        with self._workspace.lock:
            job = self._workspace.current_job()
            rows, still_open = job.rows(), len(list(job.to_check()))
            return {
                "open": still_open,
                "illegible": sum(row.status in ("unsure", "failed") for row in rows) - still_open,
                "rows": "sheet"
                if any(row.field for row in rows)
                else "grid"
                if any(row.table for row in rows)
                else "field",
                "findings": job.checker.findings(rows),
                "unapplied": [one.describe() for one in job.ledger.unapplied()],
                "corrections_file": str(job.store.path),
            }

    def table(self, suffix: str) -> Response:
        """Return the corrected table."""
        rows: Any = request.args.get("rows", "field")
        if rows not in get_args(Rows):
            abort(400, f"rows is one of {', '.join(get_args(Rows))}")
        with TemporaryDirectory() as scratch, self._workspace.lock:
            path = Path(scratch, f"checked.{suffix}")
            export_table(self._workspace.current_job(), path, rows)
            return Response(path.read_bytes(), mimetype="application/octet-stream")

    def labelled(self) -> Plain:
        """Make a new labelled folder beside the corrections."""
        folder, labelled = export_new_labelled(self._workspace.current_job())
        return {"folder": str(folder), **labelled._asdict()}

    def _changing(self, opening: int, change: Callable[[Job], int | None]) -> Plain:
        """A change to an earlier opening is stored too: it names a place on a page, and finds its row in the next."""
        with self._workspace.lock:
            job, since = self._job(opening), request.args.get("since", 0, type=int)
            elsewhere = job.history[since:]
            position = change(job)
            return {
                "position": position,
                "revision": len(job.history),
                "rows": {changed: _row(job, changed) for changed in sorted(set(job.history[since:]))},
                "elsewhere": sorted(set(elsewhere)),
                "is_outdated": opening != self._workspace.opening,
                "warning": job.rulebook.loaded.warning,
            }

    def _job(self, opening: int) -> Job:
        return self._workspace.handed_out.get(opening) or abort(409, "the results have been written again")

    def _with_row(self, opening: int, position: int) -> Job:
        job = self._job(opening)
        return job if position < len(job.ledger.rows) else abort(404, "there is no such row")


def _row(job: Job, position: int) -> Shown:
    return shown_entry(job.entry(position), job.ledger.sheet_of[position])


def _sent_patch() -> Patch:
    x, y, width, height, upright_deg = (sent(key, float) for key in ("x", "y", "width", "height", "upright_deg"))
    return Patch(complex(x, y), width, height, upright_deg)


def _sent_cell(job: Job, position: int) -> GridCell:
    """Return the cell that the request names, either by its numbers or by a row that is in it."""
    if (other := sent("other", int, -1)) >= 0:
        return mending.cell_with(job, position, other)
    return GridCell("", sent("table", int), sent("row", int), sent("column", int))
