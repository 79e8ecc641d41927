import numpy as np
import pytest

from steadyreel.errors import UsageError
from steadyreel.scores import viewing
from steadyreel.scores.settings import ScoreSettings
from tests.scores.films import hand_shake, score_tracks

SECONDS = np.arange(120) / 30


@pytest.mark.parametrize(
    ("pursued", "seen"),
    [("1011111", "1000001"), ("1111111", "1111111"), ("1010111", "1000001"), ("011110111111", "000000000011")],
)
def test_a_loss_costs_a_saccade_of_five_frames(pursued, seen):
    flags = viewing.seen(np.array([[digit == "1"] for digit in pursued]), saccade_frames=5)
    assert "".join(str(int(flag)) for flag in flags[:, 0]) == seen


def test_pursuit_holds_up_to_the_error_that_condition_1_gives():
    errors_degrees = np.array([0, 0.005, 0.05, 0.189, 0.191, 5])
    assert viewing.can_pursue(errors_degrees, ScoreSettings()).tolist() == [True] * 4 + [False] * 2


@pytest.mark.parametrize("fps", [10, 24, 29.97, 30, 60])
@pytest.mark.parametrize("speed", [0, 60 + 20j, 900], ids=["still", "pan", "pan that carries every point out"])
def test_a_still_picture_and_a_steady_pan_score_exactly_one(speed, fps):
    times_s = np.arange(int(2 * fps)) / fps
    assert score_tracks(speed * times_s + 0j, times_s).ve == 1


def test_the_score_falls_as_shake_grows():
    scores = [score_tracks(hand_shake(SECONDS, size)).ve for size in (2, 6, 8, 10, 15, 30)]
    assert scores[0] == 1 and scores[-1] < 0.05
    assert (np.diff(scores) < 0).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("size", [5, 7, 10])
def test_the_same_motion_scores_the_same_at_any_frame_rate(size, seed):
    clocks = [np.arange(10 * fps) / fps for fps in (24, 30, 60)]
    assert np.ptp([score_tracks(hand_shake(times_s, size, seed), times_s).ve for times_s in clocks]) < 0.05


def test_one_jolt_costs_what_equation_6_says():
    path = np.where(np.arange(90) > 45, 20.0 * (np.arange(90) - 45), 0) + 0j  # the camera starts to pan at frame 45
    lost = [min(5, start + 29 - 45) if start < 45 < start + 29 else 0 for start in range(61)]
    assert score_tracks(path).ve == pytest.approx(np.sqrt(np.mean((1 - np.array(lost) / 28) ** 2)))


@pytest.mark.parametrize("fps", [25, 30])
def test_scoring_a_long_video_piece_by_piece_changes_nothing(monkeypatch, fps):
    times_s = np.arange(400) / fps
    in_pieces = score_tracks(hand_shake(times_s), times_s).ve
    monkeypatch.setattr(viewing, "_STARTS_AT_ONCE", 1000)
    assert in_pieces == pytest.approx(score_tracks(hand_shake(times_s), times_s).ve, abs=0.002)


def test_a_clip_shorter_than_a_window_is_one_window():
    assert score_tracks(np.zeros(3, complex)).ve == 1
    assert score_tracks(np.array([0, 0, 0, 20, 40, 60, 80, 100, 120], complex)).ve == pytest.approx(2 / 7)


def test_no_window_spans_a_cut():
    assert score_tracks(np.where(SECONDS < 2, 0, 300) + 0j, cuts=[60]).ve == 1


def test_repeated_frames_in_a_pan_are_the_judder_that_a_viewer_sees():
    shown = np.arange(60) - (np.arange(60) % 5 == 4)
    assert score_tracks(10.0 * shown + 0j).ve < 0.3


def test_a_viewer_further_away_follows_more():
    path = hand_shake(SECONDS)
    assert score_tracks(path).ve < 0.6
    assert score_tracks(path, settings=ScoreSettings(viewing_distance=6)).ve == 1


@pytest.mark.parametrize("wrong", [{"viewing_distance": 0}, {"window_frames": 2}, {"earliest_crossing_s": 0.2}])
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        ScoreSettings(**wrong)
