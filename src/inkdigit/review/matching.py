"""Finds the row that a stored correction is about, even after the results were written again.

A correction belongs to a place on a picture. Rows may since have been reordered, boxes redrawn by another model, and
files renamed or replaced. Where the match is not certain, the row is put to the user again and nothing is applied.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from inkdigit.reading.results import Box, Result
from inkdigit.review.files import PictureFiles
from inkdigit.review.store import Correction

# As a share of the writing's height. An edge that moves less cannot have taken in or dropped a character.
_EDGE_TOLERANCE = 0.15


class Match(NamedTuple):
    """The rows that a correction bears on. If it `is_certain` there is one, and the correction applies to it."""

    positions: list[int]
    is_certain: bool


class Matcher:
    """Matches corrections against one edition of the results."""

    def __init__(self, results: Sequence[Result], edition: str, files: PictureFiles) -> None:
        self._results = results
        self._edition = edition
        self._files = files

    def match(self, correction: Correction) -> Match:
        """Return the rows that `correction` bears on, which may be none."""
        then, now = correction.picture, self._files.fingerprint(correction.file, correction.picture)
        can_compare = bool(then.sha256 and now.sha256)
        is_same_picture = can_compare and then.sha256 == now.sha256
        if correction.edition == self._edition and (is_same_picture or not can_compare):
            return Match([correction.position], is_certain=True)
        if is_same_picture and (correction.file, correction.page) in self._pages:
            return self._by_place(correction, correction.file)
        if (new_name := self._files.name_with(then)) is not None:
            return self._by_place(correction, new_name)
        # The picture is missing, or its file has changed: perhaps only its tags, perhaps for another sheet.
        position = self._places.get((correction.file, correction.page, correction.field, correction.box))
        is_alike = position is not None and self._results[position].text == correction.read_text
        return Match([position] if position is not None and is_alike else [], is_certain=False)

    def _by_place(self, correction: Correction, file: str) -> Match:
        field, box = correction.field, correction.box
        if (position := self._places.get((file, correction.page, field, box))) is not None:
            return Match([position], is_certain=True)
        on_page = [(position, self._results[position]) for position in self._pages.get((file, correction.page), ())]
        close = [position for position, result in on_page if box and result.box and _is_close(box, result.box)]
        if len(close) == 1:
            return Match(close, is_certain=True)
        related = [
            position
            for position, result in on_page
            if (field and field == result.field) or (box and result.box and _overlaps(box, result.box))
        ]
        return Match(related, is_certain=False)

    @cached_property
    def _pages(self) -> dict[tuple[str, int], list[int]]:
        pages: dict[tuple[str, int], list[int]] = {}
        for position, result in enumerate(self._results):
            pages.setdefault((result.file, result.page), []).append(position)
        return pages

    @cached_property
    def _places(self) -> dict[tuple[str, int, str, Box | None], int]:
        return {(row.file, row.page, row.field, row.box): position for position, row in enumerate(self._results)}


def _edges(box: Box) -> tuple[int, int, int, int]:
    return box.x, box.y, box.x + box.width, box.y + box.height


def _is_close(one: Box, other: Box) -> bool:
    tolerance_px = _EDGE_TOLERANCE * min(one.width, one.height, other.width, other.height)
    return all(abs(a - b) <= tolerance_px for a, b in zip(_edges(one), _edges(other), strict=True))


def _overlaps(one: Box, other: Box) -> bool:
    """Return whether a third of the smaller box lies in the other: neighbours' margins often touch."""
    lefts, tops, rights, bottoms = zip(_edges(one), _edges(other), strict=True)
    shared = max(min(rights) - max(lefts), 0) * max(min(bottoms) - max(tops), 0)
    return 3 * shared > min(one.width * one.height, other.width * other.height)
