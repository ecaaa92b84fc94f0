"""The cache of compiled kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import inkdigit

KERNEL = """from inkdigit.core.jit import kernel
from inkdigit.core.limit import LIMIT

@kernel
def limit():
    return LIMIT
"""
PROGRAM = "from inkdigit.core.uses import limit; print(limit(), sum(limit.stats.cache_hits.values()))"


def installed(folder):
    """Copy the core of the package, with a kernel that depends on another file."""
    core = shutil.copytree(
        Path(inkdigit.__file__).parent / "core", folder / "inkdigit" / "core", ignore=shutil.ignore_patterns("__py*")
    )
    (core / "uses.py").write_text(KERNEL)
    (core / "limit.py").write_text("LIMIT = 1")
    (core.parent / "__init__.py").touch()
    return core


def run(folder, **variables):
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment |= {"PYTHONPATH": str(folder), **variables}
    return subprocess.check_output([sys.executable, "-B", "-c", PROGRAM], env=environment, text=True).split()


def test_a_kernel_is_kept_until_something_that_it_imports_changes(tmp_path):
    core = installed(tmp_path)
    assert [run(tmp_path), run(tmp_path)] == [["1", "0"], ["1", "1"]]
    (core / "limit.py").write_text("LIMIT = 2")
    assert run(tmp_path) == ["2", "0"]


def test_kernels_run_where_neither_the_install_nor_the_home_can_be_written(tmp_path):
    core = installed(tmp_path)
    for blocked in (core / "__pycache__", core.parent / "__pycache__", tmp_path / "home"):
        blocked.touch()  # A file in a folder's place stops even root.
    (tmp_path / "scratch").mkdir()
    assert run(tmp_path, HOME=str(tmp_path / "home"), TMPDIR=str(tmp_path / "scratch")) == ["1", "0"]
    assert not list((tmp_path / "scratch").iterdir())
