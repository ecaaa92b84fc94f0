"""The two ends of a network's training: its initial weights, and the classifier that it becomes."""

import copy
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from inkdigit.augment import Augmentation, named
from inkdigit.augment.device import Augmenter, as_presented
from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.datasets import Split
from inkdigit.models.custom.files import explained
from inkdigit.models.export import Classifier
from inkdigit.models.layers import SubtractMean
from inkdigit.models.recipe import NetworkRecipe
from inkdigit.models.temperature import fit_temperature

# On a CPU, small batches keep the feature maps in the cache.
SCORING_BATCH = {"cpu": 200, "cuda": 2500}
STAND_INS = 1000
_GLOBAL_GENERATOR = threading.RLock()


@contextmanager
def own_random_state(device: torch.device) -> Iterator[None]:
    """Lend PyTorch's global generator to one thread, and leave the caller's random stream as it was."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng([device] if device.type == "cuda" else []):
        yield


def initial_network(recipe: NetworkRecipe, seed: int, class_count: int) -> nn.Module:
    """Return the recipe's network with the weights that `seed` draws."""
    with own_random_state(torch.device("cpu")), warnings.catch_warnings():
        warnings.filterwarnings("error", "Initializing zero-element")
        torch.default_generator.manual_seed(seed)
        try:
            network = recipe.network.build(recipe.augmentation().side, class_count)
        except InkdigitError:
            raise
        except Exception as error:  # A user's code can raise anything.
            raise UsageError(f"{recipe.name} cannot be built: {explained(error)}") from error
    if recipe.batch_size == 1 and any(isinstance(layer, nn.BatchNorm1d) for layer in network.modules()):
        raise UsageError(f"{recipe.name} normalises over the batch, so batch_size must be at least 2")
    return network


def set_mean_image(networks: list[nn.Module], train: Split, augmentation: Augmentation) -> None:
    """Give each layer that subtracts it the mean of the training images, taken before augmentation."""
    layers = [layer for network in networks for layer in network.modules() if isinstance(layer, SubtractMean)]
    if not layers:
        return
    batches = (torch.tensor(train.images[at : at + 1000], dtype=torch.float32) for at in range(0, len(train), 1000))
    total = torch.stack([as_presented(augmentation, batch).sum(0) for batch in batches]).double().sum(0)
    for layer in layers:
        layer.mean.copy_(total / len(train))


def in_quickest_layout(network: nn.Module, side_px: int) -> nn.Module:
    """Store the network's weights channels-last, unless it uses `x.view(...)` in a way that needs the usual order."""
    trial = copy.deepcopy(network).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    device = next(network.parameters()).device
    try:
        with own_random_state(device), torch.no_grad():
            trial(torch.zeros(2, 1, side_px, side_px, device=device))
    except RuntimeError:
        return network
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def predict(classifier: Classifier, device: torch.device, images: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return the probabilities that the classifier's model file would give. `classifier` is left as it is."""
    classifier = copy.deepcopy(classifier).eval()
    in_quickest_layout(classifier.to(device).network, classifier.augmentation.side)
    batches = torch.tensor(np.ascontiguousarray(images), device=device).split(SCORING_BATCH[device.type])
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return torch.cat([classifier(batch.float()) for batch in batches]).cpu().numpy()


def scale_temperature(classifier: Classifier, device: torch.device, validation: Split) -> None:
    """Fit the classifier's temperature to the validation images, since label smoothing leaves it underconfident."""
    scores = predict(classifier, device, validation.images)
    classifier.temperature = fit_temperature(np.log(scores + np.float32(1e-30)), validation.labels)


def distorted(train: Split, device: torch.device) -> Split:
    """Return warped copies of training images, which stand in for unseen ones where none were held out."""
    some = train.take(np.linspace(0, len(train) - 1, STAND_INS, dtype=np.int64))
    warp = Augmenter([named("affine-elastic")], [0], torch.tensor(some.images, device=device))
    return Split(warp(torch.arange(STAND_INS, device=device)[None])[0].cpu().numpy(), some.labels)
