"""Pieces that every layer's kernels use."""

import triton.language as tl

from inkdigit.augment.fused import kernel


@kernel
def product(left: tl.tensor, right: tl.tensor, total: tl.tensor) -> tl.tensor:
    """Return `total + left @ right`. The precision named applies to float32 operands only."""
    return tl.dot(left, right, total, input_precision="ieee")


@kernel
def descend(
    values: tl.tensor, velocity: tl.tensor, at: tl.tensor, valid: tl.tensor, old: tl.tensor, gradient: tl.tensor,
    rates: tl.tensor, MOMENTUM: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """Apply Caffe's SGD to the parameters `old`, stored at offsets `at`. `rates` points to a rate and a decay."""
    change = tl.load(rates) * (gradient + tl.load(rates + 1) * old)
    if MOMENTUM > 0:
        change += MOMENTUM * tl.load(velocity + at, valid, 0.0)
        tl.store(velocity + at, change, valid)
    tl.store(values + at, old - change, valid)
    return old - change
