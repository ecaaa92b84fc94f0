"""Reads the fields of one page that has been laid on its form."""

from dataclasses import replace

import numpy as np

from inkdigit.forms.checks import with_value
from inkdigit.forms.crops import (
    Crop,
    as_field,
    best_view,
    cut,
    is_numeric,
    is_stroke,
    number_among_lines,
    number_among_words,
    without_letters,
)
from inkdigit.forms.doubts import doubted
from inkdigit.forms.fields import Field
from inkdigit.forms.fingerprints import fingerprint_of
from inkdigit.forms.form import OVERHANG, Form, Sheet
from inkdigit.forms.handwriting import FAINTEST_INK
from inkdigit.forms.ink import Points, corners_of, moved
from inkdigit.forms.strokes import BESIDE, Place, Writing, assign, bounds_of, strokes_of
from inkdigit.forms.sums import check_sums
from inkdigit.reading.reader import Reader
from inkdigit.reading.recognition.judge import judge
from inkdigit.reading.results import Box, Result

# The chance given to an empty field in which neither the comparison with the blank nor the recogniser finds writing.
_SURELY_EMPTY = 0.999
_SURELY_A_STROKE = 0.99
_LETTERS_JOIN = "it is not clear where the letters end"


def read_sheet(form: Form, sheet: Sheet, reader: Reader) -> list[Result]:
    """Return a result for each field of the form, checked against its rules and sums."""
    template, results = form.template, {}
    writings = assign(strokes_of(sheet.ink.handwriting), form.places, sheet.wording)
    for number, (field, place, writing) in enumerate(zip(template.fields, form.places, writings, strict=True)):
        if not sheet.is_backed[number]:
            result = Result(status="failed", reason="the print around this field is hidden, or is not the reference's")
        elif not _is_in_picture(sheet, place):
            result = Result(status="failed", reason="this field is not wholly in the picture")
        else:
            result = _read_field(sheet, field, place, writing, reader)
        if result.text and sheet.may_be_print[number]:
            result = doubted(result, "the reference has the same here; set reference_is_blank in the template")
        results[field.name] = named(doubted(result, sheet.doubt), field)
    checked = check_sums(results, template.sums, template.rules, reader.max_error)
    return [with_value(result, template.rules[name]) for name, result in checked.items()]


def named(result: Result, field: Field) -> Result:
    """Return `result` as that of a field."""
    return replace(result, field=field.name, table=field.table, row=field.row, column=field.column)


def _read_field(sheet: Sheet, field: Field, place: Place, writing: Writing, reader: Reader) -> Result:
    crop = shown = cut(sheet.ink, sheet.wording, place, writing)
    if not writing.strokes:
        result = _read_empty(crop, field, reader)
    elif writing.doubt != BESIDE and is_stroke(place, writing):
        result = Result(text="-", confidence=_SURELY_A_STROKE, status="unsure", reason="there is only a stroke")
        if field.stroke_is_blank and 1 - reader.max_error <= _SURELY_A_STROKE:
            result = Result(status="blank", confidence=_SURELY_A_STROKE)
    else:
        result, shown = _read_writing(crop, field, reader)
        result = doubted(result, writing.doubt)
    if result.text:
        fingerprint = fingerprint_of(crop.bare * crop.writing, crop.left, crop.top)
        result = replace(result, writing=result.writing or "handwritten", fingerprint=fingerprint)
    outline = moved(place.to_form, corners_of(shown.left, shown.top, *shown.writing.shape[::-1]))
    return _placed(result, sheet.on_page(outline), sheet.size)


def _read_empty(crop: Crop, field: Field, reader: Reader) -> Result:
    """Read a field in which no stroke was found. It may still hold pencil that is too faint for that."""
    if np.quantile(crop.bare, 0.99) > 0.6 * FAINTEST_INK:
        evidence = reader.examine(as_field(crop.bare))
        if is_numeric(evidence.text) and evidence.chance(evidence.text) > 0.5:
            return doubted(judge(evidence, field.rules, reader.max_error), "it is very faint")
    if reader.max_error < 1 - _SURELY_EMPTY - 1e-9:
        return judge(reader.examine(as_field(crop.bare)), field.rules, reader.max_error)
    return Result(status="blank", confidence=_SURELY_EMPTY)


def _read_writing(crop: Crop, field: Field, reader: Reader) -> tuple[Result, Crop]:
    """Return the result, and the part of the crop that it stands for."""
    evidence, rival = best_view(crop, reader.examine, field.rules)
    doubt = rival and f"it may be {rival}"
    is_clear = is_numeric(evidence.text) and evidence.chance(evidence.text) > 0.9
    if field.ignore_words and (found := number_among_words(crop, reader.examine)):
        part, _, is_apart = found
        if is_apart or not is_clear:
            evidence, rival = best_view(crop := part, reader.examine, field.rules)
            doubt = (rival and f"it may be {rival}") if is_apart else _LETTERS_JOIN
    elif not is_clear:
        line = number_among_lines(crop, reader.examine)
        if line and (line.chance(line.text) > 0.5 or not is_numeric(evidence.text)):
            evidence, doubt = line, "there is other writing above or below it"
    if not evidence.text and crop.writing.any(axis=1).mean() > 0.3:
        doubt = "it has ink that is not a number"
    result = judge(evidence, field.rules, reader.max_error)
    if field.ignore_words and is_numeric(digits := without_letters(evidence.text)) and digits != evidence.text:
        result, doubt = Result(text=digits, confidence=evidence.chance(evidence.text), status="unsure"), _LETTERS_JOIN
    return doubted(result, doubt), crop


def _is_in_picture(sheet: Sheet, place: Place) -> bool:
    corners = sheet.on_page(place.outline) + 0.5
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1)
    return bool(max(-corners.min(), (corners - sheet.size).max()) <= OVERHANG * sides.min())


def _placed(result: Result, corners: Points, size: tuple[int, int]) -> Result:
    left, top, right, bottom = bounds_of(corners).round().clip(0, size * 2).astype(int).tolist()
    across, down = corners[1] - corners[0] + corners[2] - corners[3]
    angle_deg = float(np.degrees(np.arctan2(down, across)))
    quarters = round(angle_deg / 90)
    box = Box(left, top, right - left, bottom - top)
    return replace(result, box=box, turn_deg=-90 * quarters % 360, tilt_deg=round(angle_deg - 90 * quarters, 1))
