"""One way in for every kind of data set."""

import gzip
from functools import cache
from pathlib import Path

import numpy as np

from inkdigit.datasets.dataset import Dataset, Split


@cache
def load_dataset(source: str | Path = "mnist") -> Dataset:
    """Return the bundled MNIST."""
    folder = Path(__file__).parent / "mnist_files"

    def split(name: str) -> Split:
        images = gzip.decompress((folder / f"{name}-images-idx3-ubyte.gz").read_bytes())
        labels = gzip.decompress((folder / f"{name}-labels-idx1-ubyte.gz").read_bytes())
        return Split(
            np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28).copy(),
            np.frombuffer(labels, np.uint8, offset=8).astype(np.int64),
        )

    return Dataset("mnist", tuple("0123456789"), split("train"), split("t10k"))
