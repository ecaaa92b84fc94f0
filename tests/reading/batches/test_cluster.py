"""Reading on a real Dask cluster of worker processes, all on the loopback interface."""

import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from command_line import inkdigit
from distributed import Client
from PIL import Image

from inkdigit import InkdigitError
from inkdigit.cli.read_settings import Settings
from inkdigit.core import pool
from inkdigit.datasets import load_test_set

PAGE = Path(__file__).parents[3] / "docs/cluster.md"


def family(process):
    return [process, *process.children(recursive=True)]


@pytest.fixture
def cluster(tmp_path):
    """The manual's own commands, with two workers. They start in another folder than the command does."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    recipe = re.sub(r"10\.0\.0\.\d", "127.0.0.1", PAGE.read_text()).replace("8786", port).replace("=-1", "=2")
    commands = [[sys.executable, "-m", *line.split()] for line in re.findall(r"^dask .*", recipe, re.MULTILINE)]
    assert all(command[command.index("--host") + 1] == "127.0.0.1" for command in commands)
    (tmp_path / "elsewhere").mkdir()
    started = [psutil.Popen(command, cwd=tmp_path / "elsewhere", stderr=subprocess.DEVNULL) for command in commands]
    try:
        with Client(f"tcp://127.0.0.1:{port}", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            worker = psutil.Process(min(client.run(os.getpid).values()))
        yield f"tcp://127.0.0.1:{port}", started, worker
    finally:
        for process in started:
            with suppress(psutil.NoSuchProcess):
                for member in family(process):
                    member.kill()
            process.wait()


def test_the_manuals_cluster_stays_bound_and_survives_deaths(cluster, tmp_path, monkeypatch, caplog):
    address, (scheduler, workers), worker = cluster
    sockets = [found for member in family(scheduler) + family(workers) for found in member.net_connections()]
    assert {found.laddr.ip for found in sockets if found.status == psutil.CONN_LISTEN} == {"127.0.0.1"}

    monkeypatch.chdir(tmp_path)
    Path("crops").mkdir()
    for number, digit in enumerate(load_test_set().test.images[:320]):
        Image.fromarray(255 - digit).save(f"crops/{number}.png")
    settings = Settings(layout="field", range=(0, 5))

    def read(address, victim):
        """Kill `victim` as the first task ends, with others under way."""
        victims = [victim] if victim else []
        batch = settings.batch(["crops", "gone.png"], settings.build(), address)
        return list(batch.results(lambda *_: victims and victims.pop().kill()))

    assert read(address, worker) == read(None, None)
    monkeypatch.setattr(pool, "CONNECT_TIMEOUT_S", 1)
    caplog.clear()
    with pytest.raises(InkdigitError, match=r"scheduler at .* stopped"):
        read(address, scheduler)
    assert not caplog.records


@pytest.mark.filterwarnings("ignore")
def test_a_scheduler_that_does_not_answer_is_one_line(monkeypatch):
    monkeypatch.setattr(pool, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        code, _, messages = inkdigit("read", "any.png", "--cluster", f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert (code, messages.count("\n")) == (1, 1) and "no Dask scheduler answers" in messages
