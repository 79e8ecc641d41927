"""Made-up motion and footage with a known truth."""

import cv2
import numpy as np

from steadyreel.core.crop import crop_of
from steadyreel.core.mesh import LATTICE, unwarp
from steadyreel.core.motion import Motion
from steadyreel.core.path.residual_shake import expected_shake
from steadyreel.core.synthetic.camera import Lens, shake
from steadyreel.core.synthetic.take import Take

ASPECT = 16 / 9


def filmed_motion(frames=90, seed=0, size=0.015, pan=0.0, fps=30, lens=None):
    """The exact motion of a hand-held camera that pans by `pan` half diagonals a second, and the frames' times."""
    rng, times_s = np.random.default_rng(seed), np.arange(frames) / fps
    lens = lens or Lens(ASPECT, 0, np.zeros((9, 9)), np.zeros((9, 9)))
    jolts = shake(rng, frames, fps, "hand", 1.0) * size
    views = lens.views(np.outer(times_s, [pan, 0, 0, 0]), jolts, jolts / 4)
    flow = unwarp(views, np.concatenate([views[:1], views[:-1]]), rounds=20) - LATTICE
    return motion_from(flow), times_s


def motion_from(flow):
    return Motion(flow, np.ones(len(flow)), np.arange(len(flow)) == 0)


def share_left(motion, times_s, warps, aspect=ASPECT):
    """The share of the shake that warps leave."""
    return expected_shake(motion, times_s, aspect, warps).mean() / expected_shake(motion, times_s, aspect).mean()


def assert_framed(warps, min_crop):
    assert np.abs(warps).max() <= 1 + 1e-5
    assert crop_of(warps).min() >= min_crop - 1e-5


def plain_take(frames=24, seed=0, size=(320, 180), shake_size=0.02, carrier="hand"):
    return Take.random(np.random.default_rng(seed), size, frames, carrier=carrier, shake_size=shake_size, plain=True)


def grey(pictures):
    return [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures]
