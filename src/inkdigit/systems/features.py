"""Extracts a backbone's features a batch at a time, into files that later runs find again and go on from."""

import hashlib
import json
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray

from inkdigit.core.graphs import PIXELS
from inkdigit.systems.backbones import Backbone
from inkdigit.systems.torch_graph import TorchGraph

CACHE_VERSION = 1  # part of every file's name: raise it when preprocessing or the layout changes
CPU_BATCH = 8  # small enough for a layer's output to stay in the processor's cache
GPU_BATCH = 256

Floats = NDArray[np.float32]


def cache_folder() -> Path:
    """Return where features are kept: $INKDIGIT_CACHE, or .cache/inkdigit in the home folder."""
    return Path(os.environ.get("INKDIGIT_CACHE") or Path.home() / ".cache" / "inkdigit")


class Extractor:
    """The features of one backbone."""

    def __init__(self, backbone: Backbone, device: torch.device, progress: Callable[[str, int, int], None]) -> None:
        self._backbone, self._device, self._progress = backbone, device, progress

    def __call__(self, images: NDArray[np.uint8]) -> Floats:
        """Return (images, features), mapped from the cache file. Only rows that it lacks are computed."""
        key = json.dumps([CACHE_VERSION, self._backbone.sha256, self._backbone.layer, self._backbone.side_px]).encode()
        path = cache_folder() / f"{hashlib.sha256(key + images.tobytes()).hexdigest()[:32]}.features"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        row_bytes = 4 * self._backbone.width
        batch = CPU_BATCH if self._device.type == "cpu" else GPU_BATCH
        # The file is bare rows, so its length says how far it got. A torn last row is written again, and two
        # processes at work on one file put the same rows in the same places.
        with path.open("r+b") as file:
            while (done := path.stat().st_size // row_bytes) < len(images):
                rows = self._run(images[done : done + batch].astype(np.float32))
                file.seek(done * row_bytes)
                file.write(rows.astype("<f4").tobytes())
                file.flush()
                self._progress(f"{self._backbone.architecture} features", done + len(rows), len(images))
        return np.asarray(np.memmap(path, "<f4", "r", shape=(len(images), self._backbone.width)))

    @cached_property
    def _run(self) -> Callable[[Floats], Floats]:
        graph, output = self._backbone.graph, self._backbone.features
        if self._device.type != "cpu":
            return TorchGraph(graph, output, self._device)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        content = graph.model(output, "features").SerializeToString()
        session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        return lambda pixels: session.run(None, {PIXELS: pixels})[0]
