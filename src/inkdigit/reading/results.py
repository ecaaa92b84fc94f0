"""The one results type: a row for each number, template field, empty page or failed file."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

# A `word` is a table cell that surely holds one. Its text is empty, and it needs no review.
Status = Literal["ok", "unsure", "blank", "word", "failed"]
Writing = Literal["handwritten", "printed"]


class Box(NamedTuple):
    """An upright rectangle, in the pixels of the picture as a viewer shows it."""

    x: int
    y: int
    width: int
    height: int


class Alternative(NamedTuple):
    """Another reading, with the chance that it is the right one."""

    text: str
    confidence: float


@dataclass(frozen=True, kw_only=True)
class Result:
    """One number as it was read. Pages, lines, tables, rows and columns count from 1."""

    file: str = ""
    page: int = 1
    line: int | None = None
    field: str = ""  # the template's name for it
    text: str = ""  # a string, since leading zeros matter
    confidence: float = 0.0  # the chance that all of `text` is right
    status: Status
    reason: str = ""  # why it is unsure or failed
    box: Box | None = None
    turn_deg: int = 0  # turn the box's pixels this far clockwise to see the writing upright: 0, 90, 180 or 270
    tilt_deg: float = 0.0  # after that turn, how far the writing slopes clockwise; `box` is its upright bounds
    writing: Writing | Literal[""] = ""  # empty where nothing is written, or it is not known
    table: int | None = None
    row: int | None = None
    column: int | None = None
    character_confidences: tuple[float, ...] = ()
    alternatives: tuple[Alternative, ...] = ()
    read_with: str = dataclasses.field(default="", compare=False)  # the template or rules that `read` was given
    # The rest come from a template.
    form: str = ""  # its name, if pages were sorted among several
    type: str = ""  # integer, decimal, id or date
    value: str = ""  # what `text` stands for under that type: 6.5 for 6½, or 2022-12-16 for 16/12/22
    listed: tuple[tuple[str, str], ...] = ()  # a class list's other columns for this entry, as headings and cells
    fingerprint: str = dataclasses.field(default="", repr=False, compare=False)  # of the handwriting; in no output

    def to_dict(self) -> dict[str, Any]:
        """Return plain data that `json.dumps` takes and `from_dict` loads."""
        return vars(self) | {
            "character_confidences": list(self.character_confidences),
            "box": self.box._asdict() if self.box else None,
            "alternatives": [other._asdict() for other in self.alternatives],
            "listed": dict(self.listed),
        }

    @classmethod
    def from_dict(cls, plain: dict[str, Any]) -> Self:
        """Load what `to_dict` returned."""
        typed: dict[str, Any] = {
            "box": Box(**plain["box"]) if plain.get("box") else None,
            "character_confidences": tuple(plain.get("character_confidences", ())),
            "alternatives": tuple(Alternative(**other) for other in plain.get("alternatives", ())),
            "listed": tuple(plain.get("listed", {}).items()),
        }
        return cls(**(plain | typed))
