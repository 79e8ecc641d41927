"""Things in front of the scenery that move in their own way: passers-by, near objects, the holder's face."""

from dataclasses import dataclass

import cv2
import numpy as np

from steadyreel.core.mesh import Floats, Pixels, half_sides, pixel_centres
from steadyreel.core.synthetic.camera import shake
from steadyreel.core.synthetic.chance import log_uniform
from steadyreel.core.synthetic.scenery import clouds, scenery

_SPRITE_PX = 256


@dataclass(frozen=True)
class Subject:
    sprite: Pixels  # RGBA
    half_size: Floats  # (2,), in half diagonals
    poses: Floats  # (frames, 4), as the steady camera sees it
    jolted: float  # the share of the camera's shake that shows on it: 0 when it rides along, over 1 when it is near

    def views(self, index: int, steady_points: Floats, shaken_points: Floats) -> Floats:
        """The warp from a frame to the sprite, given where the frame's vertices lie with and without the shake."""
        x, y, roll, log_zoom = self.poses[index]
        points = steady_points + self.jolted * (shaken_points - steady_points)
        seen = (points @ [1, 1j] - complex(x, y)) * np.exp(-log_zoom - 1j * roll)
        return np.stack([seen.real, seen.imag], axis=-1) / self.half_size


def random_subjects(rng: np.random.Generator, aspect: float, frames: int, fps: float) -> list[Subject]:
    """One to four subjects, which together cover up to about half of the frame."""
    count = int(rng.choice([1, 1, 1, 2, 4]))
    cover = rng.triangular(0.05, 0.45, 0.55) / count
    return [_subject(rng, aspect, cover, frames, fps) for _ in range(count)]


def _subject(rng: np.random.Generator, aspect: float, cover: float, frames: int, fps: float) -> Subject:
    x, y = np.meshgrid(*[np.abs(pixel_centres(_SPRITE_PX))] * 2)
    squareness = rng.choice([2, 3, 12])
    reach = (x**squareness + y**squareness) ** (1 / squareness)
    outline = reach + rng.uniform(0, 0.15) * np.abs(clouds(rng, _SPRITE_PX, _SPRITE_PX, 60))
    alpha = np.clip((0.98 - outline) * 80 * 255, 0, 255).astype(np.uint8)
    if rng.random() < 0.3:  # busier than the scenery, so that contrast is no clue to which is which
        texture = clouds(rng, _SPRITE_PX, _SPRITE_PX, int(rng.integers(3, 16))) * rng.uniform(20, 70) + 128
        colours = cv2.merge([np.clip(texture, 0, 255).astype(np.uint8)] * 3)
    else:
        colours = scenery(rng, _SPRITE_PX, _SPRITE_PX)
    stretch = log_uniform(rng, 0.55, 1.5)
    half_size = np.sqrt(cover) * np.array([stretch, 1 / stretch])
    centre = rng.uniform([-0.5, -0.2], [0.5, 0.6]) * half_sides(aspect)
    roaming = shake(rng, frames, fps * rng.uniform(1, 6), "hand", log_uniform(rng, 0.02, 0.3)) * [1, 0.5, 0.3, 0.5]
    jolted = rng.choice([0.0, rng.uniform(0, 1), 1.0, rng.uniform(1, 1.6)], p=[0.3, 0.15, 0.4, 0.15])
    return Subject(np.dstack([colours, alpha]), half_size * half_sides(aspect), roaming + np.r_[centre, 0, 0], jolted)
