"""The recogniser and the detector. Both are plain convolutions, which ONNX Runtime runs fastest on a CPU."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkdigit.reading.framing import FIELD_HEIGHT_PX

Pair = tuple[int, int]
_NORM_MOMENTUM = 0.01
_TRAINED_WEIGHT_SIZE = 0.1  # where training from scratch leaves a convolution, so that a learning rate means the same
EXTRAS = 3  # the recogniser's outputs that follow its symbols
WIDTHS = (32, 64, 96, 192)  # the shipped recogniser's channels, from the finest stage to the line


class Unit(nn.Module):
    """A convolution and its batch norm, which `fold` merges into one."""

    def __init__(self, inputs: int, outputs: int, kernel: Pair = (3, 3), stride: Pair = (1, 1), reach: int = 1) -> None:
        super().__init__()
        # A kernel as high as its input collapses the rows, and takes no padding there.
        padding = (int(kernel[0] == 3), reach * (kernel[1] // 2))
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, (1, reach), bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs, momentum=_NORM_MOMENTUM)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.norm(self.conv(x))
        return out


def fold(network: nn.Module) -> nn.Module:
    """Merge every batch norm into its convolution, in place."""
    for unit in network.eval().modules():
        if isinstance(unit, Unit) and isinstance(unit.norm, nn.BatchNorm2d):
            unit.conv, unit.norm = nn.utils.fusion.fuse_conv_bn_eval(unit.conv, unit.norm), nn.Identity()
    return network


@torch.no_grad()
def unfold(network: nn.Module, pictures: Tensor) -> nn.Module:
    """Give a folded network batch norms that change nothing on these pictures. Long training needs them."""
    outputs: dict[nn.Module, Tensor] = {}
    hooks = [
        unit.register_forward_hook(lambda unit, _, out: outputs.update({unit: out}))
        for unit in network.modules()
        if isinstance(unit, Unit)
    ]
    network(pictures)
    for hook, (unit, out) in zip(hooks, outputs.items(), strict=True):
        hook.remove()
        assert isinstance(unit, Unit) and unit.conv.bias is not None
        deviation, mean = torch.std_mean(out, dim=(0, 2, 3))
        scale = _TRAINED_WEIGHT_SIZE / unit.conv.weight.flatten(1).square().mean(1).sqrt()
        unit.norm = nn.BatchNorm2d(len(mean), momentum=_NORM_MOMENTUM)
        running = {"running_mean": (mean - unit.conv.bias) * scale, "running_var": (deviation * scale) ** 2}
        unit.norm.load_state_dict({"weight": deviation, "bias": mean, **running}, strict=False)
        unit.conv.weight.mul_(scale[:, None, None, None])
        unit.conv.bias = None
    return network.train()


class Residual(nn.Module):
    """Two convolutions beside a shortcut."""

    def __init__(self, channels: int, kernel: Pair = (3, 3), second: Pair = (3, 3), reach: int = 1) -> None:
        super().__init__()
        self.first, self.second = Unit(channels, channels, kernel, reach=reach), Unit(channels, channels, second)
        nn.init.constant_(self.second.get_parameter("norm.weight"), 0.3)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + self.second(F.relu(self.first(x))))


def _stage(inputs: int, outputs: int, stride: Pair, blocks: int) -> nn.Sequential:
    return nn.Sequential(Unit(inputs, outputs, stride=stride), nn.ReLU(), *(Residual(outputs) for _ in range(blocks)))


class RecogniserNetwork(nn.Module):
    """(N, 1, 32, W) -> (N, W / 2, symbols + 3): CTC logits, the writing's top and bottom, and a logit for print."""

    def __init__(self, symbols: int, widths: tuple[int, int, int, int]) -> None:
        super().__init__()
        self.symbols, self.widths = symbols, widths
        fine, middle, coarse, line = widths
        self.body = nn.Sequential(
            Unit(1, fine, stride=(2, 2)),
            nn.ReLU(),
            _stage(fine, fine, (1, 1), 0),
            _stage(fine, middle, (2, 2), 1),
            _stage(middle, coarse, (2, 1), 1),
            Unit(coarse, line, (FIELD_HEIGHT_PX // 8, 1)),
            nn.ReLU(),
            # The reach takes in several digits, so each is judged beside its neighbours' size and slant.
            *(Residual(line, (1, 3), (1, 1), reach) for reach in (1, 2, 4, 8, 1)),
        )
        self.head = nn.Conv2d(line, 2 * (symbols + EXTRAS), 1)
        nn.init.constant_(self.head.get_parameter("bias")[:: symbols + EXTRAS], 4)  # most frames are blanks

    def forward(self, x: Tensor) -> Tensor:
        # Two frames a column leave room for the blanks that CTC needs in a cramped "111".
        out: Tensor = self.head(self.body(x)).permute(0, 3, 2, 1).reshape(x.shape[0], -1, self.symbols + EXTRAS)
        return out


class DetectorNetwork(nn.Module):
    """(N, 1, H, W) -> (N, maps, H / 4, W / 4), for sides that are multiples of 32."""

    def __init__(self, maps: int) -> None:
        super().__init__()
        self.stem = _stage(1, 16, (2, 2), 0)
        self.down = nn.ModuleList(
            [
                _stage(16, 32, (2, 2), 0),
                _stage(32, 64, (2, 2), 1),
                _stage(64, 96, (2, 2), 1),
                # The long reach takes in a column's other cells, which tell a spaced number from a row of digits.
                nn.Sequential(_stage(96, 128, (2, 2), 1), Residual(128, reach=2)),
            ]
        )
        self.narrow = nn.ModuleList([Unit(128, 96, (1, 1)), Unit(96, 64, (1, 1)), Unit(64, 32, (1, 1))])
        self.up = nn.ModuleList([Unit(96, 96), Unit(64, 64), Unit(32, 32)])
        self.head = nn.Conv2d(32, maps, 1)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.stem(x)]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        x = levels.pop()
        for narrow, up in zip(self.narrow, self.up, strict=True):
            x = torch.relu(up(levels.pop() + F.interpolate(narrow(x), scale_factor=2.0)))
        out: Tensor = self.head(x)
        return out
