"""What spoils real footage: blur, ghosts, dim and flickering light, noise, overlays and bars."""

import string
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from steadyreel.core.mesh import Floats, Pixels
from steadyreel.core.synthetic.chance import log_uniform, sometimes


@dataclass(frozen=True)
class Flaws:
    defocus_px: float = 0.0
    exposure: float = 0.0  # the share of a frame's time for which the shutter is open
    ghost: float = 0.0  # how strongly an earlier frame shows through
    ghost_lag: int = 1
    gain: float = 1.0
    flicker: float = 0.0
    noise: float = 0.0
    overlay: tuple[Pixels, Floats] | None = None  # colours and opacity, fixed to the screen

    @classmethod
    def random(cls, rng: np.random.Generator, width: int, height: int) -> Self:
        return cls(
            defocus_px=sometimes(rng, 0.15, 0.7, 3.5),
            exposure=sometimes(rng, 0.35, 0.2, 1.0),
            ghost=sometimes(rng, 0.1, 0.2, 0.43),
            ghost_lag=int(rng.integers(1, 4)),
            gain=log_uniform(rng, 0.08, 0.6) if rng.random() < 0.2 else rng.uniform(0.7, 1.2),
            flicker=sometimes(rng, 0.15, 0.05, 0.55),
            noise=sometimes(rng, 0.15, 5, 28) + rng.uniform(0, 2.5),
            overlay=_overlay(rng, width, height),
        )

    def smeared(self, picture: Pixels, velocity_px: Floats) -> Pixels:
        """Motion blur along the picture's movement in one frame."""
        reach = np.clip(velocity_px * self.exposure / 2, -12, 12)
        radius = int(np.abs(reach).max() + 0.5)
        if not radius:
            return picture
        kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
        columns, rows = (np.round(np.linspace(-reach, reach, 32)).astype(int) + radius).T
        np.add.at(kernel, (rows, columns), 1 / 32)
        return np.asarray(cv2.filter2D(picture, -1, kernel), np.uint8)

    def recorded(self, picture: np.ndarray, rng: np.random.Generator) -> Pixels:
        """The picture as the lens, the light, the sensor and an editor left it."""
        if self.defocus_px:
            picture = cv2.GaussianBlur(picture, (0, 0), self.defocus_px)
        gain = self.gain * (1 + self.flicker * rng.uniform(-1, 1))
        grain = cv2.merge([rng.integers(0, 256, picture.shape[:2], np.uint8)] * 3)
        grain_gain = self.noise * min(1, self.gain**0.5) / 74  # a uniform byte's deviation is 74
        picture = cv2.addWeighted(picture, gain, grain, grain_gain, -127.5 * grain_gain)
        if self.overlay:
            colours, opacity = self.overlay
            picture = cv2.blendLinear(colours, picture, opacity, 1 - opacity)
        return np.asarray(picture, np.uint8)


def _overlay(rng: np.random.Generator, width: int, height: int) -> tuple[Pixels, Floats] | None:
    """Captions, logos or a tiled watermark, and black bars."""
    marks = np.zeros((height, width), np.uint8)
    if rng.random() < 0.28:
        text = "".join(rng.choice(list(string.ascii_letters + string.digits), rng.integers(3, 12)))
        scale, thickness = log_uniform(rng, 0.4, 1.4), int(rng.integers(1, 4))
        (text_width, text_height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, thickness)
        across, down = round(text_width * rng.uniform(1.05, 1.8)), round(text_height * rng.uniform(1.6, 4))
        left, top = -int(rng.integers(across)), int(rng.integers(down))
        spots = [(x, y) for x in range(left, width, across) for y in range(top, height + down, down)]
        share = 1.0 if rng.random() < 0.6 else 0.2
        for spot in spots:
            if rng.random() < share:
                cv2.putText(marks, text, spot, cv2.FONT_HERSHEY_SIMPLEX, scale, 255, thickness, cv2.LINE_AA)
    opacity = marks * np.float32(min(1.0, rng.uniform(0.25, 1.2)) / 255)
    colours = np.full((height, width, 3), rng.choice([255, 255, 0]), np.uint8)
    if bar_share := sometimes(rng, 0.15, 0.05, 0.3):
        axis = int(rng.integers(2))
        bar = max(1, round(bar_share * marks.shape[axis]))
        for layer, value in ((opacity, 1), (colours, 0)):
            lines = layer.swapaxes(0, axis)
            lines[:bar] = lines[-bar:] = value
    return (colours, opacity) if opacity.any() else None
