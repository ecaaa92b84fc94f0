"""The requests of the template editor. It holds a new reference picture itself, and sends it with each request."""

import json
from typing import TYPE_CHECKING

import numpy as np
from flask import Blueprint, Response, abort, request
from PIL import Image

from inkdigit.review.pictures import straightened
from inkdigit.review.routes.replies import ZOOMABLE_SIDE_PX, Plain, Shown, preview, sent, shown, uploaded
from inkdigit.review.workspace import Workspace

if TYPE_CHECKING:
    from inkdigit.review.drafts import Draft, TemplateFolder


class TemplateRoutes:
    """Templates load on first use, for a quick start."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def blueprint(self) -> Blueprint:
        """Return the routes."""
        routes = Blueprint("templates", __name__, url_prefix="/template")
        routes.get("")(self.opened)
        routes.post("")(self.open)
        routes.put("")(self.save)
        routes.post("/preview")(self.reference_preview)
        routes.post("/read")(self.read)
        routes.post("/lists")(self.add_list)
        return routes

    def opened(self) -> Plain:
        """Return what the editor starts from, and the other templates that it can open."""
        return self._described(self._workspace.templates())

    def open(self) -> Plain:
        """Turn to one of the saved templates."""
        return self._described(self._workspace.templates(self._workspace.saved_template(sent("path", str))))

    def reference_preview(self) -> Response:
        """Return the reference as it would be saved."""
        reference, page_count = self._new_reference()
        return preview(reference or self._templates().opened_reference(), page_count, ZOOMABLE_SIDE_PX)

    def read(self) -> list[Shown]:
        """Return the fields of a filled sheet, read with the draft."""
        form_reader = self._templates().form_reader(self._draft(), self._workspace.reader())
        return [shown(result) for result in form_reader.read_page(np.asarray(uploaded("picture")[0]))]

    def save(self) -> tuple[Plain, int]:
        """Save the draft. A job of scans is read again with it."""
        from inkdigit.review.drafts import TemplateExistsError

        name, replacing = request.form["name"], request.form.get("replacing", "")
        try:
            path = self._templates().save(self._draft(), name, self._workspace.reader(), replacing)
        except TemplateExistsError as error:
            return {"error": str(error), "revision": error.revision}, 409
        self._workspace.use_template(path)
        return self._described(self._workspace.templates(path)) | {"is_reading": self._workspace.pile is not None}, 200

    def add_list(self) -> Plain:
        """Keep an uploaded list of choices beside the template."""
        upload = request.files["list"]
        return {"name": self._templates().add_list(upload.filename or "", upload.read())}

    def _described(self, templates: "TemplateFolder") -> Plain:
        draft = templates.opened_draft()
        return {
            "path": str(templates.path),
            "name": templates.path.stem,
            "revision": templates.revision,
            "draft": {"fields": draft.fields, "sums": draft.sums, "ignore": draft.ignore},
            "saved": list(map(str, self._workspace.saved_templates())),
        }

    def _templates(self) -> "TemplateFolder":
        """Return the editor's files, if they are still those that the draft started from."""
        templates = self._workspace.templates(keep=True)
        if request.form.get("opened", str(templates.path)) != str(templates.path):
            abort(422, "another template has been opened in another tab; load this page again")
        return templates

    def _new_reference(self) -> tuple[Image.Image | None, int]:
        """Return an uploaded or turned reference, and its file's page count. Return None if the opened one stays."""
        turns = request.form.get("reference_turns", 0, type=int) % 4
        if "reference" in request.files:
            reference, page_count = uploaded("reference")
            if request.form.get("is_straightened") == "true":
                reference = straightened(reference)
        elif turns:
            reference, page_count = self._templates().opened_reference(), 1
        else:
            return None, 1
        return reference.rotate(-90 * turns, expand=True), page_count

    def _draft(self) -> "Draft":
        from inkdigit.review.drafts import Draft

        try:
            entries = json.load(request.files["draft"].stream)
            fields, sums = ([dict(entry) for entry in entries[key]] for key in ("fields", "sums"))
        except (ValueError, KeyError, TypeError):
            abort(400, "a draft is JSON with lists of fields and sums")
        return Draft(fields, sums, self._new_reference()[0], entries.get("ignore", ()))
