"""What sets `balanced` apart: shifted views, and Muon."""

import numpy as np
import torch
from few_digits import few_digits
from scipy import ndimage

from inkdigit.models import get_recipe
from inkdigit.models.optimisers import Muon
from inkdigit.training.networks import initial_network
from inkdigit.training.updates import MuonUpdate


def test_logits_are_averaged_over_one_pixel_shifts():
    recipe, images = get_recipe("balanced"), few_digits().train.images[:4, None].astype(np.float32)
    averaged, plain = (initial_network(recipe.with_settings(shifts=on), 0, 10).eval() for on in (True, False))
    shifts = (0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)
    views = [plain(torch.tensor(ndimage.shift(images, (0, 0, *shift), order=0))) for shift in shifts]
    torch.testing.assert_close(averaged(torch.tensor(images)), sum(views) / 5)


def test_muon_moves_weak_and_strong_directions_alike():
    strengths = torch.tensor([100.0, 30, 10, 5])
    hidden, output = torch.zeros(4, 9, requires_grad=True), torch.zeros(2, 4, requires_grad=True)
    hidden.grad, output.grad = strengths[:, None] * torch.eye(4, 9), torch.ones(2, 4)
    with torch.no_grad():
        MuonUpdate(Muon(1.0), [hidden, output]).step(torch.tensor(1.0))
    assert ((-hidden.diagonal() - 1).abs() < 0.35).all()
    torch.testing.assert_close(output, torch.full((2, 4), -1 / 6))  # Adam's first step is its rate
