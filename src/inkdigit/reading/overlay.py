"""Draws results over the page that they were read from."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from inkdigit.core.files import replacing
from inkdigit.core.images import Grey
from inkdigit.reading.results import Result
from inkdigit.reading.writers import marked

ENDINGS = (".overlay.png", ".stage.png")
_MIN_SIDE_PX, _MAX_SIDE_PX = 480, 2000
_MARGIN_PX = 32  # room for the label of a box at the top
# Blue against orange, which people who confuse red and green can tell apart.
_COLOURS = {"ok": "#0A6EBD", "unsure": "#D95F02", "blank": "#777777", "word": "#777777", "failed": "#B00020"}


def draw_overlay(grey: Grey, results: list[Result]) -> Image.Image:
    """Return the page at a size fit for a screen, with each result's box and reading."""
    height, width = grey.shape
    scale = float(np.clip(max(height, width), _MIN_SIDE_PX, _MAX_SIDE_PX)) / max(height, width)
    page = Image.fromarray(grey).resize((max(round(width * scale), 1), max(round(height * scale), 1)), reducing_gap=2)
    canvas = Image.new("RGB", (page.width + 2 * _MARGIN_PX, page.height + 2 * _MARGIN_PX), "white")
    canvas.paste(page, (_MARGIN_PX, _MARGIN_PX))
    draw = ImageDraw.Draw(canvas)
    boxed = [(result, result.box) for result in results if result.box]
    typical_px = float(np.median([min(box.width, box.height) for _, box in boxed])) * scale if boxed else _MARGIN_PX
    font = ImageFont.load_default(int(np.clip(0.45 * typical_px, 13, 26)))
    for result, box in boxed:
        left, top = _MARGIN_PX + box.x * scale, _MARGIN_PX + box.y * scale
        colour = _COLOURS[result.status]
        right = left + box.width * scale
        draw.rectangle((left, top, right, top + box.height * scale), outline=colour, width=2)
        if result.status not in ("blank", "word"):
            # Above a table's cell, a label would seem to belong to the row before.
            place, anchor = ((right - 4, top + 4), "rt") if result.table else ((left + 3, top - 2), "ls")
            x0, y0, x1, y1 = draw.textbbox(place, marked(result), font, anchor=anchor)
            draw.rectangle((x0 - 3, y0 - 3, x1 + 3, y1 + 3), fill=colour)
            draw.text(place, marked(result), "white", font, anchor=anchor)
    if not boxed:
        draw.text((4, 4), results[0].reason or marked(results[0]), _COLOURS[results[0].status], font)
    return canvas


def save_overlay(grey: Grey, results: list[Result], folder: Path, name: str) -> None:
    """Save the overlay of one page of the file `name`."""
    _save(draw_overlay(grey, results), folder, name, results[0].page, ENDINGS[0])


def save_stages(stages: dict[str, Image.Image], folder: Path, name: str, page: int) -> None:
    """Save what each stage of the reader saw on one page, numbered in their order."""
    for number, (stage, picture) in enumerate(stages.items(), 1):
        _save(picture, folder, name, page, f".{number}-{stage}{ENDINGS[1]}")


def _save(picture: Image.Image, folder: Path, name: str, page: int, ending: str) -> None:
    """The file's own suffix stays in the name, since 1.jpg and 1.png may both be read."""
    with replacing(folder / f"{name}{f'.page{page}' if page > 1 else ''}{ending}") as scratch:
        picture.save(scratch, compress_level=1)
