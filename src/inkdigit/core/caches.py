"""Where work that can be done again is kept: compiled kernels and extracted features."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path


def cache_folder(name: str = "", preferred: Path | None = None) -> Path:
    """Return a writable folder: in `preferred`, $INKDIGIT_CACHE or ~/.cache/inkdigit, or else one for this run only."""
    usual = os.environ.get("INKDIGIT_CACHE") or os.path.expanduser("~/.cache/inkdigit")  # noqa: PTH111, which raises
    return _first_writable(name, preferred, None if usual.startswith("~") else Path(usual))


@cache
def _first_writable(name: str, *parents: Path | None) -> Path:
    for parent in filter(None, parents):
        with suppress(OSError):
            (parent / name).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=parent / name).close()
            return parent / name
    # A private folder, since others could plant code in one whose name they can guess.
    scratch = tempfile.mkdtemp(prefix="inkdigit-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Path(scratch)
