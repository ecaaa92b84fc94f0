"""Finds the pictures that results name, and tells whether they are still the ones that were corrected."""

import hashlib
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from inkdigit.review.store import NO_PICTURE, Fingerprint

_SAMPLED_NAMES = 20


class PictureFiles:
    """The pictures of one results file, by the names that it gives them."""

    def __init__(self, names: Sequence[str], results: Path, folder: Path | None) -> None:
        """Relative names start at `folder`, or else wherever `read` seems to have run."""
        self._names = names
        self.folder = folder.absolute() if folder else _where_read_ran(names, results)
        self._fingerprints: dict[str, Fingerprint] = {}
        self._names_by_size: dict[int, list[str]] | None = None

    def path(self, name: str) -> Path:
        """Return where the picture called `name` should be."""
        return self.folder / name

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
        except OSError:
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
        try:
            status = os.stat(os.path.join(self.folder, name))  # noqa: PTH116, PTH118  Path doubles the time to open.
        except (OSError, ValueError):
            return None
        return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


def sha256_of(path: Path) -> str:
    """Return the hash of a file's content."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _where_read_ran(names: Sequence[str], results: Path) -> Path:
    # The current folder comes last: it may be another job's, whose scans have the same names.
    folders = [*results.resolve().parents, Path.cwd()]
    sample = names[:: len(names) // _SAMPLED_NAMES + 1]
    return max(folders, key=lambda folder: sum(os.path.isfile(folder / name) for name in sample))  # noqa: PTH113
