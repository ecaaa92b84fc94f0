"""Extracts a backbone's features a batch at a time, into files that later runs find again and resume."""

import copy
import hashlib
import json

import numpy as np
import torch
from numpy.typing import NDArray

from inkdigit.core.caches import cache_folder
from inkdigit.core.progress import Progress
from inkdigit.models.pretrained_svm.backbones import Backbone

CACHE_VERSION = 1  # part of every file's name: raise it when preprocessing or the layout changes
CPU_BATCH = 8  # small enough for a layer's output to stay in the processor's cache
GPU_BATCH = 256

Floats = NDArray[np.float32]


class Extractor:
    """The features of one backbone."""

    def __init__(self, backbone: Backbone, device: torch.device, progress: Progress) -> None:
        self._backbone, self._device, self._progress = backbone, device, progress
        self._network = backbone.network if device.type == "cpu" else copy.deepcopy(backbone.network).to(device)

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
                rows = self._run(images[done : done + batch])
                file.seek(done * row_bytes)
                file.write(rows.astype("<f4").tobytes())
                file.flush()
                self._progress(f"{self._backbone.architecture} features", done + len(rows), len(images))
        return np.asarray(np.memmap(path, "<f4", "r", shape=(len(images), self._backbone.width)))

    @torch.inference_mode()
    def _run(self, images: NDArray[np.uint8]) -> Floats:
        return np.asarray(self._network(torch.tensor(images[:, None].astype(np.float32), device=self._device)).cpu())
