"""Turns the template editor's draft into a template file, keeping the comments of one that was opened."""

import hashlib
import math
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomlkit
from PIL import Image

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.files import write_atomically
from inkdigit.core.images import load_page
from inkdigit.core.tables import read_text
from inkdigit.forms.reader import FormReader
from inkdigit.forms.template import FORMAT_VERSION, load_template, parse_template
from inkdigit.reading.reader import Reader
from inkdigit.review.files import sha256_of
from inkdigit.review.pictures import as_png

Entry = dict[str, Any]  # one [[field]] or [[sum]], with None for an open end of a range


class TemplateExistsError(UsageError):
    """Saving would replace a file, and the user has not agreed to that."""

    def __init__(self, revision: str) -> None:
        super().__init__("a template of this name exists")
        self.revision = revision


@dataclass(frozen=True)
class Draft:
    """What the editor holds. Without a `reference`, that of the opened template stays."""

    fields: list[Entry]
    sums: list[Entry]
    reference: Image.Image | None


class TemplateFolder:
    """The one folder in which the editor saves templates, and the template that it starts from."""

    def __init__(self, path: Path, *, is_opened: bool) -> None:
        """`path` is where to save unless the user gives another name. If `is_opened`, editing starts from it."""
        self.folder = path.absolute().parent
        self._start_from(path, is_opened)

    def opened_draft(self) -> Draft:
        """Return the entries of the opened template, which are none for a new one."""
        fields = [
            entry | {"range": [end if math.isfinite(end) else None for end in entry["range"]]}
            if "range" in entry
            else entry
            for entry in self._fields
        ]
        return Draft(fields, self._sums, None)

    def opened_reference(self) -> Image.Image:
        """Return the reference picture of the opened template."""
        if not self._template:
            raise InkdigitError("choose a picture of the form first")
        return Image.fromarray(load_page(self._template.reference, self._template.reference_page))

    def form_reader(self, draft: Draft, reader: Reader) -> FormReader:
        """Return a reader of the form that `draft` describes, without saving it."""
        with TemporaryDirectory() as scratch:
            reference = Path(scratch, "reference.png")
            if draft.reference:
                reference.write_bytes(as_png(draft.reference))
            return FormReader(parse_template(self._toml(draft, str(reference)), self.folder), reader)

    def save(self, draft: Draft, name: str, reader: Reader, replacing: str = "") -> Path:
        """Write NAME.toml and any new reference picture, and go on from there. Return the template's path.

        An existing file is replaced only if `replacing` is its revision, so no edit made elsewhere is lost unasked.
        """
        if not re.fullmatch(r"\w[\w .-]{0,99}", name):
            raise UsageError("a template's name is up to 100 letters, digits, spaces, dots and hyphens")
        path = self.folder / f"{name}.toml"
        self.form_reader(draft, reader)  # Whatever `read` would refuse is refused now.
        if path.exists() and (revision := sha256_of(path)) != replacing:
            raise TemplateExistsError(revision)
        reference = ""
        if draft.reference:
            # Named by its content, so that it never replaces a picture that another template uses.
            picture = as_png(draft.reference)
            reference = f"{name}-{hashlib.sha256(picture).hexdigest()[:8]}.png"
            write_atomically(self.folder / reference, picture)
        write_atomically(path, self._toml(draft, reference))
        self._start_from(path, is_opened=True)
        return path

    def _start_from(self, path: Path, is_opened: bool) -> None:
        self.name = path.stem
        self._template = load_template(path) if is_opened else None
        self.revision = sha256_of(path) if is_opened else ""
        self._text = read_text(path) if is_opened else f"format_version = {FORMAT_VERSION}\n"
        opened = _lower_keys(tomllib.loads(self._text))
        self._fields, self._sums = ([_lower_keys(entry) for entry in opened.get(key, [])] for key in ("field", "sum"))

    def _toml(self, draft: Draft, new_reference: str) -> str:
        document = tomlkit.parse(self._text)
        if draft.reference:
            document[_as_spelt(document, "reference")] = new_reference
            document.pop(_as_spelt(document, "reference_page"), None)
        fields = [self._checked(_lower_keys(entry)) for entry in draft.fields]
        try:
            _merge(document, _as_spelt(document, "field"), fields, "name")
            _merge(document, _as_spelt(document, "sum"), draft.sums, "parts")
        except tomlkit.exceptions.TOMLKitError as error:
            raise UsageError(f"the draft cannot be written as TOML: {error}") from error
        return tomlkit.dumps(document)

    def _checked(self, entry: Entry) -> Entry:
        choices = entry.get("choices")
        is_known = any(choices == opened.get("choices") for opened in self._fields)
        # Otherwise the page could make the server read any file, and quote from it in an error.
        if isinstance(choices, str) and not is_known and not re.fullmatch(r"\w[^/\\:]*\.(csv|tsv|txt)", choices, re.I):
            raise UsageError(f"a list of choices is a .csv, .tsv or .txt file in {self.folder}, given by its name")
        match entry.get("range"):
            case [low, high]:
                return entry | {"range": [-math.inf if low is None else low, math.inf if high is None else high]}
        return entry


def _lower_keys(entry: Entry) -> Entry:
    return {key.lower(): value for key, value in entry.items()}


def _as_spelt(document: tomlkit.TOMLDocument, key: str) -> str:
    return next((spelt for spelt in document if spelt.lower() == key), key)


def _merge(document: tomlkit.TOMLDocument, key: str, entries: list[Entry], identifying_key: str) -> None:
    """Make the tables under `key` hold `entries`, changing only the lines that differ."""
    old_tables = {str(_lower_keys(table.unwrap())[identifying_key]): table for table in document.get(key, [])}
    tables = tomlkit.aot()
    for entry in entries:
        table = old_tables.pop(str(entry.get(identifying_key)), None)
        table = table if isinstance(table, tomlkit.items.Table) else tomlkit.table()
        for name in table.keys() - entry.keys():
            del table[name]
        table.update({name: value for name, value in entry.items() if table.get(name) != value})
        tables.append(table)
    if entries:
        document[key] = tables
    else:
        document.pop(key, None)
