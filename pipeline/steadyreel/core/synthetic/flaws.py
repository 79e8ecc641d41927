"""What spoils real footage: blur, ghosts, dim and flickering light, noise, overlays and bars."""

import string
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from steadyreel.core.mesh import Floats, Pixels
from steadyreel.core.synthetic.chance import log_uniform, sometimes
from steadyreel.core.synthetic.scenery import clouds

_LONGEST_SMEAR_PX = 30
_RIPPLE_CELL_PX = 20


@dataclass(frozen=True)
class Flaws:
    defocus_px: float = 0.0
    hunting_px: float = 0.0  # how much the defocus changes from frame to frame
    ripple_px: float = 0.0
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
            hunting_px=sometimes(rng, 0.3, 0.5, 1.6),
            ripple_px=log_uniform(rng, 0.04, 0.7) if rng.random() < 0.5 else 0.0,
            exposure=sometimes(rng, 0.5, 0.2, 1.0),
            ghost=sometimes(rng, 0.12, 0.25, 0.43),
            ghost_lag=int(rng.integers(1, 4)),
            gain=log_uniform(rng, 0.08, 0.6) if rng.random() < 0.2 else rng.uniform(0.7, 1.2),
            flicker=sometimes(rng, 0.15, 0.05, 0.55),
            noise=sometimes(rng, 0.15, 5, 28) + rng.uniform(0, 2.5),
            overlay=_overlay(rng, width, height),
        )

    def smeared(self, picture: Pixels, steps_px: Floats) -> Pixels:
        """Motion blur along the curve that the steps (2, 2) into and out of the frame make."""
        moments = np.linspace(-0.5, 0.5, 48)[:, None] * self.exposure
        trail = moments * steps_px.mean(axis=0) + moments**2 * (steps_px[-1] - steps_px[0])
        trail = trail * min(1, _LONGEST_SMEAR_PX / (np.ptp(trail, axis=0).max() + 1e-9))
        trail -= trail.mean(axis=0)
        if np.abs(trail).max() < 0.4:
            return picture
        radius = int(np.abs(trail).max()) + 1
        across, down = np.maximum(0, 1 - np.abs(np.arange(-radius, radius + 1) - trail.T[..., None]))
        return np.asarray(cv2.filter2D(picture, -1, down.T @ across / len(trail)), np.uint8)

    def rippled(self, picture: Pixels, rng: np.random.Generator) -> Pixels:
        """Real scenery never moves quite as one sheet: it has relief, leaves and water."""
        if not self.ripple_px:
            return picture
        height, width = picture.shape[:2]
        xs, ys = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
        xs, ys = (each + self.ripple_px * clouds(rng, width, height, _RIPPLE_CELL_PX) for each in (xs, ys))
        return np.asarray(cv2.remap(picture, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT), np.uint8)

    def recorded(self, picture: np.ndarray, rng: np.random.Generator) -> Pixels:
        """The picture as the lens, the light, the sensor and an editor left it."""
        if defocus_px := self.defocus_px + self.hunting_px * rng.random():
            picture = cv2.GaussianBlur(picture, (0, 0), defocus_px)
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
