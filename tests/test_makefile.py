"""What `make demo` asks pip for. A stand-in for pip notes each request, so nothing is installed or fetched."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("make"), reason="needs make on Linux")


@pytest.mark.parametrize(
    ("card", "refused", "cpu_requests", "is_told"),
    [("", "nothing", 1, False), ("", "+cpu", 2, True), ("GPU 0: a card", "nothing", 0, False)],
    ids=["no card", "no card and only the usual index", "a card"],
)
def test_the_demo_installs_only_what_the_machine_needs(tmp_path, card, refused, cpu_requests, is_told):
    (tools := tmp_path / "bin").mkdir()
    pip = f'echo "$*" >> {tmp_path}/requests; case "$*" in *{refused}) exit 1;; esac'
    for name, script in {"pip": pip, "nvidia-smi": f"echo {card}"}.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    command = ["make", "-s", "PYTHON=true", f"VENV={tmp_path}", f"{tmp_path}/demo"]
    environment = {"PATH": f"{tools}:{os.environ['PATH']}"}
    said = subprocess.check_output(command, cwd=Path(__file__).parent.parent, env=environment, text=True)
    *earlier, last = (tmp_path / "requests").read_text().splitlines()
    assert [request.endswith("+cpu") for request in earlier] == [True] * cpu_requests
    assert ".[train]" in last and ("3 GB" in said) == is_told
