"""A video is decoded once where its frames can wait for their warps, and comes out right where they cannot."""

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest

import steadyreel
from steadyreel.core.warp import warped
from steadyreel.media.decode import Decoder
from steadyreel.stages.stabilize import analysis
from steadyreel.store.metrics_motion import read_motion
from tests.cameras import plain_take
from tests.clips import make_clip, read_frames

FRAMES, FRAME_BYTES = 130, 320 * 180 * 3 // 2
GLIMPSE_FRAMES = 10  # show that a video is not steady already


@pytest.fixture(scope="module")
def pictures():
    return list(plain_take(FRAMES, size=(320, 180), carrier="vehicle").unstable_frames())


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Stabilizes with room for some frames, and gives the row and the number of frames decoded."""
    decoded, frames_of = [], Decoder.frames
    monkeypatch.setattr(Decoder, "frames", lambda *args: (decoded.append(0) or each for each in frames_of(*args)))

    def run(pictures, room_frames, **settings):
        spare_bytes = room_frames * FRAME_BYTES + len(pictures) * analysis._COURSE_BYTES_A_FRAME
        monkeypatch.setattr(analysis, "_SPARE_BYTES", spare_bytes)
        clip, output = make_clip(tmp_path / "a.mp4", pictures), tmp_path / "out"
        lossless = {"crf": 0, "max_growth": np.inf}
        steadyreel.stabilize(clip, output, method="tracker", save_motion=True, quiet=True, **lossless, **settings)
        (row,) = pq.read_table(output / "metrics").to_pylist()
        assert row["frames"] == len(pictures)
        warps = read_motion(output / "motion" / "a.mp4.parquet")[1]
        for source, warp, result in zip(read_frames(clip), warps, read_frames(row["output"]), strict=True):
            source_luma, luma = (frame.to_ndarray()[:180].astype(np.float32) for frame in (source, result))
            assert np.abs(warped(source_luma, warp) - luma).mean() < 0.5
        return row, len(decoded)

    return run


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("room_frames", "settings"), [(200, {}), (90, {}), (0, {"online": True})])
def test_a_shaky_video_is_decoded_once(run, pictures, room_frames, settings, threads):
    row, decoded = run(pictures, room_frames, threads=threads, **settings)
    assert FRAMES <= decoded <= FRAMES + GLIMPSE_FRAMES
    assert row["shake_after"] < (0.35 if settings else 0.1) * row["shake_before"]


@pytest.mark.parametrize(
    ("room_frames", "settings"), [(0, {}), (40, {}), (90, {"lock": True}), (90, {"smoothness": 4})]
)
def test_a_path_that_must_see_further_has_the_first_frames_decoded_again(run, pictures, room_frames, settings):
    row, decoded = run(pictures, room_frames, **settings)
    assert decoded == pytest.approx(2 * FRAMES - room_frames, abs=GLIMPSE_FRAMES)
    assert row["shake_after"] < 0.1 * row["shake_before"]


def test_a_steady_video_is_only_scored(run, pictures, monkeypatch):
    monkeypatch.delattr("steadyreel.stages.stabilize.following.Watcher")
    row, decoded = run(pictures[:1] * FRAMES, 90)
    assert (row["status"], decoded) == ("unchanged", FRAMES)


@pytest.mark.parametrize("calm_frames", [40, 100, 128])
def test_shake_after_a_calm_opening_is_mended(run, pictures, calm_frames):
    row, decoded = run(pictures[:1] * calm_frames + pictures[:30], 90)
    assert decoded <= 2 * (calm_frames + 30)
    assert row["status"] == "stabilized" and row["shake_after"] < 0.2 * row["shake_before"]


@pytest.mark.parametrize("threads", [1, 2])
def test_bars_that_go_away_after_rendering_began_are_warped_from_the_start(run, pictures, threads):
    boxed = [cv2.copyMakeBorder(each[30:-30], 30, 30, 0, 0, cv2.BORDER_CONSTANT) for each in pictures[:115]]
    row, decoded = run(boxed + pictures[115:], 90, threads=threads)
    assert row["status"] == "stabilized" and decoded > FRAMES + GLIMPSE_FRAMES


def test_a_video_that_starts_shaky_but_cannot_be_mended_is_still_copied(run, pictures):
    row, _ = run(pictures, 90, min_crop=1)
    assert row["status"] == "unchanged" and "--min-crop" in row["reason"]
