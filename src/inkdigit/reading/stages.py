"""Pictures of what each stage of the pipeline saw, to find out where a page went wrong."""

from collections.abc import Iterable

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from inkdigit.core.images import Grey
from inkdigit.reading.detection.detector import Findings
from inkdigit.reading.detection.maps import Map
from inkdigit.reading.detection.regions import Region
from inkdigit.reading.overlay import draw_overlay
from inkdigit.reading.pipeline import Pipeline

_LONGEST_SIDE_PX = 1800
_TINTS = {Map.CORE: (255, 200, 0), Map.ACROSS: (0, 150, 255), Map.DOWN: (0, 190, 120)}
_NUMBER, _PRINT, _OTHER, _CELL = "#0A6EBD", "#008B8B", "#B03AAE", "#999999"


def pictures_of_stages(pipeline: Pipeline, grey: Grey) -> dict[str, Image.Image]:
    """Return a picture of each stage for a page. All but the last show the page upright."""
    findings = pipeline.detect(grey)
    spots = pipeline.arrange(findings)
    readings = pipeline.recognise(findings, spots)
    view = findings.view
    scale = min(_LONGEST_SIDE_PX / max(view.width, view.height), 3.0)
    page = Image.fromarray(view.cut(view.whole, scale)).convert("RGB")
    cells = [(spot.cell.region, _CELL, "") for spot in spots if spot.cell]
    placed = [
        (spot.writing, _colour(spot.writing), "{}.{}.{}".format(*spot.cell) if spot.cell else "")
        for spot in spots
        if spot.writing
    ]
    read = [(spot.crop, _NUMBER, f"{seen.text} {seen.chance(seen.text):.2f}") for spot, seen, *_ in readings if seen]
    return {
        "detect": _outlined(_tinted(page, findings), scale, ((one, _colour(one), "") for one in findings.regions)),
        "arrange": _outlined(page, scale, cells + placed),
        "recognise": _outlined(page, scale, read),
        "judge": draw_overlay(grey, pipeline.judge(findings, readings)),
    }


def _colour(region: Region) -> str:
    return _OTHER if region.number < 0.5 else _PRINT if region.printed > 0.5 else _NUMBER


def _tinted(page: Image.Image, findings: Findings) -> Image.Image:
    pixels = np.asarray(page, np.float32)
    for which, tint in _TINTS.items():
        pixels = pixels + 0.5 * cv2.resize(findings.maps[which], page.size)[..., None] * (tint - pixels)
    return Image.fromarray(pixels.astype(np.uint8))


def _outlined(page: Image.Image, scale: float, shapes: Iterable[tuple[Region, str, str]]) -> Image.Image:
    picture, font = page.copy(), ImageFont.load_default(13)
    draw = ImageDraw.Draw(picture)
    for region, colour, label in shapes:
        corners = [(scale * corner.real, scale * corner.imag) for corner in region.corners]
        draw.polygon(corners, outline=colour, width=1 if colour == _CELL else 2)
        draw.text(corners[0], label, "#B00020", font, anchor="lm", stroke_width=2, stroke_fill="white")
    return picture
