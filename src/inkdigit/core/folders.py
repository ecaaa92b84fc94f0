"""Finding the pictures in a folder."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from zipfile import BadZipFile, ZipInfo

from inkdigit.core.zips import is_zip, members

SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".heic", ".heif", ".avif", ".pdf"}
    | {".jpe", ".jp2", ".j2k", ".jpx", ".hif", ".pbm", ".pgm", ".ppm"}
)
OVERLAY_ENDING, STAGE_ENDING = DRAWN_ENDINGS = (".overlay.png", ".stage.png")
# What lies beside pictures as a matter of course, so that skipping it is no news.
_COMPANIONS = (".csv", ".tsv", ".json", ".xlsx", ".txt", ".md", ".toml", ".sqlite", *DRAWN_ENDINGS)


def picture_files(folder: Path | str, skipped: list[str] | None = None) -> Iterator[str]:
    """Yield the pictures and PDFs in `folder` and below, in the order that people count: 2 before 10.

    A zip counts as a folder. Pictures that inkdigit drew are left out.
    `skipped` gains the files that a user might have expected to be read.
    """
    for path in _unzipped([str(folder)] if is_zip(folder) else visible_files(folder), is_asked_for=is_zip(folder)):
        if path.lower().endswith(_COMPANIONS):
            continue
        if is_named_as_picture(path) or is_zip(path):
            yield path
        elif skipped is not None:
            skipped.append(path)


def visible_files(folder: Path | str, _above: frozenset[Path] = frozenset()) -> Iterator[str]:
    """Yield every file in `folder` and below that is not hidden, in counting order."""
    real = Path(folder).resolve()
    if real in _above:  # a link back up would never end
        return
    with os.scandir(folder) as scan:
        shown = (entry for entry in scan if not is_hidden(entry.name))
        entries = [(_counting_order(entry.name), entry.path, entry.is_dir()) for entry in shown]
    for _, path, is_folder in sorted(entries):
        if is_folder:
            yield from visible_files(path, _above | {real})
        else:
            yield path


def is_named_as_picture(path: str) -> bool:
    """Return whether `path` ends as the name of a picture or PDF does."""
    return path[path.rfind(".") :].lower() in SUFFIXES


def is_hidden(name: str) -> bool:
    """Return whether a file or folder is one that systems keep for themselves."""
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _unzipped(paths: Iterable[str], *, is_asked_for: bool) -> Iterator[str]:
    """Replace each zip by its members. A damaged one stays, to be reported when it is read."""
    for path in paths:
        try:
            inside = members(path) if is_zip(path) else None
        except (BadZipFile, OSError, ValueError, NotImplementedError):
            inside = None
        if inside is None:
            yield path
            continue
        for name in sorted(inside, key=lambda name: [*map(_counting_order, name.split("/"))]):
            # People unpack a zip where it lies, and its pages must not then count twice.
            copies = () if is_asked_for else (Path(path).parent / name, Path(path).with_suffix("") / name)
            if not any(map(is_hidden, name.split("/"))) and not any(
                _has_content(copy, inside[name]) for copy in copies
            ):
                yield f"{path}/{name}"


def _has_content(path: Path, member: ZipInfo) -> bool:
    try:
        return path.stat().st_size == member.file_size and zlib.crc32(path.read_bytes()) == member.CRC
    except (OSError, ValueError):
        return False


def _counting_order(name: str) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name.casefold())
