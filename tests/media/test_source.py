"""Frames as the stages get them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from steadyreel.errors import UsageError
from steadyreel.media.copy import copy_streams
from steadyreel.media.render import render
from steadyreel.media.settings import EncodeSettings
from steadyreel.media.source import open_source
from steadyreel.media.writer import write_video
from tests.clips import frame_times, make_clip, read_frames, scene
from tests.media.trips import both_trips, planes_of


@pytest.mark.parametrize(("pixel_format", "kind"), [("yuv420p", np.uint8), ("yuv420p10le", np.uint16)])
def test_planes_are_the_decoders_own_values(tmp_path, pixel_format, kind):
    clip = make_clip(tmp_path / "a.mp4", scene(size=(100, 60), shake=1), pixel_format=pixel_format)

    for frame, decoded in zip(open_source(clip).frames(threads=2), read_frames(clip), strict=True):
        assert [(plane.shape, plane.dtype) for plane in frame.planes] == [((60, 100), kind), *[((30, 50), kind)] * 2]
        assert all((ours == theirs).all() for ours, theirs in zip(frame.planes, planes_of(decoded), strict=True))
        assert frame.planes[0].ctypes.data == frame.picture.planes[0].buffer_ptr


def test_passes_are_independent_and_may_stop_early(tmp_path):
    source = open_source(make_clip(tmp_path / "a.mp4"))
    abandoned = source.frames()
    next(abandoned)

    assert [frame.time_s for frame in source.frames()] == pytest.approx(np.arange(12) / 25)
    assert next(abandoned).time_s == pytest.approx(0.04)


@both_trips
@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.h264"])
def test_the_shortest_videos_are_ordinary(tmp_path, trip, name, count):
    assert len(read_frames(trip(make_clip(tmp_path / name, scene(count))).path)) == count


def test_a_sources_own_full_range_frames_can_be_written(tmp_path):
    white = [np.full((64, 96, 3), 255, np.uint8)] * 3
    source = open_source(make_clip(tmp_path / "a.mp4", white, pixel_format="yuvj420p"))

    with render(source, tmp_path / "b.mp4", EncodeSettings()) as renderer:
        for frame in source.frames():
            renderer.write(frame)

    assert planes_of(read_frames(tmp_path / "b.mp4")[0])[0].min() == 255


@pytest.mark.parametrize("colour", [(200, 60, 30), 77])
def test_written_rgb_and_grey_come_back_as_they_were(tmp_path, colour):
    picture = np.full((65, 97, 3) if colour != 77 else (65, 97), colour, np.uint8)

    assert write_video(tmp_path / "a.mp4", [picture] * 3, times_s=[0, 0.1, 0.5]) == 3

    assert frame_times(tmp_path / "a.mp4") == pytest.approx([0, 0.1, 0.5])
    small = next(open_source(tmp_path / "a.mp4").frames()).rgb(48, 32)
    assert small.shape == (32, 48, 3)
    assert np.abs(small.astype(int) - colour).max() <= 3


def test_the_same_pictures_give_the_same_bytes(tmp_path):
    pictures, paths = scene(40, (200, 120), shake=2), [tmp_path / f"{number}.mp4" for number in range(4)]

    for path in paths:
        write_video(path, pictures)

    assert len({path.read_bytes() for path in paths}) == 1


def test_writing_no_frames_is_an_error(tmp_path):
    with pytest.raises(UsageError, match="no frames"):
        write_video(tmp_path / "a.mp4", [])


def test_a_source_that_was_never_decoded_is_copied_too(tmp_path):
    written = copy_streams(open_source(make_clip(tmp_path / "a.mkv")), tmp_path / "copy", EncodeSettings())

    assert (written.encoder, len(read_frames(written.path))) == (None, 12)


def test_two_threads_read_one_source_at_once(tmp_path):
    source = open_source(make_clip(tmp_path / "a.mkv", scene(40, shake=2)))

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: [frame.planes[0].tobytes() for frame in source.frames(2)], range(2))

    assert first == second == [planes_of(frame)[0].tobytes() for frame in read_frames(source.path)]
