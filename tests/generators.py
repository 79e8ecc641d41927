"""Generators whose transforms are not all the identity."""

import torch

from steadyreel.model.catalog import RECIPE_NAMES, shipped_weights
from steadyreel.model.paper.generator import PaperGenerator
from steadyreel.model.paper.settings import PaperSettings
from steadyreel.model.weights import load_generator


def generator_of(kind, width=8):
    """A recipe's shipped weights, or the paper's network with that kind of localiser and random weights."""
    if kind in RECIPE_NAMES:
        return load_generator(shipped_weights(kind))
    torch.manual_seed(0)
    generator = PaperGenerator(PaperSettings(width=width, localiser=kind)).eval().requires_grad_(False)
    for parameter in generator.localisers.parameters():  # as built, every transform is the identity
        parameter += 1e-4 * torch.randn_like(parameter)
    return generator
