"""Writing files so that a kill or a full disk never leaves half of one."""

import os
import secrets
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inkdigit.core.errors import UsageError

_NAME_BYTES = 240  # most file systems allow 255, and SQLite adds an ending of its own


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write, which becomes `path` only if the block ends without an error.

    A file that is replaced passes its permissions on.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays, since Pillow and NumPy choose a format by it.
    scratch = path.with_name(f".{secrets.token_hex(6)}.part{path.suffix}")
    try:
        copy_permissions(path, scratch)  # first, so that what is private is never open to others
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        with suppress(OSError):
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def copy_permissions(source: Path, target: Path) -> None:
    """If `source` exists, make `target` with its owner and permissions as far as the system allows, but writable."""
    if not source.is_file():
        return
    status = source.stat()
    target.touch(0o600)
    for owner in (-1, status.st_uid):  # anyone may keep the group, and only root the owner
        with suppress(OSError, AttributeError):
            os.chown(target, owner, status.st_gid)
    with suppress(OSError):
        target.chmod(stat.S_IMODE(status.st_mode) | stat.S_IWUSR)


def fitted_name(name: str, ending: str) -> str:
    """Return `name + ending`. If that is too long for a file system, a checksum stands for the end of `name`."""
    encoded = os.fsencode(name)
    room = _NAME_BYTES - len(os.fsencode(ending))
    if len(encoded) > room:
        name = f"{encoded[: room - 9].decode(errors='ignore')}~{zlib.crc32(encoded):08x}"
    return name + ending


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
