"""The warps against SciPy and OpenCV, and the two implementations against each other."""

import cv2
import numpy as np
import pytest
import torch
from few_digits import few_digits
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from inkdigit.augment import ELASTIC_MODES, PAPER_SETS, SET_NAMES, Augmentation, Elastic, Warp, device, named
from inkdigit.augment.cpu import center, samples
from inkdigit.augment.draws import STAGE_STREAM, draw, sample_indices, stream_key
from inkdigit.core.errors import UsageError
from inkdigit.models import get_recipe

COUNT = 30
IMAGES = few_digits().train.images[:COUNT]
ZERO_OUTSIDE = {"order": 1, "mode": "grid-constant"}


def copies(name, number, seed=0, images=IMAGES, elastic="rescaled"):
    """Return the given copy of every image."""
    return samples(named(name, elastic), images, number * len(images) + np.arange(len(images)), seed)


def assert_rounded_from(ours, exact):
    assert np.abs(ours - np.array(exact)).max() <= 0.51


def uniform_draws(index, counters, seed):
    words = draw(draw(stream_key(seed, STAGE_STREAM), index), counters)
    return (np.stack([words >> 16, words & 0xFFFF]) + 0.5) / 32768 - 1


def scipy_fields(mode, index, seed):
    def blurred(field, sigma):
        return ndimage.gaussian_filter(field, sigma, mode="constant", radius=27)

    noise = uniform_draws(index, np.arange(784), seed).reshape(2, 28, 28)
    if mode == "simard":
        return np.stack([34 * blurred(field, 4) for field in noise])
    fields = np.stack([4 * blurred(field, 6) / blurred(np.ones((28, 28)), 6) for field in noise])
    return fields if mode == "literal" else 4 * fields / np.abs(fields).max((1, 2), keepdims=True)


def test_the_twelve_sets_have_the_published_sizes():
    sizes = [named(name).size(60_000) for name in PAPER_SETS]
    assert sizes == [60_000] * 2 + [300_000] * 5 + [1_500_000] * 5


def test_translation_matches_scipy():
    for number, shift in enumerate([(0, 0), (-3, 0), (3, 0), (0, -3), (0, 3)]):
        np.testing.assert_array_equal(copies("translation", number), ndimage.shift(IMAGES, (0, *shift), order=0))


def test_rotation_matches_scipy():
    for number, angle in enumerate([0, -16, -8, 8, 16]):
        exact = [ndimage.rotate(image.astype(float), angle, reshape=False, **ZERO_OUTSIDE) for image in IMAGES]
        assert_rounded_from(copies("rotation", number), exact)


@pytest.mark.parametrize("mode", ELASTIC_MODES)
def test_elastic_matches_scipy(mode):
    sources = [np.indices((28, 28)) + scipy_fields(mode, 2 * COUNT + n, seed=9) for n in range(COUNT)]
    exact = [ndimage.map_coordinates(IMAGES[n].astype(float), sources[n], **ZERO_OUTSIDE) for n in range(COUNT)]
    assert_rounded_from(copies("elastic", 2, seed=9, elastic=mode), exact)


@pytest.mark.parametrize(("mode", "rms_px"), [("literal", 0.14), ("rescaled", 1.68), ("simard", 1.28)])
def test_elastic_modes_are_as_strong_as_with_a_true_generator(mode, rms_px):
    fields = np.array([scipy_fields(mode, index, seed=1) for index in range(150)])
    assert np.sqrt((fields**2).mean()) == pytest.approx(rms_px, rel=0.06)


def test_affine_matches_scipy():
    exact = []
    for n, image in enumerate(IMAGES):
        down, right, angle, shear, scale = uniform_draws(n, 784 + np.arange(5), seed=4)[0] * [2, 2, 10, 10, 0.1]
        cos, sin, middle = np.cos(np.radians(angle)), np.sin(np.radians(angle)), np.full(2, 13.5)
        matrix = np.array([[1, 0], [np.tan(np.radians(shear)), 1]]) @ [[cos, sin], [-sin, cos]] / (1 + scale)
        offset = middle - matrix @ (middle + np.array([down, right]))
        exact.append(ndimage.affine_transform(image.astype(float), matrix, offset, **ZERO_OUTSIDE))
    assert_rounded_from(copies("affine", 0, seed=4), exact)


def test_centering_averages_areas():
    images = np.concatenate([copies("rotation", 4), np.full((1, 28, 28), 7, np.uint8)])
    exact = []
    for image in images:
        left, top, width, height = cv2.boundingRect(image)
        fine = image[top : top + height, left : left + width].repeat(20, 0).repeat(20, 1)
        exact.append(fine.reshape(20, height, 20, width).mean((1, 3)))
    assert_rounded_from(center(images), exact)
    np.testing.assert_array_equal(device.center(torch.tensor(images).float()), center(images))


def test_a_blank_image_centers_to_zeros():
    assert not center(np.zeros((1, 28, 28), np.uint8)).any()
    assert not device.center(torch.zeros(1, 28, 28)).any()


def test_a_second_stage_acts_on_the_output_of_the_first():
    np.testing.assert_array_equal(copies("elastic-elastic", 3), copies("elastic", 3))
    np.testing.assert_array_equal(
        copies("translation-rotation", 2 + 5 * 4), copies("rotation", 4, images=copies("translation", 2))
    )
    np.testing.assert_array_equal(copies("rotation-elastic-centered", 17), center(copies("rotation-elastic", 17)))


def test_every_sample_has_its_own_draw_and_only_random_sets_change_between_passes():
    same = IMAGES[[0, 0]]
    for name in ("elastic-elastic", "affine"):
        drawn = np.concatenate([copies(name, number, seed, same) for number in (1, 2, 6) for seed in (0, 1)])
        assert len(np.unique(drawn, axis=0)) == len(drawn)
    np.testing.assert_array_equal(copies("elastic-elastic", 7), copies("elastic-elastic", 7 + 25))


@pytest.mark.parametrize("centered", [False, True])
def test_pytorch_draws_the_same_samples_for_a_mixed_stack(centered):
    sets = [named(name, mode) for name in SET_NAMES for mode in ELASTIC_MODES if named(name).centered == centered]
    indices = np.stack([sample_indices(seed, np.arange(730, 770), each.size(COUNT)) for seed, each in enumerate(sets)])
    theirs = device.Augmenter(sets, range(len(sets)), torch.tensor(IMAGES))(torch.tensor(indices)).numpy()
    ours = np.stack([samples(each, IMAGES, indices[seed], seed) for seed, each in enumerate(sets)])
    assert (ours != theirs).mean() < 1e-3
    assert np.abs(ours.astype(int) - theirs).max() <= 1


def test_a_warp_far_outside_the_picture_gives_zeros():
    far = Augmentation.random("far", Warp(down_px=-5000, right_px=5000))
    assert not samples(far, IMAGES, np.arange(COUNT), 0).any()


@pytest.mark.parametrize(
    "bad",
    [
        lambda: named("spiral"),
        lambda: named("elastic", "strong"),
        lambda: Warp(max_scale=1),
        lambda: Warp(angle_deg=float("nan")),
        lambda: Elastic(4, 0),
        lambda: Augmentation("uneven", ((Warp(),), (Warp(), Warp()))),
        lambda: center(np.zeros((1, 20, 20), np.uint8)),
        lambda: samples(named("elastic"), IMAGES / 255, np.arange(3), 0),
        lambda: device.Augmenter([named("original"), named("centered")], [0, 1], torch.tensor(IMAGES)),
    ],
)
def test_bad_requests_are_refused(bad):
    with pytest.raises(UsageError):
        bad()


@settings(derandomize=True, max_examples=40, deadline=None)
@given(seed=st.integers(0, 2**32 - 1), size=st.integers(1, 2000), earlier=st.integers(0, 10**6))
def test_each_pass_visits_every_sample_once(seed, size, earlier):
    positions = earlier * size + np.arange(size)
    indices = sample_indices(seed, positions, size)
    np.testing.assert_array_equal(np.sort(indices), positions)
    np.testing.assert_array_equal(sample_indices(seed, torch.tensor(positions), size), indices)


def test_the_order_is_well_shuffled_and_differs_by_pass_and_seed():
    size = 20_000
    orders = [sample_indices(seed, start + np.arange(size), size) % size for seed in (0, 1) for start in (0, size)]
    correlations = np.corrcoef([np.arange(size), *orders, np.roll(orders[0], 1)]) - np.eye(6)
    assert np.abs(correlations).max() < 0.04
    # In data sorted by class, a batch should hold each class about as evenly as a true shuffle would.
    counts = (orders[0].reshape(-1, 100, 1) // 2000 == np.arange(10)).sum(1)
    assert counts.var() == pytest.approx(100 * 0.1 * 0.9, rel=0.2)


@pytest.mark.parametrize("keep_aspect", [False, True])
@pytest.mark.parametrize("center_first", [False, True])
def test_the_other_readings_of_centering(keep_aspect, center_first):
    recipe = get_recipe("lenet").with_settings(
        augment="rotation-centered", keep_aspect=keep_aspect, center_first=center_first
    )
    chosen, indices = recipe.augmentation(), np.arange(5 * 20)
    images = few_digits().train.images[:20].copy()
    images[0], images[0, 4:24, :2] = 0, 200  # a bar at the very edge
    drawn = samples(chosen, images, indices, 0)
    by_torch = device.Augmenter([chosen], [0], torch.tensor(images))(torch.tensor(indices)[None])[0].numpy()
    assert np.median(np.abs(drawn - by_torch.astype(int)).max((1, 2))) <= 1
    assert np.array_equal(drawn[:20], device.as_presented(chosen, torch.tensor(images).float()).numpy())
    assert drawn[0].any(0).sum() == (2 if keep_aspect else 20)
    if not keep_aspect:  # Turned after it is centered, the bar loses its corners; before, it is a slanted line.
        assert (drawn[20] > 0).mean() > 0.8 if center_first else (drawn[20] > 0).mean() < 0.6
