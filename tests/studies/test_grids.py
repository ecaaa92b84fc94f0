"""What each study trains, and the tables that it makes of stored runs."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from command_line import inkdigit
from stand_in_backbones import write_alexnet

from inkdigit.augment import PAPER_SETS
from inkdigit.studies import running
from inkdigit.studies.plan import Plan, study_data
from inkdigit.studies.published import published
from inkdigit.studies.running import STUDIES, run_study
from inkdigit.studies.store import Finished, RunRecord, RunStore
from inkdigit.studies.study import select
from inkdigit.studies.worker import plan_trainings


def grid(name, models=(), sets=(), seeds=None, scale="full"):
    return select(STUDIES[name], Plan(name, scale), models, sets, seeds)


def table(folder, name, **wanted):
    with (folder / "tables" / f"{name}.csv").open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


@pytest.fixture
def few_images(monkeypatch):
    for name, study in STUDIES.items():
        monkeypatch.setitem(running.STUDIES, name, replace(study, quick_images=(240, 40)))


def test_tabiks_grid_is_480_results_from_360_trainings_after_the_elastic_modes():
    trials = grid("tabik")
    assert {trial.recipe.elastic for trial in trials[:20]} == {"literal", "simard"}
    assert (len(trials[20:]), len(plan_trainings(trials[20:]))) == (480, 360)
    assert len({trial.name for trial in trials}) == 500


def test_a_grid_narrows_by_model_set_and_seeds_and_trains_no_longer_than_asked():
    (training,) = plan_trainings(grid("tabik", ["network3"], ["elastic"], 1))
    assert (training.run.recipe.epochs, training.run.recipe.augment, training.run.snapshots) == (10, "elastic", ())
    assert [trial.model for trial in grid("shima")] == ["alexnet-svm"] * 30
    assert {trial.recipe.backbone for trial in grid("shima", ["resnet18-svm"])} == {"resnet18"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "lenet,vgg"], "no model 'vgg'"),
        (["--augment", "blur"], "no training set 'blur'"),
        (["--set", "colour=red"], "no setting 'colour'"),
        (["--set", "augment=elastic"], "the grid itself sets augment"),
    ],
)
def test_a_wrong_name_is_refused_before_anything_is_written(tmp_path, options, message):
    code, _, messages = inkdigit("study", "tabik", "--out", tmp_path / "new", *options)
    assert (code, message in messages, (tmp_path / "new").exists()) == (2, True, False)


def test_published_values_that_cannot_be_right_are_flagged():
    cell = {"table": "7", "preprocessing": "centered", "budget": "50000 iterations"}
    assert published("tabik", **cell, metric="mean_accuracy_pct") == "98.95"
    assert published("tabik", **cell, metric="best_accuracy_pct") == "98.09 (typo)"


def test_tabiks_tables_choose_members_on_each_split_and_mark_what_was_not_run(tmp_path):
    truth, store = study_data(None).test.labels, RunStore(tmp_path, Plan("tabik"))
    for place, name in enumerate(PAPER_SETS[:6]):
        for seed in range(2):
            # Test errors are nested and grow with `place` and `seed`. Validation ranks the runs the other way round.
            errors = 10 * (place + 1) + 2 * seed
            scores = np.eye(10, dtype=np.float32)[(truth + (np.arange(len(truth)) < errors)) % 10]
            facts = {"test_accuracy": 1 - errors / len(truth), "validation_accuracy": errors / 100, "device": "cpu"}
            facts |= {"versions": {}, "train_seconds": 1, "samples_seen": 640_000, "train_images": 60_000}
            store.save(
                Finished(RunRecord(f"lenet_{name}_seed{seed}", "lenet", name, seed, facts), {"test": scores}, None)
            )
    assert inkdigit("study", "tabik", "--out", tmp_path, "--seeds", "0")[0] == 0

    (row,) = table(tmp_path, "table-7", Model="lenet", Set="original")
    assert [row[cell] for cell in ("Runs", "Mean", "SD", "Best", "Rank")] == ["2", "99.89", "0.01", "99.90", "1"]
    assert (row["Published"], row["Epochs"], row["Published epochs"]) == ("99.08", "10.67", "10.67")
    (row,) = table(tmp_path, "table-12", Model="lenet", Members="3")
    assert (row["Chosen on test"], row["Chosen on validation"], row["Published"]) == ("99.80", "99.48", "99.43")
    assert {row["Mean"] for row in table(tmp_path, "table-8")} == {"not run"}
    assert {row["Chosen on test"] for row in table(tmp_path, "table-11", Model="lenet-1000")} == {"not run"}
    assert sorted(path.stem for path in (tmp_path / "figures").iterdir()) == ["figure-2", "figure-3"]


def test_a_short_budget_taken_from_the_long_run_equals_that_budget_alone(tmp_path, few_images, monkeypatch):
    monkeypatch.setattr(running, "write_outputs", lambda *_: [])
    plan, scores = Plan("tabik", "quick", settings={"epoch_size": "50"}), []
    for folder, models in ((tmp_path / "both", ["network3", "network3-long"]), (tmp_path / "alone", ["network3"])):
        run_study(plan, folder, models=models, sets=["original"], device="cpu")
        store = RunStore(folder, plan)
        assert [run.facts["samples_seen"] for run in store.records.values()] == [100, 50][-len(models) :]
        scores.append(store.array(store.runs("network3")[0], "test"))
    assert np.array_equal(*scores)


def test_adates_study_has_curves_and_costs_and_is_labelled_as_reduced(tmp_path, few_images):
    options = ["--model", "highway-plain", "--set", "steps=8", "--set", "batch_size=8", "--keep-models"]
    code, output, _ = inkdigit("study", "adate", "--out", tmp_path, "--scale", "quick", "--device", "cpu", *options)
    assert (code, "(reduced)" in output) == (0, True)
    assert "Reduced scale" in (tmp_path / "report.md").read_text(encoding="utf-8")
    (row,) = table(tmp_path, "cost", Model="highway-plain", Scale="reduced")
    assert (row["Parameters"], float(row["Recognition, µs an image"]) > 0) == ("77322", True)
    assert table(tmp_path, "accuracy", Model="lenet5", Test="not run", Published="99.1")
    assert (tmp_path / "figures" / "curves-highway-plain.png").exists()
    assert inkdigit("evaluate", tmp_path / "models" / "highway-plain_original_seed0.onnx", "--json")[0] == 0


def test_shimas_study_extracts_once_and_names_its_weights(tmp_path, few_images, monkeypatch):
    monkeypatch.setenv("INKDIGIT_CACHE", str(tmp_path / "cache"))
    plan = Plan("shima", "quick", "paper", {"backbone": str(write_alexnet(tmp_path / "narrow.onnx"))})
    run_study(plan, tmp_path / "study", seeds=1, device="cpu")
    rows = table(tmp_path / "study", "alexnet-svm-errors")
    assert [row["Images"] for row in rows] == ["20", "70", "110", "150", "200", "220"]  # of 22 in each class
    assert float(rows[-1]["Test error"]) < float(rows[0]["Test error"])
    assert rows[-1]["Published"] == "1.336"
    assert len(list((tmp_path / "cache").iterdir())) == 2  # the training and the test images
    assert "`narrow.onnx`" in (tmp_path / "study" / "report.md").read_text(encoding="utf-8")
    assert len(list((tmp_path / "study" / "figures").iterdir())) == 6
