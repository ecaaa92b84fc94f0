"""Finds the pictures that results name, and tells whether they are still the ones that were corrected."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

from PIL import Image

from inkdigit.core.errors import InkdigitError
from inkdigit.core.zips import member_bytes
from inkdigit.review.pictures import PageCache, stamp_of
from inkdigit.review.store import NO_PICTURE, Fingerprint

_SAMPLED_NAMES = 20
_PAGES = PageCache()  # one for all, as a job is opened again whenever its results are written


class PictureFiles:
    """The pictures of one results file, by the names that it gives them."""

    def __init__(self, names: Sequence[str], results: Path, folder: Path | None) -> None:
        """Relative names start at `folder`, or else wherever `read` seems to have run."""
        self._names = names
        self.folder = folder.absolute() if folder else _where_read_ran(names, results)
        self._fingerprints: dict[str, Fingerprint] = {}
        self._names_by_size: dict[int, list[str]] | None = None
        self._results_ns = results.stat().st_mtime_ns
        self._seen: dict[tuple[str, int], tuple[tuple[int, int] | None, str]] = {}
        self.page_hashes: dict[tuple[str, int], str] = {}  # by the file's hash and the page's number

    def path(self, name: str) -> Path:
        """Return where the picture called `name` should be."""
        return self.folder / name

    def page(self, name: str, number: int) -> Image.Image:
        """Return a page to be looked at, and remember what it first showed."""
        size_and_time = self._size_and_time(name)
        page, sha256 = _PAGES.page(self.path(name), number)
        self._seen.setdefault((name, number), (size_and_time, sha256))
        return page

    def as_seen(self, name: str, number: int) -> tuple[Fingerprint, str]:
        """Return the fingerprint of a file and the hash of its page as a person saw them, which may not be as now."""
        if (name, number) not in self._seen:
            with suppress(InkdigitError, OSError, ValueError):
                self.page(name, number)
        now = self._size_and_time(name)
        then, page_sha256 = self._seen.get((name, number), (now, ""))
        return self.fingerprint(name) if then == now else NO_PICTURE, page_sha256

    def page_hash(self, name: str, number: int) -> str:
        """Return the hash of a page's pixels as they are now, or "" if it cannot be decoded."""
        key = (self.fingerprint(name).sha256, number)
        if key not in self.page_hashes:
            with suppress(InkdigitError, OSError, ValueError):
                self.page_hashes[key] = _PAGES.page(self.path(name), number).sha256
        return self.page_hashes.get(key, "")

    def is_newer_than_results(self, name: str) -> bool:
        """Return whether a picture has changed since the results were written."""
        return (self._size_and_time(name) or (0, 0))[1] > self._results_ns

    def fingerprint(self, name: str, earlier: Fingerprint = NO_PICTURE) -> Fingerprint:
        """Return the picture's fingerprint now. `earlier` is one that was taken under the same name."""
        size_and_time = self._size_and_time(name)
        if size_and_time is None:
            return NO_PICTURE
        for known in (self._fingerprints.get(name, NO_PICTURE), earlier):
            if known.sha256 and (known.size_bytes, known.modified_ns) == size_and_time:
                return known
        try:
            self._fingerprints[name] = Fingerprint(sha256_of(self.path(name)), *size_and_time)
        except (InkdigitError, OSError, BadZipFile):
            return NO_PICTURE
        return self._fingerprints[name]

    def name_with(self, picture: Fingerprint) -> str | None:
        """Return the name under which these results hold a picture with the same content, if they do."""
        if self._names_by_size is None:
            self._names_by_size = {}
            for name in self._names:
                if size_and_time := self._size_and_time(name):
                    self._names_by_size.setdefault(size_and_time[0], []).append(name)
        candidates = self._names_by_size.get(picture.size_bytes, ()) if picture.sha256 else ()
        return next((name for name in candidates if self.fingerprint(name).sha256 == picture.sha256), None)

    def _size_and_time(self, name: str) -> tuple[int, int] | None:
        return stamp_of(os.path.join(self.folder, name))  # noqa: PTH118  Path doubles the time to open.


def sha256_of(path: Path) -> str:
    """Return the hash of a file's content."""
    if (member := member_bytes(str(path))) is not None:
        return hashlib.sha256(member).hexdigest()
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _where_read_ran(names: Sequence[str], results: Path) -> Path:
    # The current folder comes last: it may be another job's, whose scans have the same names.
    folders = [*results.resolve().parents, Path.cwd()]
    sample = names[:: len(names) // _SAMPLED_NAMES + 1]
    return max(folders, key=lambda folder: sum(bool(stamp_of(str(folder / name))) for name in sample))
