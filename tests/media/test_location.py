"""Only what is known to name no place is kept, and the rest is named."""

import av
import pytest

from steadyreel.media.bitstream import CAMCORDER_NOTES
from steadyreel.media.source import open_source
from tests.clips import MILLISECOND, codecs_of, make_clip, read_frames, scene
from tests.media.trips import both_trips, copied, payloads, planes_of, remuxed, rendered, tags_of, with_data

POSITION = "+47.3769+008.5417/"
CAPTURED = "2024-05-06T07:08:09.000000Z"
SPELLINGS = [
    "N:47.376912 E:8.541712",
    "$GPRMC,123519,A,4722.614,N,00832.502,E",
    "47°22'37\"N 8°32'30\"E",
    "47 22 37 N 8 32 30 E",
    "Die Position des Fahrzeugs ist zur Zeit 47,3769 Grad Nord und 8,5417 Grad Ost",
    "北緯47度22分 東経8度32分",
    "४७.३७६९ ८.५४१७",
    "32T 465409 5247151",
    "473769120 85417120",
    "u0qjd2ey",
    "8FVC9GGR+QM",
]


def sei(kind, payload, header=b"\x06"):
    return b"\0\0\0\x01" + header + bytes([kind, len(payload)]) + payload + b"\x80"


def with_units(clip, path, unit_for):
    """Put more bytes before the last unit, the picture, of each packet of a transport stream."""

    def change(number, packet):
        data = bytes(packet)
        at = data.rindex(b"\0\0\1")
        return with_data(packet, data[:at] + unit_for(number) + data[at:])

    return remuxed(clip, path, change)


@both_trips
@pytest.mark.parametrize(
    ("name", "key", "muxer_options"),
    [
        ("a.mp4", "location", {}),
        ("a.mov", "com.apple.quicktime.location.ISO6709", {"movflags": "use_metadata_tags"}),
        ("a.mkv", "GPS_COORDINATES", {}),
        ("a.mkv", "comment", {}),
    ],
)
def test_the_location_goes_unless_it_is_wanted_and_the_capture_time_stays(tmp_path, trip, name, key, muxer_options):
    tags = {key: POSITION, "creation_time": CAPTURED, "title": "Lake"}
    clip = make_clip(tmp_path / name, tags=tags, muxer_options=muxer_options)

    output = trip(clip).path

    assert not any(mark in output.read_bytes() for mark in (b"47.37", b"loci", b"\xa9xyz"))
    assert (tags_of(output)["creation_time"], tags_of(output)["title"]) == (CAPTURED, "Lake")
    assert any("+47.37" in value for value in tags_of(trip(clip, keep_location=True).path).values())


@both_trips
def test_a_drones_gps_subtitles_go_unless_they_are_wanted(tmp_path, trip):
    clip = make_clip(tmp_path / "a.mp4", subtitles=[(0, 0.4, "F/2.8, ISO 100, GPS (8.5417, 47.3769, 19), H 5.0m")])

    written = trip(clip)

    assert b"47.37" not in written.path.read_bytes()
    assert written.dropped == ("subtitle track 1 (mov_text): holds GPS positions",)
    assert b"47.37" in trip(clip, keep_location=True).path.read_bytes()


@both_trips
def test_a_gopros_telemetry_goes_unless_it_is_wanted(tmp_path, trip):
    clip = tmp_path / "a.mp4"
    with av.open(str(make_clip(tmp_path / "plain.mp4"))) as plain, av.open(str(clip), "w") as output:
        picture, telemetry = output.add_stream_from_template(plain.streams[0]), output.add_data_stream("bin_data")
        telemetry.metadata["handler_name"], telemetry.time_base = "GoPro MET", MILLISECOND
        reading = av.Packet(b"GPS5 47.3769")
        reading.stream, reading.time_base, reading.pts, reading.dts, reading.duration = (
            telemetry,
            MILLISECOND,
            0,
            0,
            400,
        )
        for packet in [packet for packet in plain.demux() if packet.size]:
            packet.stream = picture
            output.mux(packet)
        output.mux(reading)

    written = trip(clip)

    assert b"47.37" not in written.path.read_bytes()
    assert written.dropped == ("data track 1 (bin_data): holds GPS positions",)
    assert b"47.37" in trip(clip, keep_location=True).path.read_bytes()


def test_a_camcorders_positions_go_from_inside_copied_frames(tmp_path):
    notes = CAMCORDER_NOTES + b"\x03" + b"\x18DATE" + b"\xb1N\0\0\x03\0" + b"\xb2LAT."
    sei = b"\0\0\0\x01\x06\x05" + bytes([len(notes) - 1]) + notes + b"\x80"

    def with_notes(number, packet):
        data = bytes(packet)
        return with_data(packet, data[:6] + sei + data[6:])

    clip = remuxed(make_clip(tmp_path / "plain.ts", scene(shake=1)), tmp_path / "a.ts", with_notes)

    output = copied(clip).path

    assert b"LAT." not in output.read_bytes() and b"DATE" in output.read_bytes()
    assert (planes_of(read_frames(output)[-1])[0] == planes_of(read_frames(clip)[-1])[0]).all()
    assert b"LAT." in copied(clip, keep_location=True).path.read_bytes()


def test_exif_goes_from_copied_jpeg_frames_and_an_avi_keeps_its_date(tmp_path):
    def with_exif(number, packet):
        return with_data(packet, b"\xff\xd8\xff\xe1\0\x0fExif\0\0GPS47.3" + bytes(packet)[2:])

    plain = make_clip(tmp_path / "plain.avi", codec="mjpeg", pixel_format="yuvj420p")
    clip = remuxed(plain, tmp_path / "a.avi", with_exif)
    data = clip.read_bytes()
    at = data.rindex(b"JUNK", 0, data.index(b"movi"))
    clip.write_bytes(data[:at] + b"IDIT\x1a\0\0\0Mon Sep 10 20:52:00 2012\n\0JUNK\xd6\x03\0\0" + data[at + 42 :])

    output = copied(clip).path

    assert payloads(output, video=0) == payloads(plain, video=0)
    assert tags_of(output)["creation_time"] == "2012-09-10 20:52:00"
    assert open_source(output).info.chroma_offset == (0.5, 0.5)


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_position_goes_in_any_spelling_from_titles_chapters_and_subtitles(tmp_path, text):
    tags = dict.fromkeys(["title", "artist", "date", "model", "whatever"], text)
    options = {"subtitles": [(0, 0.4, text)], "subtitle_codec": "subrip", "chapters": [(0, 0.4, text)]}
    clip = make_clip(tmp_path / "a.mkv", tags=tags, picture_tags={"title": text}, **options)

    written = copied(clip)

    assert text.encode() not in written.path.read_bytes()
    assert written.dropped[0] == "subtitle track 1 (subrip): holds GPS positions"
    assert all(name in written.dropped[1].lower() for name in tags)


@both_trips
@pytest.mark.parametrize("name", ["a.mkv", "a.flv", "a.wmv"])
def test_a_tag_that_is_not_on_the_list_goes_and_is_named(tmp_path, trip, name):
    options = {"codec": {"a.mkv": "ffv1", "a.flv": "flv", "a.wmv": "wmv2"}[name]}
    written = trip(make_clip(tmp_path / name, tags={"LAT": "47.3", "ORT": "Enge", "title": "Lake 2024"}, **options))

    assert tags_of(written.path)["title"] == "Lake 2024"
    assert not {"lat", "ort"} & set(tags_of(written.path))
    assert written.dropped == ("tags LAT, ORT: may tell the location",)


@pytest.mark.parametrize("cue", ["47°22'37 8°32'30".encode("cp1252"), b"<gps 47.3769 8.5417>Hello, and welcome"])
def test_a_position_that_a_decoder_would_not_show_goes_too(tmp_path, cue):
    clip = make_clip(tmp_path / "a.mkv", subtitles=[(0, 0.4, "x" * len(cue))], subtitle_codec="subrip")
    clip.write_bytes(clip.read_bytes().replace(b"x" * len(cue), cue))

    assert copied(clip).dropped == ("subtitle track 1 (subrip): holds GPS positions",)


@pytest.mark.parametrize(
    ("texts", "kept"),
    [
        (["I'll be late, 10.30 at the latest. The GPS is broken.", "So long, 3.5 stars"], True),
        (["In 1969, 600 million people watched it live."], True),
        (["It cost 1,500 dollars, and then 2,750.", "我们三点见", "Call me on 555 0100 when you land."], True),
        ([f"We are now at forty-seven degrees {n} and eight degrees 5{n}" for n in (37, 38, 39)], False),
    ],
)
def test_speech_stays_and_one_sentence_with_changing_figures_goes(tmp_path, texts, kept):
    cues = [(number / 10, number / 10 + 0.1, text) for number, text in enumerate(texts)]

    assert ("mov_text" in codecs_of(copied(make_clip(tmp_path / "a.mp4", subtitles=cues)).path)) == kept


@both_trips
@pytest.mark.parametrize("container", ["ts", "mp4", "mkv"])
@pytest.mark.parametrize(
    ("codec", "unit"),
    [
        ("libx264", sei(5, b"an unknown UUID." + b"at 47.3769")),
        ("libx264", sei(4, b"\xb5\x12\x34at 47.3769")),
        ("libx264", b"\0\0\0\x01\x1fat 47.3769"),
        ("libx265", sei(5, b"an unknown UUID." + b"at 47.3769", b"\x4e\x01")),
        ("mpeg4", b"\0\0\x01\xb2at 47.3769"),
    ],
    ids=["unregistered", "registered", "unspecified", "hevc", "mpeg4"],
)
def test_user_data_goes_from_inside_frames(tmp_path, trip, container, codec, unit):
    clip = with_units(
        make_clip(tmp_path / "plain.ts", scene(4, shake=1), codec=codec), tmp_path / "a.ts", lambda _: unit
    )
    clip = remuxed(clip, tmp_path / f"b.{container}")

    written = trip(clip)

    assert b"47.37" in clip.read_bytes() and b"47.37" not in written.path.read_bytes()
    assert any(loss.startswith("the camera's notes inside video track 0") for loss in written.dropped)
    if trip is copied:
        assert (planes_of(read_frames(written.path)[-1])[0] == planes_of(read_frames(clip)[-1])[0]).all()


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg4", "libsvtav1", "png"])
def test_a_copy_of_frames_with_no_notes_has_the_same_bytes(tmp_path, codec):
    clip = make_clip(tmp_path / "a.mp4", scene(3), codec=codec, pixel_format="rgb24" if codec == "png" else "yuv420p")

    written = copied(clip)

    assert (payloads(written.path, video=0), written.dropped) == (payloads(clip, video=0), ())


@pytest.mark.parametrize(
    ("text", "kept"), [(b"Look at the lake over there ", True), (b"N47.376912 E8.541712 54KM/H ", False)]
)
def test_closed_captions_stay_in_a_copy_unless_they_are_telemetry(tmp_path, text, kept):
    pairs = b"".join(b"\xfc" + text[at : at + 2] for at in range(0, len(text), 2))
    captions = sei(4, b"\xb5\0\x31GA94\x03" + bytes([64 + len(text) // 2, 255]) + pairs + b"\xff")
    clip = with_units(make_clip(tmp_path / "plain.ts"), tmp_path / "a.ts", lambda _: captions)

    copy, new = copied(clip), rendered(clip)

    assert (pairs in copy.path.read_bytes(), not copy.dropped) == (kept, kept)
    assert pairs not in new.path.read_bytes()
    assert "closed captions inside video track 0 (h264): lost by encoding" in new.dropped
