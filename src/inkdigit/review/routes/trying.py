"""The requests that try the reader on an uploaded picture, which is not kept."""

from dataclasses import replace

import numpy as np
from flask import Blueprint, Response
from PIL import ImageOps

from inkdigit.reading.results import Box
from inkdigit.review.routes.replies import ZOOMABLE_SIDE_PX, Shown, preview, shown, uploaded
from inkdigit.review.workspace import Workspace

_MARGIN = 0.25  # around the ink of the pad, as a share of its height


class TryingRoutes:
    """The model loads on first use, for a quick start."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def blueprint(self) -> Blueprint:
        """Return the routes."""
        routes = Blueprint("trying", __name__)
        routes.post("/preview")(self.upload_preview)
        routes.post("/read")(self.read)
        routes.post("/read-pad")(self.read_pad)
        return routes

    def upload_preview(self) -> Response:
        """Return a page as the reader sees it. Browsers cannot show TIFF, HEIC or PDF themselves."""
        return preview(*uploaded("picture"), side_px=ZOOMABLE_SIDE_PX)

    def read(self) -> list[Shown]:
        """Return the numbers on a page."""
        return [shown(result) for result in self._workspace.reader().read_page(np.asarray(uploaded("picture")[0]))]

    def read_pad(self) -> list[Shown]:
        """Read all the ink on the pad as one number, however large or small it was written."""
        from inkdigit.reading.recognition.judge import judge

        pad, reader = uploaded("picture")[0], self._workspace.reader()
        if (ink := ImageOps.invert(pad).getbbox()) is None:
            return []
        margin = round(_MARGIN * (ink[3] - ink[1]))
        box = Box(ink[0], ink[1], ink[2] - ink[0], ink[3] - ink[1])
        field = ImageOps.expand(pad.crop(ink), margin, fill=255)
        return [shown(replace(judge(reader.examine(np.asarray(field)), None, reader.max_error), box=box))]
