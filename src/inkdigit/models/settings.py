"""Reads and changes the fields of nested frozen dataclasses by their plain names."""

import json
import math
from contextlib import suppress
from dataclasses import Field, fields, is_dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from inkdigit.augment import Augmentation
from inkdigit.core.errors import UsageError

Settings = TypeVar("Settings")
NOT_A_SETTING = {"setting": False}  # the metadata of a field that is neither shown nor changed


def flatten(settings: Any) -> dict[str, Any]:
    """Return the fields of `settings`, with those of each dataclass inside it in that dataclass's place."""
    flat: dict[str, Any] = {}
    for field in _settings_of(settings):
        value = getattr(settings, field.name)
        flat |= flatten(value) if _is_group(value) else {field.name: value}
    return flat


def changed(settings: Settings, changes: dict[str, Any]) -> Settings:
    """Return a copy of `settings` with `changes` applied at any depth, each checked against its field's type."""
    original: Any = settings
    kinds = get_type_hints(type(original))
    values: dict[str, Any] = {}
    for field in _settings_of(original):
        if _is_group(inner := getattr(original, field.name)):
            values[field.name] = changed(inner, changes)
        elif field.name in changes:
            try:
                values[field.name] = _convert(changes[field.name], kinds[field.name])
            except ValueError:
                wanted = _describe(kinds[field.name])
                raise UsageError(f"{field.name} must be {wanted}, not {changes[field.name]!r}") from None
    copy: Settings = replace(original, **values)
    return copy


def converted(name: str, value: Any, usual: Any) -> Any:
    """Return `value` for a setting that declares no type. Text is read as JSON, unless the `usual` value is text."""
    if isinstance(value, str) and not isinstance(usual, str):
        text = {"True": "true", "False": "false", "None": "null", "none": "null"}.get(value, value)
        try:
            value = json.loads(f"[{text}]" if isinstance(usual, list | tuple) or "," in text else text)
        except ValueError:
            if usual is not None:
                raise UsageError(f"{name} must be a value like {usual!r}, not {value!r}") from None
    if not is_plain(value):
        raise UsageError(f"{name} must be a number, text, true, false, none or a list of those, not {value!r}")
    return tuple(converted(name, item, "") for item in value) if isinstance(value, list | tuple) else value


def is_plain(value: Any) -> bool:
    """Return whether `value` can be typed as a setting, and stored as JSON."""
    return all(map(is_plain, value)) if isinstance(value, list | tuple) else isinstance(value, int | float | str | None)


def _settings_of(settings: Any) -> list[Field[Any]]:
    return [field for field in fields(settings) if field.metadata.get("setting", True)]


def _is_group(value: Any) -> bool:
    return is_dataclass(value) and not isinstance(value, Augmentation)


def _convert(value: Any, kind: Any) -> Any:
    origin, options = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        # None comes first, or the word "none" would pass for text.
        for option in sorted(options, key=lambda option: option is not NoneType):
            with suppress(ValueError):
                return _convert(value, option)
    elif origin is Literal:
        for option in options:
            if str(option) == str(value):
                return option
    elif origin is tuple:
        items = json.loads(f"[{value}]") if isinstance(value, str) else value
        if isinstance(items, list | tuple):
            kinds = [options[0]] * len(items) if options[-1] is ... else options
            return tuple(_convert(item, item_kind) for item, item_kind in zip(items, kinds, strict=True))
    elif kind in (bool, NoneType):
        for option in (True, False) if kind is bool else (None,):
            if str(option).lower() == str(value).lower():
                return option
    elif kind in (int, float):
        if isinstance(value, str | (Integral if kind is int else Real)) and 0 <= kind(value) < math.inf:
            return kind(value)
    elif kind is Augmentation:
        if isinstance(value, Augmentation):
            return value
    elif isinstance(value, str | Path):
        return kind(value)
    raise ValueError(value)


def _describe(kind: Any) -> str:
    origin, options = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return " or ".join(map(_describe, options))
    if origin is Literal:
        return "one of " + ", ".join(map(str, options))
    if origin is tuple:
        return "a list with commas" if options[-1] is ... else f"a list of {len(options)}, with commas"
    names = {int: "a whole number from 0 up", float: "a number from 0 up", bool: "true or false", NoneType: "none"}
    return names.get(kind, "an Augmentation" if kind is Augmentation else "text")
