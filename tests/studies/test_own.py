"""A user's own study."""

import csv
import threading
from pathlib import Path

import numpy as np
import pytest
from command_line import inkdigit
from distributed import LocalCluster
from few_digits import few_digits
from scipy import stats

from inkdigit.studies import worker
from inkdigit.studies.own_report import holm

NETWORK = """
from torch import nn

def small(hidden=8):
    return nn.Sequential(nn.Linear(784, hidden), nn.ReLU(), nn.Linear(hidden, 10))
"""
STUDY = """
data = "digits.npz"
networks = [{ recipe = "mynet.py:small", optimiser = "sgd", rate = [0.1, 0.001, 1e30] }]
sets = ["gentle"]
seeds = 3

[settings]
steps = 30
batch_size = 16

[warps.gentle]
max_angle_deg = 5
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Run the study from another folder than its own."""
    monkeypatch.setattr("inkdigit.studies.outputs.render", lambda *_: b"")
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("in/mynet.py").write_text(NETWORK)
    Path("in/mine.toml").write_text(STUDY)
    np.savez("in/digits.npz", images=few_digits().train.images, labels=few_digits().train.labels)
    return lambda *options, out="out": inkdigit("study", "in/mine.toml", "--out", out, "--device", "cpu", *options)


def rows(name):
    return list(csv.DictReader(Path(name).read_text(encoding="utf-8").splitlines()))


def test_a_grid_is_trained_tested_across_seeds_and_resumed(study):
    assert study("--workers", 1, "--seeds", 2)[0] == 0
    code, output, said = study("--workers", 1)
    assert (code, said.startswith("[6/9]"), "worse" in output) == (0, True, True)
    cells = [(row["Set and settings"], row["Runs"]) for row in rows("out/tables/accuracy.csv")]
    assert cells == [("gentle,rate=0.1", "3"), ("gentle,rate=0.001", "3"), ("gentle,rate=1e+30", "0")]
    scores = [
        [float(run["test_accuracy"]) for run in rows("out/runs.csv") if run["variant"] == name] for name, _ in cells[:2]
    ]
    expected = stats.ttest_ind(*scores, equal_var=False).pvalue
    assert float(rows("out/tables/tests.csv")[0]["p"].lstrip("< ")) == pytest.approx(expected, abs=0.001)
    assert "diverged, and count in no figure: `small_gentle,rate=1e+30_seed0`" in Path("out/report.md").read_text(
        "utf-8"
    )

    Path("in/mynet.py").write_text(NETWORK + "# a comment")
    assert study()[2].startswith("[9/9]")
    Path("in/mynet.py").write_text(NETWORK.replace("ReLU", "Tanh"))
    assert "trained with other code, data or settings" in study()[2]


def test_each_thread_of_a_clusters_worker_trains_a_run_with_the_local_result(study, monkeypatch):
    Path("in/mine.toml").write_text(STUDY.replace("[0.1, 0.001, 1e30]", "0.1"))
    study("--workers", 1, "--seeds", 2, out="local")
    together, train = threading.Barrier(2, timeout=60), worker.train

    def train_together(*arguments):
        together.wait()
        return train(*arguments)

    monkeypatch.setattr(worker, "train", train_together)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster:
        assert study("--cluster", cluster.scheduler_address, "--seeds", 2)[0] == 0
    assert [run["test_accuracy"] for run in rows("out/runs.csv")] == [
        run["test_accuracy"] for run in rows("local/runs.csv")
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('network = "fast"', "no key 'network'"),
        ("networks = [", "not valid TOML"),
        ('networks = ["fast", "fast"]', "twice"),
        ('networks = ["fast"]\nseeds = [1]', "seeds must be a whole number"),
        ('networks = ["fast"]\nsets = ["blur"]', "no augmentation 'blur'"),
        ('networks = ["fast"]\n[settings]\nrate = []', "empty"),
        ('networks = ["fast"]\n[settings]\nhiden = 3', "no setting 'hiden'"),
        ('networks = ["fast"]\n[warps.a]\nangle = 3', "max_angle_deg"),
    ],
)
def test_a_faulty_file_is_named_before_anything_is_written(study, text, message):
    Path("in/mine.toml").write_text(text)
    code, _, said = study()
    assert (bool(code), message in said, "mine.toml" in said, Path("out").exists()) == (True, True, True, False), said


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
