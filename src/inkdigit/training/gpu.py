"""What the engines share on a GPU."""

import os
from collections.abc import Sequence
from importlib.util import find_spec

import torch
from torch import Tensor

from inkdigit.augment import Augmentation
from inkdigit.augment.device import Augmenter

# The first NVIDIA chips whose tensor cores take bfloat16.
AMPERE = (8, 0)
# The kernels have been checked in Triton's interpreter but not on a card, so they run only if this is set to 1.
TRITON_VARIABLE = "INKDIGIT_TRITON"


def has_bfloat16(device: torch.device) -> bool:
    """Return whether `device` is a GPU that multiplies bfloat16 quickly."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= AMPERE


def uses_triton(device: torch.device) -> bool:
    """Return whether our Triton kernels were asked for, and can run on `device`."""
    asked = os.environ.get(TRITON_VARIABLE) == "1"
    return asked and has_bfloat16(device) and torch.version.cuda is not None and find_spec("triton") is not None


def augmenter_for(augmentations: Sequence[Augmentation], seeds: Sequence[int], images: Tensor) -> Augmenter:
    """Return the quickest augmenter for the device that holds `images`."""
    if uses_triton(images.device):
        from inkdigit.augment.fused import FusedAugmenter

        return FusedAugmenter(augmentations, seeds, images)
    return Augmenter(augmentations, seeds, images)
