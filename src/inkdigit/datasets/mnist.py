"""The bundled MNIST."""

from functools import cache
from pathlib import Path

import numpy as np

from inkdigit.datasets.dataset import MNIST_FINGERPRINTS, Split
from inkdigit.datasets.idx import read_array

DIGITS = tuple("0123456789")
TRAIN_FINGERPRINT, TEST_FINGERPRINT = MNIST_FINGERPRINTS


@cache
def training_images() -> Split:
    """Return the 60,000 training images."""
    return _read("train")


@cache
def test_images() -> Split:
    """Return the 10,000 test images."""
    return _read("t10k")


def _read(name: str) -> Split:
    folder = Path(__file__).parent / "mnist_files"
    images = read_array(folder / f"{name}-images-idx3-ubyte.gz")
    return Split(images, read_array(folder / f"{name}-labels-idx1-ubyte.gz").astype(np.int64))
