"""IDX files, the format of MNIST and EMNIST, plain or gzipped."""

import gzip
import math
import re
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import InkdigitError
from inkdigit.core.tables import read_text
from inkdigit.datasets.labelled import RawSplit, check_size, class_names

IMAGES_NAME = re.compile(r"images[-._]idx3", re.IGNORECASE)
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_CHUNK_BYTES = 2**18


def read_idx(path: Path) -> RawSplit:
    """Return the images at `path`, with the labels in the file that is named to match."""
    labels_path = sibling(path, IMAGES_NAME.sub("labels-idx1", path.name))
    if labels_path is None or labels_path == path:
        raise InkdigitError("no file of labels lies beside it, named as in train-labels-idx1-ubyte")
    labels = read_array(labels_path)
    return RawSplit(read_array(path), class_names(labels, emnist_names(path)))


def read_array(path: Path) -> NDArray[Any]:
    """Return the array in one IDX file."""
    with path.open("rb") as file:
        # By content, since browsers unpack a download and leave its name.
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            zero, kind, rank = struct.unpack(">HBB", stream.read(4))
            if zero or kind not in _TYPES or not 1 <= rank <= 4:
                raise InkdigitError(f"{path.name} is not an IDX file")
            shape = struct.unpack(f">{rank}I", stream.read(4 * rank))
            if not all(shape):
                raise InkdigitError(f"{path.name} holds no values")
            check_size(math.prod(shape) * np.dtype(_TYPES[kind]).itemsize)
            array = np.empty(shape, _TYPES[kind])
            space = array.reshape(-1).view(np.uint8).data
            # Small reads stay in the cache, and spare a second copy of the whole.
            filled = sum(stream.readinto(space[at : at + _CHUNK_BYTES]) for at in range(0, len(space), _CHUNK_BYTES))
            if filled < len(space) or stream.read(1):
                raise InkdigitError(f"{path.name} is not as long as its header says")
        except (struct.error, EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InkdigitError(f"{path.name} is cut short or damaged") from error
    return array


def sibling(path: Path, name: str) -> Path | None:
    """Return the file beside `path` that has this name, whatever its letter case, punctuation and `.gz`."""
    return next((each for each in sorted(path.parent.iterdir()) if each.is_file() and _same(each.name, name)), None)


def emnist_names(path: Path) -> dict[str, str] | None:
    """Return the character for each label, if `path` is one of EMNIST's files and its mapping lies beside it."""
    subset = re.match(r"emnist-[a-z]+", path.name.lower())
    mapping = sibling(path, f"{subset[0]}-mapping.txt") if subset else None
    if mapping is None:
        return None
    pairs = re.findall(r"^ *([0-9]+) +([0-9]{1,4})\b", read_text(mapping), re.MULTILINE)
    return {label: chr(int(code)) for label, code in pairs}


def plain_name(name: str) -> str:
    """Return what stays of a file's name however it was downloaded and unpacked."""
    return re.sub(r"[._]", "-", name.lower().removesuffix(".gz"))


def _same(name: str, other: str) -> bool:
    return plain_name(name) == plain_name(other)
