"""Keeps the scans that are dropped on the page."""

import filecmp
import shutil
from itertools import chain, count
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO

from inkdigit.core.errors import UsageError
from inkdigit.core.folders import SUFFIXES, is_hidden

SCAN_SUFFIXES = (*sorted(SUFFIXES), ".zip")


def is_named_as_scan(name: str) -> bool:
    """Return whether `name` ends as that of a picture, a PDF or a zip of them does."""
    return name.lower().endswith(SCAN_SUFFIXES)


def keep_scan(name: str, content: IO[bytes], inbox: Path, scratch_in: Path) -> bool:
    """Write a scan below `inbox`, whole and replacing nothing. Return False if the same file is there already."""
    parts = PurePosixPath(name.replace("\\", "/").replace(":", "_")).parts
    if not is_named_as_scan(name) or not name.isprintable() or any(is_hidden(one) or "/" in one for one in parts):
        raise UsageError("it is not named as a picture or PDF")
    wanted = inbox.joinpath(*parts)
    wanted.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=scratch_in) as scratch:
        with (copy := Path(scratch, "scan")).open("wb") as stream:
            shutil.copyfileobj(content, stream)
        # Scanners use the same names again and again, so a name that is taken is numbered.
        for path in chain([wanted], (wanted.with_stem(f"{wanted.stem} ({number})") for number in count(2))):
            if not path.exists():
                shutil.move(copy, path)
                return True
            if filecmp.cmp(copy, path, shallow=False):
                break
    return False
