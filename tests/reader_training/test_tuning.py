from pathlib import Path

import cv2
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
from inkdigit.reader_training.generator.strings import HELD_OUT_GROUPS, NUMBER_SETS, load_strings, string_glyphs
from inkdigit.reader_training.networks import unfold
from inkdigit.reader_training.storage import load_recogniser
from inkdigit.reading.framing import field_input
from inkdigit.reading.reader import WEIGHTS
from inkdigit.reading.recognition.alphabet import LABELS
from inkdigit.training import loop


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


def test_a_stopped_tuning_resumes_and_a_recogniser_of_the_first_release_can_be_tuned(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", (0.0, 0.0))
    scribe, out, starts = Scribe(), tmp_path / "mine.onnx", []
    folder = labelled(tmp_path / "crops", [(field(text, scribe), text) for text in "347" * 7])
    settings = {"model": Path(__file__).parents[1] / "stored/1/recogniser.onnx", "steps": 12, "device": "cpu"}

    def stop(activity, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        inkdigit.tune(folder, out, **settings, progress=stop)
    inkdigit.tune(folder, out, **settings, progress=lambda activity, done, total: starts.append(done))
    assert starts[0] == 8
    assert Model(out).info.labels == LABELS
    assert sorted(path.name for path in tmp_path.iterdir()) == ["crops", "mine.onnx"]


def test_batch_norms_that_are_put_back_change_nothing():
    network, ink = (
        load_recogniser(WEIGHTS / "recogniser.onnx"),
        torch.from_numpy(field_input(field("2740638")))[None, None],
    )
    with torch.no_grad():
        before = network(ink)
        assert torch.allclose(unfold(network, ink).eval()(ink).softmax(2), before.softmax(2), atol=0.02)


def strings_in(folder):
    """Write the public strings' files, with a few numbers standing in for each set."""
    scribe, texts = Scribe(), ["27", "408", "6", "35"] * 6
    crops = [cv2.imencode(".jpg", field(text, scribe))[1].ravel() for text in texts]
    arrays = {
        "data": np.concatenate(crops),
        "offsets": np.cumsum([0, *map(len, crops)]),
        "labels": texts,
        "text": texts,
    }
    for name in (*NUMBER_SETS, "words", "crossed-out", "paper"):
        np.savez(
            folder / f"{name}.npz", **arrays, page=texts, group=[HELD_OUT_GROUPS[0], "other", "other", "other"] * 6
        )
    return folder


def test_hands_that_are_held_out_never_reach_the_training_set(tmp_path):
    assert {one.label for one in load_strings(strings_in(tmp_path), held_out=True)} == {"27"}
    training = load_strings(tmp_path)
    assert "27" not in {one.transcription for one in training}
    assert {glyph.symbol for glyph in string_glyphs(training)} >= {"4", "0", "8", "number", "word"}


@pytest.mark.parametrize("kind", ["recogniser", "detector"])
def test_the_rebuilding_command_writes_a_model(kind, tmp_path):
    digits = few_digits().train
    save_glyphs(tmp_path / "glyphs.npz", list(bundled_glyphs(digits.images[:50], digits.labels[:50])))
    strings = [strings_in(tmp_path)] if kind == "recogniser" else []
    arguments = [kind, tmp_path / "glyphs.npz", *strings, tmp_path / "new.onnx", "--steps", 2, "--device", "cpu"]
    CliRunner().invoke(rebuilding.app, list(map(str, arguments)), catch_exceptions=False)
    model = Model(tmp_path / "new.onnx")
    assert model.info.kind == kind
    assert np.isfinite(model.run(np.zeros((1, 1, 32, 128), np.float32))[0]).all()
