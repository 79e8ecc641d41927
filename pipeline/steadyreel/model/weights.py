"""The weights file: a generator's tensors, with the recipe and the settings that rebuild it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from steadyreel.errors import UsageError
from steadyreel.model.catalog import RECIPE_NAMES, class_of, new_generator
from steadyreel.model.contract import Generator
from steadyreel.model.tensor_file import TensorFormat

_FORMAT = TensorFormat("weights", version=1)


def save_generator(generator: Generator, path: str | Path) -> None:
    facts = {"recipe": generator.recipe, "settings": asdict(generator.settings)}
    _FORMAT.write(Path(path), generator.state_dict(), facts)


def load_generator(path: str | Path, device: str | torch.device = "cpu") -> Generator:
    """The generator in a local file, ready for inference."""
    tensors, facts = _FORMAT.read(Path(path))
    recipe = facts.get("recipe")
    if recipe not in RECIPE_NAMES:
        raise UsageError(f"{path} is for the recipe {recipe!r}; this release knows {' and '.join(RECIPE_NAMES)}")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise UsageError(f"{path} holds weights that are not finite numbers: its training diverged")
    try:
        settings = class_of(recipe, "Settings")(**{name: _frozen(value) for name, value in facts["settings"].items()})
        generator = new_generator(recipe, settings)
        generator.load_state_dict(tensors)
    except (KeyError, TypeError, AttributeError, RuntimeError, UsageError) as error:
        raise UsageError(f"{path} does not fit this release's {recipe} generator: {error}") from error
    return generator.to(device).eval().requires_grad_(False)


def _frozen(value: Any) -> Any:
    """JSON has no tuples."""
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
