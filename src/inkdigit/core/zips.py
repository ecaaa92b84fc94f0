"""Treats a zip file as a folder: the path scans.zip/a/1.png names one of its members. Nothing is unpacked to disk."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile, ZipInfo

from inkdigit.core.errors import PictureError

MAX_MEMBER_BYTES = 1_000_000_000
_INSIDE = re.compile(r"\.zip[/\\]", re.IGNORECASE)


class _Version(NamedTuple):
    """A zip file as it now stands, so that no cache outlives a change to it."""

    path: Path
    size_bytes: int
    modified_ns: int


def is_zip(path: Path | str) -> bool:
    """Return whether `path` is a file that is named as a zip."""
    return str(path).lower().endswith(".zip") and Path(path).is_file()


def members(path: Path | str) -> dict[str, ZipInfo]:
    """Return the files in a zip by their paths within it."""
    return _opened(_version(Path(path)))[1]


def member_stamp(path: str) -> tuple[int, int] | None:
    """Return the size and the checksum of the member that `path` names, if it names one."""
    found = _find(path)
    return found and (found[1].file_size, found[1].CRC)


def member_bytes(path: str) -> bytes | None:
    """Return the content of the member that `path` names, if it names one."""
    found = _find(path)
    return found and _unpacked(*found)


def close_zips() -> None:
    """Let go of the open files, which Windows could not otherwise move or delete."""
    _opened.cache_clear()
    _unpacked.cache_clear()


def _version(path: Path) -> _Version:
    status = path.stat()
    return _Version(path.absolute(), status.st_size, status.st_mtime_ns)


def _find(path: str) -> tuple[_Version, ZipInfo] | None:
    for found in _INSIDE.finditer(path):
        if is_zip(outer := path[: found.end() - 1]):
            version = _version(Path(outer))
            member = _opened(version)[1].get(path[found.end() :].replace("\\", "/"))
            return (version, member) if member else None
    return None


@lru_cache(maxsize=4)  # listing 100,000 members again for each of them would take hours
def _opened(version: _Version) -> tuple[ZipFile, dict[str, ZipInfo]]:
    archive, named = ZipFile(version.path), dict[str, ZipInfo]()
    for member in archive.infolist():
        name = "/".join(part for part in re.split(r"[/\\]", member.filename) if part not in ("", ".", ".."))
        if name and not member.filename.endswith(("/", "\\")):
            # A zip may hold two files of one name.
            named[name if name not in named else f"copy {len(named)}/{name}"] = member
    return archive, named


@lru_cache(maxsize=2)  # each page of a PDF opens it anew
def _unpacked(version: _Version, member: ZipInfo) -> bytes:
    if member.file_size > MAX_MEMBER_BYTES:
        raise PictureError(
            f"it unpacks to more than the limit of {MAX_MEMBER_BYTES / 1e6:,.0f} MB; unpack the zip first"
        )
    with _opened(version)[0].open(member) as stream:
        return stream.read(member.file_size + 1)
