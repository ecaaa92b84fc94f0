"""Reads the named fields of a form."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from inkdigit.core.errors import UsageError
from inkdigit.core.images import Grey, PictureError, Source, load_page
from inkdigit.forms.alignment import Aligner, WrongPageError
from inkdigit.forms.ink import Points, corners_of, matrix_between
from inkdigit.forms.sums import check_sums
from inkdigit.forms.template import Field, Template, load_template
from inkdigit.reading.batches import read_sources
from inkdigit.reading.reader import Reader
from inkdigit.reading.recognition.judge import judge
from inkdigit.reading.results import Box, Result

# How far a box may hang over the picture's edge, as a share of its shorter side, before a digit could be lost.
_OVERHANG = 0.15


class FormReader:
    """Reads pages of one form. Every page gives a row for every field. Thread-safe.

    form = FormReader("form.toml")
    {result.field: result.text for result in form.read("sheet.jpg")}
    """

    def __init__(self, template: Template | Path | str, reader: Reader | None = None) -> None:
        """`reader` brings the model and `max_error`; the rules are the template's."""
        self.template = template if isinstance(template, Template) else load_template(template)
        self._reader = reader or Reader()
        self._aligner = Aligner(_reference_of(self.template), [field.box for field in self.template.fields])
        self._rules = {field.name: field.rules for field in self.template.fields}

    def read(self, source: Source) -> list[Result]:
        """Read every page of a picture, PDF or folder."""
        return list(self.read_many([source]))

    def read_many(self, sources: Iterable[Source]) -> Iterator[Result]:
        """Read pictures, PDFs and folders on every core, yielding results in order."""
        return self.with_every_field(read_sources(sources, self.read_page))

    def read_page(self, grey: Grey) -> list[Result]:
        """Read one decoded page. If it is not this form, every field is `failed`."""
        try:
            placement = self._aligner.locate(grey)
        except WrongPageError as error:
            return list(self.with_every_field([Result(status="failed", reason=str(error))]))
        results = {
            field.name: _named(self._read_field(grey, field, corners), field)
            for field, corners in zip(self.template.fields, placement.corners, strict=True)
        }
        if not placement.is_sure:
            results = {name: _doubted(result) for name, result in results.items()}
        return list(check_sums(results, self.template.sums, self._rules).values())

    def with_every_field(self, results: Iterable[Result]) -> Iterator[Result]:
        """Repeat the one row of a page that failed as a whole for each field."""
        for result in results:
            yield from [result] if result.field else (_named(result, field) for field in self.template.fields)

    def _read_field(self, grey: Grey, field: Field, corners: Points | None) -> Result:
        if corners is None:
            return Result(status="failed", reason="the print around this field is hidden, or is not the reference's")
        # The box keeps its shape, and about as many pixels as the page has for it.
        scale = (cv2.contourArea(corners.astype(np.float32)) / (field.box.width * field.box.height)) ** 0.5
        size = max(round(field.box.width * scale), 1), max(round(field.box.height * scale), 1)
        page_size = np.array(grey.shape[::-1])
        low, high = corners.min(axis=0) + 0.5, corners.max(axis=0) + 0.5
        if max(-low.min(), (high - page_size).max()) > _OVERHANG * min(size):
            return Result(status="failed", reason="this field is not wholly in the picture")
        left, top = np.maximum(np.floor(low), 0).astype(int).tolist()
        right, bottom = np.minimum(np.ceil(high), page_size).astype(int).tolist()
        crop = cv2.warpPerspective(
            grey[top:bottom, left:right],
            matrix_between(corners - (left, top), corners_of(0, 0, *size)),
            size,
            flags=cv2.INTER_CUBIC,
            borderMode=cv2.BORDER_REPLICATE,
        )
        result = judge(self._reader.examine(np.asarray(crop, np.uint8)), field.rules, self._reader.max_error)
        rightwards = corners[1] - corners[0]
        turn_deg = -90 * round(np.arctan2(rightwards[1], rightwards[0]) / (np.pi / 2)) % 360
        return replace(result, box=Box(left, top, right - left, bottom - top), turn_deg=turn_deg)


def _doubted(result: Result) -> Result:
    if result.status == "failed":
        return result
    reason = " | ".join(filter(None, ("much of the page's print differs from the reference", result.reason)))
    return replace(result, status="unsure", reason=reason)


def _named(result: Result, field: Field) -> Result:
    return replace(result, field=field.name, table=field.table, row=field.row, column=field.column)


def _reference_of(template: Template) -> Grey:
    try:
        reference = load_page(template.reference, template.reference_page)
    except PictureError as error:
        raise UsageError(f"the template's reference, {error}") from error
    height, width = reference.shape
    for field in template.fields:
        x, y, box_width, box_height = field.box
        if max(x + box_width - width, y + box_height - height) > _OVERHANG * min(box_width, box_height):
            raise UsageError(
                f"the box of {field.name!r} leaves the reference, which is {width} x {height} pixels;"
                " a box is [x, y, width, height]"
            )
    return reference
