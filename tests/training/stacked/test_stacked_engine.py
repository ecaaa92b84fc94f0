import copy
from dataclasses import replace

import pytest
import torch

from inkdigit.augment.draws import draw
from inkdigit.training.autograd import AutogradEngine
from inkdigit.training.stacked import StackedEngine, engine_for, layers, step

SETS = {
    28: {3: "original", 4: "rotation-elastic", 5: "translation"},
    20: {3: "centered", 4: "elastic-centered", 5: "rotation-centered"},
}
NETWORKS = [("lenet", 28), ("lenet-dropout", 20), ("network3", 28), ("network3", 20)]
NETWORKS += [("dropconnect", 28), ("dropconnect", 20)]


def flat(network):
    return torch.cat([parameter.detach().flatten().cpu() for parameter in network.parameters()])


@pytest.mark.parametrize(("name", "side"), NETWORKS)
def test_each_stacked_run_matches_the_same_run_alone(make_job, name, side):
    job = replace(make_job(name, SETS[side], batch_size=4), total_steps=3)
    initial = copy.deepcopy(job.members)
    engine = engine_for(job)
    figures = engine.advance(0, 3)
    for member, network, own_figures in zip(initial, engine.networks(), figures, strict=True):
        start, alone = flat(member.network), AutogradEngine(replace(job, members=(member,)))
        assert own_figures == pytest.approx(alone.advance(0, 3)[0], rel=1e-4)
        expected = flat(alone.networks()[0])
        assert (flat(network) - expected).norm() < 1e-3 * (expected - start).norm()


def test_taking_the_runs_in_groups_changes_nothing(make_job, monkeypatch):
    together, grouped = (engine_for(make_job("dropconnect", SETS[20], batch_size=4)) for _ in range(2))
    figures = together.advance(0, 2)
    monkeypatch.setattr(step, "GROUP_VALUES", 1)
    assert grouped.advance(0, 2) == pytest.approx(figures, rel=1e-5)
    torch.testing.assert_close(grouped.state(), together.state())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_graphed_step_follows_the_same_step_on_a_cpu(make_job):
    on_cpu, on_gpu = (AutogradEngine(make_job("fast", {3: "rotation-elastic"}, device)) for device in ("cpu", "cuda"))
    assert on_gpu.advance(0, 20)[0, 0] == pytest.approx(on_cpu.advance(0, 20)[0, 0], rel=0.03)


@pytest.mark.parametrize("device", ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
@pytest.mark.parametrize("name", ["lenet-dropout", "network3", "dropconnect"])
def test_bfloat16_follows_float32(make_job, name, device):
    exact = engine_for(make_job(name, SETS[20], batch_size=8))
    mixed = StackedEngine(step.Step(make_job(name, SETS[20], device, batch_size=8), torch.bfloat16))
    initial = [flat(member.network) for member in exact.job.members]
    assert mixed.advance(0, 2)[:, 0] == pytest.approx(exact.advance(0, 2)[:, 0], rel=0.02)
    for start, network, expected in zip(initial, mixed.networks(), map(flat, exact.networks()), strict=True):
        assert (flat(network) - expected).norm() < 0.3 * (expected - start).norm()


def test_a_resumed_stack_equals_an_unbroken_one(make_job):
    whole, before, after = (engine_for(make_job("lenet-dropout", SETS[20], batch_size=4)) for _ in range(3))
    whole.advance(0, 35)
    before.advance(0, 3)
    after.load(before.state())
    after.advance(3, 35)
    assert all(map(torch.equal, map(flat, whole.networks()), map(flat, after.networks())))


def test_masks_are_fair_and_differ_by_example(make_job):
    layer = engine_for(make_job("dropconnect", SETS[28], batch_size=4)).step.layers[2]
    masks = layers.weight_masks(layer, draw(7, torch.arange(6))[None])[0].flatten(1).float()
    assert masks.mean() == pytest.approx(0.5, abs=0.002)
    assert (torch.corrcoef(masks) - torch.eye(6)).abs().max() < 0.015


@pytest.mark.parametrize(
    ("name", "settings"),
    [("fast", {}), ("network3", {"head": "nielsen"}), ("lenet", {"stride3": True}), ("lenet", {"average_decay": 0.9})],
)
def test_it_declines_what_it_cannot_train_exactly(make_job, name, settings):
    assert engine_for(make_job(name, SETS[20], **settings)) is None
