"""What the engines share on a GPU."""

from collections.abc import Sequence
from importlib.util import find_spec

import torch
from torch import Tensor

from inkdigit.augment import Augmentation
from inkdigit.augment.device import Augmenter

# The first NVIDIA chips whose tensor cores take bfloat16.
AMPERE = (8, 0)


def has_triton(device: torch.device) -> bool:
    """Return whether our Triton kernels can run on `device`."""
    nvidia = device.type == "cuda" and torch.version.cuda is not None
    return nvidia and find_spec("triton") is not None and torch.cuda.get_device_capability(device) >= AMPERE


def augmenter_for(augmentations: Sequence[Augmentation], seeds: Sequence[int], images: Tensor) -> Augmenter:
    """Return the quickest augmenter for the device that holds `images`."""
    if has_triton(images.device):
        from inkdigit.augment.fused import FusedAugmenter

        return FusedAugmenter(augmentations, seeds, images)
    return Augmenter(augmentations, seeds, images)
