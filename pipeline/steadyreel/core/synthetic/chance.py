"""Random draws that the scenes share."""

import numpy as np


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sometimes(rng: np.random.Generator, probability: float, low: float, high: float) -> float:
    """A strength between `low` and `high` with the given probability, else zero."""
    return float(rng.uniform(low, high)) if rng.random() < probability else 0.0
