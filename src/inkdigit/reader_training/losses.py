"""What each network is asked to get right, and the last distortions, which make a reused sample look new."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from inkdigit.reader_training.networks import EXTRAS
from inkdigit.reader_training.page_samples import CORE_WEIGHT, INSIDE_WEIGHT
from inkdigit.reader_training.samples import LEVELS
from inkdigit.reading.detection.maps import STRIDE_PX, Map
from inkdigit.training.precision import prefers_bfloat16


def field_loss(network: nn.Module, batch: list[Tensor]) -> Tensor:
    """CTC on the text and, where a symbol is seen, the error in the writing's top and bottom and in its kind."""
    pictures, labels, extras = batch
    out = _forward(network, _distorted(pictures))
    return _text_loss(out, labels) + _extras_loss(out, extras[:, None])


def distillation_loss(network: nn.Module, teacher: nn.Module, batch: list[Tensor]) -> Tensor:
    """How far the network has strayed from its teacher's answers, which say more than labels would."""
    pictures = _distorted(batch[0])
    with torch.no_grad():
        taught = _forward(teacher, pictures)
        taught[..., -1].sigmoid_()
    out = _forward(network, pictures)
    strayed = F.kl_div(out[..., :-EXTRAS].log_softmax(2), taught[..., :-EXTRAS].softmax(2), reduction="batchmean")
    return strayed + _extras_loss(out, taught[..., -EXTRAS:])


def _text_loss(out: Tensor, labels: Tensor) -> Tensor:
    scores, lengths = out[..., :-EXTRAS].log_softmax(2).transpose(0, 1), (labels > 0).sum(1)
    frames = torch.full_like(lengths, len(scores))
    return F.ctc_loss(scores, labels.long(), frames, lengths, reduction="none", zero_infinity=True).mean()


def _extras_loss(out: Tensor, extras: Tensor) -> Tensor:
    """Real crops have NaN for their extent, which is not known."""
    seen = 1 - out[..., :-EXTRAS].detach().softmax(2)[..., 0]
    extent, printed = extras[..., :2], extras[..., 2].expand_as(seen)
    misplaced = ((out[..., -EXTRAS:-1] - extent.nan_to_num()).abs() * extent.isfinite()).sum(2)
    mistaken = F.binary_cross_entropy_with_logits(out[..., -1], printed, reduction="none")
    return ((2 * misplaced + 1.5 * mistaken) * seen).sum() / (seen.sum() + 1)


def _distorted(pictures: Tensor) -> Tensor:
    return _retoned(_bent(pictures[:, None] / LEVELS))


def page_loss(network: nn.Module, batch: list[Tensor]) -> Tensor:
    """Cross-entropy on cores, rules and kinds; absolute error on geometry."""
    pictures, targets = _quarters(*batch)
    out = _forward(network, _retoned(pictures[:, None] / LEVELS))
    weight, logits = targets[:, INSIDE_WEIGHT], slice(Map.LOG_HEIGHT)
    known = targets[:, logits].isfinite()
    entropy = known * F.binary_cross_entropy_with_logits(
        out[:, logits], targets[:, logits].nan_to_num(), reduction="none"
    )
    error = out[:, Map.LOG_HEIGHT :] - targets[:, Map.LOG_HEIGHT : len(Map)]
    # Squared, so that an unsure direction comes out short and counts little in the page's vote.
    geometry, direction = error[:, :-2].abs().sum(1), error[:, -2:].square().sum(1)
    kinds = 2 * entropy[:, Map.NUMBER] + entropy[:, Map.MARK] + 2 * entropy[:, Map.PRINTED]
    inside = ((kinds + geometry + direction) * weight).sum() / (weight.sum() + 1)
    rules = entropy[:, Map.ACROSS : Map.DOWN + 1].mean()
    return 22 * (entropy[:, Map.CORE] * targets[:, CORE_WEIGHT]).mean() + 14 * rules + inside


def _quarters(pictures: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Cut a quarter from each page, often at its edge. Parts of many pages teach more than a few whole ones."""
    side = targets.shape[-1] // 2
    corners = torch.randint(-side // 2, 3 * side // 2, (len(pictures), 2)).clip(0, side).tolist()

    def cut(maps: Tensor, step: int) -> Tensor:
        windows = ((slice(step * y, step * (y + side)), slice(step * x, step * (x + side))) for y, x in corners)
        return torch.stack([one[..., rows, columns] for one, (rows, columns) in zip(maps, windows, strict=True)])

    return cut(pictures, STRIDE_PX), cut(targets, 1).float()


def _forward(network: nn.Module, pictures: Tensor) -> Tensor:
    with torch.autocast(pictures.device.type, torch.bfloat16, enabled=prefers_bfloat16(pictures.device)):
        out: Tensor = network(pictures.to(memory_format=torch.channels_last))
    return out.float()


def _bent(pictures: Tensor) -> Tensor:
    """Bend and lean each field a little."""
    count, _, height, width = pictures.shape
    coarse = torch.randn(count, 2, 4, width // 10, device=pictures.device)
    shift_px = F.interpolate(coarse, (height, width), mode="bilinear", align_corners=True) * _each(pictures, 0, 0.8)
    ys = torch.linspace(-1, 1, height, device=pictures.device)[:, None]
    xs = torch.linspace(-1, 1, width, device=pictures.device)
    x = xs + (shift_px[:, :1] + ys * _each(pictures, -2, 2)) * (2 / width)
    y = ys + shift_px[:, 1:] * (1.6 / height)
    return F.grid_sample(pictures, torch.stack([x[:, 0], y[:, 0]], 3), padding_mode="border", align_corners=True)


def _retoned(pictures: Tensor) -> Tensor:
    toned = pictures.sign() * pictures.abs() ** _each(pictures, 0.8, 1.25) * _each(pictures, 0.8, 1.2)
    return toned + torch.randn_like(toned) * _each(pictures, -0.04, 0.04).relu()


def _each(pictures: Tensor, low: float, high: float) -> Tensor:
    return pictures.new_empty(len(pictures), 1, 1, 1).uniform_(low, high)
