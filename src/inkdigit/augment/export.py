"""Writes a training set out: a sheet of samples to look at, or all of it as an npz file."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from inkdigit.augment.cpu import center, samples
from inkdigit.augment.sets import Augmentation
from inkdigit.core.files import replacing
from inkdigit.core.progress import Progress
from inkdigit.datasets import Dataset

BLOCK_SAMPLES = 10_000
PREVIEW_ROWS = 10
PREVIEW_DRAWS = 12  # columns, for a set that is drawn afresh on each pass
PREVIEW_ZOOM = 2
RULE_GREY = 96


def write_preview(path: Path, augmentation: Augmentation, data: Dataset, seed: int = 0) -> None:
    """Write a PNG with a row for each of the first ten classes: an original, then every sample made from it."""
    images = data.train.images
    sources = np.unique(data.train.labels, return_index=True)[1][:PREVIEW_ROWS]
    columns = PREVIEW_DRAWS if augmentation.redrawn else augmentation.copies
    indices = sources[:, None] + np.arange(columns) * len(images)
    drawn = samples(augmentation, images, indices.ravel(), seed)
    margin = (images.shape[1] - augmentation.side) // 2
    drawn = np.pad(drawn, ((0, 0), (margin, margin), (margin, margin)), constant_values=RULE_GREY)
    cells = np.concatenate([images[sources, None], drawn.reshape(*indices.shape, *images.shape[1:])], axis=1)
    ruled = np.pad(cells, ((0, 0), (0, 0), (1, 1), (1, 1)), constant_values=RULE_GREY)
    sheet = np.block([list(row) for row in ruled]).repeat(PREVIEW_ZOOM, 0).repeat(PREVIEW_ZOOM, 1)
    with replacing(path) as scratch:
        Image.fromarray(sheet).save(scratch, "PNG")


def write_set(
    path: Path,
    augmentation: Augmentation,
    data: Dataset,
    seed: int = 0,
    progress: Progress = lambda activity, done, total: None,
) -> None:
    """Write one pass of the set as an npz file, a block at a time, with the test images beside it.

    The arrays are `train_images`, `train_labels`, `train_sources` (each sample's original), `test_images`,
    `test_labels` and `class_names`. The test images are centered if the set is, and are never warped.
    """
    size = augmentation.size(len(data.train))
    sources = np.arange(size) % len(data.train)
    small_arrays: dict[str, NDArray[Any]] = {
        "train_labels": data.train.labels[sources],
        "train_sources": sources,
        "test_images": center(data.test.images, augmentation.keep_aspect)
        if augmentation.centered
        else data.test.images,
        "test_labels": data.test.labels,
        "class_names": np.array(data.classes),
    }
    header = {"descr": "|u1", "fortran_order": False, "shape": (size, augmentation.side, augmentation.side)}
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("train_images.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array_header_1_0(member, header)
            for start in range(0, size, BLOCK_SAMPLES):
                stop = min(start + BLOCK_SAMPLES, size)
                member.write(samples(augmentation, data.train.images, np.arange(start, stop), seed).tobytes())
                progress(augmentation.name, stop, size)
        for name, array in small_arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
