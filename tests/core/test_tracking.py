import cv2
import numpy as np
import pytest

from steadyreel.core.mesh import LATTICE, warps_of
from steadyreel.core.motion import Motion
from steadyreel.core.tracking.motion_fit import MotionFitter, motion_of
from steadyreel.core.tracking.tracker import Tracker, Tracks
from tests.scores.films import ASPECT, SIZE, film, hand_shake

HALF = np.array(SIZE) / 2
STILL = film([0])[0]


def motion_in(frames):
    tracker = Tracker(ASPECT)
    return MotionFitter(ASPECT).fit([tracker.step(frame) for frame in frames]).motion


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
    fitter = MotionFitter(ASPECT)
    parts = [fitter.fit([tracker.step(frame)]).motion for frame in frames]
    np.testing.assert_allclose(Motion.joined(parts).flow, motion_in(frames).flow, atol=1e-6)


def with_parallax(seed):
    """A camera that travels without shake, past points at many depths that come and go."""
    rng = np.random.default_rng(seed)
    points, depths = rng.uniform(-0.9, 0.9, (150, 2)), rng.uniform(0, 1, (150, 1))
    for _ in range(40):
        is_new = rng.random(150) < 0.1
        points[is_new], depths[is_new] = rng.uniform(-0.9, 0.9, (is_new.sum(), 2)), rng.uniform(0, 1, (is_new.sum(), 1))
        start, points = points, points + depths * [0.006, 0] + rng.normal(0, 1e-4, (150, 2))
        yield Tracks(start.copy(), points.copy(), cut=False)


@pytest.mark.parametrize("seed", range(3))
def test_points_that_come_and_go_under_parallax_make_little_shake(seed):
    steps = list(with_parallax(seed))
    alone, joined = motion_of(steps, ASPECT), MotionFitter(ASPECT).fit(steps).motion
    shakes = [np.abs(np.diff(each.flow.mean(axis=(1, 2)), axis=0)).mean() for each in (alone, joined)]
    assert shakes[1] < 0.6 * shakes[0]


def test_a_wild_step_does_not_spoil_the_next():
    tracker = Tracker(ASPECT)
    steps = [tracker.step(frame) for frame in film(hand_shake(np.arange(6) / 30))]
    scattered = steps[2].start + np.random.default_rng(0).normal(0, 0.1, steps[2].start.shape)
    wild = Tracks(scattered, steps[2].end, cut=False)
    clean, spoiled = (MotionFitter(ASPECT).fit([*steps[:2], each, *steps[3:]]).motion for each in (steps[2], wild))
    assert np.abs((clean.flow - spoiled.flow)[3:] * HALF).mean() < 0.1


@pytest.mark.parametrize("jolt_px", [1, 2, 3, 6, 20, 60])
def test_a_jolt_after_a_calm_is_measured_in_full(jolt_px):
    steps_px = motion_in(film([0, 1, 2, 3, 4 + jolt_px * 1j])).flow[1:, 4, 4] * HALF * 1000 / np.hypot(*SIZE)
    assert steps_px == pytest.approx(np.array([[1, 0], [1, 0], [1, 0], [1, jolt_px]]), abs=0.15)
