"""Storing, resuming, and running on a cluster."""

import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from distributed import Client, LocalCluster

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.studies import running
from inkdigit.studies.plan import Plan
from inkdigit.studies.running import run_study
from inkdigit.studies.store import Finished, RunStore

PLAN = Plan("mohapatra", "quick", "paper", {"epochs": "5", "hidden": "10"})
GRID = {"models": ["dcst", "dcst-pixels"], "seeds": 3, "device": "cpu"}


@pytest.fixture(scope="module", autouse=True)
def few_images():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(running.STUDIES, "mohapatra", replace(running.STUDIES["mohapatra"], quick_images=(600, 200)))
        yield


@pytest.fixture(scope="module")
def local(few_images, tmp_path_factory):
    """The folder of the whole grid, run in this process."""
    folder = tmp_path_factory.mktemp("local")
    run_study(PLAN, folder, workers=1, **GRID)
    return folder


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("inkdigit.studies.outputs.render", lambda *_: b"")


def assert_same_runs(folder, expected):
    def rows(of):
        with (of / "runs.csv").open(encoding="utf-8") as file:
            return [row | {"train_seconds": ""} for row in csv.DictReader(file)]

    assert rows(folder) == rows(expected)
    ours, theirs = RunStore(folder, PLAN), RunStore(expected, PLAN)
    for run in theirs.records.values():
        assert np.array_equal(ours.array(run, "test"), theirs.array(run, "test"))


def test_the_report_has_every_table_and_figure_beside_the_published_values(local):
    report = (local / "report.md").read_text(encoding="utf-8")
    assert "not run" not in report and "2 of the 6 rows have been run" in report
    assert all(text in report for text in ("Held out", "Whole pool", "| 98.41 |", "(993)", "(0.9910)", "Human"))
    assert sorted(path.stem for path in (local / "figures").iterdir()) == ["loss", "roc", "state"]


def test_an_interrupted_study_trains_only_what_it_lacks(local, tmp_path, no_figures):
    def interrupt(step):
        if step.done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_study(PLAN, tmp_path, workers=1, on_step=interrupt, **GRID)
    (tmp_path / "runs" / ".1234.part.npz").write_bytes(b"what a kill leaves")
    steps = []
    run_study(PLAN, tmp_path, workers=1, on_step=steps.append, **GRID)
    assert [(step.done, step.total) for step in steps] == [(done, 6) for done in range(2, 7)]
    assert (steps[0].seconds_left, steps[1].seconds_left > 0, steps[-1].seconds_left) == (None, True, 0)
    assert_same_runs(tmp_path, local)


def test_a_folder_never_mixes_plans_or_takes_over_other_files(local, tmp_path):
    with pytest.raises(UsageError, match="is a run of `study mohapatra --scale quick --protocol paper --set epochs=5"):
        run_study(replace(PLAN, protocol="clean"), local)
    (tmp_path / "report.md").write_text("mine")
    with pytest.raises(UsageError, match="has other files"):
        run_study(PLAN, tmp_path)


def test_a_copied_damaged_or_newer_run_is_named(local, tmp_path):
    folder = shutil.copytree(local, tmp_path / "study")
    run = folder / "runs" / "dcst_original_seed0.npz"
    copy = shutil.copy(run, run.with_name("copy.npz"))
    with pytest.raises(InkdigitError, match=r"copy\.npz is a copy of the run dcst_original_seed0"):
        RunStore(folder, PLAN)
    copy.write_bytes(run.read_bytes()[:500])
    with pytest.raises(InkdigitError, match=r"copy\.npz is damaged"):
        RunStore(folder, PLAN)
    np.savez(copy, record=np.bytes_(json.dumps({"format_version": 2})))
    with pytest.raises(InkdigitError, match="newer inkdigit"):
        RunStore(folder, PLAN)


def test_a_cluster_gives_the_local_results_and_a_killed_worker_loses_and_repeats_none(local, tmp_path, no_figures):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, **options) as cluster, Client(cluster) as client:
        address, steps = cluster.scheduler_address, []
        flags = ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        worker = subprocess.Popen([sys.executable, "-m", "distributed.cli.dask_worker", address, *flags])

        def kill_the_only_worker(step):
            steps.append(step)
            if step.done == 1:
                worker.kill()
                worker.wait()
                assert client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)) > 0
                cluster.scale(1)

        try:
            run_study(PLAN, tmp_path, cluster=address, on_step=kill_the_only_worker, **GRID)
        finally:
            worker.kill()
    assert sorted(step.record.name for step in steps[1:]) == sorted(RunStore(local, PLAN).records)
    assert_same_runs(tmp_path, local)


def test_runs_of_release_0_1_0_are_reported_but_not_mixed_with_two_stage_ones(local, tmp_path, no_figures):
    folder = shutil.copytree(local, tmp_path / "study")
    store = RunStore(folder, PLAN)
    for run in list(store.records.values()):
        facts = {name: value for name, value in run.facts.items() if name not in ("identity", "stages")}
        if run.seed == 2:  # That release stored a run that had diverged in a stack like any other.
            facts["curves"]["train_loss"][-1] = float("nan")
        store.save(Finished(replace(run, facts=facts), {"test": store.array(run, "test")}, None))
    first = run_study(PLAN, folder, seeds=0)[0].rows[0]
    assert (first["Runs"], first["Stages"]) == ("2", "1")
    with pytest.raises(UsageError, match="trained with other code"):
        run_study(PLAN, folder, **GRID)
