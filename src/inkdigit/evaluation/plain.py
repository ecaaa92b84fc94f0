"""Runs an ONNX classifier that was made elsewhere, and says nothing about its input or its classes."""

import math
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.model_file import Model, ModelInfo, open_session
from inkdigit.core.progress import notify
from inkdigit.datasets import SIDE_PX, DataSource, Split, load_test_set, mnist

PixelRange = Literal["unit", "bytes", "standard", "signed"]
# The mean and the deviation, of pixels from 0 to 1, by which each scale normalises them.
SCALES: dict[PixelRange, tuple[float, float]] = {
    "unit": (0, 1),
    "standard": (0.1307, 0.3081),
    "signed": (0.5, 0.5),
    "bytes": (0, 1 / 255),
}
PROBE_IMAGES = 2000
_TYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(float16)": np.float16,
    "tensor(uint8)": np.uint8,
}


class PlainClassifier(Model):
    """Gives such a file the interface of our own: pixels (N, 28, 28), 0 to 255, to probabilities."""

    def __init__(self, source: Path | str | bytes, data: DataSource, scale: PixelRange | None) -> None:
        """Its outputs are taken for the classes of `data` in counting order, or for the ten digits."""
        if scale not in (None, *SCALES):
            raise UsageError(f"there is no scale {scale!r}; choose from {', '.join(SCALES)}")
        self.name = "the model" if isinstance(source, bytes) else str(source)
        self._session = open_session(source if isinstance(source, bytes) else Path(source).read_bytes())
        self._read_input()
        self._scale: PixelRange = scale or ("bytes" if self._type is np.uint8 else "unit")
        known = load_test_set(data)
        outputs = self._scores(known.test.images[:1].astype(np.float32)).shape[1]
        labels = mnist.DIGITS if outputs == 10 and set(known.classes) <= set(mnist.DIGITS) else known.classes
        if outputs != len(labels):
            raise InkdigitError(f"{self.name} scores {outputs} classes, and {known.name} has {len(labels)}")
        if scale is None and self._type is not np.uint8:
            if len(known.train):
                columns = np.array([labels.index(label) for label in known.classes])
                self._find_scale(Split(known.train.images, columns[known.train.labels]))
            elif labels == mnist.DIGITS:
                self._find_scale(mnist.training_images())
            else:
                raise UsageError(
                    f"{known.name} has no training images to find the scale of {self.name} on; give --scale"
                )
        self.info = ModelInfo("classifier", labels, {"scale": self._scale}, origin={"scale": self._scale})

    def run(self, batch: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """Return the probabilities, whether the file gives them, their logarithms or logits."""
        scores = self._scores(batch)
        if not ((scores >= 0).all() and np.allclose(scores.sum(1), 1, atol=0.01)):
            scores = np.exp(scores - scores.max(1, keepdims=True))
        return [scores / scores.sum(1, keepdims=True)]

    def _read_input(self) -> None:
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _TYPES:
            raise InkdigitError(f"{self.name} must have one input, of pixels")
        self._input, self._type = inputs[0].name, _TYPES[inputs[0].type]
        sizes = [size if isinstance(size, int) and size > 0 else None for size in inputs[0].shape]
        self._batch, self._shape = sizes[0] if sizes else None, [size or SIDE_PX for size in sizes[1:]]
        if len(self._shape) == 1 and sizes[1] is None:
            self._shape = [SIDE_PX**2]
        self._channels = 3 if len(self._shape) == 3 and 3 in self._shape else 1
        area = math.prod(self._shape) // self._channels
        if area not in (SIDE_PX**2, 32**2):
            raise InkdigitError(f"{self.name} takes {inputs[0].shape}, and not a batch of 28 x 28 or 32 x 32 images")
        self._border_px = (math.isqrt(area) - SIDE_PX) // 2

    def _find_scale(self, train: Split) -> None:
        """Take the scale with the fewest errors on some training images, which keeps the test images out of it."""
        probe, results = train.take(slice(None, None, 1 + len(train) // PROBE_IMAGES)), {}
        for self._scale in SCALES:
            scores = self.run(probe.images.astype(np.float32))[0]
            loss = -np.log(scores[np.arange(len(probe)), probe.labels] + 1e-30).mean()
            results[self._scale] = np.mean(scores.argmax(1) != probe.labels), np.nan_to_num(loss, nan=np.inf)
        self._scale = min(results, key=results.__getitem__)
        errors = results[self._scale][0]
        notify(f"{self.name} gets --scale {self._scale}, its best on training images ({errors:.1%} errors)")

    def _scores(self, batch: NDArray[np.float32]) -> NDArray[np.float32]:
        mean, deviation = SCALES[self._scale]
        values = (np.pad(batch, ((0, 0), *[(self._border_px,) * 2] * 2)) - 255 * mean) / (255 * deviation)
        if self._channels == 3:
            values = np.stack([values] * 3, axis=1 + self._shape.index(3))
        values, size = values.reshape(-1, *self._shape).astype(self._type), self._batch or 64
        # A file with a fixed batch gets its last one filled up with repeats.
        places = np.minimum(np.arange(-(-len(batch) // size) * size if self._batch else len(batch)), len(batch) - 1)
        parts = [self._one_batch(values[places[at : at + size]]) for at in range(0, len(places), size)]
        return np.concatenate(parts)[: len(batch)]

    def _one_batch(self, values: NDArray[Any]) -> NDArray[np.float32]:
        try:
            outputs = self._session.run(None, {self._input: values})
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise InkdigitError(f"{self.name} fails on images of shape {values.shape}") from error
        for output in outputs:
            if isinstance(output, list):  # scikit-learn's converter gives a dictionary for each image
                output = np.array([list(row.values()) for row in output])
            if output.dtype.kind == "f" and output.size >= 2 * len(values) and not output.size % len(values):
                return np.asarray(output, np.float32).reshape(len(values), -1)
        raise InkdigitError(f"{self.name} gives no row of class scores for each image")
