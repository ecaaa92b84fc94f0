"""Reading on a real Dask cluster of worker processes, all on the loopback interface."""

import socket
import subprocess
import sys

import pytest
from command_line import inkdigit
from distributed import Client, LocalCluster
from PIL import Image

from inkdigit.cli.read_settings import Settings
from inkdigit.core import pool
from inkdigit.datasets import load_test_set


def test_a_killed_worker_loses_and_repeats_no_row(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "crops").mkdir()
    for number, digit in enumerate(load_test_set().test.images[:320]):
        Image.fromarray(255 - digit).save(f"crops/{number}.png")
    settings = Settings(layout="field", range=(0, 5))
    local = list(settings.batch(["crops", "gone.png"], settings.build()).results(lambda *_: None))

    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster) as client:
        address = cluster.scheduler_address
        start = [sys.executable, "-m", "dask", "worker", address, "--nthreads=1", "--no-nanny", "--no-dashboard"]
        # They start in another folder, so relative paths must be made whole for them.
        workers = [subprocess.Popen([*start, "--host=127.0.0.1"], cwd="crops") for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            batch = settings.batch(["crops", "gone.png"], settings.build(), address)
            remote = list(batch.results(lambda *_: workers[0].kill()))  # as the first task ends, with others under way
            assert len(client.nthreads()) == 1
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert remote == local


@pytest.mark.filterwarnings("ignore")
def test_a_scheduler_that_does_not_answer_is_one_line(monkeypatch):
    monkeypatch.setattr(pool, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        code, _, messages = inkdigit("read", "any.png", "--cluster", f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert (code, messages.count("\n")) == (1, 1) and "no Dask scheduler answers" in messages
