"""Ordinary PyTorch modules on the CPU kernels: they train as under autograd, or say why they cannot."""

import copy
import random

import numpy as np
import pytest
import torch
from few_digits import few_digits
from torch import nn
from torch.nn import functional as F

from inkdigit.models.custom import as_recipe
from inkdigit.models.masks import Masking
from inkdigit.training.autograd import AutogradEngine
from inkdigit.training.cpu import CpuEngine, UnsupportedError
from inkdigit.training.engine import Member, TrainingJob
from inkdigit.training.networks import initial_network


class Net(nn.Module):
    """`forward(layers, x)` as a module."""

    def __init__(self, forward, *layers):
        super().__init__()
        self.layers, self.function = nn.ModuleList(layers), forward

    def forward(self, x):
        return self.function(self.layers, x)


class Keyed(Masking, nn.Module):
    """What a stock dropout does, with the kernels' masks."""

    def __init__(self, stock):
        super().__init__()
        self.rate, self.channels = stock.p, isinstance(stock, nn.Dropout2d)

    def forward(self, x):
        return x * self.kept(x[..., :1, :1] if self.channels else x, self.rate) / (1 - self.rate)


def job_for(make, **settings):
    recipe = as_recipe(make).with_settings(**{"optimiser": "sgd", "batch_size": 19, "steps": 2} | settings)
    member = Member(3, recipe.augmentation(), initial_network(recipe, 3, 10))
    shared = {"class_count": 10, "side_px": 28, "total_steps": 2, "device": torch.device("cpu")}
    return TrainingJob(recipe=recipe, members=(member,), train=few_digits().train, **shared)


def assert_same_steps(job):
    twin = copy.deepcopy(job)
    before = copy.deepcopy(job.members[0].network.state_dict())
    for parent in list(twin.members[0].network.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Dropout | nn.Dropout2d):
                setattr(parent, name, Keyed(layer))
    ours, theirs = CpuEngine(job), AutogradEngine(twin)
    assert ours.advance(0, 2) == pytest.approx(theirs.advance(0, 2), rel=1e-4)
    found, expected = (engine.networks()[0].state_dict() for engine in (ours, theirs))
    for name, start in before.items():
        if start.is_floating_point():
            assert (found[name] - expected[name]).norm() <= 5e-3 * (expected[name] - start).norm() + 3e-5, name
    return before, found, expected


def functional_lenet(layers, x):
    x = F.max_pool2d(F.relu(layers[0](x)), 2)
    x = F.max_pool2d(layers[2](layers[1](x)).relu_(), (2, 2))
    return F.log_softmax(layers[5](layers[4](torch.relu(layers[3](x.view(len(x), -1))))), dim=1)


def shared_relu():
    relu = nn.ReLU(inplace=True)
    return nn.Sequential(nn.Linear(784, 20), relu, nn.Linear(20, 20), relu, nn.Linear(20, 10), nn.Softmax(1))


def head(features):
    return nn.Flatten(), nn.Linear(features, 10)


CHAINS = {
    "functional": lambda: Net(
        functional_lenet,
        nn.Conv2d(1, 5, 5),
        nn.Conv2d(5, 9, 5),
        nn.Dropout2d(0.3),
        nn.Linear(144, 30),
        nn.Dropout(),
        nn.Linear(30, 10),
    ),
    "flat input, one ReLU twice, softmax": shared_relu,
    "norm before pool": lambda: nn.Sequential(
        nn.Conv2d(1, 5, 3, padding="same"), nn.BatchNorm2d(5), nn.ReLU(), nn.MaxPool2d(2), *head(5 * 14 * 14)
    ),
    "32 pixels, tanh, averages": lambda: nn.Sequential(
        nn.Conv2d(1, 3, 5), nn.Tanh(), nn.AvgPool2d(2), nn.Conv2d(3, 4, 5), nn.Sigmoid(), nn.AvgPool2d(2), *head(100)
    ),
    "overlapping pool": lambda: nn.Sequential(
        nn.Conv2d(1, 3, 3), nn.LeakyReLU(0.2), nn.MaxPool2d(3, 2, ceil_mode=True), nn.Dropout(0.2), *head(3 * 13 * 13)
    ),
    "global pool": lambda: nn.Sequential(nn.Dropout(0.1), nn.Conv2d(1, 10, 7, 2), nn.ELU(), nn.AdaptiveAvgPool2d(1)),
    "own scaling": lambda: Net(lambda layers, x: layers[0]((x * 2 - 1).flatten(1)), nn.Linear(784, 10)),
}


@pytest.mark.parametrize("kind", CHAINS)
def test_a_chain_of_common_layers_trains_as_under_autograd(kind):
    assert_same_steps(job_for(CHAINS[kind], class_weights="1,2,3,4,5,6,7,8,9,0", label_smoothing=0.1))


@pytest.mark.parametrize("optimiser", ["sgd", "adamw", "muon"])
def test_frozen_layers_stay_as_they_are_in_both_engines(optimiser):
    def make():
        network = nn.Sequential(nn.Linear(784, 9), nn.Tanh(), nn.Linear(9, 9), nn.Tanh(), nn.Linear(9, 10))
        network[0].requires_grad_(False)
        return network

    before, *trained = assert_same_steps(job_for(make, optimiser=optimiser))
    for after in trained:
        assert [name for name in before if torch.equal(before[name], after[name])] == [
            "module.0.weight",
            "module.0.bias",
        ]


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x.view(x.shape))
    backward = staticmethod(lambda _, gradient: -gradient)


def counting(layers, x):
    layers.calls = getattr(layers, "calls", 0) + 1
    return x


@pytest.mark.parametrize(
    ("middle", "reason"),
    [
        (lambda layers, x: x + layers[1](x), "not one chain"),
        (lambda layers, x: F.gelu(x), "uses `gelu`"),
        (lambda layers, x: x.detach(), "uses `detach`"),
        (lambda layers, x: x * 2, "arithmetic"),
        (lambda layers, x: x if x.sum() > 0 else -x, "uses `sum`"),
        (lambda layers, x: layers[1](layers[1](x)), "one layer twice"),
        (lambda layers, x: layers[1](x.softmax(1)), "after a softmax"),
        (lambda layers, x: layers[1](x.view(-1, 1, 12)).view(-1, 12), "not flattened"),
        (lambda layers, x: Reversed.apply(x), "gradients by itself"),
        (lambda layers, x: x.relu() if random.random() < 0.5 else x, "random numbers"),
        (lambda layers, x: x.relu() if np.random.rand() < 0.5 else x, "random numbers"),
        (counting, "its own attributes"),
    ],
)
def test_anything_else_is_left_to_pytorch_with_a_reason(middle, reason):
    def forward(layers, x):
        return layers[2](middle(layers, layers[0](x.flatten(1))))

    with pytest.raises(UnsupportedError, match=reason):
        CpuEngine(job_for(lambda: Net(forward, nn.Linear(784, 12), nn.Linear(12, 12), nn.Linear(12, 10))))
