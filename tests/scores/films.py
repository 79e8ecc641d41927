"""Camera paths, in complex pixels on a 1000-pixel diagonal, and the exact tracks or the pictures that they give."""

from functools import cache

import cv2
import numpy as np

from steadyreel.core.mesh import LATTICE
from steadyreel.core.tracking.consensus import to_units
from steadyreel.core.tracking.tracker import Tracks
from steadyreel.scores.meter import Meter
from steadyreel.scores.settings import ScoreSettings
from steadyreel.scores.steadiness import ShakeAccumulator

ASPECT = 16 / 9
SIZE = (480, 270)


def hand_shake(times_s, size=10.0, seed=0):
    random = np.random.default_rng(seed)
    hertz, phases = random.uniform(1, 7, (2, 8, 1)), random.uniform(0, 2 * np.pi, (2, 8, 1))
    x, y = size * (np.sin(2 * np.pi * hertz * times_s + phases) / hertz).sum(axis=1)
    return x + 1j * y


def true_shake(path):
    """Of a path at 30 fps."""
    return np.abs(np.diff(path, 2)).mean()


def score_tracks(path, times_s=None, cuts=(), turns=0.0, settings=None):
    """The scores of a grid of points that follows the path, and turns (in radians), exactly."""
    times_s = np.arange(len(path)) / 30 if times_s is None else times_s
    grid = (0.9 * LATTICE.reshape(-1, 2)) @ [435, 245j]
    points = to_units(np.asarray(path)[:, None] + grid * np.exp(1j * np.reshape(turns, (-1, 1))), ASPECT)
    tally = ShakeAccumulator(ASPECT, settings or ScoreSettings())
    for frame, time_s in enumerate(times_s):
        tally.add(Tracks(points[frame - 1], points[frame], cut=frame == 0 or frame in cuts), time_s)
    return tally.result()


@cache
def wall(seed=0):
    """A grey texture of 1600×900, with detail at every scale."""
    random = np.random.default_rng(seed)
    layers = (random.normal(0, 18, (900 // cell, 1600 // cell)) for cell in (5, 10, 25, 50))
    texture = sum(cv2.resize(layer, (1600, 900), interpolation=cv2.INTER_CUBIC) for layer in layers)
    return np.clip(128 + texture, 0, 255).astype(np.uint8)


def film(path, size=SIZE, seed=0):
    """Frames in which the wall follows the path."""
    scale = np.hypot(*size) / 1000
    world = cv2.resize(wall(seed), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    margin = (np.array(world.shape[::-1]) - size) / 2
    shifts = np.stack([np.real(path), np.imag(path)], axis=1) * scale - margin
    return [cv2.warpAffine(world, np.c_[np.eye(2), shift], size) for shift in shifts]


def score_film(frames, fps=30):
    meter = Meter(ScoreSettings(), ASPECT)
    for number, frame in enumerate(frames):
        meter.add(frame, number / fps)
    return meter.result()
