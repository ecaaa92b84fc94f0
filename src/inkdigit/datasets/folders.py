"""Labelled folders of ordinary pictures."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import InkdigitError
from inkdigit.core.images import pages
from inkdigit.core.pool import open_pool
from inkdigit.core.tables import labelled_files
from inkdigit.datasets.dataset import SIDE_PX
from inkdigit.datasets.frames import Framing, frame_pictures
from inkdigit.datasets.labelled import Labelled, class_names

_FILES_A_TASK = 64


def read_folder(folder: Path) -> Labelled:
    """Return a frame for each page of each picture, from a folder with a labels.csv or a sub-folder a class."""
    files = labelled_files(folder)
    if unlabelled := [path for path, label in files if not label]:
        raise InkdigitError(f"{unlabelled[0].name} has no label")
    tasks = [files[at : at + _FILES_A_TASK] for at in range(0, len(files), _FILES_A_TASK)]
    with open_pool() as pool:
        framed = [pair for pairs in pool.map_in_order(_frame_files, tasks) for pair in pairs]
    return Labelled(np.stack([frame for frame, _ in framed]), class_names(np.array([label for _, label in framed])))


def _frame_files(files: list[tuple[Path, str]]) -> list[tuple[NDArray[np.uint8], str]]:
    return [(_frame(page), label) for path, label in files for page in pages(path)]


def _frame(page: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if page.shape == (SIDE_PX, SIDE_PX):  # MNIST saved as pictures must give what MNIST gives.
        return np.asarray(Framing.of(page[None]).apply(page[None])[0])
    return np.asarray(frame_pictures([page])[0])
