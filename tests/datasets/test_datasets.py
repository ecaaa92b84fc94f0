"""Every way of storing the same digits gives the same data set."""

import gzip
import io
import struct
import zipfile

import numpy as np
import pytest
from few_digits import few_digits
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.datasets import Split, load_dataset, load_test_set

DIGITS = few_digits().train.take(slice(70))
IMAGES, LABELS = DIGITS.images, DIGITS.labels
FLAT = IMAGES.reshape(70, 784)
PIXEL_NAMES = [f"pixel{at}" for at in range(784)]
FUZZ = settings(max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def table(rows, delimiter=",", newline="\n"):
    return "".join(delimiter.join(map(str, row)) + newline for row in rows)


def labelled_rows(count=70):
    return [[label, *pixels] for label, pixels in zip(LABELS[:count].tolist(), FLAT[:count].tolist(), strict=True)]


def names(data, split):
    return [data.classes[label] for label in split.labels]


def assert_holds_the_digits(source, levels=0):
    data = load_test_set(source)
    assert np.abs(data.test.images.astype(int) - IMAGES).max() <= levels
    assert names(data, data.test) == list(map(str, LABELS))


def test_mnist_is_whole():
    mnist = load_dataset("mnist")
    assert np.bincount(mnist.train.labels).tolist() == [5923, 6742, 5958, 6131, 5842, 5421, 5918, 6265, 5851, 5949]
    assert np.bincount(mnist.test.labels).tolist() == [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]
    assert mnist.train.fingerprint == "d18cfd466eb143ac"
    assert len(mnist.train.hold_out(1 / 12)[1]) == 5000


@FUZZ
@given(st.lists(st.integers(0, 6), min_size=1, max_size=80), st.floats(0, 0.99))
def test_holding_out_is_stratified_and_loses_nothing(labels, share):
    labels = np.array(labels)
    kept, held = Split(np.tile(np.arange(len(labels), dtype=np.uint8)[:, None, None], (28, 28)), labels).hold_out(share)
    assert sorted([*kept.images[:, 0, 0], *held.images[:, 0, 0]]) == list(range(len(labels)))
    assert set(kept.labels) == set(labels)
    assert np.abs(np.bincount(held.labels, minlength=7) - share * np.bincount(labels, minlength=7)).max() <= 1


@pytest.mark.parametrize(
    ("images", "labels", "pack"),
    [
        ("a-images-idx3-ubyte", "a-labels-idx1-ubyte", bytes),
        ("a-images-idx3-ubyte.gz", "a-labels-idx1-ubyte.gz", gzip.compress),
        ("A-IMAGES.IDX3-UBYTE.gz", "a-labels.idx1-ubyte", bytes),
    ],
)
def test_idx(tmp_path, images, labels, pack):
    (tmp_path / images).write_bytes(pack(idx(IMAGES)))
    (tmp_path / labels).write_bytes(pack(idx(LABELS)))
    assert_holds_the_digits(tmp_path)
    assert_holds_the_digits(tmp_path / images)


def test_emnist_is_turned_upright_and_named(tmp_path):
    for subset in ("letters", "digits"):
        for split, part in (("train", slice(50)), ("test", slice(50, None))):
            (tmp_path / f"emnist-{subset}-{split}-images-idx3-ubyte").write_bytes(idx(IMAGES[part].swapaxes(1, 2)))
            (tmp_path / f"emnist-{subset}-{split}-labels-idx1-ubyte").write_bytes(idx(LABELS[part] + 1))
    (tmp_path / "emnist-letters-mapping.txt").write_text("".join(f"{n + 1} {65 + n} {97 + n}\n" for n in range(10)))
    data = load_dataset(tmp_path / "emnist-letters-train-images-idx3-ubyte")
    assert np.array_equal(np.concatenate([data.train.images, data.test.images]), IMAGES)
    assert names(data, data.test) == [chr(65 + label) for label in LABELS[50:]]
    with pytest.raises(InkdigitError, match="several data sets"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    "arrays",
    [
        {"images": IMAGES, "labels": LABELS},
        {"X": FLAT / 255, "y": LABELS.astype(float)},
        {"data": IMAGES[:, None].astype(np.uint16) * 257, "target": LABELS.astype(str)},
        {"images": np.stack([IMAGES] * 3, axis=3), "labels": np.eye(10)[LABELS]},
        {"images": 255 - IMAGES, "labels": LABELS[:, None]},
        {"images": (IMAGES / 255 - 0.1307) / 0.3081, "labels": 9 - LABELS, "class_names": list("9876543210")},
        {"images": 1 - IMAGES / 127.5, "labels": LABELS},
    ],
)
def test_npz_layouts(tmp_path, arrays):
    np.savez(tmp_path / "d.npz", **arrays)
    assert_holds_the_digits(tmp_path / "d.npz")


def test_pixels_standardised_one_by_one_are_restored(tmp_path):
    flat = few_digits().train.images.reshape(-1, 784)
    np.savez(tmp_path / "d.npz", X=(flat - flat.mean(0)) / (flat.std(0) + 1e-9), y=few_digits().train.labels)
    assert np.abs(load_test_set(tmp_path / "d.npz").test.images.reshape(-1, 784) - flat.astype(int)).mean() < 1


def test_named_splits(tmp_path):
    path = tmp_path / "d.npz"

    def sizes(source=path):
        data = load_dataset(source)
        return len(data.train), len(data.test)

    np.savez(path, x_test=IMAGES[:20], y_test=LABELS[:20], x_train=IMAGES[20:], y_train=LABELS[20:])
    assert sizes() == (50, 20)
    np.savez(path, images=IMAGES, labels=LABELS, split=["Test"] * 10 + ["val"] * 20 + ["train"] * 40)
    assert (sizes(), len(load_dataset(path).validation)) == ((40, 10), 20)
    np.savez(path, images=IMAGES, labels=LABELS, split=["main"] * 40 + ["extra"] * 30)
    assert (sizes(), load_dataset(path).name) == ((40, 30), "d.npz:main,extra")
    np.savez(path, images=IMAGES, labels=LABELS, split=["a"] * 10 + ["b"] * 20 + ["c"] * 40)
    assert sizes(f"{path}:c,a") == (40, 10)
    for source in (path, f"{path}:a,a", f"{path}:a,z"):
        with pytest.raises(UsageError, match="splits: a, b, c"):
            load_dataset(source)


def test_a_model_is_never_tested_on_its_training_images(tmp_path):
    np.savez(tmp_path / "d.npz", images=IMAGES, labels=LABELS)
    data = load_dataset(tmp_path / "d.npz")
    assert (len(data.train), len(data.test)) == (60, 10)
    origins = [{"members": [{"data_fingerprint": data.train.fingerprint}]}]
    assert load_test_set(tmp_path / "d.npz", origins).test.fingerprint == data.test.fingerprint
    np.savez(tmp_path / "seen.npz", images=data.train.images, labels=data.train.labels)
    with pytest.raises(UsageError, match="are ones that a model was trained on"):
        load_test_set(tmp_path / "seen.npz", origins)


TABLES = {
    "kaggle": table([["label", *PIXEL_NAMES], *labelled_rows()]),
    "no header": table(labelled_rows()),
    "savetxt": table([f"{cell:.3e}" for cell in row] for row in labelled_rows()),
    "wide range": table([row[0], *(257 * cell for cell in row[1:])] for row in labelled_rows()),
    "label last": table([[*row[1:], row[0]] for row in labelled_rows()]),
    "pandas": table([["", *range(784), "Class"], *([at, *row[1:], row[0]] for at, row in enumerate(labelled_rows()))]),
    "numbered header": table([range(785), *labelled_rows()]),
    "columns reversed": table(row[::-1] for row in [["label", *PIXEL_NAMES], *labelled_rows()]),
    "quoted": table([f'"{cell}"' for cell in row] for row in [["label", *PIXEL_NAMES], *labelled_rows()]),
    "spreadsheet": "\ufeffZiffern März;;\r\n;;\r\n"
    + table([["LABEL", *PIXEL_NAMES, ""], *labelled_rows()[:9], [""] * 785, *labelled_rows()[9:]], ";", "\r\n"),
    "decimal commas": table(
        ([row[0], *(f"{v / 255:.4f}".replace(".", ",") for v in row[1:])] for row in labelled_rows()), ";"
    ),
}


@pytest.mark.parametrize("kind", TABLES)
def test_tables_as_people_save_them(tmp_path, kind):
    (tmp_path / "d.csv").write_bytes(TABLES[kind].encode())
    assert_holds_the_digits(tmp_path / "d.csv")


def test_a_competitions_unlabelled_test_file_is_left_out(tmp_path):
    (tmp_path / "train.csv").write_text(TABLES["kaggle"])
    (tmp_path / "test.csv").write_text(table([PIXEL_NAMES, *FLAT]))
    assert len(load_dataset(tmp_path).test) == 10
    (tmp_path / "test.csv").write_text(table([["007", *FLAT[0][::-1]]]))
    data = load_dataset(tmp_path)
    assert (len(data.train), names(data, data.test)) == (70, ["007"])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1, *FLAT[0][:-1]], "line 4 has 784 cells, where 785"),
        ([1, "ink", *FLAT[0][1:]], "line 4, column 2: 'ink'"),
        (["", *FLAT[0]], "line 4 has no label"),
        (["#N/A", *FLAT[0]], "line 4 has no label"),
        (["about 7", *FLAT[0]], "line 4 has the label 'about 7'"),
        ([1, "nan", *FLAT[0][1:]], "not finite"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    (tmp_path / "d.csv").write_text(table([*labelled_rows(3), row]))
    with pytest.raises(InkdigitError, match=rf"d\.csv: .*{message}"):
        load_dataset(tmp_path / "d.csv")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"pictures": IMAGES}, "needs arrays named images and labels"),
        ({"images": IMAGES, "labels": LABELS[1:]}, "70 images and 69 labels"),
        ({"images": FLAT[:, 1:], "labels": LABELS}, "flat squares"),
        ({"images": IMAGES, "labels": LABELS.astype(object)}, "pickled objects"),
        ({"images": IMAGES, "labels": LABELS, "class_names": ["zero"]}, "do not cover the label 1"),
        ({"x_test": IMAGES, "y_test": LABELS}, "test images only"),
    ],
)
def test_a_bad_npz_is_named(tmp_path, arrays, message):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(InkdigitError, match=message):
        load_dataset(tmp_path / "d.npz")


def test_huge_claims_are_refused_unread(tmp_path):
    (tmp_path / "images-idx3").write_bytes(struct.pack(">HBB3I", 0, 8, 3, 2**31, 28, 28))
    (tmp_path / "labels-idx1").write_bytes(idx(LABELS))
    with pytest.raises(InkdigitError, match="limit of 3 GB"):
        load_dataset(tmp_path)
    with zipfile.ZipFile(tmp_path / "d.npz", "w") as archive:
        archive.writestr("images.npy", b"")
        archive.filelist[0].file_size = 2**40
    with pytest.raises(InkdigitError, match="limit of 3 GB"):
        load_dataset(tmp_path / "d.npz")


def test_mnist_saved_as_pictures_is_mnist(tmp_path):
    for at, image in enumerate(IMAGES):
        Image.fromarray(~image if at % 2 else image).save(tmp_path / f"{at}.png")
    (tmp_path / "labels.csv").write_text(table([["file", "text"], *((f"{at}.png", y) for at, y in enumerate(LABELS))]))
    assert_holds_the_digits(tmp_path)


def likeness(frames, originals):
    return np.mean([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(frames, originals, strict=True)])


def test_ordinary_pictures_are_framed_as_mnist_is(tmp_path):
    for at, image in enumerate(IMAGES[:20]):
        paper = Image.new("RGB", (150, 130), (210, 200, 170))
        paper.paste((30, 30, 120), (at, 20), Image.fromarray(image).resize((98, 98), Image.Resampling.BICUBIC))
        folder = tmp_path / ("test" if at < 5 else "train") / f"nº {at}"
        folder.mkdir(parents=True)
        paper.save(folder / "photo.jpg")
    data = load_dataset(tmp_path)
    assert names(data, data.test) == [f"nº {at}" for at in range(5)]
    assert likeness(data.test.images, IMAGES[:5]) > 0.8


@pytest.mark.parametrize("side_px", [14, 64])
def test_other_sizes_are_framed_as_mnist_is(tmp_path, side_px):
    resized = [Image.fromarray(image).resize((side_px, side_px), Image.Resampling.BICUBIC) for image in IMAGES]
    np.savez(tmp_path / "d.npz", images=np.stack(resized), labels=LABELS)
    assert likeness(load_test_set(tmp_path / "d.npz").test.images, IMAGES) > 0.8


def npz_bytes():
    content = io.BytesIO()
    np.savez_compressed(content, images=IMAGES[:2], labels=LABELS[:2], split=["train", "test"])
    return content.getvalue()


SMALL_ROWS = [[label, *image[::7, ::7].ravel()] for label, image in zip(LABELS[:3], IMAGES[:3], strict=True)]
SAMPLES = {
    "images-idx3": idx(IMAGES[:2, ::7, ::7]),
    "images-idx3.gz": gzip.compress(idx(IMAGES[:2]), mtime=0),
    "d.npz": npz_bytes(),
    "plain.csv": table(SMALL_ROWS).encode(),
    "headed.csv": table([["label", *PIXEL_NAMES[:16]], *SMALL_ROWS]).encode(),
}
PIECES = st.binary(max_size=4) | st.text(',;"\n\t -.e09²٣x', max_size=4).map(str.encode)


@pytest.mark.parametrize("name", SAMPLES)
@FUZZ
@given(edits=st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 6) | st.just(9999), PIECES), max_size=3))
def test_a_damaged_file_loads_or_gives_one_line(tmp_path, name, edits):
    content = bytearray(SAMPLES[name])
    for start, length, piece in edits:
        start %= len(content) + 1
        content[start : start + length] = piece
    (tmp_path / name).write_bytes(content)
    (tmp_path / "labels-idx1").write_bytes(idx(LABELS[:2]))
    try:
        data = load_test_set(tmp_path / name)
    except InkdigitError as error:
        assert name in str(error)
        assert "\n" not in str(error)
    else:
        assert data.test.images.shape == (len(data.test.labels), 28, 28)
