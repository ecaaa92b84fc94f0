"""The other columns of a class list, such as names, which go into the results beside the number that matched."""

from dataclasses import dataclass
from pathlib import Path

from inkdigit.core.lists import as_typed
from inkdigit.core.tables import MAX_SETTINGS_BYTES, rows
from inkdigit.reading.rules import Rules

Listed = tuple[tuple[str, str], ...]  # headings and cells


@dataclass(frozen=True)
class ClassList:
    """A list's other headings, and the cells under them for each entry, which is spelt as `Rules.key` spells it."""

    headings: tuple[str, ...]
    cells: dict[str, tuple[str, ...]]

    def beside(self, key: str) -> Listed:
        """Return the other columns of an entry. They are empty if there is no such entry."""
        return tuple(zip(self.headings, self.cells.get(key) or [""] * len(self.headings), strict=True))


def load_class_list(path: Path, entries: list[str], rules: Rules) -> ClassList:
    """Return what stands beside `entries`, which `read_list` found in one column of the table at `path`."""
    table, wanted = [row.cells for row in rows(path, MAX_SETTINGS_BYTES)], set(entries)
    width = max(map(len, table))
    table = [[*row, *[""] * (width - len(row))] for row in table]
    column = max(range(width), key=lambda index: len(wanted & {_entry(row[index]) for row in table}))
    body = [(place, entry) for place, row in enumerate(table) if (entry := _entry(row[column])) in wanted]
    if len({entry for _, entry in body}) < len(wanted):  # the entries stand side by side, on one line
        return ClassList((), dict.fromkeys(map(rules.key, entries), ()))
    above = table[body[0][0] - 1] if body[0][0] else []
    header = above if sum(map(bool, above)) > 1 else [""] * width  # a lone cell is a title
    others = [index for index in range(width) if index != column and any(table[place][index] for place, _ in body)]
    headings = [header[index] if header.count(header[index]) == 1 else "" for index in others]
    return ClassList(
        tuple(heading or f"column {index + 1}" for heading, index in zip(headings, others, strict=True)),
        {rules.key(entry): tuple(table[place][index] for index in others) for place, entry in body},
    )


def _entry(cell: str) -> str:
    return as_typed(cell).replace(" ", "")
