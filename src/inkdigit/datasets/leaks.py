"""Keeps the images that a model has learnt from out of its tests. Images are told apart by their content alone."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from inkdigit.core.errors import UsageError
from inkdigit.core.progress import notify
from inkdigit.datasets import mnist
from inkdigit.datasets.dataset import DIGEST_BYTES, TEST_SHARE, Dataset, Digests, Split, stratified_draw


def without_repeats(data: Dataset) -> Dataset:
    """Return `data` without the validation and test images that repeat those of an earlier split."""
    if data.is_mnist:  # which has none
        return data
    seen = data.train.digests
    if data.validation is not None:
        data = replace(data, validation=_unseen(data.validation, seen, f"validation images of {data.name}", "it"))
        seen = np.concatenate([split.digests for split in data.learnt_from])
    return replace(data, test=_unseen(data.test, seen, f"test images of {data.name}", "it"))


def unseen_by(origins: Iterable[dict[str, Any]], data: Dataset) -> Dataset:
    """Return `data` with only the test images that no model has learnt from, given the origins in their files.

    Where `data` has no test split, all its images are candidates.
    """
    seen = np.concatenate([np.zeros(0, np.uint64), *(each for origin in origins for each in _seen(origin, data))])
    if not len(data.test):
        data = replace(data, train=data.test, test=data.train)
    return replace(data, test=_unseen(data.test, seen, f"images of {data.name}", "a model"))


def recorded(data: Dataset) -> dict[str, str]:
    """Return what a model file's origin keeps, so that its training images can be recognised later."""
    facts = {"data_fingerprint": data.train.fingerprint}
    if data.is_mnist:  # which is bundled
        return facts
    digests = np.unique(np.concatenate([split.digests for split in data.learnt_from]))
    packed = digests.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :DIGEST_BYTES]
    return facts | {"image_digests": base64.b64encode(packed.tobytes()).decode()}


def _seen(origin: dict[str, Any], data: Dataset) -> Iterator[Digests]:
    """Yield the digests of what a model learnt from, with its members and the model that it started from."""
    for parent in (*origin.get("members", ()), *filter(None, [origin.get("started_from")])):
        yield from _seen(parent, data)
    fingerprint = origin.get("data_fingerprint")
    if "image_digests" in origin:
        packed = np.frombuffer(base64.b64decode(origin["image_digests"]), np.uint8).reshape(-1, DIGEST_BYTES)
        yield np.pad(packed, ((0, 0), (0, 8 - DIGEST_BYTES))).view("<u8")[:, 0]
    elif fingerprint == mnist.TRAIN_FINGERPRINT:
        if data.test.fingerprint != mnist.TEST_FINGERPRINT:
            yield mnist.training_images().digests
    elif fingerprint:
        # Release 0.1.0 kept only a fingerprint of the whole, and held images out without regard to their copies.
        kept = data.train.take(~stratified_draw(data.train.labels, TEST_SHARE))
        found = [split.digests for split in (data.train, kept, data.test) if split.fingerprint == fingerprint]
        if not found and origin.get("data") == data.name:
            doubt = (
                f"a model from release 0.1.0 was trained on another state of {data.name}, and does not list its images"
            )
            if not len(data.test):
                raise UsageError(f"{doubt}; train it again, or give test images that it has not seen")
            notify(f"{doubt}; its score holds only if it saw none of the test images")
        yield from found


def _unseen(split: Split, seen: Digests, what: str, who: str) -> Split:
    repeated = np.isin(split.digests, seen)
    if not repeated.any():
        return split
    cause = "repeat its training images" if who == "it" else "are ones that a model was trained on"
    if repeated.all():
        raise UsageError(f"all the {what} {cause}; give other data")
    notify(f"{repeated.sum():,} of the {len(split):,} {what} {cause}, and are left out")
    return split.take(~repeated)
