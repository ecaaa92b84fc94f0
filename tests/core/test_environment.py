"""Privacy, and the share of a machine that we may use."""

import os
import subprocess
import sys

import pytest
from written import EXAMPLES

from inkdigit.core import environment, pool

# With worker processes, as a long batch has.
READ = """
import inkdigit.cli
from inkdigit.reading.batches import batch
batch._TASKS_A_PROCESS = 0
inkdigit.cli.main()
"""


def test_reading_leaves_nothing_in_an_empty_home(tmp_path):
    (home := tmp_path / "home").mkdir()
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "ORT_", "HF_"))}
    places = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA", "TMPDIR"), str(home))
    arguments = ["read", EXAMPLES / "field.png", "--workers=2", "--output", tmp_path / "out.xlsx"]
    subprocess.run([sys.executable, "-c", READ, *arguments], env=kept | places, check=True)
    assert list(home.iterdir()) == []


@pytest.mark.parametrize(
    ("group", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/pod/app", {"pod/cpu.max": "300000 100000", "pod/app/cpu.max": "max 100000"}, 3),
        ("4:cpu,cpuacct:/docker/a", {"cpu,cpuacct/cpu.cfs_quota_us": "50", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 1),
        ("1:cpu:/\n0::/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_containers_quota_is_found(tmp_path, group, files, cores):
    tree = {"proc/self/cgroup": group} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in tree.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert environment.cpu_quota(tmp_path) == cores


def test_a_quota_limits_our_workers_and_the_libraries_threads(monkeypatch):
    for module in (environment, pool):
        monkeypatch.setattr(module, "cpu_quota", lambda: 1)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "environ", {})
    environment.prepare_environment()
    assert (pool.usable_cores(), os.environ["OMP_NUM_THREADS"]) == (1, "1")


def test_windows_gets_no_more_processes_than_it_can_wait_for(monkeypatch):
    monkeypatch.setattr(pool, "sys", type("Windows", (), {"platform": "win32"}))
    with pool.open_pool(workers=128, processes=True) as opened:  # none starts before a task is given
        assert opened.workers == 61
