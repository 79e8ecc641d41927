"""Joined recordings, and sound that starts late, restarts or jumps, come out whole and on time."""

import av
import numpy as np
import pytest

from steadyreel.errors import ReasonCode, RejectedError
from steadyreel.media.source import open_source
from tests.clips import beep_time, frame_times, make_clip, read_frames, scene
from tests.media.trips import (
    EVERY_CONTAINER,
    both_trips,
    flash_at,
    flash_time,
    in_every_container,
    joined,
    rendered,
    sound_of,
)


def retimed(clip, path, later_s):
    """Copy a clip, with each packet of its sound moved by `later_s(its time)`, and in the same order."""
    with av.open(str(clip)) as source, av.open(str(path), "w") as output:
        streams = [output.add_stream_from_template(stream, opaque=True) for stream in source.streams]
        for packet in [packet for packet in source.demux() if packet.size]:
            if packet.stream.type == "audio":
                packet.pts = packet.dts = packet.pts + round(later_s(packet.pts * packet.time_base) / packet.time_base)
            packet.stream = streams[packet.stream_index]
            output.mux(packet)
    return path


@both_trips
@in_every_container
def test_two_recordings_play_one_after_the_other_in_step(tmp_path, trip, name):
    first = make_clip(tmp_path / f"1{name}", flash_at(None, 25), **EVERY_CONTAINER[name])
    second = make_clip(tmp_path / f"2{name}", flash_at(9, 25), beep_s=9 / 25, **EVERY_CONTAINER[name])

    output = trip(joined(tmp_path / name, first, second)).path

    assert np.diff(frame_times(output)) == pytest.approx([0.04] * 49, abs=0.1)
    assert sound_of(output)[0] == pytest.approx(2, abs=0.15)
    assert beep_time(output) - flash_time(output) == pytest.approx(beep_time(second) - flash_time(second), abs=0.025)


@both_trips
@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.flv"])
def test_a_second_recording_of_another_size_is_kept(tmp_path, trip, name):
    parts = [make_clip(tmp_path / f"{size[0]}{name}", scene(12, size)) for size in ((96, 64), (192, 128))]

    frames = read_frames(trip(joined(tmp_path / name, *parts)).path)

    assert len(frames) == 24
    assert not any(frame.is_corrupt for frame in frames)


@both_trips
def test_a_second_recording_whose_streams_have_other_ids_is_kept(tmp_path, trip):
    first = make_clip(tmp_path / "1.ts", flash_at(None, 25), audio=["aac"])
    options = {"muxer_options": {"mpegts_start_pid": "512"}, "audio": ["aac"], "beep_s": 9 / 25}
    second = make_clip(tmp_path / "2.ts", flash_at(9, 25), **options)

    written = trip(joined(tmp_path / "a.ts", first, second))

    assert (len(frame_times(written.path)), written.dropped) == (50, ())
    assert beep_time(written.path) == pytest.approx(flash_time(written.path), abs=0.03)


def test_a_second_recording_in_another_codec_is_rejected(tmp_path):
    parts = [make_clip(tmp_path / f"{codec}.mkv", codec=codec) for codec in ("libx264", "mpeg4")]

    with pytest.raises(RejectedError, match="second recording") as rejection:
        open_source(joined(tmp_path / "a.mkv", *parts))
    assert rejection.value.code == ReasonCode.UNSUPPORTED


@both_trips
@pytest.mark.parametrize(
    ("name", "codec", "audio"),
    [("a.ts", "libx264", "aac"), ("a.mpg", "mpeg2video", "mp2"), ("a.flv", "libx264", "aac")],
)
def test_sound_that_starts_late_keeps_its_time_rate_and_channels(tmp_path, trip, name, codec, audio):
    options = {"codec": codec, "audio": [audio], "audio_start_s": 100, "beep_s": 100.4}
    clip = make_clip(tmp_path / name, flash_at(502, 505), rate=5, **options)
    if name == "a.flv":
        clip.write_bytes(b"FLV\x01\x01" + clip.read_bytes()[5:])  # The header names no sound.

    output = trip(clip).path

    with av.open(str(output)) as container:
        sound = container.streams.audio[0].codec_context
        assert (sound.rate, sound.channels) == (48_000, 1)
    assert beep_time(output) == pytest.approx(flash_time(output), abs=0.03)


@both_trips
@pytest.mark.parametrize("audio", ["aac", "pcm_s16le"])
def test_sound_that_pauses_resumes_on_time(tmp_path, trip, audio):
    options = {"times_s": [*np.arange(10) / 25, *(3 + np.arange(10, 20) / 25)], "audio": [audio]}
    sound = make_clip(tmp_path / "plain.mkv", flash_at(15, 20), beep_s=0.6, **options)
    clip = retimed(sound, tmp_path / "a.mkv", lambda time_s: 3 * (time_s > 0.4))

    output = trip(clip).path

    assert beep_time(output) == pytest.approx(flash_time(output), abs=0.003)


@both_trips
@pytest.mark.parametrize(("name", "audio"), [("a.mkv", "pcm_s16le"), ("a.mp4", "aac"), ("a.ts", "aac")])
def test_sound_that_jumps_hours_past_the_picture_is_brought_back(tmp_path, trip, name, audio):
    plain = make_clip(tmp_path / f"plain{name}", flash_at(20, 25), audio=[audio], beep_s=0.8)
    clip = retimed(plain, tmp_path / name, lambda time_s: 3 * 3600 * (time_s > 0.5))

    output = trip(clip).path

    assert sound_of(output)[0] == pytest.approx(1, abs=0.1)
    assert beep_time(output) == pytest.approx(flash_time(output), abs=0.003)
    assert open_source(clip).spliced_jumps == 1


@both_trips
def test_a_clock_that_restarts_with_no_new_header_takes_the_sound_along(tmp_path, trip):
    options = EVERY_CONTAINER["live.webm"]
    first = make_clip(tmp_path / "1.webm", flash_at(None, 25), **options).read_bytes()
    second = make_clip(tmp_path / "2.webm", flash_at(9, 25), beep_s=9 / 25, **options).read_bytes()
    (tmp_path / "a.webm").write_bytes(first + second[second.index(b"\x1f\x43\xb6\x75") :])

    output = trip(tmp_path / "a.webm").path

    assert flash_time(output) == pytest.approx(34 / 25, abs=0.05)
    assert beep_time(output) == pytest.approx(flash_time(output), abs=0.02)


def test_sound_whose_rate_changes_at_a_join_is_converted_to_the_higher(tmp_path):
    first = make_clip(tmp_path / "1.ts", flash_at(None, 25), audio=["aac"], sample_rate=16_000)
    second = make_clip(tmp_path / "2.ts", flash_at(9, 25), audio=["aac"], beep_s=9 / 25)

    output = rendered(joined(tmp_path / "a.ts", first, second)).path

    assert sound_of(output) == (pytest.approx(2.1, abs=0.15), {(48_000, 1)})
    assert beep_time(output) == pytest.approx(flash_time(output), abs=0.01)
