"""No image is on both sides of a split, and the splits, colours and orientation that people store are honoured."""

import numpy as np
import pytest
from few_digits import few_digits
from PIL import Image

from inkdigit.core.errors import UsageError
from inkdigit.datasets import Split, load_dataset, load_test_set
from inkdigit.datasets.dataset import TEST_SHARE, stratified_draw
from inkdigit.datasets.leaks import recorded

DIGITS = few_digits().train.take(slice(70))
IMAGES, LABELS = DIGITS.images, DIGITS.labels


def contents(split):
    return {image.tobytes() for image in split.images}


def save(folder, places, by_class=True):
    for at in places:
        path = folder / (str(LABELS[at]) if by_class else "") / f"{at}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(IMAGES[at]).save(path)


def test_mnist_has_no_repeats_and_a_change_of_one_level_changes_a_digest():
    mnist = load_dataset("mnist")
    assert mnist.is_mnist
    assert len(np.unique(np.concatenate([mnist.train.digests, mnist.test.digests]))) == 70_000
    changed = Split(IMAGES[0] ^ np.eye(784, dtype=np.uint8).reshape(-1, 28, 28), np.zeros(784, np.int64))
    assert len({*changed.digests, DIGITS.digests[0]}) == 785


def test_copies_of_a_picture_stay_on_one_side():
    order = np.random.default_rng(0).permutation(5 * 70) % 70
    data = load_dataset((IMAGES[order], LABELS[order]))
    train, validation = data.train.hold_out(0.2)
    assert [len(contents(each)) for each in (train, validation, data.test)] == [48, 12, 10]


def test_test_images_that_repeat_training_images_are_left_out(caplog):
    data = load_dataset(((IMAGES[:50], LABELS[:50]), (255 - IMAGES[40:], LABELS[40:])))
    assert contents(data.test) == contents(DIGITS.take(slice(50, None)))
    assert "10 of the 30 test images" in caplog.text
    with pytest.raises(UsageError, match="all the test images"):
        load_dataset(((IMAGES, LABELS), (IMAGES[:9], LABELS[:9])))


def test_a_folder_that_has_grown_is_scored_on_what_the_model_has_not_seen(tmp_path):
    save(tmp_path, range(69))
    data = load_dataset(tmp_path)
    kept = data.train.take(slice(None))
    save(tmp_path, [69])
    assert contents(load_test_set(tmp_path, [{"members": [recorded(data)]}]).test) == contents(DIGITS) - contents(kept)
    with pytest.raises(UsageError, match="does not list its images"):
        load_test_set(tmp_path, [{"data": data.name, "data_fingerprint": kept.fingerprint}])


def test_models_that_list_no_images_are_known_by_their_fingerprint():
    twice = DIGITS.take(np.arange(140) % 70)
    learnt = twice.take(~stratified_draw(twice.labels, TEST_SHARE))  # as release 0.1.0 drew it
    fresh = few_digits().test
    mnist = load_dataset("mnist").train
    mixed = np.concatenate([mnist.images[:9], fresh.images]), np.concatenate([mnist.labels[:9], fresh.labels])
    assert contents(load_test_set(mixed, [{"data_fingerprint": mnist.fingerprint}]).test) == contents(fresh)
    unseen = load_test_set((twice.images, twice.labels), [{"data_fingerprint": learnt.fingerprint}]).test
    assert contents(unseen) == contents(DIGITS) - contents(learnt)


def sizes(source):
    data = load_dataset(source)
    assert set(data.classes) <= set("0123456789")
    return len(data.train), len(data.validation or ()), len(data.test)


@pytest.mark.parametrize(
    "names",
    [
        ("trainingSet", "validSet", "testSet"),
        ("train_images", "val_images", "test_images"),
        ("hindi train", "hindi val", "hindi test"),
    ],
)
def test_folders_are_splits_under_their_usual_names(tmp_path, names):
    for name, places in zip(names, (range(20), range(20, 25), range(25, 33)), strict=True):
        save(tmp_path / name, places)
    assert sizes(tmp_path) == (20, 5, 8)


def test_a_competitions_folders_load_and_a_class_is_no_split(tmp_path):
    save(tmp_path / "a" / "trainingSet" / "trainingSet", range(70))
    save(tmp_path / "a" / "testSet" / "testSet", range(3), by_class=False)
    assert sizes(tmp_path / "a") == (60, 0, 10)
    for name, places in (("test_tube", range(7)), ("flask", range(7, 14))):
        save(tmp_path / "b" / name, places, by_class=False)
    assert load_dataset(tmp_path / "b").classes == ("flask", "test_tube")


def test_a_split_column_and_validation_arrays_are_honoured(tmp_path):
    save(tmp_path, range(12), by_class=False)
    splits = ["Test"] * 3 + ["train"] * 7 + ["val"] * 2
    rows = "".join(f"{at}.png,{LABELS[at]},{split}\n" for at, split in enumerate(splits))
    (tmp_path / "labels.csv").write_text("file,text,Split\n" + rows)
    assert sizes(tmp_path) == (7, 2, 3)
    parts = {"trainX": slice(40), "x_val": slice(40, 50), "xtest": slice(50, 70)}
    arrays = {name: IMAGES[part] for name, part in parts.items()}
    np.savez(tmp_path / "d.npz", **arrays, trainY=LABELS[:40], y_val=LABELS[40:50], ytest=LABELS[50:])
    assert sizes(tmp_path / "d.npz") == (40, 10, 20)


@pytest.mark.parametrize(("ink", "paper"), [((255, 0, 0), (0, 255, 0)), ((200, 30, 30), (40, 170, 50))])
def test_red_ink_on_green_is_seen(tmp_path, ink, paper):
    share = IMAGES[:10, ..., None] / 255
    coloured = (share * ink + (1 - share) * paper).round().astype(np.uint8)
    (tmp_path / "7").mkdir()
    for at, picture in enumerate(coloured):
        Image.fromarray(picture).save(tmp_path / "7" / f"{at}.png")
    for source in (tmp_path, (coloured, LABELS[:10])):
        frames = load_test_set(source).test.images
        assert np.corrcoef(frames.ravel(), IMAGES[:10].ravel())[0, 1] > 0.75


@pytest.mark.parametrize("name", ["emnist-digits.npz", "renamed.npz"])
@pytest.mark.parametrize("transposed", [False, True])
def test_digits_show_by_themselves_whether_they_are_transposed(tmp_path, name, transposed):
    digits = few_digits().test
    np.savez(
        tmp_path / name, images=digits.images.swapaxes(1, 2) if transposed else digits.images, labels=digits.labels
    )
    assert np.array_equal(load_test_set(tmp_path / name).test.images, digits.images)
