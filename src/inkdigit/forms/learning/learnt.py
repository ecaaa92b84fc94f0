"""A template as it was learnt from a pile, and saving it with its two pictures."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
from PIL import Image, ImageDraw, ImageFont

from inkdigit.core.errors import UsageError
from inkdigit.core.files import check_output, write_atomically
from inkdigit.core.images import Grey, PictureError, load_page
from inkdigit.core.pool import open_pool
from inkdigit.forms.ink import resized
from inkdigit.forms.learning.blank import MIN_SHEETS, NotOneFormError, as_grey, stack_pages
from inkdigit.forms.learning.layout import entries_for, upright
from inkdigit.forms.template import FORMAT_VERSION, template_from
from inkdigit.reading.batches.parts import Part, Sources, parts_of
from inkdigit.reading.reader import Reader

MAX_SHEETS = 25  # more would teach little, so a longer pile takes no longer
_LARGEST_SIDE_PX = 2200
_BLUE = "#0A6EBD"
_HEADING = """\
Learnt from {sheets} sheets. {picture} shows each field with its name.
Rename the fields, delete those that you do not need, and check the types.
To match a field with a class list, add choices = "class.csv" and unique = true."""


@dataclass(frozen=True, eq=False)
class LearntTemplate:
    """The blank form, the entries of its template, and what became of each page that was looked at."""

    reference: Grey
    fields: list[dict[str, Any]]
    sums: list[dict[str, Any]]
    sheets: list[str]  # the pages that are this form
    other_pages: list[tuple[str, str]]  # the pages that are not, each with the reason
    page_count: int  # of the whole pile, of which at most `MAX_SHEETS` are looked at

    def save(self, path: Path | str, *, overwrite: bool = False) -> Path:
        """Write the template to `path`, with the pictures that `files_for` names beside it. Return the path."""
        path, reference, picture = files_for(path, overwrite=overwrite)
        document = tomlkit.document()
        for line in _HEADING.format(sheets=len(self.sheets), picture=ascii(picture.name)[1:-1]).splitlines():
            document.add(tomlkit.comment(line))
        document.update(self._stored(reference.name))
        write_atomically(reference, _png(Image.fromarray(self.reference)))
        write_atomically(picture, _png(self.picture()))
        write_atomically(path, tomlkit.dumps(document))
        return path

    def picture(self) -> Image.Image:
        """Return the blank form with each field drawn on it, and labelled with its name and type."""
        canvas = Image.fromarray(self.reference).convert("RGB")
        draw, font = ImageDraw.Draw(canvas, "RGBA"), ImageFont.load_default(round(self.reference.size**0.5 / 70))
        for x, y, width, height in (field.box for field in template_from(self._stored("blank.png")).fields):
            draw.rectangle((x, y, x + width, y + height), f"{_BLUE}20", _BLUE, 2)
        for entry in self.fields:
            label = ": ".join(filter(None, (entry["name"], entry.get("type"))))
            start = min(entry["box"][0] + 3, canvas.width - draw.textlength(label, font) - 3)
            place = start, max(entry["box"][1] - 3, draw.textbbox((0, 0), label, font)[3])
            left, top, right, bottom = draw.textbbox(place, label, font, anchor="ld")
            draw.rectangle((left - 3, top - 3, right + 3, bottom + 3), _BLUE)
            draw.text(place, label, "white", font, anchor="ld")
        return canvas

    def _stored(self, reference: str) -> dict[str, Any]:
        stored = {"format_version": FORMAT_VERSION, "reference": reference, "reference_is_blank": True}
        return stored | {"field": self.fields} | ({"sum": self.sums} if self.sums else {})


def learn_template(sources: Sources, reader: Reader | None = None) -> LearntTemplate:
    """Learn the form that most of the pages are, from five or more filled sheets, or raise `NotOneFormError`.

    learn_template("scans").save("form.toml")
    """
    parts = list(parts_of(sources))
    chosen = [parts[round(place)] for place in np.linspace(0, len(parts) - 1, min(len(parts), MAX_SHEETS))]
    examine = (reader or Reader()).examine
    with open_pool() as pool:
        loaded = list(zip(map(_name_of, chosen), pool.map_in_order(_loaded, chosen), strict=True))
        unread = [(name, page) for name, page in loaded if isinstance(page, str)]
        named = [(name, page) for name, page in loaded if not isinstance(page, str)]
        if len(named) < MIN_SHEETS:
            cause = f"{unread[0][0]}: {unread[0][1]}" if unread else f"there are only {len(named)}"
            raise NotOneFormError(f"a template is learnt from {MIN_SHEETS} or more filled sheets, but {cause}")
        stack = upright(stack_pages([page for _, page in named], pool), examine)
        fields, sums = entries_for(stack, examine, pool)
    others = [(name, "it is another form") for number, (name, _) in enumerate(named) if number not in stack.sheets]
    sheets = [named[number][0] for number in stack.sheets]
    return LearntTemplate(as_grey(stack.blank), fields, sums, sheets, others + unread, len(parts))


def files_for(path: Path | str, *, overwrite: bool = False) -> tuple[Path, Path, Path]:
    """Return the paths of a template, its blank and the picture of its fields, if they may be written."""
    path = Path(path)
    if path.suffix.lower() != ".toml":
        raise UsageError(f"a template's name ends in .toml, and {path} does not")
    files = path, path.with_suffix(".blank.png"), path.with_suffix(".fields.png")
    for file in files:
        check_output(file, overwrite=overwrite)
    return files


def _loaded(part: Part) -> Grey | str:
    """Return a page, or why it cannot be read."""
    try:
        page = load_page(part.source, part.page or 1)
    except PictureError as error:
        return error.cause
    return resized(page, _LARGEST_SIDE_PX / page.size**0.5)[0] if page.size > _LARGEST_SIDE_PX**2 else page


def _name_of(part: Part) -> str:
    return f"{part.name}, page {part.page}" if part.page else part.name


def _png(image: Image.Image) -> bytes:
    image.save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()
