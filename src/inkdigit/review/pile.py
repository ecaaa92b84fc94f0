"""A folder of scans, or one PDF or zip, that is read in the background while its first results are being checked.

All that the job makes is kept in one hidden folder, which `read` passes over: its settings, its template, its results
so far and their corrections. So it is taken up again after a restart, and reads only the scans that are new.
"""

import hashlib
import json
import os
import shlex
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal

from inkdigit import __version__
from inkdigit.core.errors import InkdigitError, check_version
from inkdigit.core.files import write_atomically
from inkdigit.core.folders import picture_files
from inkdigit.core.pool import usable_cores
from inkdigit.reading.results import Result
from inkdigit.review.job import Job
from inkdigit.review.store import Store
from inkdigit.review.uploads import keep_scan

if TYPE_CHECKING:
    from inkdigit.reading.batches import Batch
    from inkdigit.reading.batches.worker import PageReader
    from inkdigit.reading.reader import Reader

FORMAT_VERSION = 1
FOLDER_NAME = ".inkdigit"
_MOSTLY = 2 / 3  # of the pages must be one form, or a template would fail more of them than it helps
_PUBLISH_EVERY_S = 2.0
_RESULTS_A_SECOND = 1000  # a long pile is published less often, as the page loads all of it each time

Stage = Literal["learning", "reading", "done"]


@dataclass
class _Settings:
    """What job.json holds. Paths within the job's folder are relative to it, so that the job can be moved."""

    format_version: int = FORMAT_VERSION
    template: str = ""
    is_chosen: bool = False  # otherwise a template is learnt, if the scans are one form
    model: str = ""
    notes: list[str] = field(default_factory=list)  # on how the template was chosen
    finished: str = ""  # a hash of the scans and the reader that the results are complete for


class Pile:
    """One job. `read` starts a thread, and `status` tells how far it has come."""

    def __init__(self, source: Path, *, template: Path | None = None, model: Path | None = None) -> None:
        """A `template` or `model` stays in use when the job is next opened."""
        self.source = source.resolve()
        self.root = self.source if source.is_dir() else self.source.parent  # results name their pictures from here
        self.folder = self.root / (FOLDER_NAME if source.is_dir() else f".{self.source.name}{FOLDER_NAME}")
        self.results_path = self.folder / "results.csv"
        self._inbox = self.source if source.is_dir() else self.folder / "added"
        self.learnt: Path | None = None  # a template that was learnt since the job was opened
        self._settings = self._load()
        self._thread: threading.Thread | None = None
        self._stopping, self._restarting = threading.Event(), threading.RLock()
        self._stage: Stage = "done"
        self._done = self._total = 0
        self._error, self._skipped = "", list[str]()
        if template:
            self.choose_template(template)
        if model:
            self.choose_model(model)

    @property
    def template(self) -> Path | None:
        """The template that the scans are read with."""
        return self.root / self._settings.template if self._settings.template else None

    @property
    def model(self) -> Path | None:
        """The model that the scans are read with, unless it is the shipped one."""
        return self.root / self._settings.model if self._settings.model else None

    def choose_template(self, path: Path | None) -> None:
        """Use this template from the next reading on, or with None read tables and loose numbers."""
        self.stop()
        self._save(template=self._name_of(path) if path else "", is_chosen=True, notes=[])

    def forget_template(self) -> None:
        """Learn a template afresh at the next reading."""
        self.stop()
        self._save(template="", is_chosen=False, notes=[], finished="")

    def choose_model(self, path: Path) -> None:
        """Use this model from the next reading on."""
        self.stop()
        self._save(model=self._name_of(path))

    def add(self, name: str, content: IO[bytes]) -> bool:
        """Keep a scan under `name`, which may have folders. Return False if the job has that file already."""
        return keep_scan(name, content, self._inbox, scratch_in=self.folder)

    def read(self) -> None:
        """Start to read whatever has not been read with the present template and model."""
        with self._restarting:
            self.stop()
            self._stopping.clear()
            self._stage, self._done, self._total, self._error = "reading", 0, 0, ""
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def stop(self, patience_s: float | None = None) -> None:
        """Stop reading, and wait until the pages in hand are done or the template has been learnt."""
        with self._restarting:
            self._stopping.set()
            if self._thread:
                self._thread.join(patience_s)

    def job(self) -> Job:
        """Return the results so far, with their corrections."""
        return Job(self.results_path, pictures=self.root)

    def read_to_the_end(self) -> Job:
        """Read here and now, and return the results."""
        self.stop()
        self._stopping.clear()
        self._read()
        if not self.results_path.exists():
            raise InkdigitError(f"{self.source} holds no pictures")
        return self.job()

    def status(self) -> dict[str, Any]:
        """Return how the job stands, as plain data."""
        skipped = f"not read, as they are no pictures or PDFs: {len(self._skipped):,} files, such as "
        return {
            "name": self.source.name,
            "folder": str(self.folder),
            "stage": self._stage,
            "done": self._done,
            "total": self._total,
            "error": self._error,
            "template": self.template and str(self.template),
            "learnt": self.learnt and str(self.learnt),
            "model": self.model and str(self.model),
            "notes": [*self._settings.notes, *(skipped + Path(name).name for name in self._skipped[:1])],
        }

    def _run(self) -> None:
        try:
            self._read()
        except Exception as error:  # Nobody joins this thread, so the page must tell of whatever ends it.
            self._error = str(error) or type(error).__name__
        finally:
            self._stage = "done"

    def _read(self) -> None:
        from inkdigit.reading.batches import Batch
        from inkdigit.reading.reader import WEIGHTS, Reader

        sources = [path for path in dict.fromkeys([self.source, self._inbox]) if _holds_scans(path)]
        if not sources:
            return
        # Corrections to loose numbers would not all find a field, so a job that has some learns no template unasked.
        if self._settings.finished and not self._settings.is_chosen and Store.beside(self.results_path).checksum()[0]:
            self._save(is_chosen=True)
        reader = Reader(self.model)
        files = [*sorted(WEIGHTS.glob("*.onnx")), *filter(None, [self.model])]
        batch = Batch(sources, reader)
        if not self._settings.is_chosen and self._settings.finished != self._state_of(batch, files):
            self._learn(sources, reader)
        finish: Callable[[Iterable[Result]], Iterable[Result]] = iter
        page_reader: PageReader = reader
        if self.template:
            from inkdigit.forms.reader import FormReader

            page_reader = form = FormReader(self.template, reader)
            finish = form.finish
            files += [self.template, form.template.reference, *form.template.lists]
        # One core is left to the page.
        batch = Batch(sources, page_reader, workers=max(1, usable_cores() - 1))
        self._total, self._skipped = len(batch.parts), batch.skipped
        if self._settings.finished == self._state_of(batch, files) and self.results_path.exists():
            self._done = self._total
        elif self._read_batch(batch, _stamps(files), finish):
            self._save(finished=self._state_of(batch, files))

    def _read_batch(self, batch: "Batch", stamps: str, finish: Callable[[Iterable[Result]], Iterable[Result]]) -> bool:
        """Publish the results now and then as they come. Return whether they are complete."""
        from inkdigit.reading.batches.journal import journal_for
        from inkdigit.reading.writers import write_results

        read_with = shlex.join([f"template={self._settings.template}"]) if self.template else ""

        def publish() -> float:
            """Return when it is next due."""
            results = [result for part in batch.parts for result in known.get(part, ())]
            named = (replace(one, file=self._name_of(one.file)) for one in results)
            write_results((replace(one, read_with=read_with) for one in finish(named)), self.results_path)
            return time.monotonic() + max(_PUBLISH_EVERY_S, len(results) / _RESULTS_A_SECOND)

        self._save(finished="")
        with journal_for(self.results_path, stamps, keep=True) as journal:
            known = {part: journal.results_of(part) for part in batch.parts if part in journal}
            self._done, due_s = len(known), 0.0
            for part, results in batch.read_parts([part for part in batch.parts if part not in known], lambda *_: None):
                journal.add(part, results)
                known[part] = results
                self._done = len(known)
                if self._stopping.is_set():
                    return False
                if time.monotonic() > due_s and self._done < self._total:
                    due_s = publish()
            publish()
        return True

    def _learn(self, sources: list[Path], reader: "Reader") -> None:
        from inkdigit.forms.learning import NotOneFormError, learn_template

        self._stage = "learning"
        try:
            learnt = learn_template(sources, reader)
            looked_at = len(learnt.sheets) + len(learnt.other_pages)
            if len(learnt.sheets) < _MOSTLY * looked_at:
                raise NotOneFormError(f"only {len(learnt.sheets)} of {looked_at} pages are one form")
        except NotOneFormError as error:
            self._save(notes=[f"tables and loose numbers are read, since no template could be learnt ({error})"])
        else:
            names = (self.folder / f"form{f'-{number}' * (number > 1)}.toml" for number in count(1))
            path = learnt.save(next(name for name in names if not name.exists()), overwrite=True)
            others = [f"{self._name_of(name)} was passed over: {why}" for name, why in learnt.other_pages]
            notes = [f"a template was learnt from {len(learnt.sheets)} sheets", *others]
            self._save(template=self._name_of(path), is_chosen=True, notes=notes)
            self.learnt = path
        self._stage = "reading"

    def _state_of(self, batch: "Batch", files: list[Path]) -> str:
        parts = [(self._name_of(part.name), *part[2:]) for part in batch.parts]
        return hashlib.sha256(ascii((_stamps(files), parts)).encode()).hexdigest()

    def _name_of(self, path: Path | str) -> str:
        return os.path.abspath(path).removeprefix(f"{self.root}{os.sep}")  # noqa: PTH100  It is done for every result.

    def _load(self) -> _Settings:
        path = self.folder / "job.json"
        if not path.exists():
            try:
                self.folder.mkdir(exist_ok=True)
            except OSError as error:
                advice = "copy the scans to a folder that you can write to"
                raise InkdigitError(f"the job cannot be kept in {self.folder}: {error.strerror}; {advice}") from error
            return _Settings()
        try:
            stored = json.loads(path.read_bytes())
            check_version(path, stored["format_version"], FORMAT_VERSION)
            return _Settings(**stored)
        except (ValueError, TypeError, KeyError) as error:
            raise InkdigitError(f"{path} is damaged; delete it, and the scans will be read again") from error

    def _save(self, **changes: Any) -> None:
        self._settings = replace(self._settings, **changes)
        write_atomically(self.folder / "job.json", json.dumps(asdict(self._settings), indent=1))


def earlier_piles(home: Path) -> list[Path]:
    """Return the folders directly in `home` that hold a job."""
    return sorted(path.parent.parent for path in home.glob(f"*/{FOLDER_NAME}/job.json"))


def _holds_scans(path: Path) -> bool:
    return path.is_file() or (path.is_dir() and any(picture_files(path)))


def _stamps(files: list[Path]) -> str:
    return repr((__version__, [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]))
