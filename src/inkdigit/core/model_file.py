"""The one model format: a self-contained ONNX file that describes itself in its metadata.

Every kind has one float32 input and is documented in docs/formats.md:

- classifier: `pixels` (N, 28, 28), 0 to 255, white ink on black -> `probabilities` (N, labels).
  Scaling, centering and feature extraction are inside the graph, so any classifiers can form an ensemble.
- recogniser and detector: the two networks of the reader.
"""

from __future__ import annotations

import json
import os
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from inkdigit.core.errors import InkdigitError, check_version
from inkdigit.core.files import write_atomically

if TYPE_CHECKING:
    import onnx

FORMAT_VERSION = 1
OPSET = 17
METADATA_KEY = "inkdigit"
CHECKSUM_KEY = "inkdigit.crc32"
_BEFORE_CHECKSUM = CHECKSUM_KEY.encode() + b"\x12\x08"  # as ONNX stores the key of an 8-character value
Kind = Literal["classifier", "recogniser", "detector"]


class ForeignModelError(InkdigitError):
    """A sound ONNX file has none of inkdigit's metadata."""


@dataclass(frozen=True)
class ModelInfo:
    """What a model file says about itself. The dictionaries hold plain JSON values."""

    kind: Kind
    labels: tuple[str, ...]
    preprocessing: dict[str, Any] = field(default_factory=dict)
    calibration: dict[str, Any] = field(default_factory=dict)
    origin: dict[str, Any] = field(default_factory=dict)  # recipe, seed, data, versions, training curves


class Model:
    """An opened model file. `run` may be called from several threads at once."""

    def __init__(self, source: Path | str | bytes, threads: int = 0) -> None:
        """Open a file or its bytes. `threads` serve one `run`; 0 takes every core."""
        self.name = "the model" if isinstance(source, bytes) else str(source)
        try:
            content = source if isinstance(source, bytes) else Path(source).read_bytes()
        except OSError as error:
            raise InkdigitError(f"{self.name}: {error.strerror}") from error
        before, found, after = content.rpartition(_BEFORE_CHECKSUM)
        if found and after[:8] != _checksum(before, after):
            raise InkdigitError(f"{self.name} is damaged: its checksum does not match")
        try:
            self._session = open_session(content, threads)
            metadata = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise InkdigitError(f"{self.name} is damaged, or is not a self-contained ONNX model") from error
        self.info = _parse(metadata, self.name)
        if not found:
            raise InkdigitError(f"{self.name} is damaged: its checksum is missing")
        self._input = self._session.get_inputs()[0].name

    def run(self, batch: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """Return the graph's outputs for one batch."""
        outputs: list[NDArray[np.float32]] = self._session.run(None, {self._input: batch})
        return outputs


def open_session(content: bytes, threads: int = 0) -> Any:
    """Return ONNX Runtime's session for the bytes of a graph, on the CPU."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # A model that points to other files must not get to read them.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def write_model(path: Path, graph: onnx.ModelProto, info: ModelInfo) -> None:
    """Store `info` in `graph` and write it atomically."""
    write_atomically(path, serialise(graph, info))


def serialise(graph: onnx.ModelProto | bytes, info: ModelInfo) -> bytes:
    """Return the bytes of the model file for `info` and `graph`, which may be bytes with no metadata yet."""
    if not isinstance(graph, bytes):
        del graph.metadata_props[:]
        graph = graph.SerializeToString()
    return sealed(graph + _entry(METADATA_KEY, json.dumps({"format_version": FORMAT_VERSION, **asdict(info)})))


def sealed(graph: bytes) -> bytes:
    """Return the graph's bytes with a checksum, since a damaged weight would otherwise just give wrong answers."""
    content = graph + _entry(CHECKSUM_KEY, "0" * 8)
    before, key, after = content.rpartition(_BEFORE_CHECKSUM)
    return before + key + _checksum(before, after) + after[8:]


def _entry(key: str, value: str) -> bytes:
    """Return what adds an entry to a graph's metadata, as protobuf merges messages that follow one another.

    Importing the `onnx` package for this would add a fifth to the time of a short training.
    """

    def tagged(number: int, content: bytes) -> bytes:
        sevens = [len(content) >> shift & 127 for shift in range(0, max(1, len(content).bit_length()), 7)]
        return bytes([number << 3 | 2, *(128 | each for each in sevens[:-1]), sevens[-1]]) + content

    return tagged(14, tagged(1, key.encode()) + tagged(2, value.encode()))


def _checksum(before: bytes, after: bytes) -> bytes:
    return b"%08x" % zlib.crc32(after[8:], zlib.crc32(before))


def _parse(metadata: str | None, name: str) -> ModelInfo:
    if metadata is None:
        raise ForeignModelError(f"{name} is an ONNX model that inkdigit did not write; make one with `inkdigit train`")
    try:
        stored = json.loads(metadata)
        check_version(name, stored.pop("format_version"), FORMAT_VERSION)
        info = ModelInfo(**{**stored, "labels": tuple(stored["labels"])})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InkdigitError(f"{name} has damaged metadata") from error
    tables = (info.preprocessing, info.calibration, info.origin)
    if not all(isinstance(label, str) for label in info.labels) or not all(isinstance(table, dict) for table in tables):
        raise InkdigitError(f"{name} has damaged metadata")
    if info.kind not in get_args(Kind):
        raise InkdigitError(f"{name} holds an unknown kind of model, {info.kind!r}")
    if info.origin.get("data") == "mnist":  # The first files named their data, and did not say what it holds.
        info.origin.setdefault("western_digits", True)
    return info
