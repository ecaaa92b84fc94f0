"""The requests that take an uploaded picture: trying the reader, and drawing a template."""

import json
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from flask import Blueprint, Response, abort, request
from PIL import Image

from inkdigit.core.images import Document
from inkdigit.review.replies import Plain, Shown, preview, shown

if TYPE_CHECKING:
    from inkdigit.reading.reader import Reader
    from inkdigit.review.drafts import Draft, TemplateFolder

_ZOOMABLE_SIDE_PX = 3000


class ReaderRoutes:
    """Uploads are not kept. Models and templates load on first use, for a quick start."""

    def __init__(self, make_reader: Callable[[], "Reader"], make_templates: Callable[[], "TemplateFolder"]) -> None:
        self._reader = cache(make_reader)
        self._templates = cache(make_templates)

    def blueprint(self) -> Blueprint:
        """Return the routes."""
        routes = Blueprint("reader", __name__)
        routes.post("/preview")(self.upload_preview)
        routes.post("/read")(self.read)
        routes.get("/template")(self.template)
        routes.put("/template")(self.save_template)
        routes.get("/template/preview")(self.template_preview)
        routes.post("/template/read")(self.read_with_template)
        return routes

    def upload_preview(self) -> Response:
        """Return a page as the reader sees it. Browsers cannot show TIFF, HEIC or PDF themselves."""
        return preview(*_upload("picture"), side_px=_ZOOMABLE_SIDE_PX)

    def read(self) -> list[Shown]:
        """Return the numbers on a page."""
        page, _ = _upload("picture")
        return [shown(result) for result in self._reader().read_page(np.asarray(page))]

    def template(self) -> Plain:
        """Return what the editor starts from."""
        templates = self._templates()
        draft = templates.opened_draft()
        return {"name": templates.name, "revision": templates.revision, "fields": draft.fields, "sums": draft.sums}

    def template_preview(self) -> Response:
        """Return the reference of the opened template."""
        return preview(self._templates().opened_reference(), side_px=_ZOOMABLE_SIDE_PX)

    def read_with_template(self) -> list[Shown]:
        """Return the fields of a filled sheet, read with the draft."""
        form_reader = self._templates().form_reader(_draft(), self._reader())
        return [shown(result) for result in form_reader.read_page(np.asarray(_upload("picture")[0]))]

    def save_template(self) -> tuple[Plain, int]:
        """Save the draft."""
        from inkdigit.review.drafts import TemplateExistsError

        templates = self._templates()
        try:
            path = templates.save(_draft(), request.form["name"], self._reader(), request.form.get("replacing", ""))
        except TemplateExistsError as error:
            return {"error": str(error), "revision": error.revision}, 409
        return {"path": str(path), "revision": templates.revision}, 200


def _upload(name: str) -> tuple[Image.Image, int]:
    """Return the chosen page of an uploaded file, after any quarter turns, and how many pages the file has."""
    with Document(request.files[name].read()) as document:
        page = Image.fromarray(document.page(request.form.get(f"{name}_page", 1, type=int)))
        return page.rotate(-90 * request.form.get(f"{name}_turns", 0, type=int), expand=True), len(document)


def _draft() -> "Draft":
    from inkdigit.review.drafts import Draft

    try:
        entries = json.load(request.files["draft"].stream)
        fields, sums = ([dict(entry) for entry in entries[key]] for key in ("fields", "sums"))
    except (ValueError, KeyError, TypeError):
        abort(400, "a draft is JSON with lists of fields and sums")
    return Draft(fields, sums, _upload("reference")[0] if "reference" in request.files else None)
