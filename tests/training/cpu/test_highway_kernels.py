"""The highway network's kernels against PyTorch's own layers and gradients."""

from dataclasses import replace

import pytest
import torch
from few_digits import few_digits

from inkdigit.models import get_recipe
from inkdigit.models.optimisers import Sgd
from inkdigit.training.autograd import AutogradEngine
from inkdigit.training.cpu.engine import CpuEngine
from inkdigit.training.engine import Member, TrainingJob
from inkdigit.training.networks import initial_network


@pytest.fixture(autouse=True)
def one_thread():
    """PyTorch's rounding depends on its threads, and can change which of two near-equal pixels wins a max-pool."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def two_steps(engine_type, recipe):
    """Return the loss and accuracy, and how far every tensor moved."""
    network, augmentation = initial_network(recipe, 1, 10), recipe.augmentation()
    generator = torch.Generator().manual_seed(0)
    for vector in (each for each in network.parameters() if each.ndim == 1):
        vector.detach().normal_(generator=generator)  # opens some gates, and takes ELU well below zero
    before = {name: tensor.clone() for name, tensor in network.state_dict().items() if tensor.is_floating_point()}
    job = TrainingJob(
        recipe=recipe,
        members=(Member(1, augmentation, network),),
        train=few_digits().train,
        class_count=10,
        side_px=augmentation.side,
        total_steps=2,
        device=torch.device("cpu"),
    )
    engine = engine_type(job)
    scores = engine.advance(0, 2)
    after = engine.networks()[0].state_dict()
    return scores, {name: after[name] - before[name] for name in before}


@pytest.mark.parametrize("mode", ["tflearn", "highway", "plain"])
@pytest.mark.parametrize("augment", ["original", "centered"])
def test_loss_and_every_gradient_match_pytorch(mode, augment):
    recipe = replace(get_recipe("highway").with_settings(mode=mode, augment=augment, batch_size=11), optimiser=Sgd(0.1))
    (scores, moves), (true_scores, true_moves) = (two_steps(each, recipe) for each in (CpuEngine, AutogradEngine))
    assert scores == pytest.approx(true_scores, rel=1e-4)
    for name, move in true_moves.items():
        assert (moves[name] - move).norm() <= 0.005 * move.norm() + 1e-6, name
