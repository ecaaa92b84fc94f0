"""One template, ready for its pages: it lays each on the reference, and tells the handwriting from the print."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from inkdigit.core.errors import UsageError
from inkdigit.core.images import Grey, PictureError, load_page
from inkdigit.forms.alignment import Aligner, Placement
from inkdigit.forms.handwriting import Separation, disc, separate
from inkdigit.forms.ink import Picture, Points, are_alike, corners_of, filled, moved, resized
from inkdigit.forms.registration import darkness_of, register
from inkdigit.forms.strokes import Place
from inkdigit.forms.template import Template
from inkdigit.forms.wording import other_wording, wording_of

# How far a box may hang over a picture's edge, as a share of its shorter side, before a digit could be lost.
OVERHANG = 0.15
# Pages are compared at the area of a square with such a side: the least, the usual most, and the most for small boxes.
_SIDES_PX = (900, 1400, 2400)
_LEAST_FIELD_PX = 48
_RIM = 0.12  # of a box's shorter side; its frame may lie there
_LEAST_MARK_PX = 20
_MARKS_COMPARED = 12


class Sheet(NamedTuple):
    """A page, laid on its form."""

    ink: Separation
    places: Picture  # where each pixel of the form lies on the page
    size: tuple[int, int]  # the page's width and height
    is_backed: list[bool]  # for each field, whether the print around it was found
    doubt: str  # that this is the form at all
    wording: Picture  # a mask of the print that is not lines
    may_be_print: list[bool]  # for each field, whether what it holds is on the reference too

    @property
    def mismatch(self) -> tuple[bool, float]:
        """A key that is least for the form that the page fits best."""
        expected, darkness = self.ink.expected[::2, ::2], self.ink.darkness[::2, ::2]
        shared = float(np.sum(expected * darkness) / (np.linalg.norm(expected) * np.linalg.norm(darkness) + 1e-9))
        return bool(self.doubt), -shared

    def on_page(self, points: Points) -> Points:
        """Return where points of the form lie on the page."""
        inside = points.clip(0, np.array(self.places.shape[1::-1]) - 1).round().astype(int)
        found: Points = self.places[inside[:, 1], inside[:, 0]]
        return found


class Form:
    """Holds what is known of one template's reference. `lay` may be called from several threads at once."""

    def __init__(self, template: Template) -> None:
        self.template = template
        self._reference = _reference_of(template)
        self._aligner = Aligner(self._reference, [field.box for field in template.fields])
        side_px = self._reference.size**0.5
        wanted_px = side_px * _LEAST_FIELD_PX / np.median([field.box.height for field in template.fields])
        usual_px = float(np.clip(side_px, *_SIDES_PX[:2]))
        scale = min(max(usual_px, wanted_px), _SIDES_PX[2]) / side_px
        scaled, to_form = resized(self._reference, 1 if abs(scale - 1) < 0.03 else scale)
        self._to_reference = np.linalg.inv(to_form)
        self.places = [Place.of(moved(to_form, field.outline)) for field in template.fields]
        self._blank = darkness_of(scaled)
        self._wording = wording_of(self._blank) & (filled(moved(to_form, self._aligner.sheet), scaled.shape) > 0)
        self._marks = [self._marks_in(place) for place in self.places]
        # If the reference is a filled sheet, only the lines in its fields are print.
        in_fields = np.zeros(scaled.shape, np.uint8)
        for place in self.places:
            cv2.fillConvexPoly(in_fields, place.outline.round().astype(np.int32), 1)
        self._in_fields = in_fields > 0
        self._wiped = self._blank * (cv2.dilate(in_fields & self._wording, disc(5)) == 0)
        # Wording is compared at the usual size. Enlarged for small boxes, every blur would seem another letter.
        usual, self._to_usual = resized(self._reference, usual_px / side_px)
        self._fixed_wording = wording_of(darkness_of(usual))
        self._fixed_wording &= filled(moved(self._to_usual, self._aligner.sheet), usual.shape) > 0
        varying = np.zeros(usual.shape, np.uint8)
        for outline in (*(field.outline for field in template.fields), *(corners_of(*box) for box in template.ignore)):
            cv2.fillConvexPoly(varying, moved(self._to_usual, outline).round().astype(np.int32), 1)
        self._fixed_wording &= varying == 0

    def lay(self, grey: Grey) -> Sheet:
        """Return the page laid on the form, or raise `WrongPageError`."""
        placement = self._aligner.locate(grey)
        page = register(
            grey,
            lambda points: placement.warp.to_page(moved(self._to_reference, points)),
            self._blank.shape,
            self._blank,
        )
        ink = separate(page, self._blank)
        is_blank, may_be_print = self.template.reference_is_blank, [False] * len(self.places)
        if is_blank is None:
            is_blank, may_be_print = self._seems_blank(ink, is_reference=np.array_equal(grey, self._reference))
        if not is_blank:
            ink = separate(page, self._wiped)
        is_backed = [corners is not None for corners in placement.corners]
        wording = self._wording if is_blank else self._wording & ~self._in_fields
        doubt = self._doubt(placement, ink, is_blank=is_blank)
        return Sheet(ink, page.places, (grey.shape[1], grey.shape[0]), is_backed, doubt, wording, may_be_print)

    def _marks_in(self, place: Place) -> tuple[Picture, Picture]:
        """Return the rows and columns of the reference's ink inside a field, other than lines and specks."""
        rim = _RIM * min(place.width, place.height)
        inner = moved(place.to_form, corners_of(rim, rim, place.width - 2 * rim, place.height - 2 * rim))
        left, top = inner.min(axis=0).astype(int).clip(0)
        right, bottom = inner.max(axis=0).astype(int) + 1
        window = self._wording[top:bottom, left:right]
        rows, columns = np.nonzero(window * filled(inner - (left, top), window.shape) if window.size else window)
        kept = slice(None if len(rows) >= _LEAST_MARK_PX else 0)
        return rows[kept] + top, columns[kept] + left

    @cached_property
    def _has_repeated_marks(self) -> bool:
        """Whether most of the marks in the reference's fields are exact copies of another, as "/20" in each box is."""
        patches = [
            self._blank[max(rows.min() - 3, 0) : rows.max() + 4, max(columns.min() - 3, 0) : columns.max() + 4]
            for rows, columns in self._marks
            if len(rows)
        ][:_MARKS_COMPARED]
        is_copy = [any(are_alike(one, other, 0.95) for other in patches if other is not one) for one in patches]
        return sum(is_copy) > len(is_copy) / 2

    def _seems_blank(self, ink: Separation, *, is_reference: bool) -> tuple[bool, list[bool]]:
        """Decide whether the marks in the reference's fields are print, by whether this page has them too."""
        darkest = cv2.dilate(ink.darkness, disc(3))
        has_marks = [len(marks[0]) > 0 for marks in self._marks]
        shared = [
            np.mean(darkest[marks] > 0.4 * ink.expected[marks]) > 0.9 for marks in self._marks if len(marks[0]) > 0
        ]
        if not shared or np.mean(shared) < 0.8:
            return not shared, [False] * len(has_marks)
        if self._has_repeated_marks or is_reference:
            return self._has_repeated_marks, [False] * len(has_marks)
        # Without writing of its own, the page may be an empty sheet, or another scan of a filled reference.
        rows, columns = np.nonzero(ink.handwriting)
        pixels = np.c_[columns, rows]
        if len(pixels) and any(place.holds(place.local(pixels)).sum() > 3 * _LEAST_MARK_PX for place in self.places):
            return True, [False] * len(has_marks)
        return False, has_marks

    def _doubt(self, placement: Placement, ink: Separation, *, is_blank: bool) -> str:
        size = self._fixed_wording.shape[::-1]
        darkness, expected = (
            cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (ink.darkness, ink.expected)
        )
        if is_blank and (
            place := other_wording(ink._replace(darkness=darkness, expected=expected), self._fixed_wording)
        ):
            x, y = moved(np.linalg.inv(self._to_usual), np.array([place]))[0].round().astype(int)
            return f"this may be another form: its print differs from the reference's near [{x}, {y}]"
        return "" if placement.is_sure else "much of the page's print differs from the reference"


def _reference_of(template: Template) -> Grey:
    try:
        reference = load_page(template.reference, template.reference_page)
    except PictureError as error:
        raise UsageError(f"the template's reference, {error}") from error
    height, width = reference.shape
    for field in template.fields:
        x, y, box_width, box_height = field.box
        if max(x + box_width - width, y + box_height - height) > OVERHANG * min(box_width, box_height):
            raise UsageError(
                f"the box of {field.name!r} leaves the reference, which is {width} x {height} pixels;"
                " a box is [x, y, width, height]"
            )
    return reference
