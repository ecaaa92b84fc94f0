"""One way in for every kind of data set."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.datasets.dataset import SIDE_PX, Dataset, Split
from inkdigit.datasets.idx import read_array
from inkdigit.datasets.labelled import Labelled
from inkdigit.datasets.sources import read_splits, role_of

# What is held out for testing where the data names no test images: MNIST's own proportion.
TEST_SHARE = 1 / 7
DIGITS = tuple("0123456789")
MNIST_FINGERPRINT = "d18cfd466eb143ac"  # of its training images and labels


def load_dataset(source: str | Path = "mnist") -> Dataset:
    """Return the bundled `mnist`, or the data set in a file or folder. Without a test split, a seventh is held out.

    `PATH:TRAIN,TEST` names the two splits to use.

    >>> load_dataset("mnist").train.images.shape
    (60000, 28, 28)
    """
    if source == "mnist":
        return Dataset("mnist", DIGITS, _mnist_split("train"), _mnist_split("t10k"), western_digits=True)
    data = _load(source)
    if not len(data.train):
        raise InkdigitError(f"{source} has test images only")
    return _with_test_split(data)


def load_test_set(source: str | Path = "mnist", origins: Iterable[dict[str, Any]] = ()) -> Dataset:
    """Return a data set in order to score models, given the origins in their files.

    Where it has no test split, all of it is the test set, unless one of the models was trained on it.
    Then the test set is what that training held out.
    """
    if source == "mnist":
        test = _mnist_split("t10k")  # The training images would take six times as long to unpack.
        return Dataset("mnist", DIGITS, test.take(slice(0)), test, western_digits=True)
    data = _load(source)
    trained_on = json.dumps(list(origins))  # searched as text, since an ensemble nests the origins of its members
    if not len(data.test):
        divided = _with_test_split(data)
        data = divided if divided.train.fingerprint in trained_on else replace(data, train=data.test, test=data.train)
    if len(data.test) and data.test.fingerprint in trained_on:
        raise UsageError(f"a model was trained on the very images that {data.name} would test it on; give other data")
    return data


def source_path(source: str | Path) -> tuple[Path, str]:
    """Return the path in `PATH` or `PATH:TRAIN,TEST`, and the splits that follow it."""
    stem, _, chosen = str(source).rpartition(":")
    return (Path(stem), chosen) if stem and not Path(source).exists() and Path(stem).exists() else (Path(source), "")


@cache
def _mnist_split(name: str) -> Split:
    folder = Path(__file__).parent / "mnist_files"
    images = read_array(folder / f"{name}-images-idx3-ubyte.gz")
    return Split(images, read_array(folder / f"{name}-labels-idx1-ubyte.gz").astype(np.int64))


def _load(source: str | Path) -> Dataset:
    path, chosen = source_path(source)
    splits = read_splits(path)
    if not chosen and len(splits) > 1 and not any(map(role_of, splits)):
        chosen = ",".join(splits)  # in stored order; the data set's name then shows the choice
    train, test = _choose(path, list(splits), chosen)

    used = [splits[name] for name in train + test]
    classes = sorted({str(label) for part in used for label in np.unique(part.labels)}, key=_counting_order)
    image_count = sum(len(part.labels) for part in used)
    if len(classes) > max(100, image_count / 2):
        raise InkdigitError(
            f"{path} has {len(classes):,} different labels for {image_count:,} images; a classifier learns single"
            " characters, and `inkdigit tune` learns whole numbers"
        )
    name = path.resolve().name + (f":{chosen}" if chosen else "")
    return Dataset(name, tuple(classes), _joined(used[: len(train)], classes), _joined(used[len(train) :], classes))


def _choose(path: Path, names: list[str], chosen: str) -> tuple[list[str], list[str]]:
    """Return the names of the splits to train on and to test on."""
    if chosen:
        picked = chosen.split(",")
        if len(picked) <= 2 and len(set(picked) & set(names)) == len(picked):
            return picked[:1], picked[1:]
    else:
        roles = {
            role: [name for name in names if role_of(name) == role] for role in ("test", "validation", "train", "")
        }
        test = roles["test"] or (roles["validation"] if len(names) > 1 else [])
        if len(roles["train"] + roles[""]) <= 1 or not roles[""]:
            # Validation images join the training pool, from which each protocol holds out its own.
            return [name for name in names if name not in test], test
    listed = ", ".join(name or "one without a name" for name in names)
    raise UsageError(f"{path} has these splits: {listed}; choose two different ones, as in {path.name}:TRAIN,TEST")


def _joined(parts: list[Labelled], classes: Sequence[str]) -> Split:
    images = np.concatenate([np.zeros((0, SIDE_PX, SIDE_PX), np.uint8), *(part.images for part in parts)])
    numbers = {name: number for number, name in enumerate(classes)}
    return Split(images, np.array([numbers[label] for part in parts for label in part.labels.tolist()], np.int64))


def _with_test_split(data: Dataset) -> Dataset:
    return data if len(data.test) else Dataset(data.name, data.classes, *data.train.hold_out(TEST_SHARE))


def _counting_order(label: str) -> tuple[bool, int, str]:
    return (not label.isdecimal(), len(label) if label.isdecimal() else 0, label)
