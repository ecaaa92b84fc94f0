"""The loop and the autograd engine, over the whole registry."""

import copy
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from few_digits import few_digits

from inkdigit.augment import sample_indices
from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.model_file import Model
from inkdigit.datasets import Dataset, Split
from inkdigit.models import get_recipe, list_recipes
from inkdigit.models.recipe import NetworkRecipe
from inkdigit.training import autograd, checkpoints, loop
from inkdigit.training.autograd import AutogradEngine
from inkdigit.training.runs import Run, train_runs

# One recipe for each distinct network: the others differ from these only in their budgets.
NETWORKS = list({each.network: each for each in reversed(list_recipes()) if isinstance(each, NetworkRecipe)}.values())
NETWORKS += [get_recipe("highway").with_settings(mode=mode) for mode in ("highway", "plain")]
SMALL = get_recipe("lenet").with_settings(hidden=32, dropout=0.25, steps=12, batch_size=8, augment="elastic")


def train_one(recipe, data=None, seed=0, snapshots=(), **options):
    options = {"device": "cpu", "engine": autograd.engine_for} | options
    (trained,) = train_runs([Run(recipe, seed, snapshots)], data or few_digits(200, 20), **options)
    return trained


def interrupt_after(step):
    def progress(activity, done, total):
        if done >= step:
            raise KeyboardInterrupt

    return progress


@pytest.fixture
def constant_checkpoints(monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", (0, 0))


@pytest.mark.parametrize("augment", ["original", "centered"])
@pytest.mark.parametrize("recipe", NETWORKS, ids=lambda recipe: recipe.name)
def test_every_network_trains_and_exports(recipe, augment):
    digits = few_digits(200, 20).train
    chosen = np.concatenate([np.flatnonzero(digits.labels == label)[:2] for label in (0, 1, 4)])
    examples = Split(digits.images[chosen], np.repeat(np.arange(3), 2))
    data = Dataset("three", ("zero", "one", "four"), examples, examples)
    short = recipe.with_settings(augment=augment, steps=2, batch_size=6, validation_share=0)
    trained = train_one(short, data, snapshots=(0.5,))

    assert not np.array_equal(trained.test_scores, trained.snapshots[0].test_scores)
    model = Model(trained.model, threads=1)
    assert model.info.labels == data.classes
    assert model.info.origin["recipe"] == recipe.name
    pixels = np.concatenate([digits.images[:4], np.zeros((1, 28, 28), np.uint8)])
    assert model.run(pixels.astype(np.float32))[0] == pytest.approx(trained.predict(pixels), abs=1e-4)


def test_fast_learns_real_digits():
    trained = train_one(get_recipe("fast").with_settings(steps=60, batch_size=32), few_digits())
    assert trained.test_accuracy > 0.75
    # Label smoothing alone would leave it far less sure than it is right.
    assert trained.validation_scores.max(1).mean() == pytest.approx(trained.validation_accuracy, abs=0.06)
    assert Model(trained.model).info.calibration.keys() == {"slope", "offset"}
    assert (len(trained.validation), trained.samples_seen) == (50, 60 * 32)


def capture_job(recipe):
    """Return the job that the loop builds for `recipe`, before any step."""
    jobs = []

    def stop_with(job):
        jobs.append(job)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_one(recipe, engine=stop_with)
    return jobs[0]


def batches(job):
    size = job.recipe.batch_size
    for step in range(job.total_steps):
        picked = sample_indices(0, step * size + np.arange(size), len(job.train)) % len(job.train)
        yield torch.tensor(job.train.images[picked]).float()[:, None], torch.tensor(job.train.labels[picked])


def test_sgd_is_caffes():
    job = capture_job(SMALL.with_settings(augment="original", dropout=0, steps=4, gamma=0.5, weight_decay=0.05))
    reference = copy.deepcopy(job.members[0].network)
    velocities = [0] * 8
    for step, (pixels, labels) in enumerate(batches(job)):
        loss = torch.nn.functional.cross_entropy(reference(pixels), labels)
        gradients = torch.autograd.grad(loss, list(reference.parameters()))
        for at, (name, weights) in enumerate(reference.named_parameters()):
            rate = 0.01 * (1 + 0.5 * step) ** -0.75 * (2 if name.endswith("bias") else 1)
            velocities[at] = 0.9 * velocities[at] + rate * (gradients[at] + 0.05 * weights.data)
            weights.data -= velocities[at]
    engine = AutogradEngine(job)
    engine.advance(0, 4)
    torch.testing.assert_close(engine.networks()[0].state_dict(), reference.state_dict())


def test_adamw_and_averaging_follow_their_formulas():
    settings = {"dropout": 0, "steps": 4, "batch_size": 8, "weight_decay": 1, "epsilon": 1e-4, "average_decay": 0.9}
    job = capture_job(get_recipe("lenet5").with_settings(augment="original", **settings))
    reference = copy.deepcopy(job.members[0].network)
    average = copy.deepcopy(reference.state_dict())
    means, squares = [0] * 8, [0] * 8
    for step, (pixels, labels) in enumerate(batches(job), 1):
        loss = torch.nn.functional.cross_entropy(reference(pixels), labels)
        gradients = torch.autograd.grad(loss, list(reference.parameters()))
        for at, (name, weights) in enumerate(reference.named_parameters()):
            means[at] = 0.9 * means[at] + 0.1 * gradients[at]
            squares[at] = 0.999 * squares[at] + 0.001 * gradients[at] ** 2
            move = means[at] / (1 - 0.9**step) / ((squares[at] / (1 - 0.999**step)).sqrt() + 1e-4)
            weights.data -= 0.001 * (move + (weights.data if name.endswith("weight") else 0))
            average[name].lerp_(weights.data, 10 / (9 + step))
    engine = AutogradEngine(job)
    engine.advance(0, 4)
    torch.testing.assert_close(engine.networks()[0].state_dict(), average)


@pytest.mark.parametrize("recipe", NETWORKS, ids=lambda recipe: recipe.name)
def test_every_network_takes_a_step_in_mixed_precision(recipe):
    job = capture_job(recipe.with_settings(steps=1, batch_size=4))
    full, mixed = AutogradEngine(copy.deepcopy(job)), AutogradEngine(job)
    mixed.mixed = True  # as on a GPU
    assert mixed.advance(0, 1)[0, 0] == pytest.approx(full.advance(0, 1)[0, 0], rel=0.1)


def test_a_seed_fixes_the_model_and_leaves_the_callers_generator_alone():
    before = torch.get_rng_state()
    first, again, other = (train_one(SMALL, seed=seed) for seed in (1, np.int32(1), 2))
    assert first.fitted.graph() == again.fitted.graph() != other.fitted.graph()
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("recipe", [SMALL, get_recipe("fast").with_settings(steps=12, batch_size=8, average_decay=0.9)])
def test_a_resumed_run_equals_an_unbroken_one(recipe, tmp_path, constant_checkpoints):
    options = {"snapshots": (0.25,), "curve_points": 3}
    whole = train_one(recipe, **options)
    with pytest.raises(KeyboardInterrupt):
        train_one(recipe, checkpoints=tmp_path, progress=interrupt_after(5), **options)
    seen = []
    resumed = train_one(recipe, checkpoints=tmp_path, progress=lambda _, done, total: seen.append(done), **options)
    assert 5 <= seen[0] < 12
    assert np.array_equal(resumed.test_scores, whole.test_scores)
    assert np.array_equal(resumed.snapshots[0].test_scores, whole.snapshots[0].test_scores)
    assert resumed.curves["train_loss"] == pytest.approx(whole.curves["train_loss"], abs=1e-5)
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_serves_only_its_own_run(tmp_path, constant_checkpoints):
    with pytest.raises(KeyboardInterrupt):
        train_one(SMALL, checkpoints=tmp_path, progress=interrupt_after(5))
    (stored,) = tmp_path.iterdir()
    starts = []

    def note_start(activity, done, total):
        starts.append(done)
        raise KeyboardInterrupt

    for change in ({"seed": 1}, {"data": few_digits(201, 20)}, {"protocol": "paper"}, {}):
        with pytest.raises(KeyboardInterrupt):
            train_one(SMALL, checkpoints=tmp_path, progress=note_start, **change)
    assert starts == [0, 0, 0, 8]

    stored.write_bytes(stored.read_bytes()[:-9])
    with pytest.raises(InkdigitError, match="damaged checkpoint"):
        train_one(SMALL, checkpoints=tmp_path)
    checkpoints.write_checkpoint(stored, {"format_version": 99}, {})
    with pytest.raises(InkdigitError, match="newer inkdigit"):
        train_one(SMALL, checkpoints=tmp_path)


def test_a_snapshot_is_the_shorter_run():
    (snapshot,) = train_one(SMALL, snapshots=(0.5,)).snapshots
    assert (snapshot.steps, snapshot.samples_seen, snapshot.curves["step"]) == (6, 48, [6])
    assert np.array_equal(snapshot.test_scores, train_one(SMALL.with_settings(steps=6)).test_scores)


def test_curves_do_not_steer_training():
    measured = train_one(SMALL, curve_points=3)
    assert measured.curves["step"] == [4, 8, 12]
    assert measured.curves["test_accuracy"][-1] == pytest.approx(measured.test_accuracy)
    assert np.array_equal(measured.test_scores, train_one(SMALL).test_scores)


def test_runs_are_offered_to_an_engine_in_stacks_of_one_shape():
    offered = []

    def decline(job):
        offered.append([(member.augmentation.name, member.seed) for member in job.members])

    tiny = SMALL.with_settings(steps=1)
    wanted = [("original", 0), ("centered", 0), ("rotation", 1)]
    runs = [Run(tiny.with_settings(augment=augment), seed) for augment, seed in wanted]
    results = list(train_runs(runs, few_digits(200, 20), device="cpu", engine=decline))
    assert offered[0] == [("original", 0), ("rotation", 1)]
    assert {trained.run for trained in results} == set(runs)


def test_the_paper_protocol_trains_on_everything():
    summary = json.loads(json.dumps(train_one(SMALL, protocol="paper").summary()))
    assert (summary["train_images"], summary["validation_accuracy"], summary["protocol"]) == (200, None, "paper")


def test_the_mean_image_comes_from_the_training_images_alone():
    job = capture_job(get_recipe("dropconnect").with_settings(steps=1, batch_size=2))
    assert len(job.train) < 200
    assert job.members[0].network.subtract.mean.numpy() == pytest.approx(job.train.images.mean(0), abs=1e-3)


@pytest.mark.parametrize(
    ("recipe", "options", "error", "message"),
    [
        (SMALL.with_settings(rate=1e9), {}, InkdigitError, "diverged"),
        (SMALL.with_settings(hidden=0), {}, UsageError, "cannot be built"),
        (SMALL.with_settings(dropout=1), {}, UsageError, "dropout must be"),
        (SMALL, {"device": "cuda:99"}, UsageError, "sees no device"),
        (SMALL, {"device": "abacus"}, UsageError, "there is no device"),
        (SMALL, {"seed": -1}, UsageError, "a seed is"),
        (SMALL, {"protocol": "dirty"}, UsageError, "no protocol"),
    ],
)
def test_faults_are_named(recipe, options, error, message):
    with pytest.raises(error, match=message):
        train_one(recipe, **options)


def test_one_class_is_refused():
    data = few_digits(200, 20)
    with pytest.raises(InkdigitError, match="two classes"):
        train_one(SMALL, replace(data, train=data.train.take(data.train.labels == 3)))
