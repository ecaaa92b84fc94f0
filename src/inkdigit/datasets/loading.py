"""One way in for every kind of data set."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.datasets import mnist
from inkdigit.datasets.dataset import SIDE_PX, TEST_SHARE, Dataset, Split
from inkdigit.datasets.labelled import RawSplit, class_names
from inkdigit.datasets.leaks import unseen_by, without_repeats
from inkdigit.datasets.roles import role_of
from inkdigit.datasets.sources import framed_splits, read_splits

# A name or path, a data set, images with their labels, or two such pairs: for training and for testing.
DataSource = str | Path | Dataset | tuple[Any, Any]


def load_dataset(source: DataSource = "mnist") -> Dataset:
    """Return the bundled `mnist`, the data set in a file or folder, or that of arrays `(X, y)`.

    `PATH:TRAIN,TEST` names the two splits to use, and `((X, y), (X_test, y_test))` gives both. Without a test split,
    a seventh is held out. Test images that repeat training images are left out.

    >>> load_dataset("mnist").train.images.shape
    (60000, 28, 28)
    """
    if isinstance(source, Dataset):
        return without_repeats(source)
    if isinstance(source, str) and source == "mnist":
        return Dataset("mnist", mnist.DIGITS, mnist.training_images(), mnist.test_images(), western_digits=True)
    data = _load(source)
    if not len(data.train):
        raise InkdigitError(f"{source} has test images only")
    if not len(data.test):
        train, test = data.train.hold_out(TEST_SHARE)
        data = replace(data, train=train, test=test)
    return without_repeats(data)


def load_test_set(source: DataSource = "mnist", origins: Iterable[dict[str, Any]] = ()) -> Dataset:
    """Return a data set in order to score models, given the origins in their files.

    Where it has no test split, all of it is the test set. Images that a model was trained on are left out.
    """
    if isinstance(source, Dataset):
        return unseen_by(origins, source) if len(source.test) else source
    if isinstance(source, str) and source == "mnist":
        test = mnist.test_images()  # The training images would take six times as long to unpack.
        return unseen_by(origins, Dataset("mnist", mnist.DIGITS, test.take(slice(0)), test, western_digits=True))
    return unseen_by(origins, _load(source))


def source_path(source: str | Path) -> tuple[Path, str]:
    """Return the path in `PATH` or `PATH:TRAIN,TEST`, and the splits that follow it."""
    stem, _, chosen = str(source).rpartition(":")
    return (Path(stem), chosen) if stem and not Path(source).exists() and Path(stem).exists() else (Path(source), "")


def array_pairs(source: tuple[Any, Any]) -> list[tuple[Any, Any]]:
    """Return the one or two pairs of images and labels that `source` holds."""
    if len(source) != 2:
        raise UsageError("give arrays as (X, y), or as ((X, y), (X_test, y_test))")
    return list(source) if all(isinstance(pair, tuple) and len(pair) == 2 for pair in source) else [source]


def _plain_labels(labels: Any) -> NDArray[Any]:
    """Return labels as numbers or text, where pandas holds them as objects."""
    array = np.asarray(labels)
    return array.astype(str) if array.dtype == object and all(each is not None for each in array.flat) else array


def _array_splits(source: tuple[Any, Any]) -> dict[str, RawSplit]:
    parts = [RawSplit(np.asarray(images), class_names(_plain_labels(labels))) for images, labels in array_pairs(source)]
    named = zip(("train", "test"), parts, strict=False)
    return dict(split for name, part in named for split in framed_splits(name, part))


def _load(source: str | Path | tuple[Any, Any]) -> Dataset:
    if not isinstance(source, str | Path | tuple):
        raise UsageError(f"data is `mnist`, a path or arrays (X, y), not a {type(source).__name__}")
    path, chosen = (Path("arrays"), "") if isinstance(source, tuple) else source_path(source)
    splits = _array_splits(source) if isinstance(source, tuple) else read_splits(path)
    if not chosen and len(splits) > 1 and not any(map(role_of, splits)):
        chosen = ",".join(splits)  # in stored order; the data set's name then shows the choice
    chosen_names = _choose(path, list(splits), chosen)

    used = [splits[name] for names in chosen_names for name in names]
    classes = sorted({str(label) for part in used for label in np.unique(part.labels)}, key=_counting_order)
    image_count = sum(len(part.labels) for part in used)
    if len(classes) > max(100, image_count / 2):
        raise InkdigitError(
            f"{path} has {len(classes):,} different labels for {image_count:,} images; a classifier learns single"
            " characters, and `inkdigit tune` learns whole numbers"
        )
    name = path.resolve().name + (f":{chosen}" if chosen else "")
    train, validation, test = (_joined([splits[each] for each in names], classes) for names in chosen_names)
    data = Dataset(name, tuple(classes), train, test, validation=validation if len(validation) else None)
    return replace(data, western_digits=True) if data.is_mnist else data


def _choose(path: Path, names: list[str], chosen: str) -> tuple[list[str], list[str], list[str]]:
    """Return the names of the splits to train, to validate and to test on."""
    if chosen:
        picked = chosen.split(",")
        if len(picked) <= 2 and len(set(picked) & set(names)) == len(picked):
            return picked[:1], [], picked[1:]
    else:
        roles = {
            role: [name for name in names if role_of(name) == role] for role in ("test", "validation", "train", "")
        }
        train, validation, test = roles["train"] + roles[""], roles["validation"], roles["test"]
        if len(train) <= 1 or not roles[""]:
            if not train:
                return validation, [], test
            return (train, validation, test) if test else (train, [], validation)
    listed = ", ".join(name or "one without a name" for name in names)
    raise UsageError(f"{path} has these splits: {listed}; choose two different ones, as in {path.name}:TRAIN,TEST")


def _joined(parts: list[RawSplit], classes: Sequence[str]) -> Split:
    images = np.concatenate([np.zeros((0, SIDE_PX, SIDE_PX), np.uint8), *(part.images for part in parts)])
    numbers = {name: number for number, name in enumerate(classes)}
    return Split(images, np.array([numbers[label] for part in parts for label in part.labels.tolist()], np.int64))


def _counting_order(label: str) -> tuple[bool, int, str]:
    return (not label.isdecimal(), len(label) if label.isdecimal() else 0, label)
