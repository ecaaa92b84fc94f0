"""Batches of generated samples, drawn by worker processes while the network trains."""

from collections.abc import Iterator
from random import Random

import torch
from torch import Tensor

from inkdigit.reader_training.samples import Chunk
from inkdigit.reader_training.stock import Stock

BATCHES_IN_STOCK = 200


def batches(chunks: Iterator[Chunk], pixels_a_batch: int, reuse: float, device: torch.device) -> Iterator[list[Tensor]]:
    """Yield batches of about equal cost for ever, using each sample about `reuse` times."""
    stock = Stock(BATCHES_IN_STOCK * pixels_a_batch, device)
    heights: dict[int, int] = {}
    rng, credit = Random(0), -8.0 * pixels_a_batch * reuse  # the first batches need some choice
    while True:
        while credit < pixels_a_batch:
            chunk = next(chunks)
            stock.add(chunk)
            credit += reuse * sum(arrays[0].size for arrays in chunk.values())
            heights |= {width: arrays[0].shape[1] for width, arrays in chunk.items()}
        credit -= pixels_a_batch
        width = rng.choices(list(stock.added), [width * added for width, added in stock.added.items()])[0]
        yield stock.draw(width, max(2, pixels_a_batch // (width * heights[width])))
