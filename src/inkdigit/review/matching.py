"""Finds the row that a stored correction is about, even after the results were written again.

A correction belongs to a place on a page. Rows may since have been reordered, boxes redrawn by another model, files
renamed or replaced, and pages moved within a PDF. Where the match is not certain, the row is put to the user again and
nothing is applied.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, count, takewhile
from typing import NamedTuple

from inkdigit.reading.results import Box, Result
from inkdigit.review.files import PictureFiles
from inkdigit.review.geometry import edges, overlaps
from inkdigit.review.store import Correction

# As a share of the writing's height. An edge that moves less cannot have taken in or dropped a character.
_EDGE_TOLERANCE = 0.15
_MOST_LOOKALIKES = 5  # pages of other files that are decoded in search of one that has moved

Page = tuple[str, int]  # a file's name, and a page of it


class Match(NamedTuple):
    """The rows that a correction bears on. If it `is_certain` there is one, and the correction applies to it."""

    positions: list[int]
    is_certain: bool


NO_MATCH = Match([], is_certain=False)


class Matcher:
    """Matches corrections against one edition of the results."""

    def __init__(self, results: Sequence[Result], edition: str, files: PictureFiles) -> None:
        self._results = results
        self._edition = edition
        self._files = files
        self._moved_pages: dict[str, Page | None] = {}

    def match(self, correction: Correction) -> Match:
        """Return the rows that `correction` bears on. One about a whole sheet gets a row of that sheet."""
        then, now = correction.picture, self._files.fingerprint(correction.file, correction.picture)
        is_same_edition = correction.edition == self._edition
        is_same_picture = bool(now.sha256) and then.sha256 == now.sha256
        can_compare = now.sha256 and (then.sha256 or correction.page_sha256)
        if is_same_edition and (is_same_picture or not can_compare):
            return Match([correction.position], is_certain=True)
        if is_same_picture and (correction.file, correction.page) in self._pages:
            return self._on_page(correction, (correction.file, correction.page))
        new_name = self._files.name_with(then)
        if new_name is None and is_same_picture:  # it is not among these results, or not yet
            return NO_MATCH
        page = self._moved_page(correction) if new_name is None else (new_name, correction.page)
        if page is None:
            return self._by_reading(correction)
        if is_same_edition:  # the pictures have been rearranged, and not yet read again
            return Match([correction.position], is_certain=True)
        match = self._on_page(correction, page)
        if match.is_certain and page[1] != correction.page and self._files.is_newer_than_results(page[0]):
            # The rows under this page's new number may still be those of the page that had it before.
            is_alike = self._results[match.positions[0]].text == correction.read_text
            return match._replace(is_certain=is_alike)
        return match

    def _on_page(self, correction: Correction, page: Page) -> Match:
        positions = self._pages.get(page, [])
        if correction.kind in ("add", "heading"):
            return Match(positions[:1], is_certain=bool(positions))
        field, box = correction.field, correction.box
        if (position := self._places.get((page, field, box))) is not None:
            return Match([position], is_certain=True)
        on_page = [(position, self._results[position]) for position in positions]
        close = [position for position, result in on_page if box and result.box and _is_close(box, result.box)]
        if len(close) == 1:
            return Match(close, is_certain=True)
        related = [position for position, row in on_page if (field and field == row.field) or overlaps(box, row.box)]
        return Match(related, is_certain=False)

    def _by_reading(self, correction: Correction) -> Match:
        """The page is missing or has changed: perhaps it was only saved again, perhaps it is another sheet."""
        if correction.kind in ("add", "heading"):
            return NO_MATCH
        alike = [position for position in self._alike(correction) if self._results[position].file == correction.file]
        in_place = [position for position in alike if self._results[position].page == correction.page]
        return Match(in_place or (alike if len(alike) == 1 else []), is_certain=False)

    def _moved_page(self, correction: Correction) -> Page | None:
        """Look for a page with the same pixels, first where it is likeliest to be."""
        if (sought := correction.page_sha256) and sought not in self._moved_pages:
            alike = [(self._results[at].file, self._results[at].page) for at in self._alike(correction)]
            own = [page for page in self._pages if page[0] == correction.file]
            unread = ((correction.file, number) for number in count(len(own) + 1))
            later = takewhile(lambda page: self._files.page_hash(*page), unread)
            likeliest = chain(alike[:_MOST_LOOKALIKES], own, later)
            self._moved_pages[sought] = next((one for one in likeliest if self._files.page_hash(*one) == sought), None)
        return self._moved_pages.get(sought)

    def _alike(self, correction: Correction) -> list[int]:
        return self._readings.get((correction.field, correction.box, correction.read_text), [])

    @cached_property
    def _pages(self) -> dict[Page, list[int]]:
        pages: dict[Page, list[int]] = {}
        for position, result in enumerate(self._results):
            pages.setdefault((result.file, result.page), []).append(position)
        return pages

    @cached_property
    def _places(self) -> dict[tuple[Page, str, Box | None], int]:
        return {((row.file, row.page), row.field, row.box): position for position, row in enumerate(self._results)}

    @cached_property
    def _readings(self) -> dict[tuple[str, Box | None, str], list[int]]:
        readings: dict[tuple[str, Box | None, str], list[int]] = {}
        for position, row in enumerate(self._results):
            readings.setdefault((row.field, row.box, row.text), []).append(position)
        return readings


def _is_close(one: Box, other: Box) -> bool:
    tolerance_px = _EDGE_TOLERANCE * min(one.width, one.height, other.width, other.height)
    return all(abs(a - b) <= tolerance_px for a, b in zip(edges(one), edges(other), strict=True))
