"""The bundled MNIST."""

import math
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import InkdigitError
from inkdigit.datasets.dataset import MNIST_FINGERPRINTS, SIDE_PX, Split

DIGITS = tuple("0123456789")
TRAIN_FINGERPRINT, TEST_FINGERPRINT = MNIST_FINGERPRINTS


def training_images() -> Split:
    """Return the 60,000 training images."""
    return _unpacking("train", 60_000).result()


def test_images() -> Split:
    """Return the 10,000 test images."""
    return _unpacking("t10k", 10_000).result()


def start_unpacking() -> None:
    """Unpack both splits in the background, on a core that would be idle while PyTorch is imported."""
    _unpacking("train", 60_000)
    _unpacking("t10k", 10_000)


@cache
def _unpacking(name: str, count: int) -> Future[Split]:
    def unpack() -> Split:
        images = _values(f"{name}-images-idx3-ubyte.gz", (count, SIDE_PX, SIDE_PX))
        split = Split(images, _values(f"{name}-labels-idx1-ubyte.gz", (count,)).astype(np.int64))
        if split.fingerprint not in MNIST_FINGERPRINTS or len(split.digests) != count:
            raise InkdigitError("the bundled MNIST is damaged; install inkdigit again")
        return split

    thread = ThreadPoolExecutor(1)
    future = thread.submit(unpack)
    thread.shutdown(wait=False)
    return future


def _values(file: str, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Unpack an IDX file in a single call, during which other threads run."""
    header_bytes, packed = 4 + 4 * len(shape), (Path(__file__).parent / "mnist_files" / file).read_bytes()
    content = zlib.decompress(packed, 31, header_bytes + math.prod(shape) + 1)
    return np.frombuffer(content, np.uint8, offset=header_bytes).reshape(shape).copy()
