"""Each Triton kernel against plain PyTorch: in bfloat16 on a GPU, or in float32 with TRITON_INTERPRET=1."""

import copy
import os
from dataclasses import replace

import pytest
import torch

from inkdigit.augment import ELASTIC_MODES, SET_NAMES, named
from inkdigit.augment.device import Augmenter
from inkdigit.training.autograd import AutogradEngine
from inkdigit.training.stacked import StackedEngine, plain

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
if not (INTERPRETED or torch.cuda.is_available()):
    pytest.skip("needs a GPU, or Triton's interpreter", allow_module_level=True)
FusedAugmenter = pytest.importorskip("inkdigit.augment.fused").FusedAugmenter
FusedStep = pytest.importorskip("inkdigit.training.stacked.kernels.step").FusedStep
NormalisedStep = pytest.importorskip("inkdigit.training.stacked.kernels.normalised_step").NormalisedStep

DEVICE, DTYPE, TOLERANCE = ("cpu", torch.float32, 1e-3) if INTERPRETED else ("cuda", torch.bfloat16, 1e-2)
# Over a whole step in bfloat16, a few close calls in pooling and ReLU go the other way, and each moves a whole term.
STEP_TOLERANCE = TOLERANCE if INTERPRETED else 0.3
SETS = {28: {3: "original", 4: "rotation-elastic"}, 20: {3: "centered", 4: "elastic-centered"}}
NETWORKS = [(name, side) for name in ("lenet", "lenet-dropout", "network3", "dropconnect") for side in SETS]


def error(values, reference):
    return float((values.double() - reference.double()).norm() / reference.double().norm())


@pytest.fixture
def make_engine(make_job):
    def make(name, sets, fused=True):
        job = make_job(name, sets, DEVICE, **({"batch_size": 3} if INTERPRETED else {}))
        return StackedEngine(FusedStep(job, DTYPE) if fused else plain.PlainStep(job, torch.float32))

    return make


@pytest.mark.parametrize(("name", "side"), NETWORKS)
def test_each_hidden_layer_has_the_plain_outputs_and_gradients(make_engine, name, side):
    engine = make_engine(name, SETS[side])
    torch.manual_seed(0)
    keys = torch.randint(2**32, (engine.step.runs, engine.step.batch), device=DEVICE)
    rates = torch.tensor([1.0, 0, 1, 0], device=DEVICE)  # so that a step subtracts the gradient itself
    for below, part in zip([None, *engine.step.layers], engine.step.hidden, strict=False):
        layer, gated = part.layer, below is not None and below.relu and not part.layer.pooled
        layer.values.copy_(layer.values.to(DTYPE))
        engine.step.refresh()
        inputs = torch.randn(*keys.shape, layer.side**2 * layer.channels, device=DEVICE).to(DTYPE)
        leaves = [layer.values.double().requires_grad_(), inputs.double().requires_grad_()]
        expected = plain.forward(layer, *leaves, keys)
        part.outputs.fill_(torch.nan)
        part.forward(inputs, keys)
        assert error(part.outputs, expected.detach()) < TOLERANCE, layer.name

        # A dense layer's ReLU and dropout are undone by the layer above it.
        slopes = torch.randn_like(part.gradient)
        part.gradient.copy_(slopes if layer.pooled else slopes * (expected > 0) * layer.kept_gain)
        by_values, by_inputs = torch.autograd.grad(expected, leaves, slopes.double())
        input_gradient = torch.full_like(inputs, torch.nan) if below else None
        part.backward(inputs, input_gradient, keys, rates)
        for change, gradient in zip(
            layer.split(leaves[0].detach() - layer.values), layer.split(by_values), strict=True
        ):
            assert error(change, gradient) < TOLERANCE, layer.name
        if below:
            by_inputs = by_inputs * (inputs > 0) * below.kept_gain if gated else by_inputs
            assert error(input_gradient, by_inputs) < TOLERANCE, layer.name


@pytest.mark.parametrize(("name", "side"), NETWORKS)
def test_whole_steps_follow_the_plain_ones(make_engine, name, side):
    fused, reference = make_engine(name, SETS[side]), make_engine(name, SETS[side], fused=False)
    initial = [layer.values.clone() for layer in fused.step.layers]
    losses, expected = fused.advance(0, 2)[:, 0], reference.advance(0, 2)[:, 0]
    assert losses == pytest.approx(expected, rel=3 * TOLERANCE)
    for layer, other, start in zip(fused.step.layers, reference.step.layers, initial, strict=True):
        assert error(layer.values - start, other.values - start) < STEP_TOLERANCE, layer.name


@pytest.mark.parametrize("name", ["lenet", "network3", "dropconnect"])
def test_a_run_has_the_same_bits_alone_and_stacked(make_engine, name):
    stacked, alone = make_engine(name, SETS[28]), make_engine(name, {4: SETS[28][4]})
    steps = 1 if INTERPRETED else 100
    stacked.advance(0, steps)
    for step in range(steps):
        alone.advance(step, step + 1)
    for key, values in alone.state().items():
        assert torch.equal(values[0], stacked.state()[key][1]), key


@pytest.mark.parametrize("side", SETS)
def test_the_fused_augmenter_draws_the_plain_samples(few_digits, side):
    sets = [named(name) for name in SET_NAMES] + [named("elastic", mode) for mode in ELASTIC_MODES]
    sets = [each for each in sets if each.side == side]
    settings = (sets, range(len(sets)), torch.tensor(few_digits.images, device=DEVICE))
    torch.manual_seed(0)
    indices = torch.randint(2**33, (len(sets), 6 if INTERPRETED else 500), device=DEVICE)
    gaps = (FusedAugmenter(*settings)(indices).int() - Augmenter(*settings)(indices).int()).abs()
    # A pixel that rounds the other way at the edge of the ink changes a centered sample's whole crop.
    assert (gaps.flatten(2).amax(2) > 1).float().mean() < 0.002
    assert (gaps > 0).float().mean() < 0.002


@pytest.mark.parametrize("side", SETS)
def test_fast_follows_autograd(make_job, side):
    # With a large epsilon Adam's move follows the gradient's size, and not only its sign.
    settings = {"epsilon": 0.1, "rate": 0.05, "weight_decay": 0.1} | ({"batch_size": 6} if INTERPRETED else {})
    job = make_job("fast", SETS[side], DEVICE, **settings)
    initial = copy.deepcopy(job.members)
    engine = StackedEngine(NormalisedStep(job, DTYPE))
    losses = engine.advance(0, 2)[:, 0]
    for member, network, loss in zip(initial, engine.networks(), losses, strict=True):
        start = copy.deepcopy(member.network.state_dict())
        alone = AutogradEngine(replace(job, members=(member,), device=torch.device("cpu")))
        assert loss == pytest.approx(alone.advance(0, 2)[0, 0], rel=TOLERANCE)
        expected = alone.networks()[0].state_dict()
        for name in engine.step.views():
            change = network.state_dict()[name] - start[name]
            assert error(change, expected[name] - start[name]) < STEP_TOLERANCE, name
