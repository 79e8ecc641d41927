"""Procedural pictures: overlapping shapes of every size, which have the statistics of photographs."""

import cv2
import numpy as np

from steadyreel.core.mesh import Floats, Pixels
from steadyreel.core.synthetic.chance import log_uniform


def scenery(rng: np.random.Generator, width: int, height: int) -> Pixels:
    """An RGB picture with edges, grain and, often, an empty area such as a sky or a wall."""
    canvas = np.full((height, width, 3), rng.integers(40, 220, 3), np.uint8)
    count = round(log_uniform(rng, 20, 1500))
    radii = np.sort(0.4 * max(width, height) * rng.uniform(1 / count, 1, count) ** -0.6 / count**0.6)[::-1]
    colours = np.clip(rng.normal(125, rng.uniform(15, 70), (count, 1)) + rng.normal(0, 20, (count, 3)), 0, 255)
    upright = rng.random() < 0.4  # buildings and furniture: long parallel edges, which pin down only one direction
    for radius, colour in zip(radii, colours, strict=True):
        sides = radius * np.exp(rng.normal(0, 0.7, 2))
        box = tuple(rng.random(2) * (width, height)), tuple(sides), 0.0 if upright else rng.uniform(0, 180)
        if upright or rng.random() < 0.5:
            cv2.fillConvexPoly(canvas, cv2.boxPoints(box).astype(np.int32), colour.tolist(), cv2.LINE_AA)
        else:
            cv2.ellipse(canvas, box, colour.tolist(), -1, cv2.LINE_AA)
    roughness = rng.uniform(-0.2, 0.6)
    grain = sum(clouds(rng, width, height, cell) * (cell / 16) ** roughness for cell in (2, 5, 13, 34, 89))
    picture = canvas + np.asarray(grain)[..., None] * np.float32(log_uniform(rng, 1, 18))
    if rng.random() < 0.4:
        slope = np.linspace(1.5, -1.5, height, dtype=np.float32)[:, None] * rng.integers(2)
        empty = np.clip((clouds(rng, width, height, width // 2) + slope - rng.uniform(0, 1)) * 20, 0, 1)[..., None]
        picture += empty * (rng.uniform(10, 250) + 4 * clouds(rng, width, height, 120)[..., None] - picture)
    return cv2.GaussianBlur(np.clip(picture, 0, 255).astype(np.uint8), (0, 0), log_uniform(rng, 0.5, 1.6))


def clouds(rng: np.random.Generator, width: int, height: int, cell_px: int) -> Floats:
    """Smooth noise (height, width) of about unit size."""
    coarse = rng.standard_normal((height // cell_px + 2, width // cell_px + 2), np.float32)
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), np.float32)
