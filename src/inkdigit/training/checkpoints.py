"""Checkpoints: tensors and a JSON header in one safetensors file, replaced atomically."""

import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from inkdigit.core.errors import InkdigitError, check_version
from inkdigit.core.files import write_atomically

FORMAT_VERSION = 1


def write_checkpoint(path: Path, header: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """Store `header` and `tensors` at `path`, or leave what was there."""
    metadata = {"inkdigit": json.dumps({"format_version": FORMAT_VERSION, **header})}
    # Copies, since safetensors refuses views of one buffer.
    own = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(own, metadata))


def read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return what `write_checkpoint` stored."""
    try:
        with safetensors.safe_open(path, "pt") as stored:
            header = json.loads(stored.metadata()["inkdigit"])
            check_version(path, header.pop("format_version"), FORMAT_VERSION)
            # Copies, since a file that is still mapped cannot be replaced on Windows.
            return header, {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InkdigitError(f"{path} is a damaged checkpoint; delete it to start again") from error
