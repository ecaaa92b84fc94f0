"""Which devices gain from mixed precision."""

import torch

AMPERE = (8, 0)  # the first NVIDIA chips whose tensor cores take bfloat16


def prefers_bfloat16(device: torch.device) -> bool:
    """Return whether `device` multiplies bfloat16 faster than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= AMPERE
    return bool(torch.cpu._is_avx512_bf16_supported())
