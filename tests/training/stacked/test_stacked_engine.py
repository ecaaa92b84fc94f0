import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from inkdigit.augment import sample_indices
from inkdigit.augment.device import Augmenter
from inkdigit.augment.draws import MASK_STREAM, draw, stream_key
from inkdigit.models.dropconnect import DropConnectLayer
from inkdigit.models.network3 import HalfDropout
from inkdigit.training.stacked import engine_for, plain

SETS = {
    28: {3: "original", 4: "rotation-elastic", 5: "translation"},
    20: {3: "centered", 4: "elastic-centered", 5: "rotation-centered"},
}
NETWORKS = [("lenet", 28), ("lenet-dropout", 20), ("network3", 28), ("network3", 20)]
NETWORKS += [("dropconnect", 28), ("dropconnect", 20)]


def flat(network):
    return torch.cat([parameter.detach().flatten().cpu() for parameter in network.parameters()])


def train_by_hand(job, member, layers, steps):
    """Train the member's own PyTorch module in float64, with the engine's masks and Caffe's update written out."""
    network, sgd, batch = copy.deepcopy(member.network).double(), job.recipe.optimiser, job.recipe.batch_size
    velocities = [torch.zeros_like(parameter) for parameter in network.parameters()]
    augmenter = Augmenter([member.augmentation], [member.seed], torch.tensor(job.train.images))
    layers, losses = {layer.name: layer for layer in layers}, []
    for step, rate in enumerate(job.rates(0, steps).tolist()):
        positions = step * batch + torch.arange(batch)[None]
        indices = sample_indices(member.seed, positions, member.augmentation.size(len(job.train)))
        keys = draw(stream_key(member.seed, MASK_STREAM), positions)
        values, layer = augmenter(indices)[0, :, None].double(), None
        for name, module in network.named_children():
            layer = layers.get(name, layer)
            if isinstance(module, DropConnectLayer):
                keep = plain.weight_masks(layer, keys)[0, :, : layer.real_units]
                channels_first = keep[..., : layer.fan_in].unflatten(2, (-1, layer.channels)).mT.flatten(2)
                values = module.masked(values, channels_first, keep[..., layer.fan_in])
            elif isinstance(module, nn.Dropout | HalfDropout):
                gain = 2 if isinstance(module, nn.Dropout) else 1
                values = values * plain.unit_masks(layer, keys)[0, :, : layer.real_units] * gain
            else:
                values = module(values)
        loss = functional.cross_entropy(values, torch.tensor(job.train.labels)[indices[0] % len(job.train)])
        losses.append(loss.item())
        gradients = torch.autograd.grad(loss, list(network.parameters()))
        for parameter, gradient, velocity in zip(network.parameters(), gradients, velocities, strict=True):
            own_rate = rate * (sgd.bias_rate_factor if parameter.ndim == 1 else 1)
            velocity.mul_(sgd.momentum).add_(own_rate * (gradient + sgd.weight_decay * parameter.data))
            parameter.data -= velocity
    return network, np.mean(losses)


@pytest.mark.parametrize(("name", "side"), NETWORKS)
def test_each_stacked_run_matches_its_own_module_trained_alone(make_job, name, side):
    job = make_job(name, SETS[side], batch_size=4)
    initial = [flat(member.network) for member in job.members]
    engine = engine_for(job)
    expected = [train_by_hand(job, member, engine.stack.layers, 3) for member in job.members]
    losses = engine.advance(0, 3)[:, 0]
    for network, loss, start, (alone, loss_alone) in zip(engine.networks(), losses, initial, expected, strict=True):
        assert (flat(network) - flat(alone)).norm() < 1e-3 * (flat(alone) - start).norm()
        assert loss == pytest.approx(loss_alone, rel=1e-4)


def test_a_resumed_stack_equals_an_unbroken_one(make_job):
    whole, before, after = (engine_for(make_job("lenet-dropout", SETS[20], batch_size=4)) for _ in range(3))
    whole.advance(0, whole.block_steps + 2)
    before.advance(0, 3)
    after.load(before.state())
    after.advance(3, whole.block_steps + 2)
    assert all(map(torch.equal, map(flat, whole.networks()), map(flat, after.networks())))


def test_masks_are_fair_and_differ_by_example(make_job):
    layer = engine_for(make_job("dropconnect", SETS[28], batch_size=4)).stack.layers[2]
    masks = plain.weight_masks(layer, draw(7, torch.arange(6))[None])[0].flatten(1).float()
    assert masks.mean() == pytest.approx(0.5, abs=0.002)
    assert (torch.corrcoef(masks) - torch.eye(6)).abs().max() < 0.015


@pytest.mark.parametrize(
    ("name", "settings"),
    [("fast", {}), ("network3", {"head": "nielsen"}), ("lenet", {"stride3": True}), ("lenet", {"average_decay": 0.9})],
)
def test_it_declines_what_it_cannot_train_exactly(make_job, name, settings):
    assert engine_for(make_job(name, SETS[20], **settings)) is None
