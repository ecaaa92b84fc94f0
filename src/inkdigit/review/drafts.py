"""Opens a template for the editor, and turns the editor's draft into a template file."""

import hashlib
import math
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.files import write_atomically
from inkdigit.core.images import load_page
from inkdigit.core.tables import MAX_SETTINGS_BYTES, read_text
from inkdigit.forms.reader import FormReader
from inkdigit.forms.template import FORMAT_VERSION, parse_template
from inkdigit.reading.reader import Reader
from inkdigit.review.files import sha256_of
from inkdigit.review.pictures import as_png
from inkdigit.review.toml_edits import ORIGIN, Entry, edited, lower_keys

_LIST_NAME = re.compile(r"\w[^/\\:\0]*\.(csv|tsv|txt|xlsx)", re.IGNORECASE)


class TemplateExistsError(UsageError):
    """Saving would replace a file, and the user has not agreed to that."""

    def __init__(self, revision: str) -> None:
        super().__init__("a template of this name exists")
        self.revision = revision


@dataclass(frozen=True)
class Draft:
    """What the editor holds, with None for an open end of a range. Without a `reference`, the opened one stays."""

    fields: list[Entry]
    sums: list[Entry]
    reference: Image.Image | None
    ignore: Sequence[Any] = ()  # boxes that the editor only turns with the page


class TemplateFolder:
    """The one folder in which the editor saves templates, and the template that it starts from.

    A template opens even if its reference or a list is missing, since the editor is the place to mend that.
    """

    def __init__(self, path: Path, *, is_opened: bool) -> None:
        """`path` is where to save unless the user gives another name. If `is_opened`, editing starts from it."""
        self.folder = path.absolute().parent
        self._start_from(path, is_opened)

    def opened_draft(self) -> Draft:
        """Return the entries of the opened template, which are none for a new one."""
        fields = [
            entry | {"range": [None if end in (math.inf, -math.inf) else end for end in entry["range"]]}
            if isinstance(entry.get("range"), list)
            else entry
            for entry in self._entries("field")
        ]
        return Draft(fields, self._entries("sum"), None, self._opened.get("ignore", []))

    def opened_reference(self) -> Image.Image:
        """Return the reference picture of the opened template."""
        if not isinstance(name := self._opened.get("reference"), str):
            raise InkdigitError("choose a picture of the form first")
        path = self.folder / name.replace("\\", "/")
        return Image.fromarray(load_page(path, self._opened.get("reference_page", 1)))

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
        reference = self._keep(f"{name}.png", as_png(draft.reference), is_hashed=True) if draft.reference else ""
        write_atomically(path, self._toml(draft, reference))
        self._start_from(path, is_opened=True)
        return path

    def add_list(self, name: str, content: bytes) -> str:
        """Keep a list of choices beside the template, and return the name that it was given."""
        if not _LIST_NAME.fullmatch(name) or len(content) > MAX_SETTINGS_BYTES:
            limit = f"{MAX_SETTINGS_BYTES // 1_000_000} MB"
            raise UsageError(f"a list of choices is a .csv, .tsv, .txt or .xlsx file within the limit of {limit}")
        path = self.folder / name
        return self._keep(name, content, is_hashed=path.exists() and path.read_bytes() != content)

    def _keep(self, name: str, content: bytes, *, is_hashed: bool) -> str:
        """A name with the hash of the content never replaces a file that another template uses."""
        path = self.folder / name
        if is_hashed:
            path = path.with_stem(f"{path.stem}-{hashlib.sha256(content).hexdigest()[:8]}")
        write_atomically(path, content)
        return path.name

    def _start_from(self, path: Path, is_opened: bool) -> None:
        self.path = path.absolute()
        self.revision = sha256_of(path) if is_opened else ""
        text = read_text(path, MAX_SETTINGS_BYTES) if is_opened else f"format_version = {FORMAT_VERSION}\n"
        self._text, self._newline = text.replace("\r\n", "\n"), "\r\n" if "\r\n" in text else "\n"
        try:
            self._opened = lower_keys(tomllib.loads(self._text))
            is_sound = all(map(_is_drawable, self.opened_draft().fields))
            is_sound &= self._opened.get("format_version", 1) <= FORMAT_VERSION
        except (ValueError, TypeError, AttributeError, RecursionError):
            is_sound = False
        if not is_sound:
            try:
                parse_template(self._text, self.folder)  # which says what is wrong
            except UsageError as error:
                raise UsageError(f"{path}: {error}") from error

    def _entries(self, kind: str) -> list[Entry]:
        return [lower_keys(entry) | {ORIGIN: number} for number, entry in enumerate(self._opened.get(kind, []))]

    def _toml(self, draft: Draft, new_reference: str) -> str:
        settings: dict[str, Any] = {}
        if draft.reference:  # what was said of the old picture need not hold for the new
            settings = {"reference": new_reference, "reference_page": None, "reference_is_blank": None}
            settings["ignore"] = draft.ignore or None
        fields = [self._checked(lower_keys(entry)) for entry in draft.fields]
        return edited(self._text, settings, {"field": fields, "sum": draft.sums}).replace("\n", self._newline)

    def _checked(self, entry: Entry) -> Entry:
        choices = entry.get("choices")
        is_known = any(choices == opened.get("choices") for opened in self._entries("field"))
        # Otherwise the page could make the server read any file, and quote from it in an error.
        if isinstance(choices, str) and not is_known and not _LIST_NAME.fullmatch(choices):
            raise UsageError(
                f"a list of choices is a .csv, .tsv, .txt or .xlsx file in {self.folder}, given by its name"
            )
        match entry.get("range"):
            case [low, high]:
                return entry | {"range": [-math.inf if low is None else low, math.inf if high is None else high]}
        return entry


def _is_drawable(field: Entry) -> bool:
    numbers = [number for corner in field["corners"] for number in corner] if "corners" in field else field.get("box")
    is_finite = bool(numbers) and all(map(math.isfinite, numbers or ()))
    return isinstance(field.get("name"), str) and is_finite and len(numbers or ()) == (8 if "corners" in field else 4)
