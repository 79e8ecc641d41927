from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from steadyreel.core.crop import CORNERS, corners_of, crop_of
from steadyreel.core.mesh import LATTICE, mode_fitter, motion_modes, sample, unwarp
from steadyreel.core.motion import Motion
from steadyreel.core.path.plan import PathPlanner
from steadyreel.core.path.residual_shake import expected_shake
from steadyreel.core.path.settings import LONGEST_WINDOW_FRAMES, MODES_OF_WARP, PathSettings
from steadyreel.core.path.ticks import ticks_between
from steadyreel.core.synthetic.camera import Lens
from tests.cameras import ASPECT, assert_framed, filmed_motion, motion_from, share_left


def plan(motion, times_s, window_frames=LONGEST_WINDOW_FRAMES, **settings):
    planner = PathPlanner(ASPECT, PathSettings(edges="crop", **settings), window_frames)
    return np.concatenate([planner.add(motion, times_s), planner.finish()])


def screen_steps(motion, warps):
    return unwarp(warps[1:], warps[:-1] + sample(motion.flow[1:], warps[:-1])) - LATTICE


@pytest.mark.parametrize("pan", [0, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_shake_goes_and_a_pan_stays(seed, pan):
    motion, times_s = filmed_motion(seed=seed, pan=pan)
    warps = plan(motion, times_s)
    assert share_left(motion, times_s, warps) < 0.02
    assert screen_steps(motion, warps)[..., 0].mean() == pytest.approx(motion.flow[..., 0].mean(), rel=0.2, abs=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_the_crop_limit_holds_whatever_the_motion(seed):
    rng = np.random.default_rng(seed)
    min_crop, frames = rng.choice([0.5, 0.85, 0.97, 0.9995, 1.0]), rng.choice([1, 2, 3, 4, 40])
    motion, _ = filmed_motion(frames, seed, size=rng.uniform(0, 0.2), pan=rng.normal(), lens=Lens.random(rng, ASPECT))
    motion = Motion(motion.flow + rng.normal(0, 0.01, motion.flow.shape), rng.random(frames), rng.random(frames) < 0.1)
    times_s = np.cumsum(rng.choice([1e-4, 1 / 240, 1 / 30, 1 / 30, 5], frames))
    assert_framed(plan(motion, times_s, min_crop=min_crop, lock=seed % 3 == 0), min_crop)


@pytest.mark.parametrize("seed", range(6))
def test_a_filled_view_keeps_to_its_margins_and_to_the_crop_limit(seed):
    rng, min_crop = np.random.default_rng(seed), [0.85, 0.95, 0.999][seed % 3]
    motion, times_s = filmed_motion(40, seed, size=rng.uniform(0.02, 0.1), lens=Lens.random(rng, ASPECT))
    margins = np.concatenate([np.zeros((40, 1, 4, 2)), rng.uniform(-0.05, 0.3, (40, 3, 4, 2))], axis=1)
    planner = PathPlanner(ASPECT, PathSettings(min_crop=min_crop), 120)
    warps = np.concatenate([planner.add(motion, times_s, margins), planner.finish()])
    beyond = corners_of(warps) * CORNERS - 1
    assert beyond.max() > 0 and (beyond[:, None] <= margins + 1e-3).all(axis=3).any(axis=1).all()
    assert crop_of(warps.clip(-1, 1)).min() > min_crop - 1e-3


def test_no_more_zoom_than_the_clip_needs():
    crops = [crop_of(plan(*filmed_motion(size=size))).mean() for size in (0, 0.003, 0.015)]
    assert crops[0] > 0.999 > crops[1] > 0.97 > crops[2]


def test_one_violent_second_does_not_crop_the_whole_clip():
    motion, times_s = filmed_motion(1000, size=0.001)
    motion.flow[:30] = filmed_motion(30, size=0.05)[0].flow
    crops = crop_of(plan(motion, times_s))
    assert crops[:30].max() < 0.93 < 0.97 < crops[-200:].min()
    assert np.abs(np.diff(crops[30:])).max() < 0.002


@pytest.mark.parametrize(("frames", "window_frames"), [(2500, LONGEST_WINDOW_FRAMES), (600, 90)])
def test_a_long_video_has_no_seams(frames, window_frames):
    motion, times_s = filmed_motion(frames, size=0.01, pan=0.1)
    warps = plan(motion, times_s, window_frames)
    assert expected_shake(motion, times_s, ASPECT, warps).max() < 0.1
    assert_framed(warps, 0.85)


@pytest.mark.parametrize("seed", range(6))
def test_warps_are_settled_within_a_window_however_the_motion_arrives(seed):
    rng, (motion, times_s) = np.random.default_rng(seed), filmed_motion(70, seed)
    motion.cut[:] = rng.random(70) < [0, 0.05, 0.3][seed % 3]
    planner, warps = PathPlanner(ASPECT, PathSettings(edges="crop"), window_frames=12), []
    for start, end in pairwise([0, *np.sort(rng.choice(np.arange(1, 70), 15, replace=False)), 70]):
        warps.extend(planner.add(motion[start:end], times_s[start:end]))
        assert end - 12 <= len(warps) <= end
    assert np.array_equal([*warps, *planner.finish()], plan(motion, times_s, 12))


@pytest.mark.parametrize("first", range(8, 22))
def test_a_flash_at_a_windows_edge_is_no_cut(first):
    motion, times_s = filmed_motion(30)
    unsure = replace(motion, confidence=np.where(np.isin(np.arange(30), (first, first + 1)), 0, motion.confidence))
    flashed = replace(unsure, cut=motion.cut | (unsure.confidence == 0))
    assert np.array_equal(plan(flashed, times_s, 12), plan(unsure, times_s, 12))


@pytest.mark.parametrize("edges", ["crop", "fill"])
def test_the_horizon_follows_a_slow_tilt_and_not_a_walkers_sway(edges):
    times_s = np.arange(400) / 30
    tilt, sway = np.radians(4) * np.sin(times_s / 2.5), np.radians(1.5) * np.sin(times_s * 4)
    motion = motion_from(np.diff(tilt + sway, prepend=0)[:, None, None, None] * motion_modes(ASPECT)[2])
    planner = PathPlanner(ASPECT, PathSettings(edges=edges), 120)
    warps = np.concatenate(
        [planner.add(motion, times_s, np.full((400, 1, 4, 2), 0.1 * (edges == "fill"))), planner.finish()]
    )
    shown = tilt + sway - (warps - LATTICE).reshape(400, -1) @ mode_fitter(ASPECT, 4)[2]
    assert np.degrees(np.abs(shown - tilt)[20:-20].max()) < 1
    assert np.abs(np.diff(shown, 2)).mean() < 0.1 * np.abs(np.diff(sway, 2)).mean()


def test_a_cut_starts_a_new_path():
    (first, times_s), (second, _) = filmed_motion(40, pan=1), filmed_motion(40, seed=1, pan=-1)
    both = plan(Motion.joined([first, second]), np.arange(80) / 30)
    assert both == pytest.approx(np.concatenate([plan(first, times_s), plan(second, times_s)]), abs=1e-5)


def test_a_doubtful_measurement_causes_no_jerk():
    motion, times_s = filmed_motion(size=0, pan=0.3)
    motion.flow[40] += 0.2
    motion.confidence[40] = 0
    assert np.abs(np.diff(plan(motion, times_s), axis=0)).max() < 0.002


def test_a_repeated_frame_is_not_a_stopped_camera():
    flow = np.zeros((60, 9, 9, 2))
    flow[..., 0] = np.tile([0.01, 0.01, 0.01, 0, 0.02], 12)[:, None, None]
    motion = motion_from(flow)
    assert screen_steps(motion, plan(motion, np.arange(60) / 30))[..., 0] == pytest.approx(0.01, abs=0.001)


def test_smoothing_works_in_seconds():
    times_s = np.cumsum(np.random.default_rng(0).choice([1 / 60, 1 / 30, 1 / 15], 60))
    steady_pan = motion_from(np.diff(times_s, prepend=0)[:, None, None, None] * np.ones_like(LATTICE) * [0.3, 0])
    assert np.abs(plan(steady_pan, times_s) - LATTICE).max() < 0.002


def test_rounded_timestamps_count_as_even():
    assert ticks_between(np.round(np.arange(60) / 30, 3))[1:].std() < 0.003


def test_less_smoothness_follows_the_camera_and_crops_less():
    motion, times_s = filmed_motion(150)
    loose, usual = plan(motion, times_s, smoothness=0.1), plan(motion, times_s)
    assert crop_of(loose).mean() > crop_of(usual).mean()
    assert share_left(motion, times_s, loose) > share_left(motion, times_s, usual)


def test_lock_holds_a_slow_drift_still():
    motion, times_s = filmed_motion(150, size=0.005, pan=0.03)
    assert np.abs(screen_steps(motion, plan(motion, times_s, lock=True)).sum(axis=0)).max() < 0.003


def test_bends_take_out_a_rolling_shutters_wobble():
    motion, times_s = filmed_motion(lens=Lens(ASPECT, 0.5, 0.4 * LATTICE[..., 1], np.zeros((9, 9))))
    left = {
        warp: np.abs(np.diff(screen_steps(motion, plan(motion, times_s, warp=warp)), axis=0)).mean()
        for warp in ("mesh", "similarity")
    }
    assert left["mesh"] < 0.2 * left["similarity"]


@pytest.mark.parametrize("warp", ["similarity", "affine", "perspective"])
def test_a_warp_model_is_kept_to(warp):
    motion, times_s = filmed_motion(lens=Lens.random(np.random.default_rng(1), ASPECT))
    warps, count = plan(motion, times_s, warp=warp), MODES_OF_WARP[warp]
    amounts = warps.reshape(len(warps), -1) @ mode_fitter(ASPECT, count).T
    assert np.tensordot(amounts, motion_modes(ASPECT)[:count], 1) == pytest.approx(warps, abs=1e-5)
