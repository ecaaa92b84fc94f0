"""Finds what a path holds, and reads it as named splits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from inkdigit.core.errors import InkdigitError
from inkdigit.core.folders import is_hidden
from inkdigit.core.progress import notify
from inkdigit.core.tables import label_table
from inkdigit.datasets.frames import Framing, as_pictures
from inkdigit.datasets.idx import IMAGES_NAME, plain_name, read_idx, sibling
from inkdigit.datasets.labelled import RawSplit
from inkdigit.datasets.npz import read_npz
from inkdigit.datasets.orientation import is_transposed
from inkdigit.datasets.pixel_csv import NoLabelsError, read_pixel_csv
from inkdigit.datasets.roles import ROLES, role_in, role_of

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def read_splits(path: Path) -> dict[str, RawSplit]:
    """Return the framed images at `path` by the name of their split, in stored order. An unnamed split is ""."""
    if not path.exists():
        raise InkdigitError(f"there is no data set at {path}; give `mnist`, a file or a folder")
    if path.is_dir():
        return _read_directory(path)
    if path == label_table(path.parent):
        return _read_pictures(path.parent)
    if IMAGES_NAME.search(path.name) and role_in(path.name) == "train":
        twins = (sibling(path, path.name.lower().replace("train", word)) for word in ROLES["test"])
        if twin := next(filter(None, twins), None):
            return {"train": _read_file(path)[""], "test": _read_file(twin)[""]}
    return _read_file(path)


def _read_directory(folder: Path) -> dict[str, RawSplit]:
    if label_table(folder):
        return _read_pictures(folder)
    entries = [entry for entry in sorted(folder.iterdir()) if not is_hidden(entry.name)]
    # A folder such as `test_tube` is a class, unless it has classes of its own.
    named = [each for each in entries if each.is_dir() and role_in(each.name)]
    if split_folders := [each for each in named if role_of(each.name) or _has_labels(each)]:
        return _read_split_folders(split_folders)

    # A download that was unpacked in place lies there twice.
    files = list({plain_name(entry.name): entry for entry in entries if entry.is_file()}.values())
    found = [file for file in files if IMAGES_NAME.search(file.name)]
    found = found or [file for file in files if file.suffix.lower() in (".csv", ".npz") and role_in(file.name)]
    if not found:
        return _read_pictures(folder)
    by_role = {role_in(file.name): file for file in found}
    if len(by_role) < len(found):
        raise InkdigitError(f"{folder} holds several data sets; name the training images of one, such as {found[-1]}")
    splits: dict[str, RawSplit] = {}
    for role, file in by_role.items():
        try:
            splits |= {name or role: part for name, part in _read_file(file).items()}
        except NoLabelsError:
            if role != "test" or len(by_role) == 1:
                raise
    return splits


def _read_split_folders(folders: list[Path]) -> dict[str, RawSplit]:
    splits: dict[str, RawSplit] = {}
    for folder in folders:
        name = folder.name if role_of(folder.name) else role_in(folder.name)
        if name in splits:
            raise InkdigitError(f"{folder.parent} holds several data sets; move {folder.name} out of it")
        if (folder / folder.name).is_dir():  # as an archive unpacks
            folder = folder / folder.name
        if role_of(name) == "test" and len(folders) > 1 and not _has_labels(folder):
            notify(f"{folder} has no labels, and is left out")
            continue
        parts = _read_pictures(folder)
        splits |= {name: parts[""]} if "" in parts else parts
    return splits


def _has_labels(folder: Path) -> bool:
    return bool(label_table(folder)) or any(each.is_dir() and not is_hidden(each.name) for each in folder.iterdir())


def _read_pictures(folder: Path) -> dict[str, RawSplit]:
    from inkdigit.datasets.folders import read_folder

    with _naming(folder):
        return dict(_by_split("", read_folder(folder)))


def _read_file(path: Path) -> dict[str, RawSplit]:
    with _naming(path):
        if path.suffix.lower() == ".npz":
            parts = read_npz(path)
        elif path.suffix.lower() in _TABLE_SUFFIXES:
            parts = {"": read_pixel_csv(path)}
        elif IMAGES_NAME.search(path.name):
            parts = {"": read_idx(path)}
        else:
            raise InkdigitError("a data set is an npz, a CSV, a folder, or IDX images named as in images-idx3-ubyte")
        return dict(split for name, part in parts.items() for split in framed_splits(name, part, path.name))


def framed_splits(name: str, part: RawSplit, file_name: str = "") -> Iterator[tuple[str, RawSplit]]:
    """Yield the splits of arrays, framed and upright. `name` is that of the split, unless they name their own."""
    pictures = as_pictures(part.images)
    for what, column in (("labels", part.labels), ("split names", part.splits)):
        if column is not None and len(column) != len(pictures):
            raise InkdigitError(f"it has {len(pictures):,} images and {len(column):,} {what}")
    frames = Framing.of(pictures).apply(pictures)
    transposed = is_transposed(frames, part.labels) if file_name else False
    # Only digits can show which way they lie. EMNIST's letters are known by the name of their file.
    if transposed or (transposed is None and file_name.lower().startswith("emnist")):
        notify(f"the images of {file_name} are stored transposed, as EMNIST's are, and have been turned upright")
        frames = np.ascontiguousarray(frames.swapaxes(1, 2))
    return _by_split(name, RawSplit(frames, part.labels, part.splits))


def _by_split(name: str, part: RawSplit) -> Iterator[tuple[str, RawSplit]]:
    if part.splits is None:
        yield name, part
    else:
        for split in dict.fromkeys(part.splits.tolist()):
            chosen = np.flatnonzero(part.splits == split)
            yield split, RawSplit(part.images[chosen], part.labels[chosen])


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Put the path before a reader's message, unless it is there already."""
    try:
        yield
    except InkdigitError as error:
        if not str(error).startswith(str(path)):
            error.args = (f"{path}: {error}",)
        raise
