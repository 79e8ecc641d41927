"""What a container says survives as its own players read it, checked in the bytes of the output."""

import struct
from datetime import UTC, datetime

import numpy as np
import pytest

from steadyreel.media.columns import output_columns, video_columns
from steadyreel.media.source import open_source
from tests.clips import make_clip, read_frames, scene
from tests.media.trips import both_trips, copied, planes_of, remuxed, rendered, tags_of, with_box, with_data

TO_SAMPLE_ENTRY = (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1")


def with_aperture(clip, width, height, right=0):
    return with_box(clip, b"avcC", TO_SAMPLE_ENTRY, b"clap", struct.pack(">8i", width, 1, height, 1, right, 1, 0, 1))


def mp4_with_crop(folder):
    return with_aperture(make_clip(folder / "a.mp4"), 48, 40, right=-8)


def mkv_with_crop(folder):
    """A title makes room for the crop's elements, in the header of a live file, which has no checksums or index."""
    clip = make_clip(
        folder / "a.mkv", muxer_options={"live": "1", "write_crc32": "0"}, picture_tags={"title": "x" * 13}
    )
    data = clip.read_bytes().replace(b"\x53\x6e\x8d" + b"x" * 13, b"")
    at = data.index(b"\xb0\x81\x60\xba")
    crop = b"\x54\xcc\x81\x10\x54\xdd\x81\x20\x54\xbb\x81\x0c\x54\xaa\x81\x0c"
    clip.write_bytes(data[: at - 1] + bytes([data[at - 1] + 16]) + crop + data[at:])
    return clip


@both_trips
@pytest.mark.parametrize("make", [mp4_with_crop, mkv_with_crop])
def test_the_pixels_that_a_container_hides_are_not_published(tmp_path, trip, make):
    clip = make(tmp_path)

    shown = planes_of(read_frames(trip(clip).path)[0])[0]

    assert shown.shape == (40, 48)
    assert np.abs(shown.astype(int) - planes_of(read_frames(clip)[0])[0][12:52, 16:64]).mean() < 4


def test_a_copy_keeps_a_crop_that_only_trims_the_edge(tmp_path):
    written = copied(with_aperture(make_clip(tmp_path / "a.mp4"), 88, 64))

    data = written.path.read_bytes()
    width, per_width, height, per_height = struct.unpack_from(">4i", data, data.index(b"clap") + 4)
    assert (written.encoder, width / per_width, height / per_height) == (None, 88, 64)
    assert output_columns(written)["output_width"] == 88


@both_trips
def test_a_phones_slow_motion_mark_is_a_number_in_the_box_that_the_phone_reads(tmp_path, trip):
    tags = {"com.android.capture.fps": "240.000000", "com.android.version": "10"}
    output = trip(make_clip(tmp_path / "a.mp4", tags=tags, muxer_options={"movflags": "use_metadata_tags"})).path

    data = output.read_bytes()
    at, children = data.index(b"moov") + 4, {}
    while (kind := data[at + 4 : at + 8]) not in (b"free", b"mdat"):
        children[kind], at = data[at : (end := at + int.from_bytes(data[at : at + 4]))], end
    assert b"com.android.capture.fps" in children[b"meta"]
    assert b"data" + struct.pack(">IIf", 23, 0, 240) in children[b"meta"]
    assert tags.items() <= tags_of(output).items()


@both_trips
def test_samsungs_slow_spans_are_named(tmp_path, trip):
    clip = make_clip(tmp_path / "a.mp4")
    clip.write_bytes(clip.read_bytes() + struct.pack(">I4s", 31, b"sefd") + b"SlowMotion_Data88:879:2")

    assert trip(clip).dropped == ("Samsung's slow-motion marks (sefd): they cannot be carried over",)


def test_a_turn_in_mid_stream_survives_a_copy_and_is_named_otherwise(tmp_path):
    quarter_turn = b"\0\0\0\x01\x06\x2f\x03\x08\x00\x09\x80"

    def turned(number, packet):
        data = bytes(packet)
        return with_data(packet, data[:6] + quarter_turn * (number >= 10) + data[6:])

    clip = remuxed(make_clip(tmp_path / "plain.ts", scene(20), codec_options={"bf": "0"}), tmp_path / "a.ts", turned)

    assert [frame.rotation for frame in read_frames(copied(clip).path)] == [0] * 10 + [90] * 10
    assert rendered(clip).dropped == ("a turn of the picture at 0.4 s: lost by encoding",)


@pytest.mark.parametrize(("audio", "stream_type"), [("mp2", 3), ("aac", 15)])
def test_a_transport_streams_copy_keeps_its_stream_types(tmp_path, audio, stream_type):
    data = copied(make_clip(tmp_path / "a.ts", codec="mpeg2video", audio=[audio])).path.read_bytes()

    table = next(data[at : at + 188] for at in range(0, len(data), 188) if data[at : at + 3] == b"\x47\x50\0")
    assert bytes([stream_type, 0xE1, 1]) in table


@both_trips
def test_an_edit_that_starts_before_the_first_keyframe_keeps_the_sound_with_the_picture(tmp_path, trip):
    options = {"codec": "libx265", "audio": ["aac"], "muxer_options": {"movflags": "negative_cts_offsets"}}
    clip = make_clip(tmp_path / "a.mp4", scene(30, pan=1), codec_options={"g": "10"}, **options)
    data = bytearray(clip.read_bytes())
    struct.pack_into(">I", data, data.index(b"stss") + 12, 8)  # The first frames are no longer marked as key.
    struct.pack_into(">i", data, data.index(b"elst") + 16, 3 * 640)
    clip.write_bytes(data)

    output = trip(clip).path.read_bytes()

    lists = [at + 8 for at in range(output.index(b"mdat")) if output[at : at + 4] == b"elst"]
    assert [struct.unpack_from(">I", output, at)[0] for at in lists] == [1, 1]  # Neither track starts with a delay.


def test_a_copy_keeps_an_edit_that_starts_in_the_middle_of_a_frame(tmp_path):
    clip = make_clip(tmp_path / "a.mp4", audio=["aac"], codec_options={"bf": "0"})
    data = bytearray(clip.read_bytes())
    struct.pack_into(">i", data, data.index(b"elst") + 16, 2 * 640 + 160)
    clip.write_bytes(data)

    output = copied(clip).path.read_bytes()

    (per_second,) = struct.unpack_from(">I", output, output.index(b"mdhd") + 16)
    assert struct.unpack_from(">i", output, output.index(b"elst") + 16)[0] / per_second == pytest.approx(2.25 / 25)


@pytest.mark.parametrize(
    ("name", "options", "columns"),
    [
        ("a.mov", {"rotation": -90, "audio": ["aac"]}, {"container": "mov", "rotation": 90, "has_audio": True}),
        ("a.webm", {"codec": "libvpx"}, {"container": "webm", "rotation": 0, "has_audio": False, "captured_at": None}),
        (
            "a.mkv",
            {"pixel_format": "yuv420p10le", "picture_settings": {"color_trc": 18}},
            {"container": "mkv", "bit_depth": 10, "hdr": "hlg"},
        ),
        (
            "a.mp4",
            {"tags": {"creation_time": "2024-05-06T07:08:09+02:00"}},
            {"hdr": None, "captured_at": datetime(2024, 5, 6, 5, 8, 9, tzinfo=UTC)},
        ),
    ],
)
def test_the_columns_describe_the_source(tmp_path, name, options, columns):
    assert columns.items() <= video_columns(open_source(make_clip(tmp_path / name, **options)), 12).items()


@both_trips
def test_tags_in_another_encoding_than_utf_8_keep_what_can_be_read(tmp_path, trip):
    clip = make_clip(tmp_path / "a.mkv", tags={"title": "Caf#", "model": "Cam#ra"}, muxer_options={"write_crc32": "0"})
    clip.write_bytes(clip.read_bytes().replace(b"Caf#", b"Caf\xe9").replace(b"Cam#ra", b"Cam\xe9ra"))
    tags = tags_of(trip(clip, keep_location=True).path)
    assert (tags["title"], tags["model"]) == ("Caf\ufffd", "Cam\ufffdra")


@both_trips
def test_a_time_that_an_mp4_has_twice_comes_out_once_and_text_keeps_its_semicolons(tmp_path, trip):
    tags = {"creation_time": "2024-05-06T07:08:09.000000Z", "title": "Lake; boats"}
    clip = make_clip(tmp_path / "a.mov", tags=tags, muxer_options={"movflags": "use_metadata_tags"})
    clip.write_bytes(clip.read_bytes().replace(b"2024-05-06", b"2023-05-06"))  # the header has it as a number
    found = tags_of(trip(clip).path)
    assert (found["creation_time"], found["title"]) == ("2023-05-06T07:08:09.000000Z", "Lake; boats")
