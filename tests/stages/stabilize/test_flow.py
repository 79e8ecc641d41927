"""A video is decoded once where its frames can wait for their warps, and comes out right where they cannot."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import steadyreel
from steadyreel.core.warp import warped
from steadyreel.media.source import Source
from steadyreel.stages.stabilize import frames
from steadyreel.store.metrics_motion import read_motion
from tests.cameras import plain_take
from tests.clips import make_clip, read_frames

FRAMES, FRAME_BYTES = 200, 320 * 180 * 3 // 2


@pytest.fixture(scope="module")
def pictures():
    return list(plain_take(FRAMES, size=(320, 180), carrier="vehicle").unstable_frames())


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Stabilizes with room for some frames, and gives the row, the number of frames decoded and the warps."""
    decoded, frames_of = [], Source.frames
    monkeypatch.setattr(Source, "frames", lambda *args: (decoded.append(0) or each for each in frames_of(*args)))

    def run(pictures, room_frames, **settings):
        monkeypatch.setattr(frames, "_MOST_HELD_BYTES", room_frames * FRAME_BYTES)
        decoded.clear()
        clip, output = make_clip(tmp_path / "a.mp4", pictures), tmp_path / f"out-{room_frames}"
        lossless = {"crf": 0, "max_growth": np.inf}
        steadyreel.stabilize(
            clip, output, method="tracker", edges="crop", save_motion=True, quiet=True, **lossless, **settings
        )
        (row,) = pq.read_table(output / "metrics").to_pylist()
        assert row["frames"] == len(pictures)
        warps = read_motion(output / "motion" / "a.mp4.parquet")[1]
        for source, warp, result in zip(read_frames(clip), warps, read_frames(row["output"]), strict=True):
            source_luma, luma = (frame.to_ndarray()[:180].astype(np.float32) for frame in (source, result))
            assert np.abs(warped(source_luma, warp, "cubic") - luma).mean() < 0.7
        return row, len(decoded), warps

    return run


@pytest.mark.parametrize(("online", "threads"), [(False, 2), (True, 1)])
def test_memory_decides_how_often_a_video_is_decoded_and_never_its_warps(run, pictures, online, threads):
    pictures = pictures[: 40 if online else None]
    row, decoded, warps = run(pictures, 190, threads=threads, online=online)
    assert decoded == len(pictures) and row["shake_after"] < (0.35 if online else 0.12) * row["shake_before"]
    _, decoded, same_warps = run(pictures, 0, threads=threads, online=online)
    assert decoded >= 2 * len(pictures) and np.array_equal(warps, same_warps)


def test_a_steady_video_is_only_scored(run, pictures, monkeypatch):
    monkeypatch.delattr("steadyreel.stages.stabilize.flow.measure")
    row, decoded, _ = run(pictures[:1] * 40, 0)
    assert (row["status"], decoded) == ("unchanged", 40)


@pytest.mark.parametrize("calm_frames", [40, 200])
def test_shake_after_a_calm_opening_is_mended(run, pictures, calm_frames):
    row, decoded, _ = run(pictures[:1] * calm_frames + pictures[:30], 200)
    assert decoded <= 2 * (calm_frames + 30)
    assert row["status"] == "stabilized" and row["shake_after"] < 0.2 * row["shake_before"]


def test_a_video_that_starts_shaky_but_cannot_be_mended_is_still_copied(run, pictures):
    row, *_ = run(pictures[:40], 200, min_crop=1)
    assert row["status"] == "unchanged" and "--min-crop" in row["reason"]


def test_render_never_copies_and_scores(run, pictures):
    row, *_ = run(pictures[:20], 0, render="never")
    assert row["status"] == "unchanged" and row["shake_after"] == row["shake_before"] > 1
