"""The discrete cosine Stockwell transform (DCST) of a digit's central pixels."""

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from scipy.fft import dct, idct

from inkdigit.core.errors import InkdigitError
from inkdigit.core.graphs import PIXELS, GraphBuilder
from inkdigit.models.dcst.patternnet import Layers

MARGIN_PX = 4


def dcst_matrix(band_widths: tuple[int, ...]) -> NDArray[np.float64]:
    """Return S: the DCT, and then an inverse DCT within each band. The transform of an image X is S X S^T.

    Bands of width 1 leave the plain DCT, and one band over everything gives back the pixels.
    """
    bands = np.split(dct(np.eye(sum(band_widths)), axis=0, norm="ortho"), np.cumsum(band_widths)[:-1])
    return np.concatenate([idct(band, axis=0, norm="ortho") for band in bands])


class Features:
    """Crop, transform and scale, with the features that never vary in `images` left out. All of it is linear."""

    def __init__(self, bands: tuple[int, ...], scaling: str, images: NDArray[np.uint8], device: torch.device) -> None:
        self._device = device
        self._crop_and_transform = torch.tensor(np.pad(dcst_matrix(bands), ((0, 0), (MARGIN_PX,) * 2)), device=device)
        low, high = self._transformed(images).aminmax(dim=0)
        self._varies = high - low > 1e-6
        if not self._varies.any():
            raise InkdigitError("the training images are all alike in their central 20 x 20 pixels")
        widths = high - low if scaling == "minmax" else torch.full_like(low, 255)
        self.gains = 2 / widths[self._varies]
        self.offsets = -(low + high)[self._varies] / 2 * self.gains

    def __call__(self, images: NDArray[np.uint8]) -> torch.Tensor:
        return self._transformed(images)[:, self._varies].mul_(self.gains).add_(self.offsets)

    def graph(self, layers: Layers) -> onnx.ModelProto:
        """Return the whole classifier, with these features folded into its hidden layer."""
        from_pixels = torch.kron(self._crop_and_transform, self._crop_and_transform)[self._varies].T * self.gains
        folded = layers._replace(
            hidden_weights=from_pixels @ layers.hidden_weights,
            hidden_biases=self.offsets @ layers.hidden_weights + layers.hidden_biases,
        )
        parts = [part.cpu().numpy() for part in folded]
        graph = GraphBuilder()
        hidden = graph.add("Tanh", graph.add("Gemm", graph.add("Flatten", PIXELS), *parts[:2]))
        return graph.model(graph.add("Softmax", graph.add("Gemm", hidden, *parts[2:])))

    def _transformed(self, images: NDArray[np.uint8]) -> torch.Tensor:
        side = self._crop_and_transform
        blocks = torch.tensor(images, device=self._device).split(4096)
        return torch.cat([(side @ block.double() @ side.T).flatten(1) for block in blocks])
