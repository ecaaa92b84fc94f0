import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkdigit import InkdigitError
from inkdigit.core.files import write_atomically
from inkdigit.core.model_file import FORMAT_VERSION, Model, ModelInfo, sealed, serialise

INFO = ModelInfo("classifier", ("a", "b"), origin={"seed": 3})


def graph():
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[N, 2] x) => (float[N, 2] y) { y = Add(x, w) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(2, np.float32), "w"))
    return model


def with_metadata(**changes):
    model = onnx.load_from_string(serialise(graph(), INFO))
    model.metadata_props[0].value = json.dumps(json.loads(model.metadata_props[0].value) | changes)
    del model.metadata_props[1]
    return sealed(model.SerializeToString())


def test_a_model_opens_as_it_was_written():
    model = Model(serialise(graph(), INFO))
    assert model.info == INFO
    assert model.run(np.zeros((1, 2), np.float32))[0].tolist() == [[1, 1]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (serialise(graph(), INFO)[:40], "damaged"),
        (graph().SerializeToString(), "did not write"),
        (with_metadata(format_version=FORMAT_VERSION + 1, added="later"), "newer inkdigit"),
        (with_metadata(kind="oracle"), "unknown kind"),
        (with_metadata(labels=[1, 2]), "damaged metadata"),
        (with_metadata(origin=[]), "damaged metadata"),
    ],
    ids=["empty", "truncated", "foreign", "newer", "kind", "labels", "origin"],
)
def test_a_bad_file_names_its_cause(content, cause):
    with pytest.raises(InkdigitError, match=cause):
        Model(content)


def test_a_model_that_points_to_outside_data_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = graph()
    onnx.save(model, "split.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    with pytest.raises(InkdigitError, match="self-contained"):
        Model(serialise(onnx.load("split.onnx", load_external_data=False), INFO))


def test_damage_inside_the_weights_is_noticed():
    content = serialise(graph(), INFO)
    with pytest.raises(InkdigitError, match="damaged"):
        Model(content.replace(np.ones(2, np.float32).tobytes(), np.float32([1, 7]).tobytes()))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.data())
def test_any_changed_byte_is_refused(data):
    content = bytearray(serialise(graph(), INFO))
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(InkdigitError):
        Model(bytes(content))


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "model.onnx", b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "model.onnx", b"new")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("model.onnx", b"old")]


@pytest.mark.parametrize(("stated", "western"), [({}, True), ({"western_digits": False}, False)])
def test_the_name_of_the_data_counts_only_in_a_file_that_does_not_say_what_it_holds(stated, western):
    graph = onnx.load(Path(__file__).parent.parent / "stored" / "1" / "classifier.onnx")
    info = ModelInfo("classifier", ("0", "1"), origin={"data": "mnist"} | stated)
    assert Model(serialise(graph, info)).info.origin["western_digits"] is western
