import numpy as np
import pytest
import torch
from few_digits import few_digits
from PIL import Image
from typer.testing import CliRunner
from written import EXAMPLES, Scribe, field

import inkdigit
from inkdigit import InkdigitError, Reader, UsageError
from inkdigit.core.model_file import Model
from inkdigit.reader_training import __main__ as rebuilding
from inkdigit.reader_training.examples import Convention, Example
from inkdigit.reader_training.generator.bank import save_glyphs
from inkdigit.reader_training.generator.sources import bundled_glyphs
from inkdigit.reader_training.storage import load_recogniser
from inkdigit.reading.reader import WEIGHTS


def labelled(folder, rows):
    folder.mkdir()
    for number, (picture, _) in enumerate(rows):
        Image.fromarray(picture).save(folder / f"{number}.png")
    lines = ["file,text", *(f"{number}.png,{text}" for number, (_, text) in enumerate(rows))]
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder


def test_tuning_learns_a_new_hand_and_keeps_the_old(tmp_path):
    scribe = Scribe()
    mirrored = [(field(text, scribe)[:, ::-1].copy(), text) for text in "347" * 20]
    tuned = inkdigit.tune(labelled(tmp_path / "crops", mirrored), tmp_path / "mine.onnx", steps=60, device="cpu")
    assert (tuned.trained_on, tuned.held_back) == (48, 12)
    assert tuned.accuracy_after > tuned.accuracy_before + 0.3
    assert inkdigit.read(EXAMPLES / "field.png", tmp_path / "mine.onnx")[0].text == "0412.5"
    assert Model(tmp_path / "mine.onnx").info.origin["tunings"][0]["data"] == "crops"


def test_labels_that_leave_out_marks_and_zeros_get_them_back():
    seen = Reader().examine(field("0047.5"))
    terse = Convention.of([Example(None, "475"), Example(None, "12")])
    assert terse.completed("475", seen) == "0047.5"
    assert terse.completed("476", seen).replace(".", "").lstrip("0") == "476"
    assert Convention.of([Example(None, "4.5"), Example(None, "012")]).completed("475", seen) == "475"


def test_bad_folders_and_outputs_are_refused_before_training(tmp_path):
    picture, out = field("12"), tmp_path / "out.onnx"
    with pytest.raises(InkdigitError, match=r"0\.png is labelled 'twelve'"):
        inkdigit.tune(labelled(tmp_path / "words", [(picture, "twelve")]), out)
    with pytest.raises(InkdigitError, match="has 1 different pictures"):
        inkdigit.tune(labelled(tmp_path / "copies", [(picture, "12")] * 30), out)
    out.write_bytes(b"precious")
    with pytest.raises(UsageError, match="--overwrite"):
        inkdigit.tune(tmp_path / "copies", out)
    with pytest.raises(UsageError, match="is the model being tuned"):
        inkdigit.tune(tmp_path / "copies", out, model=out, overwrite=True)
    assert out.read_bytes() == b"precious"


def test_the_network_in_the_file_is_the_one_that_runs():
    ink = np.random.default_rng(0).random((1, 1, 32, 72), np.float32)
    with torch.no_grad():
        ours = load_recogniser(WEIGHTS / "recogniser.onnx")(torch.from_numpy(ink))
    assert np.allclose(ours, Model(WEIGHTS / "recogniser.onnx").run(ink)[0], atol=2e-3)


@pytest.mark.parametrize("kind", ["recogniser", "detector"])
def test_the_rebuilding_command_writes_a_model(kind, tmp_path):
    digits = few_digits().train
    save_glyphs(tmp_path / "glyphs.npz", list(bundled_glyphs(digits.images[:50], digits.labels[:50])))
    arguments = ["train", kind, str(tmp_path / "glyphs.npz"), str(tmp_path / "new.onnx"), "--steps", "2"]
    CliRunner().invoke(rebuilding.app, [*arguments, "--device", "cpu"], catch_exceptions=False)
    model = Model(tmp_path / "new.onnx")
    assert model.info.kind == kind
    assert np.isfinite(model.run(np.zeros((1, 1, 32, 128), np.float32))[0]).all()
