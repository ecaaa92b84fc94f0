"""Writing files so that a kill or a full disk never leaves half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inkdigit.core.errors import UsageError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write, which becomes `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays, since Pillow and NumPy choose a format by it.
    scratch = path.with_name(f".{secrets.token_hex(6)}.part{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write all of `content` (text as UTF-8) to `path`, or leave `path` as it was."""
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def check_output(path: Path, *, overwrite: bool) -> None:
    """Refuse, before any long work, an output that is a folder or that would replace a file unasked."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder; name a file")
    if path.exists() and not overwrite:
        raise UsageError(f"{path} exists; pass --overwrite to replace it")
