"""Draws results over the page that they were read from."""

import logging
import os
import re
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from inkdigit.core.errors import UsageError
from inkdigit.core.files import fitted_name, replacing
from inkdigit.core.folders import DRAWN_ENDINGS, OVERLAY_ENDING, STAGE_ENDING
from inkdigit.core.images import Grey
from inkdigit.reading.results import Result
from inkdigit.reading.writers import marked, printable

_MIN_SIDE_PX, _MAX_SIDE_PX = 480, 2000
_MARGIN_PX = 32  # room for the label of a box at the top
# Blue against orange, which people who confuse red and green can tell apart.
_COLOURS = {"ok": "#0A6EBD", "unsure": "#D95F02", "blank": "#777777", "word": "#777777", "failed": "#B00020"}


def draw_overlay(grey: Grey, results: list[Result]) -> Image.Image:
    """Return the page at a size fit for a screen, with each result's box and reading."""
    from PIL import ImageDraw, ImageFont  # slow to load, and most batches draw nothing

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


class Drawings(NamedTuple):
    """Where the overlays and the stages of pages are saved. Each folder mirrors the one of the pictures, `root`."""

    overlay: Path | None
    stages: Path | None
    root: str

    @classmethod
    def of(cls, files: list[str], overlay: Path | None, stages: Path | None) -> Self:
        """Check that the folders can take the drawings of `files`, whose paths are absolute."""
        for folder in filter(None, (overlay, stages)):
            existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
            if not (existing.is_dir() and os.access(existing, os.W_OK)):
                raise UsageError(f"{folder} is not a folder that can be written to")
            for file in files:
                if file.endswith(DRAWN_ENDINGS) and Path(file).resolve().is_relative_to(folder.resolve()):
                    raise UsageError(f"pictures saved in {folder} could overwrite {file}; choose another folder")
        return cls(overlay and overlay.absolute(), stages and stages.absolute(), _common_folder(files))

    def save(self, reader: Any, file: str, grey: Grey, results: list[Result]) -> None:
        """Save the drawings of one page. Their names keep the file's suffix, since 1.jpg and 1.png may both be read."""
        name, page = _below(self.root, file), f".page{results[0].page}" if results[0].page > 1 else ""
        try:
            if self.overlay:
                _save(draw_overlay(grey, results), self.overlay / name, f"{page}{OVERLAY_ENDING}")
            if self.stages:
                for number, (stage, picture) in enumerate(reader.stages(grey).items(), 1):
                    _save(picture, self.stages / name, f"{page}.{number}-{stage}{STAGE_ENDING}")
        except (OSError, ValueError) as error:  # The readings matter more than a picture of them.
            logging.getLogger("inkdigit").warning(printable(f"inkdigit: no drawing of {file} was saved: {error}"))


def _common_folder(files: list[str], paths: Any = os.path) -> str:
    """Return the deepest folder that holds every file, or "" if they lie on several drives."""
    try:
        return str(paths.commonpath({paths.dirname(paths.normpath(file)) for file in files}))
    except ValueError:
        return ""


def _below(root: str, file: str, paths: Any = os.path) -> str:
    """Return the path of `file` from `root`. Without a root, its drive becomes the first folder."""
    if root:
        return str(paths.relpath(file, root))
    drive, rest = paths.splitdrive(paths.normpath(file))
    return str(re.sub(r"[:?\\/]+", "_", drive).strip("_.") + rest)


def _save(picture: Image.Image, path: Path, ending: str) -> None:
    with replacing(path.with_name(fitted_name(path.name, ending))) as scratch:
        picture.save(scratch, compress_level=1)
