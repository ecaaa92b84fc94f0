"""What one `inkdigit review` has open: results, the pile of scans that they come from, a template and a model."""

import threading
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.review.job import Job
from inkdigit.review.pile import Pile
from inkdigit.review.rulebook import templates_in
from inkdigit.review.tuning import Tuning

if TYPE_CHECKING:
    from inkdigit.reading.reader import Reader
    from inkdigit.review.drafts import TemplateFolder

_OPENINGS_KEPT = 4
_PATIENCE_S = 3.0  # for the pages in hand, so that Ctrl-C does not wait for a template to be learnt


class Workspace:
    """Results are opened again whenever their files change, and each opening has a number.

    A page may still show an earlier opening when someone types into it, so the last few that were handed out stay.
    """

    def __init__(self, subject: Job | Pile | None, *, template: Path | None = None, model: Path | None = None) -> None:
        """`template` is the file to edit, or to make."""
        if template and template.suffix != ".toml":
            raise UsageError(f"the name of a template ends in .toml, unlike {template}")
        self.job = subject if isinstance(subject, Job) else None
        self.pile = subject if isinstance(subject, Pile) else None
        self.home = self.job.path.absolute().parent if self.job else Path.cwd()  # for new jobs and templates
        self.lock = threading.RLock()
        self.opening = 0
        self.handed_out: dict[int, Job] = {}
        self.tuning: Tuning | None = None
        self._template, self._model = template, model
        self._reader: Reader | None = None
        self._templates: TemplateFolder | None = None
        # A file that the user has named is checked now, while they are looking at the terminal.
        if model:
            self.reader()
        if template:
            self.templates()

    @property
    def name(self) -> str:
        """What the job is called, and so its downloads."""
        return self.pile.source.name if self.pile else self.job.path.name if self.job else ""

    @property
    def first_view(self) -> str:
        """The view in which the page opens."""
        if self.pile:
            return "template" if self.pile.learnt else "check" if self.pile.results_path.exists() else "scans"
        if self._template and not (self.job and self._template.exists()):
            return "template"
        return "check" if self.job else "scans"

    def refresh(self) -> int:
        """Open the results again if they have changed, and return the number of the latest opening."""
        with self.lock:
            if self.job and self.job.is_outdated():
                self.job, self.opening = self.job.reopened(), self.opening + 1
            elif self.pile and not self.job and self.pile.results_path.exists():
                self.job, self.opening = self.pile.job(), self.opening + 1
            return self.opening

    def hand_out(self) -> tuple[int, Job | None]:
        """Return the latest opening for a page to show."""
        with self.lock:
            self.refresh()
            if self.job:
                self.handed_out = dict([*self.handed_out.items(), (self.opening, self.job)][-_OPENINGS_KEPT:])
            return self.opening, self.job

    def current_job(self) -> Job:
        """Return the results as their files now stand."""
        self.refresh()
        if self.job is None:
            raise InkdigitError("nothing has been read yet")
        return self.job

    def open_pile(self, folder: Path | None) -> None:
        """Turn to the job in `folder`, or to an empty one in a new folder."""
        if folder is None:
            names = (self.home / f"inkdigit-job-{number}" for number in count(1))
            (folder := next(name for name in names if not name.exists())).mkdir()
        pile = Pile(folder, model=self._model)
        self.close()
        with self.lock:
            self.pile, self.job, self.opening = pile, None, self.opening + 1
            self._template = self._templates = self._reader = self.tuning = None
        pile.read()

    def reader(self) -> "Reader":
        """Return the reader for single pictures and boxes."""
        if self._reader is None:
            from inkdigit.reading.reader import Reader

            self._reader = Reader(model=self.pile.model if self.pile else self._model)
        return self._reader

    def use_model(self, model: Path) -> None:
        """Read the pile with another model from now on."""
        if self.pile:
            self.pile.choose_model(model)
        self._reader = None

    def use_template(self, path: Path) -> None:
        """Read the pile again with a template that has been saved, or check results against it if it is theirs."""
        if self.pile:
            self.pile.choose_template(path)
            self.pile.read()
        elif self.job:
            with self.lock:
                self.job, self.opening = self.job.reopened(), self.opening + 1

    def start_tuning(self) -> None:
        """Tune the reader on the rows that have been checked, unless that is under way."""
        if not (self.tuning and self.tuning.is_running):
            self.tuning = Tuning(self.current_job(), self.pile.model if self.pile else self._model)

    def templates(self, path: Path | None = None, *, keep: bool = False) -> "TemplateFolder":
        """Return the editor's files, opened afresh at `path`, or else where they were, or at the job's template.

        With `keep` they are not opened again, so a draft is saved against the text that it started from.
        """
        from inkdigit.review.drafts import TemplateFolder

        if not (keep and self._templates):
            self._template = path or self._template
            path = path or (self.pile and self.pile.template) or self._template or self._in_use()
            default = (self.pile.folder if self.pile else self.home) / "form.toml"
            self._templates = TemplateFolder(path or default, is_opened=bool(path and path.exists()))
        return self._templates

    def saved_templates(self) -> list[Path]:
        """Return the templates near the job, which the page may open."""
        folders = [*([self.pile.folder, self.pile.root] if self.pile else []), self.home, Path.cwd()]
        folders += [path.absolute().parent for path in (self._template, self._in_use()) if path]
        return list(dict.fromkeys(path for folder in dict.fromkeys(folders) for path in templates_in(folder)))

    def saved_template(self, name: str) -> Path:
        """Return the one of `saved_templates` that the page has named."""
        if name not in map(str, self.saved_templates()):
            raise UsageError("there is no such template")
        return Path(name)

    def close(self) -> None:
        """Stop reading and tuning."""
        if self.pile:
            self.pile.stop(_PATIENCE_S)
        if self.tuning:
            self.tuning.stop()

    def _in_use(self) -> Path | None:
        return (
            self.pile.template if self.pile else next(iter(self.job.rulebook.loaded.paths), None) if self.job else None
        )
