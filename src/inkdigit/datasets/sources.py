"""Finds what a path holds, and reads it as named splits."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from inkdigit.core.errors import InkdigitError
from inkdigit.datasets.frames import Framing, as_pictures
from inkdigit.datasets.idx import IMAGES_NAME, plain_name, read_idx, sibling
from inkdigit.datasets.labelled import Labelled
from inkdigit.datasets.npz import read_npz
from inkdigit.datasets.pixel_csv import NoLabelsError, read_pixel_csv

_ROLES = {
    "train": ("train", "training", "trainset"),
    "validation": ("validation", "val", "valid", "dev"),
    "test": ("test", "testing", "testset", "t10k"),
}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def role_of(name: str) -> str:
    """Return `train`, `validation` or `test` if `name` is a word for one of them, and otherwise ""."""
    return next((role for role, words in _ROLES.items() if name.lower() in words), "")


def read_splits(path: Path) -> dict[str, Labelled]:
    """Return the framed images at `path` by the name of their split, in stored order. An unnamed split is ""."""
    if not path.exists():
        raise InkdigitError(f"there is no data set at {path}; give `mnist`, a file or a folder")
    if path.is_dir():
        return _read_directory(path)
    if path.name.lower() == "labels.csv":
        return {"": _read_pictures(path.parent)}
    if IMAGES_NAME.search(path.name) and _role_in(path.name) == "train":
        twins = (sibling(path, path.name.lower().replace("train", word)) for word in _ROLES["test"])
        if twin := next(filter(None, twins), None):
            return {"train": _read_file(path)[""], "test": _read_file(twin)[""]}
    return _read_file(path)


def _read_directory(folder: Path) -> dict[str, Labelled]:
    entries = [entry for entry in sorted(folder.iterdir()) if not entry.name.startswith(".")]
    if any(entry.name.lower() == "labels.csv" for entry in entries):
        return {"": _read_pictures(folder)}
    if split_folders := [entry for entry in entries if entry.is_dir() and role_of(entry.name)]:
        return {entry.name: _read_pictures(entry) for entry in split_folders}

    # A download that was unpacked in place lies there twice.
    files = list({plain_name(entry.name): entry for entry in entries if entry.is_file()}.values())
    found = [file for file in files if IMAGES_NAME.search(file.name)]
    found = found or [file for file in files if file.suffix.lower() in (".csv", ".npz") and _role_in(file.name)]
    if not found:
        return {"": _read_pictures(folder)}
    by_role = {_role_in(file.name): file for file in found}
    if len(by_role) < len(found):
        raise InkdigitError(f"{folder} holds several data sets; name the training images of one, such as {found[-1]}")
    splits: dict[str, Labelled] = {}
    for role, file in by_role.items():
        try:
            splits |= {name or role: part for name, part in _read_file(file).items()}
        except NoLabelsError:
            if role != "test" or len(by_role) == 1:
                raise
    return splits


def _role_in(file_name: str) -> str:
    return next(filter(None, map(role_of, re.split(r"[-_. ]", file_name))), "")


def _read_pictures(folder: Path) -> Labelled:
    from inkdigit.datasets.folders import read_folder

    with _naming(folder):
        return read_folder(folder)


def _read_file(path: Path) -> dict[str, Labelled]:
    with _naming(path):
        if path.suffix.lower() == ".npz":
            parts = read_npz(path)
        elif path.suffix.lower() in _TABLE_SUFFIXES:
            parts = {"": read_pixel_csv(path)}
        elif IMAGES_NAME.search(path.name):
            parts = {"": read_idx(path)}
        else:
            raise InkdigitError("a data set is an npz, a CSV, a folder, or IDX images named as in images-idx3-ubyte")
        return dict(split for name, part in parts.items() for split in _framed_splits(name, part))


def _framed_splits(name: str, part: Labelled) -> Iterator[tuple[str, Labelled]]:
    pictures = as_pictures(part.images)
    for what, column in (("labels", part.labels), ("split names", part.splits)):
        if column is not None and len(column) != len(pictures):
            raise InkdigitError(f"it has {len(pictures):,} images and {len(column):,} {what}")
    frames = Framing.of(pictures).apply(pictures)
    if part.splits is None:
        yield name, Labelled(frames, part.labels)
    else:
        for split in dict.fromkeys(part.splits.tolist()):
            chosen = np.flatnonzero(part.splits == split)
            yield split, Labelled(frames[chosen], part.labels[chosen])


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Put the path before a reader's message, unless it is there already."""
    try:
        yield
    except InkdigitError as error:
        if not str(error).startswith(str(path)):
            error.args = (f"{path}: {error}",)
        raise
