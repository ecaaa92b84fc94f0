"""How to read, as plain values, so that any process on any machine can build the same reader from them."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from inkdigit import __version__
from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.lists import read_list
from inkdigit.reading.batches import Batch
from inkdigit.reading.batches.worker import PageReader
from inkdigit.reading.reader import WEIGHTS, Layout, Reader
from inkdigit.reading.results import Result, Writing
from inkdigit.reading.rules import Rules


class Tools(NamedTuple):
    """The reader that settings describe, and every file that it was built from."""

    reader: PageReader
    files: list[Path]
    finish: Callable[[Iterable[Result]], Iterator[Result]] = iter  # sees all of a batch's results, in order
    findings: Callable[[], Iterable[str]] = tuple  # what `finish` has to say of the batch as a whole


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `inkdigit read` that change its results or overlays."""

    model: Path | None = None
    layout: Layout = "auto"
    max_error: float = 0.01
    pattern: str | None = None
    range: tuple[float, float] | None = None
    choices: Path | None = None
    choices_column: str | None = None
    luhn: bool = False
    templates: tuple[Path, ...] = ()
    only: Writing | None = None
    overlay: Path | None = None
    stages: Path | None = None

    def __call__(self) -> PageReader:
        """Return the reader, as a worker in another process needs it."""
        return self.build().reader

    def batch(self, paths: list[str], tools: Tools, cluster: str | None = None, workers: int | None = None) -> Batch:
        """Return the batch that reads `paths` with the `tools` that `build` returned."""
        stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in tools.files]
        # Workers may have started in another folder.
        whole: dict[str, Any] = {name: path.absolute() for name, path in vars(self).items() if isinstance(path, Path)}
        whole["templates"] = tuple(path.absolute() for path in self.templates)
        return Batch(
            paths,
            tools.reader,
            fingerprint=repr((__version__, self, stamps)),
            build=replace(self, **whole),
            overlay=self.overlay,
            stages=self.stages,
            cluster=cluster,
            workers=workers,
        )

    def build(self) -> Tools:
        """Check the settings, and open what they name."""
        rules = self._rules()
        if self.templates and (rules or self.layout != "auto"):
            raise UsageError("a template brings its own boxes and rules: drop --layout, and move rules to its fields")
        if self.templates and (self.only or self.stages):
            raise UsageError("a template says where the numbers are, so --only and --stages do not apply")
        reader = Reader(self.model, layout=self.layout, max_error=self.max_error, rules=rules or None, only=self.only)
        files = [*sorted(WEIGHTS.glob("*.onnx")), *filter(None, (self.model, self.choices)), *self.templates]
        if not self.templates:
            return Tools(reader, files, self._recorded)
        from inkdigit.forms.piles import PileReport
        from inkdigit.forms.reader import FormReader

        form, report = FormReader(self.templates, reader), PileReport()
        files += [path for template in form.templates for path in (template.reference, *template.lists)]
        return Tools(form, files, lambda results: self._recorded(form.finish(results, report)), report.lines)

    def _recorded(self, results: Iterable[Result]) -> Iterator[Result]:
        """Name the templates or rules in each result, so that a review can hold typed values to them."""
        options = {name: vars(self)[name] for name in ("pattern", "choices", "choices_column", "luhn")}
        options["range"] = self.range and f"{self.range[0]:.15g}:{self.range[1]:.15g}"
        options["max_error"] = self.templates and self.max_error != Settings.max_error and str(self.max_error)
        pairs = [*(("template", path) for path in self.templates), *options.items()]
        read_with = shlex.join(f"{name}={value}" for name, value in pairs if value)
        return (replace(result, read_with=read_with) for result in results) if read_with else iter(results)

    def _rules(self) -> Rules:
        if self.choices_column and not self.choices:
            raise UsageError("--choices-column names a column of the --choices file; give both")
        try:
            choices = read_list(self.choices, self.choices_column) if self.choices else None
        except InkdigitError as error:
            raise UsageError(str(error)) from error
        return Rules(self.pattern, self.range, choices, self.luhn)
