"""The registry, the settings, and what the papers say of their networks."""

import json
import math

import numpy as np
import pytest
import torch

from inkdigit.core.errors import UsageError
from inkdigit.models import get_recipe, list_recipes, register
from inkdigit.models.highway.layers import HighwayLayer, TflearnLayer
from inkdigit.models.masks import DropConnectLayer, Dropout, HalfDropout, set_mask_keys
from inkdigit.models.optimisers import Triangle


@pytest.mark.parametrize(
    ("name", "settings", "counts"),
    [
        ("lenet", {}, {28: 431_080, 20: 131_560}),
        ("lenet", {"stride3": True}, {28: 431_080, 20: 131_560}),
        ("lenet", {"padded": True}, {28: 431_080, 20: 656_560}),
        ("lenet-1000", {}, {28: 836_580, 20: 237_060}),
        ("lenet-dropout", {}, {28: 836_580, 20: 237_060}),
        ("network3", {}, {28: 1_081_810, 20: 1_064_690}),
        ("network3", {"head": "nielsen"}, {28: 1_672_570, 20: 1_655_450}),
        ("dropconnect", {}, {28: 207_356, 20: 92_924}),
        ("dropconnect", {"stride3": True}, {20: 92_924}),
        ("highway", {"mode": "tflearn"}, {28: 77_610}),
        ("highway", {"mode": "highway"}, {28: 86_058}),
        ("highway", {"mode": "plain"}, {28: 77_322}),
        ("lenet5", {}, {28: 51_902}),
        ("lenet5", {"layer84": True}, {28: 61_706}),
    ],
)
def test_networks_have_the_papers_sizes(name, settings, counts):
    for side_px, count in counts.items():
        network = get_recipe(name).with_settings(**settings).network.build(side_px, 10)
        assert sum(parameter.numel() for parameter in network.parameters()) == count
        assert network(torch.zeros(2, 1, side_px, side_px)).shape == (2, 10)


@pytest.mark.parametrize(
    ("name", "set_size", "steps"),
    [
        ("lenet", 1_500_000, 10_000),
        ("network3-long", 1_500_000, 3_000_000),
        ("dropconnect", 1_500_000, 46_875),
        ("highway", 60_000, 840),
    ],
)
def test_budgets_are_the_papers(name, set_size, steps):
    assert get_recipe(name).total_steps(set_size) == steps


def test_schedules():
    caffe = 0.01 * get_recipe("lenet").schedule.factors(np.array([0, 10_000, 50_000]), 50_000)
    assert caffe == pytest.approx([0.01, 0.005946, 0.002608], abs=1e-6)
    wan = get_recipe("dropconnect-wan").schedule.factors(np.array([0, 699, 700, 900, 1100, 1499]), 1500)
    assert wan.tolist() == [1, 1, 0.5, 0.1, 0.05, 0.001]
    assert Triangle(0.5).factors(np.arange(4), 4).tolist() == [0.5, 1, 1, 0.5]
    assert Triangle().factors(np.arange(1), 1).tolist() == [1]


@pytest.mark.parametrize("recipe", list_recipes(), ids=lambda recipe: recipe.name)
def test_settings_survive_json(recipe):
    stored = json.loads(json.dumps(recipe.settings(), default=str))
    assert recipe.with_settings(**stored) == recipe


def test_settings_are_converted_from_text():
    recipe = get_recipe("lenet").with_settings(hidden="64", rate="1e-3", stride3="True", epochs="2")
    assert (recipe.network.hidden, recipe.optimiser.rate, recipe.network.stride3) == (64, 0.001, True)
    assert recipe.total_steps(640) == 20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hiden": 5}, "no setting 'hiden'; it has .*hidden"),
        ({"hidden": "many"}, "hidden must be a whole number"),
        ({"hidden": 1.5}, "hidden must be a whole number"),
        ({"rate": "nan"}, "rate must be a number"),
        ({"steps": 0}, "steps must be above 0"),
        ({"augment": "blur"}, "blur"),
        ({"validation_share": 1}, "below 1"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(UsageError, match=message):
        get_recipe("lenet").with_settings(**settings)


def test_names_are_checked():
    with pytest.raises(UsageError, match="did you mean 'lenet'"):
        get_recipe("LeNet")
    with pytest.raises(UsageError, match="already registered"):
        register(get_recipe("lenet"))


def test_dropconnect_keeps_half_the_weights_anew_for_each_example():
    layer = DropConnectLayer(12, 3, channels=4, inference="mean")
    with torch.no_grad():
        layer.weight[:] = 2.0 ** torch.arange(12)
        layer.bias[:] = 2.0**12
    set_mask_keys(layer, torch.arange(4000))
    sums = layer(torch.ones(4000, 12)).long()
    kept = (sums[..., None] >> torch.arange(13) & 1).flatten(1).float()
    assert kept.mean(0).numpy() == pytest.approx(0.5, abs=0.04)
    assert (torch.corrcoef(kept.T) - torch.eye(39)).abs().max() < 0.08


def test_gaussian_inference_is_the_mean_over_masks():
    torch.manual_seed(0)
    layer, values = DropConnectLayer(64, 8, channels=4, inference="gaussian"), torch.randn(1, 64)
    with torch.no_grad():
        sampled = layer(values.expand(5000, -1)).mean(0)
        assert layer.eval()(values)[0].numpy() == pytest.approx(sampled.numpy(), abs=0.012)
        assert torch.allclose(layer(torch.zeros(1, 64))[0], (layer.bias / 2).relu())
        layer.inference = "mean"
        assert torch.allclose(layer(values), ((values @ layer.weight.T + layer.bias) / 2).relu())


@pytest.mark.parametrize(("layer", "kept", "mean"), [(HalfDropout(), 1, 0.5), (Dropout(0.75), 4, 1)])
def test_dropout_matches_its_mean_afterwards(layer, kept, mean):
    set_mask_keys(layer, torch.arange(200))
    dropped = layer.train()(torch.ones(200, 200))
    assert dropped.unique().tolist() == [0, kept]
    assert dropped.mean() == pytest.approx(mean, abs=0.03)
    assert layer.eval()(torch.ones(1, 1)).item() == mean


def test_highway_layers_follow_their_formulas():
    torch.manual_seed(0)
    values, elu = torch.randn(2, 16, 5, 5), torch.nn.functional.elu
    layer = HighwayLayer(16, 2)
    gate = layer.gate(values).sigmoid()
    assert torch.allclose(layer(values), gate * elu(layer.transform(values)) + (1 - gate) * values, atol=1e-6)
    assert layer.gate(0 * values).sigmoid().max().item() == pytest.approx(1 / (1 + math.exp(3)))
    layer = TflearnLayer(16, 3)
    carried = layer.transform(values)
    gate = (layer.gate_scale[:, None, None] * carried - 3).sigmoid()
    assert torch.allclose(layer(values), gate * elu(carried) + (1 - gate) * carried, atol=1e-6)
