"""Finds the templates or rules that results were read under, so that what is typed can be held to them too."""

import shlex
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from inkdigit.core.errors import InkdigitError
from inkdigit.core.tables import MAX_SETTINGS_BYTES, read_text
from inkdigit.reading.results import Result

if TYPE_CHECKING:
    from inkdigit.forms.template import Template
    from inkdigit.reading.rules import Rules


class LoadedRules(NamedTuple):
    """Templates by the `form` of their results, or the rules for every number, or else why there are none."""

    forms: dict[str, "Template"]
    paths: list[Path]
    rules: "Rules | None" = None
    max_error: float = 0.01
    warning: str = ""


class Rulebook:
    """Loads on first use, since templates need libraries that are slow to import."""

    def __init__(self, results: Sequence[Result], folders: Sequence[Path], template: Path | None) -> None:
        """Results name their template from the first of `folders`. If they name none, it is looked for in all."""
        self._results, self._folders, self._template = results, folders, template
        self._stamps: dict[Path, int] = {}

    def is_outdated(self) -> bool:
        """Return whether a template or list has been written since it was loaded."""
        return any(_modified_ns(path) != stamp for path, stamp in self._stamps.items())

    @cached_property
    def loaded(self) -> LoadedRules:
        """What the results are checked against."""
        try:
            return self._load()
        except (InkdigitError, ValueError) as error:
            return LoadedRules({}, [], warning=f"Typed values are not checked against rules or sums: {error}")

    def _load(self) -> LoadedRules:
        recorded = shlex.split(next((row.read_with for row in self._results if row.read_with), ""))
        options = [(name, value) for name, _, value in (option.partition("=") for option in recorded)]
        max_error = float(dict(options).get("max_error", 0.01))
        fields = {(row.form, row.field) for row in self._results if row.field}
        if not fields:
            return LoadedRules({}, [], self._rules(dict(options)), max_error)
        named = [self._folders[0] / value for name, value in options if name == "template"]
        given = [self._template] if self._template and self._template.exists() else []
        nearby = [[path] for folder in dict.fromkeys(self._folders) for path in templates_in(folder)]
        failure = InkdigitError("the template of these results was not found; name it with --template")
        for paths in filter(None, (given, named, *nearby)):
            try:
                forms = self._forms(paths)
            except InkdigitError as error:
                failure = error if paths in (given, named) and paths[0].exists() else failure
                continue
            # A template that was named may since have gained or lost a field. One that was found must fit exactly.
            known = {(name, field.name) for name, form in forms.items() for field in form.fields}
            if known == fields or (known & fields and paths in (given, named)):
                return LoadedRules(forms, paths, None, max_error)
        raise failure

    def _forms(self, paths: list[Path]) -> dict[str, "Template"]:
        from inkdigit.forms.piles import forms_by_name
        from inkdigit.forms.template import load_template

        self._watch(paths)
        templates = [load_template(path) for path in paths]
        self._watch([path for template in templates for path in template.lists])
        return forms_by_name(templates)

    def _watch(self, paths: list[Path]) -> None:
        self._stamps = self._stamps | {path: _modified_ns(path) for path in paths}  # another thread may be iterating

    def _rules(self, options: dict[str, str]) -> "Rules | None":
        if not options.keys() - {"max_error"}:
            return None
        from inkdigit.core.lists import read_list
        from inkdigit.reading.rules import Rules, parse_range

        choices = [self._folders[0] / options["choices"]] if "choices" in options else []
        self._watch(choices)
        return Rules(
            pattern=options.get("pattern"),
            range=parse_range(options["range"]) if "range" in options else None,
            choices=read_list(choices[0], options.get("choices_column")) if choices else None,
            luhn="luhn" in options,
        )


def templates_in(folder: Path) -> list[Path]:
    """Return the TOML files in `folder` that have fields."""
    found = []
    for path in sorted(folder.absolute().glob("*.toml")):
        with suppress(InkdigitError, ValueError, RecursionError):
            if "field" in map(str.lower, tomllib.loads(read_text(path, MAX_SETTINGS_BYTES))):
                found.append(path)
    return found


def _modified_ns(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
