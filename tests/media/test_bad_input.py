"""A glitch is counted, a loss is rejected with its cause, and nothing but the file itself is opened."""

import struct
import wave

import cv2
import numpy as np
import pytest

from steadyreel.errors import RejectedError
from steadyreel.media.settings import Limits
from steadyreel.media.source import open_source
from tests.clips import make_clip, read_frames, scene
from tests.media.trips import both_trips, overwrite, packet_spans, remuxed

any_threads = pytest.mark.parametrize("threads", [1, 3])
FAST_START = {"movflags": "faststart"}


def decode(path, threads=1, **limits):
    return list(open_source(path, Limits(**limits)).frames(threads))


def busy_clip(path, **options):
    return make_clip(path, scene(40, (160, 96), shake=3), **options)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"Dear diary,\n" * 200, "text"),
        (b"<html>403 Forbidden</html>", "text"),
        (np.random.default_rng(0).bytes(5000), "damaged|decoded"),
        *((cv2.imencode(kind, scene(1)[0])[1].tobytes(), "an image") for kind in (".jpg", ".png", ".webp", ".gif")),
    ],
    ids=["empty", "text", "html", "noise", "jpeg", "png", "webp", "gif"],
)
@pytest.mark.parametrize("name", ["a.mp4", "a.h264", "a"])
def test_what_is_not_a_video_is_rejected_with_what_it_is(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)

    with pytest.raises(RejectedError, match=cause):
        open_source(tmp_path / name)


def test_audio_alone_is_rejected(tmp_path):
    with wave.open(str(tmp_path / "a.mp4"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(8000))

    with pytest.raises(RejectedError, match="only audio"):
        open_source(tmp_path / "a.mp4")


@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8", "a.ffconcat"])
@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile private.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:0.5,\nprivate.ts\n#EXT-X-ENDLIST\n",
    ],
    ids=["concat", "hls"],
)
def test_a_playlist_is_rejected_though_what_it_lists_is_a_good_video(tmp_path, name, script):
    make_clip(tmp_path / "private.ts")
    (tmp_path / name).write_text(script)

    with pytest.raises(RejectedError, match="playlist or concat script"):
        open_source(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"muxer_options": FAST_START}),
        ("a.mp4", {"muxer_options": {"movflags": "frag_keyframe+empty_moov"}}),
        ("a.mkv", {}),
        ("a.webm", {"codec": "libvpx"}),
        ("a.avi", {"codec": "mpeg4"}),
        ("a.flv", {}),
    ],
)
@pytest.mark.parametrize("into_packet", [0, 20])
def test_a_file_that_is_cut_short_is_rejected(tmp_path, name, options, into_packet):
    clip = busy_clip(tmp_path / name, **options)
    clip.write_bytes(clip.read_bytes()[: packet_spans(clip)[30].start + into_packet])

    with pytest.raises(RejectedError, match="cut short"):
        open_source(clip)


def test_an_mp4_that_lost_its_index_is_rejected(tmp_path):
    clip = busy_clip(tmp_path / "a.mp4")
    clip.write_bytes(clip.read_bytes()[:3000])

    with pytest.raises(RejectedError, match="cut short"):
        open_source(clip)


@any_threads
@pytest.mark.parametrize("byte", [0, 0xFF])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"muxer_options": FAST_START}),
        ("a.mp4", {"muxer_options": FAST_START, "codec": "libx265"}),
        ("a.mov", {"muxer_options": FAST_START, "codec": "mjpeg", "pixel_format": "yuvj420p"}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mpeg4"}),
        ("a.ts", {}),
    ],
)
def test_a_video_that_cannot_be_decoded_from_some_point_on_is_rejected(tmp_path, name, options, byte, threads):
    clip = busy_clip(tmp_path / name, **options)
    overwrite(clip, slice(packet_spans(clip)[20].start, None), byte)

    with pytest.raises(RejectedError, match=r"cannot be decoded after frame \d+|only its first|cannot be read"):
        decode(clip, threads)


@any_threads
def test_a_concealed_glitch_is_counted_and_gives_the_same_frames_on_any_threads(tmp_path, threads):
    clip = busy_clip(tmp_path / "a.mp4")
    span = packet_spans(clip)[13]
    overwrite(clip, slice(span.start + 12, span.stop), 0)
    source = open_source(clip)

    frames = list(source.frames(threads))

    assert len(frames) == 40
    assert source.findings.decode_errors == 1
    assert [frame.time_s for frame in frames] == [frame.time_s for frame in source.frames(threads)]


@both_trips
@pytest.mark.parametrize("name", ["a.mp4", "a.hevc"])
def test_hevc_plays_on_past_a_lost_reference_frame(tmp_path, trip, name):
    clip = busy_clip(tmp_path / name, codec="libx265", codec_options={"bf": "0"})
    overwrite(clip, packet_spans(clip)[13], 0)
    source = open_source(clip)

    assert len(list(source.frames())) == 39
    assert source.findings.decode_errors > 0
    assert len(list(open_source(trip(clip).path).frames())) == 39


@both_trips
def test_a_frame_lost_in_the_middle_is_counted_and_the_rest_keep_their_times(tmp_path, trip):
    clip = busy_clip(tmp_path / "a.mov", codec="mjpeg", pixel_format="yuvj420p")
    overwrite(clip, packet_spans(clip)[13], 0)
    source = open_source(clip)

    assert [round(frame.time_s * 25) for frame in source.frames()] == [*range(13), *range(14, 40)]
    assert source.findings.decode_errors == 1
    assert [round(frame.time_s * 25) for frame in open_source(trip(clip).path).frames()] == [*range(13), *range(14, 40)]


@both_trips
def test_a_broadcast_recording_that_starts_and_ends_in_mid_frame_is_processed(tmp_path, trip):
    clip = busy_clip(tmp_path / "a.ts", codec_options={"g": "10", "bf": "0"}, audio=["aac"])
    spans = packet_spans(clip)
    clip.write_bytes(clip.read_bytes()[spans[4].start + 188 : spans[35].start + 188])

    assert len(read_frames(trip(clip).path)) == len(read_frames(clip)) >= 25


@pytest.mark.parametrize(
    ("limit", "cause"),
    [({"max_megapixels": 0.001}, "96×64"), ({"max_hours": 0.0001}, "hours"), ({"max_gigabytes": 1e-6}, "GB")],
)
@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.h264"])
def test_a_limit_refuses_the_file_when_it_is_opened(tmp_path, name, limit, cause):
    with pytest.raises(RejectedError, match=f"{cause}.*limit|limit.*{cause}"):
        open_source(make_clip(tmp_path / name), Limits(**limit))


def test_the_default_limits_refuse_a_huge_header_and_days_of_video(tmp_path):
    def an_hour_each(number, packet):
        packet.pts = packet.dts = number * 3_600_000
        return packet

    huge = make_clip(tmp_path / "a.mov", codec="png", pixel_format="rgb24")
    huge.write_bytes(huge.read_bytes().replace(struct.pack(">HH", 96, 64), struct.pack(">HH", 16_000, 12_000)))
    long = remuxed(busy_clip(tmp_path / "b.mkv", codec_options={"bf": "0"}), tmp_path / "c.mkv", an_hour_each)

    with pytest.raises(RejectedError, match="16000×12000"):
        open_source(huge)
    with pytest.raises(RejectedError, match="24 hours"):
        open_source(long)


def test_frames_that_grow_past_the_limit_in_mid_stream_are_not_decoded(tmp_path):
    parts = [make_clip(tmp_path / f"{side}.h264", scene(12, (side, side))).read_bytes() for side in (64, 512)]
    (tmp_path / "a.h264").write_bytes(b"".join(parts))

    with pytest.raises(RejectedError, match="512×512, over the limit"):
        decode(tmp_path / "a.h264", max_megapixels=0.01)
