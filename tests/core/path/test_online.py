import numpy as np
import pytest

from steadyreel.core.crop import Framing, crop_of
from steadyreel.core.path.online import OnlinePath, locked_pilot
from tests.cameras import ASPECT, assert_framed, filmed_motion, share_left


@pytest.mark.parametrize("fps", [24, 30, 60])
@pytest.mark.parametrize("pan", [0, 0.3])
def test_most_shake_goes_at_a_fixed_zoom(pan, fps):
    motion, times_s = filmed_motion(4 * fps, pan=pan, fps=fps)
    warps = OnlinePath(Framing(ASPECT)).steer(motion, times_s)
    assert share_left(motion, times_s, warps) < 0.25
    assert crop_of(warps) == pytest.approx(0.865, abs=0.02)


@pytest.mark.parametrize("min_crop", [0.6, 0.85, 0.99, 1.0])
@pytest.mark.parametrize("seed", range(3))
def test_the_crop_limit_holds_under_violent_motion(seed, min_crop):
    assert_framed(OnlinePath(Framing(ASPECT, min_crop)).steer(*filmed_motion(40, seed, 0.15, pan=2)), min_crop)


def test_batches_do_not_matter():
    motion, times_s = filmed_motion(20)
    path = OnlinePath(Framing(ASPECT))
    singly = np.concatenate([path.steer(motion[i : i + 1], times_s[i : i + 1]) for i in range(20)])
    assert np.array_equal(singly, OnlinePath(Framing(ASPECT)).steer(motion, times_s))


def test_a_locked_view_holds_still():
    motion, times_s = filmed_motion(size=0.008)
    assert share_left(motion, times_s, OnlinePath(Framing(ASPECT), locked_pilot).steer(motion, times_s)) < 0.01
