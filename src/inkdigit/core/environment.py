"""Settings that libraries read from the environment as they load. Importing inkdigit makes them, in every process."""

import math
import os
from contextlib import suppress
from pathlib import Path


def prepare_environment() -> None:
    """Turn off the libraries' telemetry, and keep their threads within a container's share of the processor."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # nothing else stops ONNX Runtime's device id and uploads
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if (quota := cpu_quota()) and quota < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(quota))  # PyTorch and BLAS count the host's cores


def cpu_quota(root: Path = Path("/")) -> int | None:
    """Return the cores' worth of time that Linux allows this process, as `docker run --cpus` sets it, or None."""
    quotas = []
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text(errors="replace").splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            # Version 1 of control groups names its controllers. A limit on any enclosing group counts too.
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            for folder in (own := Path(group.lstrip("/")), *own.parents):
                with suppress(OSError, ValueError):  # the file is missing, or says "max"
                    files = (root / "sys/fs/cgroup" / controllers / folder / name for name in names)
                    allowed_us, period_us = map(int, " ".join(file.read_text() for file in files).split())
                    quotas += [math.ceil(allowed_us / period_us)] if allowed_us > 0 else []
    return min(quotas, default=None)
