"""Checks over a whole pile: sheets that were scanned twice, and unique values matched one to one with a class list.

What must be remembered of the pile is kept in a temporary database, so memory stays flat however long it is.
"""

import hashlib
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import PurePath

from inkdigit.forms.checks import with_value
from inkdigit.forms.doubts import cleared, doubted, other_readings, replaced
from inkdigit.forms.fingerprints import are_one_sheet
from inkdigit.forms.template import Field, Template
from inkdigit.reading.arrangement import by_page
from inkdigit.reading.recognition.judge import STEERING_ODDS
from inkdigit.reading.results import Alternative, Result

SHARED = re.compile(r"\S+ is also on .+")
_BANDS = 4  # a copy is found if any quarter of its fields reads the same
_CANDIDATES = 25  # the latest sheets that are compared for each band
_LONGEST_CHAIN = 3  # of sheets that each give way to the next
_MISSING_NAMED = 1_000
_SCHEMA = """
CREATE TABLE pages (id INTEGER PRIMARY KEY, results TEXT);
CREATE TABLE bands (key BLOB, page INTEGER, PRIMARY KEY (key, page)) WITHOUT ROWID;
CREATE TABLE claims (id INTEGER PRIMARY KEY, page INTEGER, field TEXT, pool TEXT, place TEXT, confidence REAL,
    options TEXT, key TEXT, choice INTEGER DEFAULT 0, is_placed INTEGER DEFAULT 0);
CREATE INDEX claims_by_key ON claims (pool, key);
CREATE INDEX claims_by_page ON claims (page, field);
"""


@dataclass
class PileReport:
    """What is amiss in a pile as a whole. A sheet is named by its file, and by its page if that is not the first."""

    scanned_twice: list[tuple[str, str]] = field(default_factory=list)  # the copy, and the first scan
    duplicates: list[tuple[str, list[str]]] = field(default_factory=list)  # a unique value, and the sheets that have it
    unmatched: list[tuple[str, str]] = field(default_factory=list)  # a sheet, and its text that is not on the list
    missing: list[tuple[str, str]] = field(default_factory=list)  # an entry with no sheet, and its other columns

    def lines(self) -> Iterator[str]:
        """Yield a sentence for each finding."""
        yield from (f"Scanned twice: {copy} is the same sheet as {first}" for copy, first in self.scanned_twice)
        yield from (f"Duplicate: {value} is on {' and '.join(sheets)}" for value, sheets in self.duplicates)
        yield from (f"No match on the list: {sheet} has {text or 'no number'}" for sheet, text in self.unmatched)
        yield from (f"No sheet: {entry}{others and f' ({others})'}" for entry, others in self.missing[:_MISSING_NAMED])
        if len(self.missing) > _MISSING_NAMED:
            yield f"No sheet: {len(self.missing) - _MISSING_NAMED:,} more entries"


def check_pile(
    templates: Template | Sequence[Template], results: Iterable[Result], report: PileReport | None = None
) -> Iterator[Result]:
    """Yield the results of a pile in order, with copies and shared unique values unsure, and lists' columns added.

    `report` is complete once the last result is out. With a unique field, none comes out until all have gone in.
    Results that were checked before may be checked again, as after a correction; complaints that no longer hold go.
    """
    forms = {"": templates} if isinstance(templates, Template) else forms_by_name(templates)
    report = PileReport() if report is None else report
    must_wait = any(field.unique for template in forms.values() for field in template.fields)
    with closing(sqlite3.connect("", check_same_thread=False)) as database:  # an unnamed file, which SQLite removes
        pile = _Pile(database, forms, report)
        for page in by_page(results):
            checked = pile.add(page)
            yield from () if must_wait else checked
        if must_wait:
            pile.match()
            yield from pile.matched_results()


def forms_by_name(templates: Sequence[Template]) -> dict[str, Template]:
    """Return templates by the `form` of their results, which is empty if there is only one."""
    return {"": templates[0]} if len(templates) == 1 else {template.name: template for template in templates}


class _Pile:
    """A claim is one sheet's reading of a unique field. A pool holds the claims that must all differ."""

    def __init__(self, database: sqlite3.Connection, forms: dict[str, Template], report: PileReport) -> None:
        database.executescript(_SCHEMA)
        self._run, self._forms, self._report = database.execute, forms, report

    def add(self, page: list[Result]) -> list[Result]:
        """Remember a page, and return it, marked if it is a copy of an earlier one."""
        bands = _bands_of(page)
        if first := self._earlier_scan(page, bands):
            self._report.scanned_twice.append((_place(page[0]), _place(first)))
            reason = f"this sheet was scanned twice: it is also {_place(first, short=True)}"
            page = [doubted(result, reason) if result.text else result for result in page]
        page = [cleared(result, SHARED) for result in page]
        stored = json.dumps([result.to_dict() for result in page])
        number = self._run("INSERT INTO pages (results) VALUES (?)", [stored]).lastrowid
        for band in () if first else bands:
            self._run("INSERT OR IGNORE INTO bands VALUES (?, ?)", [band, number])
        for result in page:
            if (unique := self._unique_field(result)) and result.text:
                others = [] if first else other_readings(result, unique.rules)  # a copy must not become a classmate
                options: list[tuple[str, float, Alternative | None]] = [(unique.rules.key(result.text), 1.0, None)]
                options += [(unique.rules.key(other.text), odds, other) for other, odds in others]
                claim = (number, json.dumps(result.field), _pool(result.form, unique), json.dumps(_place(result)))
                self._run(
                    "INSERT INTO claims (page, field, pool, place, confidence, options, key) VALUES (?,?,?,?,?,?,?)",
                    [*claim, result.confidence, json.dumps(options), options[0][0]],
                )
        return page

    def match(self) -> None:
        """Give each claim a value of its own, the surest first. Doubtful ones give way where another reading fits."""
        self._run("CREATE TABLE queue AS SELECT id, pool FROM claims ORDER BY confidence DESC, id")
        for claim, pool in self._run("SELECT id, pool FROM queue ORDER BY rowid"):
            _, moves = self._best_moves(claim, pool, ())
            for moved, choice, key in moves:
                self._run("UPDATE claims SET choice = ?, key = ?, is_placed = 1 WHERE id = ?", [choice, key, moved])

    def matched_results(self) -> Iterator[Result]:
        """Yield every result as matched, and then complete the report."""
        for number, stored in self._run("SELECT id, results FROM pages ORDER BY id"):
            for result in map(Result.from_dict, json.loads(stored)):
                unique = self._unique_field(result)
                yield self._matched(number, result, unique) if unique else result
        shared = "SELECT pool, key FROM claims GROUP BY pool, key HAVING count(*) > 1"
        claims = self._run(f"SELECT pool, key, place FROM claims WHERE (pool, key) IN ({shared}) ORDER BY 1, 2, id")
        for (_, key), group in groupby(claims, key=lambda claim: claim[:2]):
            self._report.duplicates.append((key, [json.loads(place) for *_, place in group]))
        for form, template in self._forms.items():
            for pool, unique in {_pool(form, one): one for one in template.fields if one.unique}.items():
                for key, cells in unique.class_list.cells.items() if unique.class_list else ():
                    if not self._run("SELECT 1 FROM claims WHERE pool = ? AND key = ?", [pool, key]).fetchone():
                        self._report.missing.append((key, ", ".join(filter(None, cells))))

    def _best_moves(self, claim: int, pool: str, chain: tuple[int, ...]) -> tuple[float, list[tuple[int, int, str]]]:
        """Return the likeliest chain of moves that gives `claim` a free value, and its odds."""
        options, choice = self._run("SELECT options, choice FROM claims WHERE id = ?", [claim]).fetchone()
        options = json.loads(options)
        best: tuple[float, list[tuple[int, int, str]]] = (0.0, [])
        for index, (key, own_odds, _) in enumerate(options):
            holder = self._run("SELECT id FROM claims WHERE pool = ? AND key = ? AND is_placed", [pool, key]).fetchone()
            odds, moves = own_odds / options[choice][1], [(claim, index, key)]
            if holder:
                if holder[0] in (claim, *chain) or len(chain) + 1 >= _LONGEST_CHAIN:
                    continue
                further_odds, further = self._best_moves(holder[0], pool, (*chain, claim))
                odds, moves = odds * further_odds, moves + further
            if odds >= STEERING_ODDS and odds > best[0]:
                best = odds, moves
        return best

    def _matched(self, page: int, result: Result, unique: Field) -> Result:
        query = "SELECT id, pool, key, choice, options FROM claims WHERE page = ? AND field = ?"
        if claimed := self._run(query, [page, json.dumps(result.field)]).fetchone():
            claim, pool, key, choice, options = claimed
            if choice:
                chosen = Alternative(*json.loads(options)[choice][2])
                result = with_value(replaced(result, chosen, "chosen so that no two sheets share it"), unique.rules)
            query = "SELECT place FROM claims WHERE pool = ? AND key = ? AND id != ? LIMIT 1"
            if rival := self._run(query, [pool, key, claim]).fetchone():
                result = doubted(result, f"{result.text} is also on {PurePath(json.loads(rival[0])).name}")
        if not unique.class_list:
            return result
        key = unique.rules.key(result.text)
        is_unused_cell = unique.table and not result.text
        if key not in unique.class_list.cells and result.status != "failed" and not is_unused_cell:
            self._report.unmatched.append((_place(result), result.text))
            if result.status == "blank" and result.confidence < 1:  # unless a person has confirmed it
                result = doubted(result, "it is empty, so the sheet matches no entry of the list")
        return replace(result, listed=unique.class_list.beside(key))

    def _earlier_scan(self, page: list[Result], bands: list[bytes]) -> Result | None:
        query = "SELECT page FROM bands WHERE key = ? ORDER BY page DESC LIMIT ?"
        for number in sorted({number for band in bands for (number,) in self._run(query, [band, _CANDIDATES])}):
            (stored,) = self._run("SELECT results FROM pages WHERE id = ?", [number]).fetchone()
            earlier = list(map(Result.from_dict, json.loads(stored)))
            if are_one_sheet(earlier, page):
                return earlier[0]
        return None

    def _unique_field(self, result: Result) -> Field | None:
        template = self._forms.get(result.form)
        found = template.by_name.get(result.field) if template else None
        return found if found and found.unique else None


def _bands_of(page: list[Result]) -> list[bytes]:
    """Return keys of which a second scan of this sheet is likely to share one, even if some fields are misread."""
    if not any(result.fingerprint for result in page):
        return []
    texts = [result.text for result in page]
    bands = [(start, texts[start::_BANDS]) for start in range(_BANDS)] + [(_BANDS, texts)]
    return [
        hashlib.blake2b(ascii((page[0].form, band)).encode(), digest_size=12).digest() for band in bands if any(band[1])
    ]


def _pool(form: str, unique: Field) -> str:
    return json.dumps([form, unique.table or unique.name])  # the cells of a grid share one list


def _place(result: Result, *, short: bool = False) -> str:
    name = PurePath(result.file).name if short else result.file
    return (name or "a picture") + (f", page {result.page}" if result.page > 1 else "")
