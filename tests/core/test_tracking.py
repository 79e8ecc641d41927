import cv2
import numpy as np
import pytest

from steadyreel.core.mesh import LATTICE, warps_of
from steadyreel.core.motion import Motion
from steadyreel.core.tracking.motion_fit import motion_of
from steadyreel.core.tracking.tracker import Tracker
from tests.scores.films import ASPECT, SIZE, film, hand_shake

HALF = np.array(SIZE) / 2
STILL = film([0])[0]


def motion_in(frames):
    tracker = Tracker(ASPECT)
    return motion_of([tracker.step(frame) for frame in frames], ASPECT)


@pytest.mark.parametrize("seed", range(8))
def test_a_homography_is_recovered_to_a_fraction_of_a_pixel(seed):
    spread = [[0.005, 0.005, 0.03], [0.01, 0.005, 0.03], [0.003, 0.003, 0]]
    transform = np.eye(3) + np.random.default_rng(seed).normal(0, spread)
    to_pixels = np.array([[HALF[0], 0, HALF[0] - 0.5], [0, HALF[1], HALF[1] - 0.5], [0, 0, 1]])
    in_pixels = to_pixels @ transform @ np.linalg.inv(to_pixels)
    motion = motion_in([STILL, cv2.warpPerspective(STILL, in_pixels, SIZE, borderMode=cv2.BORDER_REFLECT)])
    assert np.abs((LATTICE + motion.flow[1] - warps_of(transform)) * HALF).mean() < 0.06
    assert motion.confidence.tolist() == [0, 1]


def test_the_mesh_follows_a_bend_that_no_homography_makes():
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in SIZE))
    bent = cv2.remap(STILL, x - 1.5 * np.cos(np.pi * (y / 135 - 1)), y, cv2.INTER_CUBIC)
    across = motion_in([STILL, bent]).flow[1, :, 4, 0] * HALF[0]
    assert across[4] - (across[1] + across[7]) / 2 > 0.8  # of 2.6: the mesh is stiff


def test_a_jolt_is_followed_and_is_no_cut():
    motion = motion_in(film([0, 150 + 40j]))
    assert motion.flow[1, 4, 4] * HALF == pytest.approx(np.array([150, 40]) * np.hypot(*SIZE) / 1000, abs=0.3)
    assert not motion.cut[1]


def test_a_new_shot_is_a_cut_but_a_flash_and_darkness_are_not():
    other = film([0], seed=1)[0]
    motion = motion_in([STILL, STILL // 4, STILL, 0 * STILL, STILL, STILL, other, other])
    assert np.flatnonzero(motion.cut).tolist() == [0, 6]
    assert motion.confidence.tolist() == [0, 1, 1, 0, 0, 1, 0, 1]
    assert np.abs(motion.flow * HALF).max() < 0.1


def test_motion_is_the_same_frame_by_frame_as_all_at_once():
    frames, tracker = film(hand_shake(np.arange(20) / 30)), Tracker(ASPECT)
    parts = [motion_of([tracker.step(frame)], ASPECT) for frame in frames]
    np.testing.assert_allclose(Motion.joined(parts).flow, motion_in(frames).flow, atol=1e-6)
