"""Labelled folders of ordinary pictures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import InkdigitError
from inkdigit.core.images import Document
from inkdigit.core.pool import open_pool
from inkdigit.core.tables import labelled_rows
from inkdigit.datasets.dataset import SIDE_PX
from inkdigit.datasets.frames import Framing, frame_pictures, most_contrast
from inkdigit.datasets.labelled import SPLIT_HEADINGS, RawSplit, class_names
from inkdigit.datasets.roles import role_of

_FILES_A_TASK = 64


def read_folder(folder: Path) -> RawSplit:
    """Return a frame for each page of each picture, from a folder with a labels.csv or a sub-folder a class."""
    rows = labelled_rows(folder)
    if unlabelled := [path for path, label, _ in rows if not label]:
        raise InkdigitError(f"{unlabelled[0].name} has no label")
    tasks = [[row[0] for row in rows[at : at + _FILES_A_TASK]] for at in range(0, len(rows), _FILES_A_TASK)]
    with open_pool() as pool:
        by_file = [frames for done in pool.map_in_order(_frame_files, tasks) for frames in done]
    page_counts = list(map(len, by_file))
    labels = class_names(np.repeat([label for _, label, _ in rows], page_counts))
    splits = np.repeat([_split_of(path, folder, cells) for path, _, cells in rows], page_counts)
    return RawSplit(np.stack([frame for frames in by_file for frame in frames]), labels, splits)


def _split_of(picture: Path, folder: Path, cells: dict[str, str]) -> str:
    """Return the split that the picture's row names or else, as in `train/7.png` or `7/test/a.png`, its path."""
    stated = next((cells[heading] for heading in SPLIT_HEADINGS if heading in cells), "")
    inner = picture.relative_to(folder).parent.parts if picture.is_relative_to(folder) else ()
    return stated or next(filter(role_of, inner), "")


def _frame_files(files: list[Path]) -> list[list[NDArray[np.uint8]]]:
    return [list(_frames(path)) for path in files]


def _frames(path: Path) -> Iterator[NDArray[np.uint8]]:
    with Document(path) as document:
        for number in range(1, len(document) + 1):
            grey, colours = document.page(number), document.colours()
            yield _frame(grey if colours is None else most_contrast(grey[None], colours[None])[0])


def _frame(page: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if page.shape == (SIDE_PX, SIDE_PX):  # MNIST saved as pictures must give what MNIST gives.
        return np.asarray(Framing.of(page[None]).apply(page[None])[0])
    return np.asarray(frame_pictures([page])[0])
