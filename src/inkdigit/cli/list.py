"""`inkdigit list`: the recipes, their settings and the training sets."""

import json
import textwrap
from typing import Annotated, Any

import typer


def command(
    recipe: Annotated[
        str | None, typer.Argument(help="Show the settings of this recipe, or of mynet.py:Net, instead.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """List the recipes and training sets, or the settings of one recipe."""
    from inkdigit.augment import SET_NAMES
    from inkdigit.models import Recipe, get_recipe, list_recipes

    listing: dict[str, Any]
    if recipe:
        chosen: Recipe
        if ".py" in recipe:
            from inkdigit.models.custom import as_recipe

            chosen = as_recipe(recipe)
        else:
            chosen = get_recipe(recipe)
        listing = chosen.settings()
        typed = {name: _as_typed(value) for name, value in listing.items()}
        text = f"{chosen.name}: {chosen.summary}\n\nSettings, for `train --set NAME=VALUE`:\n{_columns(typed)}"
    else:
        listing = {"recipes": {each.name: each.summary for each in list_recipes()}, "training_sets": SET_NAMES}
        sets = textwrap.indent(textwrap.fill(", ".join(SET_NAMES), 78, break_on_hyphens=False), "  ")
        text = f"Recipes, for `train`:\n{_columns(listing['recipes'])}\n\nTraining sets, for `--augment`:\n{sets}"
    print(json.dumps(listing, default=str) if as_json else text)


def _as_typed(value: Any) -> str:
    if isinstance(value, tuple):
        return json.dumps(value, separators=(",", ":"))[1:-1]
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _columns(entries: dict[str, str]) -> str:
    width = max(map(len, entries))
    return "\n".join(f"  {name:{width}}  {text}" for name, text in entries.items())
