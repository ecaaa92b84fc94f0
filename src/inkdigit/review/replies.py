"""Results and pages in the form that the browser's scripts take."""

from typing import Any

from flask import Response
from PIL import Image

from inkdigit.reading.results import Result
from inkdigit.review.pictures import as_jpeg, shrunk

Plain = dict[str, Any]


def shown(result: Result) -> Plain:
    """Return a result's fields. Unlike `to_dict` this copies nothing, which counts with 10,000 of them."""
    return vars(result)


def preview(page: Image.Image, page_count: int = 1, side_px: int = 1600) -> Response:
    """Return a reduced page, with the size in which its boxes are measured."""
    headers = {"Page-Width": page.width, "Page-Height": page.height, "Page-Count": page_count}
    return Response(as_jpeg(shrunk(page, side_px)), mimetype="image/jpeg", headers=headers)
