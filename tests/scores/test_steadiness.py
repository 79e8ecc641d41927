import numpy as np
import pytest

from tests.scores.films import hand_shake, score_tracks, true_shake

SECONDS = np.arange(150) / 30


@pytest.mark.parametrize("seed", range(5))
def test_shake_is_the_mean_acceleration_whatever_pan_lies_under_it(seed):
    path = hand_shake(SECONDS, size=1 + 2 * seed, seed=seed)
    scores = score_tracks(path + 30 * seed * SECONDS)
    assert scores.shake == pytest.approx(true_shake(path), rel=1e-3)
    assert scores.wobble < 0.01
    assert scores.confidence == 1


@pytest.mark.parametrize("fps", [10, 24, 60])
def test_shake_has_one_unit_at_every_frame_rate(fps):
    times_s = np.arange(2 * fps) / fps
    assert score_tracks(0.1 * (30 * times_s) ** 2 / 2 + 0j, times_s).shake == pytest.approx(0.1, rel=0.01)


def test_a_rounded_clock_is_not_shake():
    assert score_tracks(300 * SECONDS + 0j, SECONDS.round(3)).shake < 0.01


def test_a_dropped_frame_in_a_pan_is_not_shake():
    times_s = np.delete(SECONDS, [20, 70, 71])
    scores = score_tracks(300 * times_s + 0j, times_s)
    assert scores.shake < 0.01 and scores.ve == 1


def test_a_frame_held_for_an_hour_is_a_pause():
    scores = score_tracks(hand_shake(SECONDS), SECONDS + 3600 * (SECONDS > 2))
    assert scores.shake == pytest.approx(true_shake(hand_shake(SECONDS)), rel=0.05)


def test_the_timeline_says_which_second_shook():
    timeline = score_tracks(np.where((SECONDS > 2.1) & (SECONDS < 2.9), hand_shake(SECONDS), 0), SECONDS + 7).timeline
    assert timeline[:2] + timeline[3:] == [0, 0, 0, 0]
    assert timeline[2] > 1


def test_stability_is_the_lesser_of_its_two_parts():
    slow, quick = np.sin(2 * np.pi * SECONDS / 5), np.sin(2 * np.pi * 6 * SECONDS)
    scores = score_tracks(50 * (1 - np.cos(2 * np.pi * SECONDS / 5)) + 0j, turns=0.002 * (slow + quick))
    assert scores.stability_translation > 0.95
    assert scores.stability == scores.stability_rotation == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(("path", "reason"), [(np.zeros(60), "still"), (np.arange(8.0) ** 2, "too few frames")])
def test_stability_without_a_spectrum_is_null_rather_than_one(path, reason):
    scores = score_tracks(path + 0j)
    assert scores.stability is None
    assert reason in scores.unmeasured["stability"]


def test_mv_mse_is_the_power_of_the_quick_part_of_the_motion():
    pan, jitter = 90 * SECONDS + 0j, (-1) ** np.arange(len(SECONDS))
    assert score_tracks(pan).mv_mse == pytest.approx(0, abs=1e-6)
    assert score_tracks(pan + jitter).mv_mse == pytest.approx(2**2, rel=0.02)


@pytest.mark.parametrize("frames", [0, 1, 2])
def test_too_short_a_clip_has_reasons_instead_of_scores(frames):
    scores = score_tracks(np.zeros(frames, complex))
    assert (scores.frames, scores.shake, scores.ve, scores.is_sure) == (frames, None, None, False)
    assert scores.unmeasured["ve"] == "no shot lasts three frames"
