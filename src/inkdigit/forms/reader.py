"""Reads the named fields of a form."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from inkdigit.core.errors import UsageError
from inkdigit.core.images import Grey, Source
from inkdigit.forms.alignment import WrongPageError
from inkdigit.forms.form import Form
from inkdigit.forms.piles import PileReport, check_pile, forms_by_name
from inkdigit.forms.sheets import named, read_sheet
from inkdigit.forms.template import Template, load_template, template_from
from inkdigit.reading.batches import Sources, read_sources
from inkdigit.reading.reader import Reader
from inkdigit.reading.results import Result

TemplateSource = Template | Path | str | Mapping[str, Any]


class FormReader:
    """Reads pages of a form. Every page gives a row for every field. It may be shared by threads, or sent to a process.

    A template is a file, a dict with the keys of one, or a `Template`. Given several, each page goes to its own form.

        form = FormReader("form.toml")
        {result.field: result.text for result in form.read("sheet.jpg")}
    """

    def __init__(self, template: TemplateSource | Sequence[TemplateSource], reader: Reader | None = None) -> None:
        """`reader` brings the model and `max_error`; the rules are the template's."""
        given = [template] if isinstance(template, Template | Path | str | Mapping) else template
        self.templates = tuple(map(_opened, given))
        if not self.templates:
            raise UsageError("a form reader needs a template")
        if len(by_name := forms_by_name(self.templates)) < len(self.templates):
            raise UsageError("two templates have one name, which results could not tell apart; rename one's file")
        self.template = self.templates[0]
        self._reader = reader or Reader()
        self._forms = {name: Form(one) for name, one in by_name.items()}

    def read(self, source: Source, report: PileReport | None = None) -> list[Result]:
        """Read every page of a picture, PDF or folder, as one pile. `report` gains what is amiss in it as a whole."""
        return list(self.read_many([source], report))

    def read_many(self, sources: Sources, report: PileReport | None = None) -> Iterator[Result]:
        """Read pictures, PDFs and folders as one pile, on every core, yielding results in order."""
        return self.finish(read_sources(sources, self.read_page), report)

    def read_page(self, grey: Grey) -> list[Result]:
        """Read one decoded page, without the checks of a pile. If it is not this form, every field is `failed`."""
        sheets, refusals = [], []
        for name, form in self._forms.items():
            try:
                sheets.append((name, form.lay(grey)))
            except WrongPageError as error:
                refusals.append(str(error))
        if not sheets:
            reason = refusals[0] if len(refusals) == 1 else "the page is none of these forms"
            return list(self.with_every_field([Result(status="failed", reason=reason)]))
        name, sheet = min(sheets, key=lambda pair: pair[1].mismatch) if len(sheets) > 1 else sheets[0]
        return [replace(result, form=name) for result in read_sheet(self._forms[name], sheet, self._reader)]

    def finish(self, results: Iterable[Result], report: PileReport | None = None) -> Iterator[Result]:
        """Complete the results of `read_page` for a whole pile: see `with_every_field` and `check_pile`."""
        return check_pile(self.templates, self.with_every_field(results), report)

    def with_every_field(self, results: Iterable[Result]) -> Iterator[Result]:
        """Repeat the one row of a page that failed as a whole for each field, if there is only one form."""
        for result in results:
            is_whole = not result.field and len(self.templates) == 1
            yield from (named(result, field) for field in self.template.fields) if is_whole else [result]


def _opened(template: TemplateSource) -> Template:
    if isinstance(template, Template):
        return template
    return template_from(template) if isinstance(template, Mapping) else load_template(template)
