"""The discrete cosine Stockwell transform (DCST), as a matrix."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray


def dct_matrix(size: int) -> NDArray[np.float64]:
    """Return the orthonormal DCT-II."""
    frequency, place = np.ogrid[:size, :size]
    return np.asarray(np.cos(np.pi * frequency * (place + 0.5) / size) * np.sqrt(np.where(frequency, 2, 1) / size))


def dcst_matrix(band_widths: Sequence[int]) -> NDArray[np.float64]:
    """Return S: the DCT, and then an inverse DCT within each band. The transform of an image X is S X S^T.

    Bands of width 1 leave the plain DCT, and one band over everything gives back the pixels.
    """
    matrix = dct_matrix(sum(band_widths))
    for width, end in zip(band_widths, accumulate(band_widths), strict=True):
        matrix[end - width : end] = dct_matrix(width).T @ matrix[end - width : end]
    return matrix
