"""Changes the entries of a template's TOML and nothing else, so that its comments and spacing stay as they were."""

import re
import tomllib
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

import tomlkit

from inkdigit.core.errors import UsageError

Entry = dict[str, Any]  # one [[field]] or [[sum]]
ORIGIN = "origin"  # in an entry: its number among those of its kind in the file, from 0, unless it is new

# An entry starts at the comments directly above its header.
_ENTRY_START = re.compile(r"^(?:[ \t]*#.*\n)*[ \t]*\[\[[ \t]*[\"']?(field|sum)[\"']?[ \t]*\]\]", re.I | re.M)
_LOOSE_COMMENTS = re.compile(r"\n[ \t]*\n((?:[ \t]*#.*\n|[ \t]*\n)*)\Z")


class _Block(NamedTuple):
    kind: str
    text: str


def lower_keys(entry: Mapping[str, Any]) -> Entry:
    """Return `entry` with its keys in lower case. A template may spell them in any."""
    return {key.lower(): value for key, value in entry.items()}


def edited(text: str, settings: Mapping[str, Any], entries: Mapping[str, Sequence[Entry]]) -> str:
    """Return `text` with the top-level `settings`, of which None removes one, and with just these `entries`."""
    head, *blocks = _blocks(text if text.endswith("\n") or not text else f"{text}\n")
    try:
        # Entries that were written inline, as field = [{...}], are written out again as tables.
        inline = dict.fromkeys(entries)
        kept = [_Block("", _edited_head(head.text, inline | dict(settings)))]
        numbers = dict.fromkeys(entries, 0)
        unwritten = {kind: list(wanted) for kind, wanted in entries.items()}
        for block in blocks:
            entry = next((one for one in unwritten[block.kind] if one.get(ORIGIN) == numbers[block.kind]), None)
            numbers[block.kind] += 1
            if entry is not None:
                unwritten[block.kind].remove(entry)
                kept.append(_Block(block.kind, _edited_block(block.text, entry)))
            elif loose := _LOOSE_COMMENTS.search(block.text):  # these are not about the entry that goes
                kept.append(_Block(block.kind, loose[1].lstrip("\n")))
        for kind, new in unwritten.items():
            _insert(kept, kind, [_edited_block(f"[[{kind}]]\n", entry) for entry in new])
    except tomlkit.exceptions.TOMLKitError as error:
        raise UsageError(f"the draft cannot be written as TOML: {error}") from error
    return "".join(block.text for block in kept).rstrip("\n") + "\n"


def _blocks(text: str) -> list[_Block]:
    blocks, kind, start = [], "", 0
    for found in _ENTRY_START.finditer(text):
        try:
            tomllib.loads(text[start : found.start()])
        except tomllib.TOMLDecodeError:  # it stands inside a string of several lines
            continue
        blocks.append(_Block(kind, text[start : found.start()]))
        kind, start = found[1].lower(), found.start()
    return [*blocks, _Block(kind, text[start:])]


def _insert(blocks: list[_Block], kind: str, texts: list[str]) -> None:
    """Put new entries after the last of their kind, with an empty line around each."""
    places = [place for place, block in enumerate(blocks) if block.kind == kind]
    place = places[-1] if places else len(blocks) - 1
    if texts:
        before = blocks[place].text.rstrip("\n")
        blocks[place] = _Block(kind, "\n".join([f"{before}\n", *texts] if before else texts) + "\n")


def _edited_head(text: str, settings: Mapping[str, Any]) -> str:
    body, tail = _body_and_tail(text)
    document = tomlkit.parse(body)
    _update(document, lower_keys(document.unwrap()) | dict(settings))
    return tomlkit.dumps(document) + tail


def _edited_block(text: str, entry: Entry) -> str:
    body, tail = _body_and_tail(text)
    document = tomlkit.parse(body)
    [[table]] = document.values()
    _update(table, {key: value for key, value in entry.items() if key != ORIGIN})
    return tomlkit.dumps(document) + tail


def _body_and_tail(text: str) -> tuple[str, str]:
    """Set the empty lines and loose comments at the end aside, so that a new key goes above them."""
    end = loose.start() + 1 if (loose := _LOOSE_COMMENTS.search(text)) else len(text)
    return text[:end], text[end:]


def _update(table: MutableMapping[str, Any], wanted: Entry) -> None:
    spelt = {key.lower(): key for key in table}
    for key in spelt:
        if wanted.get(key) is None:
            del table[spelt[key]]
    for key, value in wanted.items():
        if value is not None and (key not in spelt or table[spelt[key]] != value):
            table[spelt.get(key, key)] = value
