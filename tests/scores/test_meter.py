import tracemalloc

import cv2
import numpy as np
import pytest

from steadyreel.core.thumbnail import thumbnail
from steadyreel.scores.meter import Meter
from steadyreel.scores.settings import ScoreSettings
from tests.scores.films import ASPECT, film, hand_shake, score_film, true_shake, wall

SECONDS = np.arange(45) / 30
PATH = hand_shake(SECONDS)


def flickering(frames):
    random = np.random.default_rng(0)
    return [(frame * random.uniform(0.15, 0.4) + random.normal(4, 1, frame.shape)).astype(np.uint8) for frame in frames]


def with_a_subject(frames):
    for number, frame in enumerate(frames):
        left = round(160 + 50 * np.sin(number / 3))
        frame[60:, left : left + 170] = wall(1)[:210, :170]
    return frames


def letterboxed(frames):
    for frame in frames:
        frame[:36] = frame[-36:] = 16
    return frames


def captioned(frames):
    return [
        cv2.putText(frame, "a line of subtitles", (90, 250), cv2.FONT_HERSHEY_SIMPLEX, 0.9, 255, 2) for frame in frames
    ]


def watermarked(frames, path):
    mark = np.zeros_like(frames[0])
    for x in range(5, 480, 120):
        for y in range(25, 270, 40):
            cv2.putText(mark, "PREVIEW", (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 255, 2)
    marks = (cv2.warpAffine(mark, np.array([[1, 0, at.real], [0, 1, at.imag]]), mark.shape[::-1]) for at in 0.55 * path)
    return [cv2.addWeighted(frame, 0.4, moved, 0.6, 0) for frame, moved in zip(frames, marks, strict=True)]


@pytest.mark.parametrize("spoil", [list, flickering, with_a_subject, letterboxed, captioned])
def test_shake_is_read_from_pixels(spoil):
    scores = score_film(spoil(film(PATH)))
    assert scores.shake == pytest.approx(true_shake(PATH), rel=0.03)
    assert scores.is_sure


def test_the_little_shake_that_a_good_stabilizer_leaves_is_resolved():
    path = PATH * 0.15 / true_shake(PATH)
    assert score_film(film(path + 30 * SECONDS)).shake == pytest.approx(0.15, abs=0.03)


def test_a_tripod_with_a_moving_subject_is_surely_steady_though_the_subject_is_hard_to_follow():
    scores = score_film(with_a_subject(film(0 * PATH)))
    assert scores.shake < 0.02 and scores.is_sure
    assert scores.ve < 0.95


def test_a_watermark_on_a_shaky_video_yields_no_score_rather_than_a_flattering_one():
    scores = score_film(watermarked(film(PATH), 0 * PATH))
    assert (scores.shake, scores.ve) == (None, None)
    assert "watermark" in scores.unmeasured["shake"]


def test_a_watermark_that_shakes_over_a_stabilized_scene_yields_no_confident_score():
    assert score_film(watermarked(film(0 * PATH), PATH)).confidence < 0.5


def test_the_size_of_a_video_does_not_matter():
    path = hand_shake(np.arange(60) / 30)
    scores = [score_film(map(thumbnail, film(path, size))) for size in ((256, 144), (640, 360), (1920, 1080))]
    assert 0.2 < scores[0].ve < 0.9
    assert np.ptp([each.ve for each in scores]) < 0.03
    assert [each.shake for each in scores] == pytest.approx([true_shake(path)] * 3, rel=0.03)


@pytest.mark.parametrize("fps", [60, 120])
def test_a_fast_video_scores_as_it_would_at_30_fps(fps):
    scores = score_film(film(hand_shake(np.arange(round(1.5 * fps)) / fps)), fps)
    assert scores.frames == 1.5 * fps
    assert scores.shake == pytest.approx(true_shake(PATH), rel=0.02)
    assert scores.ve == pytest.approx(score_film(film(PATH)).ve, abs=0.05)


def test_a_cut_is_not_shake():
    scores = score_film(film(np.zeros(20)) + film(np.zeros(20), seed=1))
    assert (scores.ve, scores.itf, scores.confidence) == (1, 60, 1)
    assert scores.shake < 0.01


def test_dark_seconds_are_gaps_in_the_timeline_and_lower_the_confidence():
    still = film(np.zeros(30))
    scores = score_film(still + [np.zeros_like(still[0])] * 30 + still)
    assert scores.timeline == [0, None, 0]
    assert scores.confidence == pytest.approx(2 / 3, abs=0.05)


@pytest.mark.parametrize("kind", ["black", "noise", "two pixels"])
def test_what_cannot_be_tracked_is_null_with_a_reason(kind):
    random = np.random.default_rng(0)
    shape, brightest = ((1, 2), 256) if kind == "two pixels" else ((270, 480), 1 if kind == "black" else 256)
    scores = score_film(random.integers(0, brightest, (20, *shape), np.uint8))
    assert (scores.shake, scores.ve, scores.stability) == (None, None, None)
    assert {"shake", "ve", "stability"} <= set(scores.unmeasured)


def test_itf_is_the_mean_psnr_of_neighbours():
    frame = film([0])[0] // 2
    assert score_film([frame, frame + 5, frame]).itf == pytest.approx(20 * np.log10(255 / 5))


def test_memory_hardly_grows_with_length():
    meter, frames = Meter(ScoreSettings(), ASPECT), film(PATH[:8])
    held = []
    tracemalloc.start()
    for number in range(3 * 320):
        meter.add(frames[abs(number % 14 - 7)], number / 30)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert min(held[640:]) - min(held[320:640]) < 150_000  # under 500 bytes a frame
