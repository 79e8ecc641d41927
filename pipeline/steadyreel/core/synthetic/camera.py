"""A simulated camera: its intended path, the shake on top of it, and what its lens sees.

A pose is (x, y, roll, log zoom), with shifts in half diagonals of the frame and roll in radians.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from steadyreel.core.mesh import LATTICE, MESH_SIDE, Floats, half_sides
from steadyreel.core.synthetic.chance import log_uniform, sometimes
from steadyreel.core.synthetic.scenery import clouds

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


@dataclass(frozen=True)
class Lens:
    aspect: float
    perspective: float  # 0 for a long lens, near 1 for a wide one
    readout: Floats  # (9, 9): when the rolling shutter reads each vertex, in frames from the frame's own time
    nearness: Floats  # (9, 9): how much more than the rest the scenery at each vertex slides when the camera does

    @classmethod
    def random(cls, rng: np.random.Generator, aspect: float) -> Self:
        along_short_side = LATTICE[..., int(aspect >= 1)]
        ground = np.maximum(LATTICE[..., 1] - rng.uniform(-0.6, 0.3), 0) * rng.uniform(0, 1)
        relief = ground + 0.3 * clouds(rng, MESH_SIDE, MESH_SIDE, 5)
        return cls(
            aspect,
            sometimes(rng, 0.7, 0.1, 0.9),
            along_short_side * sometimes(rng, 0.5, 0.1, 0.45),
            (relief - relief.mean()) * sometimes(rng, 0.5, 0.2, 1.0),
        )

    def views(self, intended: Floats, shake: Floats, sway: Floats) -> Floats:
        """Where in the scenery, in half diagonals, each vertex of each frame looks (frames, 9, 9, 2).

        `intended` and `shake` are poses (frames, 4); `sway` is the camera's travel, which alone causes parallax.
        """
        frame_numbers = np.arange(len(intended))
        read_at = frame_numbers[:, None, None] + self.readout
        jolt = np.stack([np.interp(read_at, frame_numbers, axis) for axis in shake.T], axis=-1)
        pose = intended[:, None, None] + jolt + sway[:, None, None] * self.nearness[..., None]
        points = LATTICE * half_sides(self.aspect)
        depth = 1 - self.perspective * np.clip((points * jolt[..., :2]).sum(axis=-1), -0.3, 0.3)
        seen = (points @ [1, 1j]) / depth * np.exp(pose[..., 3] + 1j * pose[..., 2])
        return np.stack([seen.real, seen.imag], axis=-1) + pose[..., :2]

    def jello(self, rng: np.random.Generator, shake: Floats) -> Floats:
        """Offsets to `views` from vibration that is quicker than a frame, which a rolling shutter turns into waves."""
        size = np.abs(np.diff(shake[:, :2], axis=0)).mean() * sometimes(rng, 0.4, 0.03, 0.3)
        phases = rng.uniform(2, 9) * self.readout[..., None] + rng.uniform(0, 2 * np.pi, (len(shake), 1, 1, 2))
        return size * np.sin(phases) * self.readout.any()
