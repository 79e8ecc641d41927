"""The generator is asked where the tracker is unsure, and only there."""

import subprocess
import sys

import numpy as np
import pytest

from steadyreel.core.mesh import LATTICE
from steadyreel.core.motion import Motion
from steadyreel.core.path.settings import PathSettings
from steadyreel.core.planes import FrameFormat
from steadyreel.stages.stabilize.measure import measure
from steadyreel.stages.stabilize.preview import previews
from steadyreel.stages.stabilize.profile import Weights
from tests.clips import shaky_clip
from tests.scores.films import ASPECT, film, hand_shake, wall

PATH = hand_shake(np.arange(64) / 30)
SPOILED = range(16, 32)


class Frame:
    def __init__(self, luma, time_s):
        self.planes, self.time_s = (luma,), time_s


class Counting:
    """The generator that ships, noting the frames that it is given."""

    recipe, sees_colour = "compact", False

    def __init__(self):
        self.generator, self.numbers = Weights.find(None).load("cpu"), []

    def start_video(self, framing):
        self.estimator = self.generator.start_video(framing)
        return self

    def measure(self, squares, times_s):
        self.numbers += np.round(times_s * 30).astype(int).tolist()
        return self.estimator.measure(squares, times_s)


def measured(frames, generator, batch_frames=8):
    format, timed = FrameFormat(ASPECT, 30), (Frame(each, number / 30) for number, each in enumerate(frames))
    seen = previews(timed, format, (), finds_graphics=False, online=False)
    found = measure(seen, format, PathSettings(edges="crop"), generator, batch_frames)
    return Motion.joined([each.motion for each in found])


def noisy(frames, number):
    noise = np.random.default_rng(number).normal(0, 45, frames[number].shape)
    return (frames[number] * 0.6 + 50 + noise).clip(0, 255).astype(np.uint8)


def half_covered(frames, number):
    covered, left = frames[number].copy(), round(130 + 40 * np.sin(number / 2))
    covered[20:, left : left + 220] = wall(1)[:250, :220]
    return covered


def flickering(frames, number):
    return frames[number] // (2 + number % 2)


def spoiled(spoil):
    frames = film(PATH)
    return [spoil(frames, number) if number in SPOILED else frame for number, frame in enumerate(frames)]


@pytest.mark.parametrize("spoil", [noisy, half_covered, flickering])
def test_the_generator_sees_a_spoiled_stretch_and_little_else(spoil):
    generator = Counting()
    motion = measured(spoiled(spoil), generator)
    assert set(SPOILED[-6:]) <= set(generator.numbers) <= set(range(SPOILED[0] - 1, SPOILED[-1] + 30))
    shifts_px = motion.flow[1:, 4, 4] @ [np.hypot(1, 1 / ASPECT) ** -1, 1j * np.hypot(ASPECT, 1) ** -1] * 500
    assert not motion.cut[1:].any() and np.median(np.abs(shifts_px - np.diff(PATH))[SPOILED]) < 0.6


def test_batches_do_not_change_the_motion():
    frames = spoiled(noisy)[8:40]
    flows = [measured(frames, Counting(), batch_frames).flow for batch_frames in (1, 8)]
    assert flows[0].shape[1:] == LATTICE.shape
    np.testing.assert_allclose(*flows, atol=1e-4)


def test_a_clean_video_is_stabilized_without_importing_torch(tmp_path):
    script = (
        "import sys, steadyreel; summary = steadyreel.stabilize(*sys.argv[1:], in_process=True, quiet=True); "
        "assert summary.counts['stabilized'] == 1 and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, shaky_clip(tmp_path / "a.mp4"), tmp_path / "out"], check=True)
