"""Reads the named fields of a form."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from inkdigit.core.errors import UsageError
from inkdigit.core.images import Grey, PictureError, Source, load_page
from inkdigit.forms.alignment import Aligner, Placement, WrongPageError
from inkdigit.forms.checks import with_value
from inkdigit.forms.doubts import doubted
from inkdigit.forms.ink import Points, corners_of, matrix_between
from inkdigit.forms.piles import PileReport, check_pile, forms_by_name
from inkdigit.forms.sums import check_sums
from inkdigit.forms.template import Field, Template, load_template, template_from
from inkdigit.reading.batches import read_sources
from inkdigit.reading.reader import Reader
from inkdigit.reading.recognition.judge import judge
from inkdigit.reading.results import Box, Result

# How far a box may hang over the picture's edge, as a share of its shorter side, before a digit could be lost.
_OVERHANG = 0.15


TemplateSource = Template | Path | str | Mapping[str, Any]


class FormReader:
    """Reads pages of a form. Every page gives a row for every field. It may be shared by threads, or sent to a process.

    A template is a file, a dict with the keys of one, or a `Template`. Given several, each page goes to its own form.

        form = FormReader("form.toml")
        {result.field: result.text for result in form.read("sheet.jpg")}
    """

    def __init__(self, template: TemplateSource | Sequence[TemplateSource], reader: Reader | None = None) -> None:
        """`reader` brings the model and `max_error`; the rules are the template's."""
        given = [template] if isinstance(template, Template | Path | str | Mapping) else template
        self.templates = tuple(map(_opened, given))
        if not self.templates:
            raise UsageError("a form reader needs a template")
        if len(named := forms_by_name(self.templates)) < len(self.templates):
            raise UsageError("two templates have one name, which results could not tell apart; rename one's file")
        self.template = self.templates[0]
        self._forms = [Form(one, name, reader or Reader()) for name, one in named.items()]

    def read(self, source: Source, report: PileReport | None = None) -> list[Result]:
        """Read every page of a picture, PDF or folder, as one pile. `report` gains what is amiss in it as a whole."""
        return list(self.read_many([source], report))

    def read_many(self, sources: Iterable[Source], report: PileReport | None = None) -> Iterator[Result]:
        """Read pictures, PDFs and folders as one pile, on every core, yielding results in order."""
        return self.finish(read_sources(sources, self.read_page), report)

    def read_page(self, grey: Grey) -> list[Result]:
        """Read one decoded page, without the checks of a pile. If it is not this form, every field is `failed`."""
        sheets, refusals = [], []
        for form in self._forms:
            try:
                sheets.append((form, form.locate(grey)))
            except WrongPageError as error:
                refusals.append(str(error))
        if not sheets:
            reason = refusals[0] if len(refusals) == 1 else "the page is none of these forms"
            return list(self.with_every_field([Result(status="failed", reason=reason)]))
        form, sheet = max(sheets, key=lambda pair: pair[1].is_sure)
        return form.read(grey, sheet)

    def finish(self, results: Iterable[Result], report: PileReport | None = None) -> Iterator[Result]:
        """Complete the results of `read_page` for a whole pile: see `with_every_field` and `check_pile`."""
        return check_pile(self.templates, self.with_every_field(results), report)

    def with_every_field(self, results: Iterable[Result]) -> Iterator[Result]:
        """Repeat the one row of a page that failed as a whole for each field, if there is only one form."""
        for result in results:
            is_whole = not result.field and len(self.templates) == 1
            yield from (_named(result, field) for field in self.template.fields) if is_whole else [result]


def _opened(template: TemplateSource) -> Template:
    if isinstance(template, Template):
        return template
    return template_from(template) if isinstance(template, Mapping) else load_template(template)


class Form:
    """One template, ready to read its pages."""

    def __init__(self, template: Template, name: str, reader: Reader) -> None:
        self.template, self._name, self._reader = template, name, reader
        self.locate = Aligner(_reference_of(template), [field.box for field in template.fields]).locate

    def read(self, grey: Grey, placement: Placement) -> list[Result]:
        """Return a result for each field."""
        results = {
            field.name: _named(self._read_field(grey, field, corners), field)
            for field, corners in zip(self.template.fields, placement.corners, strict=True)
        }
        if not placement.is_sure:
            reason = "much of the page's print differs from the reference"
            results = {name: doubted(result, reason) for name, result in results.items()}
        rules = self.template.rules
        checked = check_sums(results, self.template.sums, rules, self._reader.max_error)
        return [replace(with_value(result, rules[name]), form=self._name) for name, result in checked.items()]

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
