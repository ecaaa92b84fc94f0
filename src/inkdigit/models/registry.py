"""Recipes by name."""

import difflib
import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from inkdigit.core.errors import UsageError
from inkdigit.models.recipe import Recipe

AnyRecipe = TypeVar("AnyRecipe", bound=Recipe)
# Every other module here is a family. Families import PyTorch only to build, so that listing them needs none.
_SHARED = {"custom", "export", "layers", "masks", "weights"}
_RECIPES: dict[str, Recipe] = {}


def register(recipe: AnyRecipe) -> AnyRecipe:
    """Make `recipe` known by its name, and return it."""
    if recipe.name in _RECIPES:
        raise UsageError(f"a recipe named {recipe.name!r} is already registered")
    _RECIPES[recipe.name] = recipe
    return recipe


def list_recipes() -> list[Recipe]:
    """Return every recipe, in the order of their names."""
    _import_families()
    return [_RECIPES[name] for name in sorted(_RECIPES)]


def get_recipe(name: str) -> Recipe:
    """Return the recipe of this name."""
    _import_families()
    if name not in _RECIPES:
        near = difflib.get_close_matches(name.lower(), _RECIPES, n=1)
        hint = f"did you mean {near[0]!r}? " if near else ""
        raise UsageError(f"there is no recipe named {name!r}; {hint}`inkdigit list` shows them all")
    return _RECIPES[name]


@cache
def _import_families() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name not in _SHARED:
            import_module(f"{__package__}.{module.name}")
