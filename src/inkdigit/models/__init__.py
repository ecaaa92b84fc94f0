"""One module a family of models. Each registers its recipes by name, and the registry finds the module itself."""

from inkdigit.models.recipe import Recipe
from inkdigit.models.registry import get_recipe, list_recipes, register

__all__ = ["Recipe", "get_recipe", "list_recipes", "register"]
