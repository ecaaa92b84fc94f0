"""Results and pages in the form that the browser's scripts take, and what those scripts send."""

from operator import attrgetter
from typing import Any, TypeVar

from flask import Response, abort, request
from PIL import Image

from inkdigit.core.images import Document
from inkdigit.reading.results import Result
from inkdigit.review.geometry import Patch
from inkdigit.review.ledger import Entry
from inkdigit.review.pictures import as_jpeg, brightened, shrunk

Plain = dict[str, Any]
Shown = tuple[Any, ...]
Value = TypeVar("Value")

ZOOMABLE_SIDE_PX = 4200
_SHOWN = attrgetter(
    *("file", "page", "line", "field", "text", "confidence", "status", "reason", "box", "turn_deg"),
    *("table", "row", "column", "character_confidences", "alternatives", "writing"),
)


def shown(result: Result) -> Shown:
    """Return a result as `rowOf` in api.js takes it. Without keys, 10,000 of them travel in half the time."""
    patch = Patch.of(result) if result.tilt_deg and result.box else None
    return (*_SHOWN(result), patch and (round(patch.width), round(patch.height), result.tilt_deg))


def shown_entry(entry: Entry, sheet: int) -> Shown:
    """Return a row under review. Most have had nothing decided about them, and need not say so."""
    if not (entry.value or entry.is_deleted or entry.objections or entry.overruled):
        return (*shown(entry.read), sheet)
    return (*shown(entry.read), sheet, entry.state, entry.value and entry.value.text, entry.objections, entry.overruled)


def preview(page: Image.Image, page_count: int = 1, side_px: int = 1600) -> Response:
    """Return a reduced page, with the size in which its boxes are measured."""
    headers = {"Page-Width": str(page.width), "Page-Height": str(page.height), "Page-Count": str(page_count)}
    return Response(as_jpeg(brightened(shrunk(page, side_px))), mimetype="image/jpeg", headers=headers)


def sent(key: str, kind: type[Value], default: Value | None = None) -> Value:
    """Return a value from the request's JSON object."""
    body = request.get_json()
    value: Any = body.get(key, default) if isinstance(body, dict) else None
    if kind is float and type(value) in (int, float):
        value = float(value) if abs(value) < 1e6 else None
    if type(value) is not kind:
        abort(400, f"the request needs {key}, of the type {kind.__name__}")
    return value


def uploaded(name: str) -> tuple[Image.Image, int]:
    """Return the chosen page of an uploaded file, and how many pages the file has."""
    with Document(request.files[name].read()) as document:
        return Image.fromarray(document.page(request.form.get(f"{name}_page", 1, type=int))), len(document)
