import subprocess
import sys

import numpy as np
import pytest

import steadyreel
from steadyreel.scores.meter import Meter
from steadyreel.scores.settings import ScoreSettings
from tests.cameras import ASPECT, assert_framed, grey, plain_take


def shake_of(pictures):
    meter = Meter(ScoreSettings(), ASPECT)
    for number, picture in enumerate(grey(pictures)):
        meter.add(picture, number / 30)
    return meter.result().shake


@pytest.mark.parametrize("method", ["generator", "tracker"])
def test_frames_come_back_steadier_and_a_reset_forgets_them(method):
    pictures, stabilizer = (
        list(plain_take(30, carrier="vehicle").unstable_frames()),
        steadyreel.Stabilizer(method=method, edges="crop"),
    )
    steadied = [stabilizer(picture) for picture in pictures]
    assert shake_of(steadied) < 0.35 * shake_of(pictures)
    assert_framed(stabilizer.last_warp[None], 0.85)
    stabilizer.reset()
    assert np.array_equal([stabilizer(picture) for picture in pictures[:5]], steadied[:5])


def test_grey_frames_and_views_are_taken():
    frame = np.random.default_rng(0).integers(0, 256, (91, 161, 3), np.uint8)
    for picture in (frame[..., 0], frame[..., ::-1], frame[:1, :1]):
        assert steadyreel.Stabilizer()(picture).shape == picture.shape


def test_a_wrong_frame_is_named():
    stabilizer = steadyreel.Stabilizer(method="tracker")
    with pytest.raises(steadyreel.UsageError, match="float64"):
        stabilizer(np.zeros((90, 160, 3)))
    stabilizer(np.zeros((90, 160), np.uint8))
    with pytest.raises(steadyreel.UsageError, match="reset"):
        stabilizer(np.zeros((45, 80), np.uint8))


def test_it_needs_neither_ray_nor_pyav():
    script = """
import sys
sys.modules.update(dict.fromkeys(["ray", "av", "fsspec", "s3fs", "clarabel"]))
import numpy, steadyreel, steadyreel.model.compact.recipe
steadyreel.Stabilizer()(numpy.zeros((90, 160, 3), "uint8"))
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
