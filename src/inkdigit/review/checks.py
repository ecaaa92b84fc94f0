"""Holds corrected rows to their rules, their sums and the uniqueness of their values, after every correction.

The checks themselves are those of `forms`, which is slow to import, so it is imported when one is first needed.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from inkdigit.reading.results import Result
from inkdigit.review.ledger import ILLEGIBLE, Entry, Ledger
from inkdigit.review.rulebook import Rulebook

_FRACTIONS = {"1/2": "½", "1/4": "¼", "3/4": "¾"}
_MIXED_FRACTION = re.compile(rf"(?<=\d) +({'|'.join(_FRACTIONS)})$")
_SPACED_NUMBER = re.compile(r"[\d .,'½¼¾-]+")

Key = tuple[str, str]  # a form, and a value that must not be on two of its sheets


def as_meant(typed: str) -> str:
    """Return what was typed as the reader would write it: 004 217 is 004217, and 6 1/2 is 6½."""
    text = _MIXED_FRACTION.sub(lambda found: _FRACTIONS[found[1]], typed.strip())
    return text.replace(" ", "") if _SPACED_NUMBER.fullmatch(text) else typed.strip()


class Checker:
    """Knows every row as corrected and checked. It works out only those that a correction can have changed."""

    def __init__(self, ledger: Ledger, rulebook: Rulebook) -> None:
        self._ledger, self._rulebook = ledger, rulebook
        self._on_sheet: dict[int, Entry] = {}  # checked, except against other sheets
        self._in_pile: dict[int, Entry] = {}

    def entry(self, position: int) -> Entry:
        """Return a row with all that has been decided about it."""
        return self._in_pile.get(position) or Entry(self._ledger.rows[position])

    def update(self, positions: Iterable[int]) -> list[int]:
        """Check the sheets of `positions` again, and return the rows that have changed on any sheet."""
        entries: dict[int, Entry] = {}
        for sheet in {self._ledger.sheet_of[position] for position in positions}:
            entries |= self._checked_sheet(self._ledger.entries(sheet))
        if not entries:
            return []
        sharers = self._refile(entries)
        self._on_sheet |= entries
        entries |= self._checked_pile({position: self._alone(position) for position in sorted(sharers)})
        entries = {position: self._with_overruling(position, entry) for position, entry in entries.items()}
        changed = [at for at, entry in entries.items() if entry != self.entry(at) or at in self._ledger.keys]
        self._in_pile |= entries
        return changed

    def findings(self, rows: list[Result]) -> list[str]:
        """Return what is amiss in the corrected pile as a whole, such as entries of a class list with no sheet."""
        loaded = self._rulebook.loaded
        if not self._holders:
            return [loaded.warning] if loaded.warning else []
        from inkdigit.forms.piles import PileReport, check_pile

        report = PileReport()
        unique = [replace(row, alternatives=()) for row in rows if self._key(row)]
        list(check_pile(list(loaded.forms.values()), unique, report))
        return list(report.lines())

    def _checked_sheet(self, sheet: dict[int, Entry]) -> dict[int, Entry]:
        loaded, rows = self._rulebook.loaded, {at: entry for at, entry in sheet.items() if not entry.is_deleted}
        template = loaded.forms.get(next(iter(sheet.values())).read.form)
        fields = {at: entry for at, entry in rows.items() if template and entry.read.field in template.by_name}
        sheet |= {at: self._checked_alone(entry) for at, entry in rows.items() if entry.value and at not in fields}
        if not template:
            return sheet
        from inkdigit.forms.checks import check_sheet, objection_to_typed
        from inkdigit.forms.doubts import cleared
        from inkdigit.forms.sums import COMPLAINTS

        typed = {entry.read.field: entry.value.text for entry in fields.values() if entry.value}
        checked = check_sheet(template, [entry.read for entry in fields.values()], typed, loaded.max_error)
        for (position, entry), row in zip(fields.items(), checked, strict=True):
            if entry.value:
                read = replace(entry.read, type=row.type, value=row.value)
                objections = [] if ILLEGIBLE in row.text else _reasons(row)
                sheet[position] = Entry(read, entry.value._replace(text=row.text), objections=tuple(objections))
                continue
            objections = list(filter(COMPLAINTS.fullmatch, _reasons(row)))
            if row.field != self._ledger.rows[position].field:  # it has been moved to a field with other rules
                objections += filter(None, [objection_to_typed(row.text, template.rules[row.field])])
            sheet[position] = Entry(cleared(row, COMPLAINTS), objections=tuple(objections))
        return sheet

    def _checked_alone(self, entry: Entry) -> Entry:
        """Check a typed value that belongs to no known template."""
        assert entry.value
        text, rules = entry.value.text, self._rulebook.loaded.rules
        if text != entry.read.text:
            entry = entry._replace(read=replace(entry.read, value="", listed=_emptied(entry.read)))
        # A classifier's own labels need not be digits.
        is_label = any(map(str.isalpha, text)) and text in (entry.read.text, *dict(entry.read.alternatives))
        if ILLEGIBLE in text or (not rules and (is_label or not text or (text.isascii() and text.isdecimal()))):
            return entry
        from inkdigit.forms.checks import objection_to_typed

        return entry._replace(objections=tuple(filter(None, [objection_to_typed(text, rules)])))

    def _checked_pile(self, entries: dict[int, Entry]) -> dict[int, Entry]:
        """Check the unique fields of `entries`, which hold every row that has one of their values."""
        if not entries:
            return {}
        from inkdigit.forms.doubts import cleared
        from inkdigit.forms.piles import SHARED, check_pile

        # Without alternatives, no reading changes on a sheet that nobody is looking at.
        rows = [replace(entry.corrected(), alternatives=()) for entry in entries.values()]
        checked = check_pile(list(self._rulebook.loaded.forms.values()), rows)
        return {
            position: entry._replace(
                read=replace(cleared(entry.read, SHARED), listed=row.listed),
                objections=(*entry.objections, *filter(SHARED.fullmatch, _reasons(row) * (ILLEGIBLE not in row.text))),
            )
            for (position, entry), row in zip(entries.items(), checked, strict=True)
        }

    def _with_overruling(self, position: int, entry: Entry) -> Entry:
        """An objection quotes the values that it is about, so overruling it lasts only as long as they do."""
        if not entry.objections:
            return entry
        from inkdigit.forms.sums import COMPLAINTS

        passed = set(entry.value.details.get("overruled", ()) if entry.value else ())
        for other in self._ledger.sheets[self._ledger.sheet_of[position]]:  # a sum is overruled for all its fields
            if value := self._alone(other).value:
                passed.update(filter(COMPLAINTS.fullmatch, value.details.get("overruled", ())))
        standing = tuple(one for one in entry.objections if one not in passed)
        return entry._replace(objections=standing, overruled=tuple(one for one in entry.objections if one in passed))

    def _refile(self, entries: dict[int, Entry]) -> set[int]:
        """File changed rows under their unique values, and return all the rows that have or had one of those."""
        sharers: set[int] = set()
        for position, entry in entries.items() if self._holders else ():
            before, after = self._key(self._alone(position).corrected()), self._key(entry.corrected())
            if before:
                self._holders[before].discard(position)
            if after:
                self._holders.setdefault(after, set()).add(position)
            for key in filter(None, (before, after)):
                sharers |= self._holders[key] if key[1] else {position} & self._holders[key]
        return sharers

    @cached_property
    def _holders(self) -> dict[Key, set[int]]:
        holders: dict[Key, set[int]] = {}
        for position, key in enumerate(map(self._key, self._ledger.rows if self._rulebook.loaded.forms else ())):
            if key:
                holders.setdefault(key, set()).add(position)
        return holders

    def _key(self, row: Result) -> Key | None:
        template = self._rulebook.loaded.forms.get(row.form)
        field = template.by_name.get(row.field) if template else None
        return (row.form, field.rules.key(row.text)) if field and field.unique else None

    def _alone(self, position: int) -> Entry:
        return self._on_sheet.get(position) or Entry(self._ledger.rows[position])


def _reasons(row: Result) -> list[str]:
    return row.reason.split(" | ") if row.status == "unsure" else []


def _emptied(row: Result) -> tuple[tuple[str, str], ...]:
    return tuple((heading, "") for heading, _ in row.listed)
