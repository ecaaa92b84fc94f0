"""Recent samples, kept on the training device. A GPU learns faster than CPUs draw, so each is used several times."""

import torch
from torch import Tensor

from inkdigit.reader_training.samples import Chunk


class Stock:
    """A ring of samples for each width, from which batches are drawn at random."""

    def __init__(self, pixels_a_width: int, device: torch.device) -> None:
        self._pixels, self._device = pixels_a_width, device
        self._rings: dict[int, list[Tensor]] = {}
        self.added: dict[int, int] = {}

    def add(self, chunk: Chunk) -> None:
        """Take in samples, in place of the oldest."""
        for width, arrays in chunk.items():
            tensors = [torch.from_numpy(array).to(self._device) for array in arrays]
            capacity = self._pixels // tensors[0][0].numel()
            if width not in self._rings:
                self._rings[width] = [tensor.new_empty((capacity, *tensor.shape[1:])) for tensor in tensors]
            start = self.added.get(width, 0)
            self.added[width] = start + len(tensors[0])
            rows = torch.arange(start, self.added[width], device=self._device) % capacity
            for ring, tensor in zip(self._rings[width], tensors, strict=True):
                ring[rows] = tensor

    def draw(self, width: int, count: int) -> list[Tensor]:
        """Return a batch of one width."""
        rings = self._rings[width]
        rows = torch.randint(min(self.added[width], len(rings[0])), (count,), device=self._device)
        return [ring[rows] for ring in rings]
