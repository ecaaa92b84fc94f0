import pytest
import torch

from inkdigit.augment import named
from inkdigit.datasets import load_dataset
from inkdigit.models import get_recipe
from inkdigit.training.engine import Member, TrainingJob
from inkdigit.training.networks import initial_network, set_mean_image


@pytest.fixture(scope="session")
def few_digits():
    return load_dataset("mnist").train.take(list(range(200)))


@pytest.fixture
def make_job(few_digits):
    def make(name, sets_by_seed, device="cpu", **settings):
        recipe = get_recipe(name).with_settings(augment=next(iter(sets_by_seed.values())), **settings)
        members = [Member(seed, named(each), initial_network(recipe, seed, 10)) for seed, each in sets_by_seed.items()]
        for member in members:
            # Network3's output starts at zero, which would hide every gradient below it.
            generator = torch.Generator().manual_seed(member.seed)
            for parameter in member.network.parameters():
                parameter.data += 0.003 * torch.randn(parameter.shape, generator=generator)
        augmentation = members[0].augmentation
        set_mean_image([member.network for member in members], few_digits, augmentation)
        shared = {"train": few_digits, "class_count": 10, "side_px": augmentation.side, "total_steps": 100}
        return TrainingJob(recipe=recipe, members=tuple(members), device=torch.device(device), **shared)

    return make
