"""Camera paths: the motion that was meant, and the shake on top of it.

A pose is (x, y, roll, log zoom), with shifts in half diagonals of the frame and roll in radians.
"""

from typing import Literal

import numpy as np
from scipy.ndimage import gaussian_filter1d

from steadyreel.core.mesh import Floats
from steadyreel.core.synthetic.chance import log_uniform

Carrier = Literal["tripod", "hand", "walking", "vehicle"]

_BANDS_HZ = {"hand": (0.4, 9.0), "walking": (0.5, 8.0), "vehicle": (1.0, 14.0)}
_WAVES = 24


def intended_path(rng: np.random.Generator, frames: int, fps: float) -> Floats:
    """Poses (frames, 4) of holds, pans and zooms that ease into one another."""
    velocity = np.zeros((frames, 4))
    start = 0
    while start < frames:
        moving = rng.random(4) < [0.55, 0.3, 0.1, 0.3]
        velocity[start:] = moving * rng.normal(size=4) * [0.5, 0.15, 0.04, 0.12] * log_uniform(rng, 0.1, 1.5)
        start += max(1, round(rng.uniform(0.7, 5) * fps))
    return np.cumsum(gaussian_filter1d(velocity, rng.uniform(0.15, 0.6) * fps, axis=0), axis=0) / fps


def shake(rng: np.random.Generator, frames: int, fps: float, carrier: Carrier, size: float) -> Floats:
    """Offsets (frames, 4) from the intended poses, with shifts of about `size` half diagonals."""
    if carrier == "tripod":
        return np.zeros((frames, 4))
    times_s = np.arange(frames)[:, None, None] / fps
    lowest, highest = np.log(_BANDS_HZ[carrier])
    hertz = np.exp(rng.uniform(lowest, highest, (_WAVES, 4)))
    strength = hertz ** -rng.uniform(0.4, 1.5)
    if carrier == "walking":  # the body bobs at each step and sways at every second one
        hertz[:3] = rng.uniform(1.5, 3) * np.outer([1, 2, 3], [0.5, 1, 0.5, 1])
        strength[:3] = np.linalg.norm(strength, axis=0) * np.array([[1.0], [0.4], [0.15]])
    waves = (strength * np.sin(2 * np.pi * (hertz * times_s + rng.random(hertz.shape)))).sum(axis=1)
    swell = np.exp(rng.uniform(0, 0.7) * np.sin(2 * np.pi * (rng.uniform(0.1, 0.6) * times_s[:, 0] + rng.random())))
    axes = np.array([1, log_uniform(rng, 0.5, 1.5), log_uniform(rng, 0.15, 1.0), log_uniform(rng, 0.01, 0.2)])
    return size * axes * swell * waves * np.sqrt(2) / np.linalg.norm(strength, axis=0)


def random_carrier(rng: np.random.Generator) -> Carrier:
    carriers: tuple[Carrier, ...] = ("hand", "walking", "vehicle")
    return carriers[rng.integers(len(carriers))]
