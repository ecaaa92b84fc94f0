"""Engines and cards that cannot be trusted, and runs that diverge. The CPU stands in for the card."""

import numpy as np
import pytest
import torch
from few_digits import few_digits

from inkdigit.core.errors import InkdigitError
from inkdigit.models import get_recipe
from inkdigit.training import autograd, devices, runs, stacked
from inkdigit.training.runs import Run, train_runs

SMALL = get_recipe("lenet").with_settings(hidden=16, steps=5, batch_size=8)


def train(engine, seeds=(0,), device="cpu", **options):
    return list(
        train_runs([Run(SMALL, seed) for seed in seeds], few_digits(200, 20), device=device, engine=engine, **options)
    )


def crashing(job):
    raise RuntimeError("no kernel image is available\nfor execution")


def uphill(job):
    engine = autograd.AutogradEngine(job)
    for update in engine.updates:
        update.rate_factor *= -1
    return engine


@pytest.mark.parametrize(("faulty", "said"), [(crashing, "no kernel image"), (uphill, "differ from the CPU's")])
def test_a_faulty_engine_is_named_and_the_next_gives_the_untried_result(faulty, said, caplog):
    (trained,) = train(lambda job: devices.first_sound_engine(job, [faulty, autograd.engine_for]))
    assert said in caplog.text
    assert np.array_equal(trained.test_scores, train(autograd.engine_for)[0].test_scores)


def test_a_sound_stack_passes_its_trial():
    results = train(lambda job: devices.first_sound_engine(job, [stacked.engine_for]), seeds=(0, 1))
    assert [each.summary()["stacked_runs"] for each in results] == [2, 2]


def test_auto_leaves_a_card_on_which_no_engine_works_and_cuda_says_so(monkeypatch, caplog):
    monkeypatch.setattr(runs, "find_device", lambda _: torch.device("meta"))

    def engine(job):
        return devices.first_sound_engine(job, [crashing]) if job.device.type == "meta" else autograd.engine_for(job)

    assert train(engine, device="auto")[0].summary()["device"] == "cpu"
    assert "so it trains on the CPU" in caplog.text
    with pytest.raises(InkdigitError, match="cannot be trained on the GPU"):
        train(engine, device="cuda")


def test_auto_passes_over_a_card_that_this_pytorch_cannot_run(monkeypatch, caplog):
    for name, value in {"is_available": True, "device_count": 1, "current_device": 0}.items():
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)
    monkeypatch.setattr(devices, "_try_a_convolution", crashing)
    assert devices.find_device("auto").type == "cpu"
    assert "cannot use the GPU" in caplog.text
    with pytest.raises(InkdigitError, match="choose --device cpu"):
        devices.find_device("cuda")


def test_a_run_that_diverges_in_a_stack_is_never_a_result():
    def poisoned(job):
        job.members[1].network.dense1.weight.data.fill_(torch.inf)
        return stacked.engine_for(job)

    diverged = []
    results = train(poisoned, seeds=(0, 1, 2), on_diverged=diverged.append)
    assert ([each.run.seed for each in results], [run.seed for run in diverged]) == ([0, 2], [1])
    with pytest.raises(InkdigitError, match="diverged with seed 1"):
        train(poisoned, seeds=(0, 1))
