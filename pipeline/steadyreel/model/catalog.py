"""The recipes and the weights that ship, by name. A recipe's classes are imported only when they are asked for."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, get_args

RecipeName = Literal["compact", "paper"]
RECIPE_NAMES: tuple[RecipeName, ...] = get_args(RecipeName)

_MODULE_OF = {"Settings": "settings", "Training": "settings", "Generator": "generator", "Recipe": "recipe"}


def class_of(recipe: str, part: Literal["Settings", "Training", "Generator", "Recipe"]) -> Any:
    """For example, ("paper", "Training") is PaperTraining in steadyreel.model.paper.settings."""
    return resolve_name(f"steadyreel.model.{recipe}.{_MODULE_OF[part]}:{recipe.capitalize()}{part}")


def new_generator(recipe: str, settings: Any) -> Any:
    if recipe == "paper" and settings.localiser == "aligning":
        return resolve_name("steadyreel.model.paper.aligning.generator:AligningGenerator")(settings)
    return class_of(recipe, "Generator")(settings)


def new_recipe(recipe: str, settings: Any, training: Any) -> Any:
    if recipe == "paper" and training.supervised:
        return resolve_name("steadyreel.model.paper.aligning.supervision:SupervisedRecipe")(settings, training)
    return class_of(recipe, "Recipe")(settings, training)


def shipped_weights(recipe: str) -> Path:
    return Path(__file__).with_name(recipe) / "generator.safetensors"


def names_shipped_weights(word: str) -> bool:
    """Whether a user means the weights that ship for a recipe. A file of that very name comes first."""
    return word in RECIPE_NAMES and not Path(word).is_file()
