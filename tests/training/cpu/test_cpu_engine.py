"""The Numba engine against PyTorch's own layers and gradients."""

import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from torch import nn

from inkdigit.datasets import load_dataset
from inkdigit.models import get_recipe
from inkdigit.models.optimisers import Constant, Sgd
from inkdigit.training.autograd import AutogradEngine
from inkdigit.training.cpu import CpuEngine
from inkdigit.training.engine import Member, TrainingJob
from inkdigit.training.networks import initial_network, set_mean_image

SEED = 5


@cache
def digits():
    return load_dataset("mnist").train.take(slice(300))


def job_for(recipe, classes=10, network=None):
    augmentation = recipe.augmentation()
    network = network or initial_network(recipe, SEED, classes)
    set_mean_image([network], digits(), augmentation)
    return TrainingJob(
        recipe=recipe,
        members=(Member(SEED, augmentation, network),),
        train=digits(),
        class_count=classes,
        side_px=augmentation.side,
        total_steps=6,
        device=torch.device("cpu"),
    )


def weights_of(engine):
    state = engine.networks()[0].state_dict()
    return {name: tensor.clone() for name, tensor in state.items() if tensor.is_floating_point()}


def assert_same_steps(job, steps, tolerance):
    """Both engines must report the same losses, and change every tensor in the same way."""
    twin = replace(job.members[0], network=copy.deepcopy(job.members[0].network))
    reference, engine = AutogradEngine(replace(job, members=(twin,))), CpuEngine(job)
    before = weights_of(engine)
    np.testing.assert_allclose(engine.advance(0, steps), reference.advance(0, steps), rtol=1e-4)
    ours, theirs = weights_of(engine), weights_of(reference)
    for name, initial in before.items():
        change = (theirs[name] - initial).norm()
        assert change > 0 or name.startswith("subtract"), name
        assert (ours[name] - theirs[name]).norm() <= tolerance * change, name


NETWORKS = [
    ("lenet", {}),
    ("lenet", {"augment": "rotation-centered"}),
    ("lenet", {"augment": "centered", "stride3": True}),
    ("lenet-dropout", {"dropout": 0.3, "hidden": 77}),
    ("network3", {}),
    ("network3", {"augment": "centered", "head": "nielsen"}),
    ("dropconnect", {}),
    ("dropconnect", {"augment": "centered"}),
    ("lenet5", {"layer84": True}),
    ("fast", {}),
    ("balanced", {}),
]


@pytest.mark.parametrize(("name", "settings"), NETWORKS)
@pytest.mark.parametrize(("batch", "classes"), [(3, 10), (27, 17)])
def test_loss_and_every_gradient_match_pytorch(name, settings, batch, classes):
    # One plain step at rate 1 changes each weight by exactly its gradient.
    recipe = get_recipe(name).with_settings(batch_size=batch, **settings)
    job = job_for(replace(recipe, optimiser=Sgd(1.0), schedule=Constant(), average_decay=0), classes)
    nn.init.normal_(job.members[0].network[-1].weight, std=0.05, generator=torch.Generator().manual_seed(0))
    assert_same_steps(job, steps=1, tolerance=2e-4)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("lenet", {"weight_decay": 0.1}),
        ("dropconnect", {}),
        ("fast", {"average_decay": 0.9, "epsilon": 1e-2}),
        ("balanced", {"average_decay": 0.9}),
    ],
)
def test_optimiser_steps_match_pytorch(name, settings):
    assert_same_steps(job_for(get_recipe(name).with_settings(batch_size=16, **settings)), steps=3, tolerance=5e-3)


@pytest.mark.parametrize("name", ["balanced", "dropconnect", "network3"])
def test_weights_depend_on_neither_threads_nor_resuming(name, monkeypatch):
    recipe = get_recipe(name).with_settings(batch_size=40, augment="rotation-elastic", average_decay=0.5)
    whole, first_half, second_half = (CpuEngine(job_for(recipe)) for _ in range(3))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    whole.advance(0, 4)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    first_half.advance(0, 2)
    second_half.load(first_half.state())
    second_half.advance(2, 4)
    torch.testing.assert_close(weights_of(second_half), weights_of(whole), rtol=0, atol=0)
