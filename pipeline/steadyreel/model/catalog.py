"""The recipes by name. A recipe's classes are imported only when they are asked for."""

from pkgutil import resolve_name
from typing import Any, Literal, get_args

RecipeName = Literal["compact", "paper"]
RECIPE_NAMES: tuple[RecipeName, ...] = get_args(RecipeName)

_MODULE_OF = {"Settings": "settings", "Training": "settings", "Generator": "generator", "Recipe": "recipe"}


def class_of(recipe: str, part: Literal["Settings", "Training", "Generator", "Recipe"]) -> Any:
    """For example, ("paper", "Training") is PaperTraining in steadyreel.model.paper.settings."""
    return resolve_name(f"steadyreel.model.{recipe}.{_MODULE_OF[part]}:{recipe.capitalize()}{part}")
