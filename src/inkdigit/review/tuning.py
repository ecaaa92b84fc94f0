"""Runs `inkdigit tune` on a review's corrections. It gets a process of its own, so the page never loads PyTorch."""

import json
import subprocess
import sys
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from inkdigit.core.errors import UsageError
from inkdigit.review.export import export_new_labelled
from inkdigit.review.job import Job


def can_tune() -> bool:
    """Return whether the training extra is installed."""
    return find_spec("torch") is not None


class Tuning:
    """One run, which starts as it is made. It leaves a labelled folder and a model beside the corrections."""

    def __init__(self, job: Job, start_from: Path | None) -> None:
        if not can_tune():
            raise UsageError('tuning needs the training extra: in the source folder, run pip install ".[train]"')
        folder, labelled = export_new_labelled(job)
        self.model = folder.with_name(f"{folder.name}.onnx")
        self.outcome: dict[str, Any] | None = None  # what the command printed
        self._crops, self._error = labelled.crops, ""
        arguments = ["tune", str(folder), "--out", str(self.model), "--json"]
        arguments += ["--model", str(start_from)] if start_from else []
        # With -P, a file in the folder of scans cannot pass for a module.
        command = [sys.executable, "-P", "-m", "inkdigit", *arguments]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, errors="replace")
        self._waiter = threading.Thread(target=self._collect, daemon=True)
        self._waiter.start()

    @property
    def is_running(self) -> bool:
        """Whether it has neither finished nor failed."""
        return self._waiter.is_alive()

    def status(self) -> dict[str, Any]:
        """Return how it stands, as plain data."""
        return {"is_running": self.is_running, "crops": self._crops, "outcome": self.outcome, "error": self._error}

    def stop(self) -> None:
        """End the run, if it is still going."""
        if self.is_running:
            self._error = "it was stopped"
            self._process.terminate()
            self.wait()

    def wait(self) -> None:
        """Return when the run has ended."""
        self._waiter.join()

    def _collect(self) -> None:
        printed, messages = self._process.communicate()
        if self._process.returncode == 0:
            self.outcome = json.loads(printed)
        elif not self._error:
            self._error = (messages.strip().splitlines() or ["it ended early"])[-1].removeprefix("inkdigit: ")
