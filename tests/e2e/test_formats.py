"""Odd uploads through the whole job."""

import av
import numpy as np
import pyarrow.parquet as pq
import pytest

import steadyreel
from tests.clips import beep_time, codecs_of, frame_times, make_clip, read_frames, scene, shaky_clip, steady_clip
from tests.media.test_picture import BT709, HLG, bar_values, bars, bars_clip
from tests.media.trips import overwrite, packet_spans

RENDER_MODES = pytest.mark.parametrize("render", ["auto", "always"])
POSITION = {"location": "+47.3769+008.5417/"}


def row_for(clip, **settings):
    output = clip.parent / "out"
    steadyreel.stabilize(clip, output, **settings)
    (row,) = pq.read_table(output / "metrics").to_pylist()
    return row


@RENDER_MODES
@pytest.mark.parametrize(
    "pictures",
    [scene(1), scene(3), [np.zeros((64, 96, 3), np.uint8)] * 12, [np.zeros((2, 2, 3), np.uint8)] * 5],
    ids=["one frame", "three frames", "black", "four pixels"],
)
def test_a_video_with_next_to_nothing_in_it_is_a_normal_result(tmp_path, pictures, render):
    row = row_for(make_clip(tmp_path / "a.mp4", pictures), render=render)

    assert row["status"] == ("stabilized" if render == "always" else "unchanged"), row["reason"]
    assert row["frames"] == len(read_frames(row["output"])) == len(pictures)


@RENDER_MODES
def test_stereo_video_is_unchanged_however_shaky(tmp_path, render):
    row = row_for(shaky_clip(tmp_path / "a.mkv", picture_tags={"stereo_mode": "left_right"}), render=render)

    assert row["status"] == "unchanged"
    assert "stereoscopic" in row["reason"]


def test_a_steady_video_is_copied_in_its_own_container_without_its_location(tmp_path):
    clip = steady_clip(tmp_path / "a.MOV", audio=["pcm_s16le"], tags=POSITION)

    row = row_for(clip)

    assert row["status"] == "unchanged"
    assert row["output"].endswith("a.MOV.mov")
    assert codecs_of(row["output"]) == codecs_of(clip)
    with av.open(row["output"]) as container:
        assert "location" not in container.metadata


def test_a_shaky_variable_rate_clip_keeps_its_times_and_its_sync(tmp_path):
    times_s = np.cumsum([0, *np.random.default_rng(0).choice([0.02, 0.033, 0.05, 0.1], 29)])
    clip = shaky_clip(tmp_path / "a.mkv", times_s=times_s, audio=["pcm_s16le"], beep_s=times_s[20])

    row = row_for(clip)

    assert row["status"] == "stabilized"
    assert frame_times(row["output"]) == pytest.approx(times_s, abs=0.001)
    assert beep_time(row["output"]) == pytest.approx(times_s[20], abs=0.001)


@pytest.mark.parametrize(("pixel_format", "tags"), [("yuv420p", BT709), ("yuv420p10le", HLG)])
def test_colour_bars_keep_their_values_through_the_warp(tmp_path, pixel_format, tags):
    row = row_for(bars_clip(tmp_path / "a.mkv", pixel_format, tags), render="always")

    assert np.abs(bar_values(read_frames(row["output"])[-1]) - bars(pixel_format, tags)[1]).max() <= 1


def test_the_row_counts_a_glitch_and_names_a_dropped_track(tmp_path):
    clip = shaky_clip(tmp_path / "a.mp4", subtitles=[(0, 1, "GPS (8.5417, 47.3769, 19)")])
    span = packet_spans(clip)[13]
    overwrite(clip, slice(span.start + 12, span.stop), 0)

    row = row_for(clip)

    assert (row["status"], row["frames"], row["decode_errors"]) == ("stabilized", 30, 1)
    assert row["dropped_streams"] == ["subtitle track 1 (mov_text): holds GPS positions"]


def test_a_video_that_breaks_half_way_is_rejected_and_leaves_no_output(tmp_path):
    clip = shaky_clip(tmp_path / "a.mp4", muxer_options={"movflags": "faststart"})
    overwrite(clip, slice(packet_spans(clip)[15].start, None))

    row = row_for(clip)

    assert (row["status"], row["output"]) == ("rejected", None)
    assert "cannot be decoded after frame 15" in row["reason"]
    assert not list((tmp_path / "out").rglob("*.mp4"))
