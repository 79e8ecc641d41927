"""Sound, subtitles and chapters are kept, the rest is named, and the location is gone."""

import av
import numpy as np
import pytest

from steadyreel.media.bitstream import CAMCORDER_NOTES
from steadyreel.media.source import open_source
from tests.clips import MILLISECOND, beep_time, codecs_of, make_clip, read_frames, scene
from tests.media.trips import both_trips, copied, planes_of, remuxed, rendered

POSITION = "+47.3769+008.5417/"
CAPTURED = "2024-05-06T07:08:09.000000Z"


def payloads(path, **selection):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(**selection) if packet.size]


def cues(path):
    with av.open(str(path)) as container:
        packets = [packet for packet in container.demux(subtitles=0) if packet.size > 2]
        return [(float(packet.pts * packet.time_base), packet.decode()[0].dialogue.decode()) for packet in packets]


def tags_of(path):
    with av.open(str(path)) as container:
        return {key.lower(): value for key, value in container.metadata.items()}


def merged(destination, *clips, disposition=None):
    """One file with the first stream of each clip. `disposition` is given to the first."""
    with av.open(str(destination), "w") as output:
        inputs = [av.open(str(clip)) for clip in clips]
        streams = [output.add_stream_from_template(container.streams[0], opaque=True) for container in inputs]
        streams[0].disposition = disposition or 0
        for container, stream in zip(inputs, streams, strict=True):
            for packet in container.demux():
                if packet.size:
                    packet.stream = stream
                    output.mux(packet)
    return destination


def with_data(packet, data):
    changed = av.Packet(data)
    for name in ("time_base", "pts", "dts", "duration", "is_keyframe"):
        setattr(changed, name, getattr(packet, name))
    return changed


def test_audio_is_copied_and_converted_only_where_mp4_needs_it(tmp_path):
    clip = make_clip(tmp_path / "a.mkv", audio=["aac", "pcm_s16le", "ac3"], beep_s=0.2)

    written = rendered(clip)

    assert codecs_of(written.path) == ["h264", "aac", "aac", "ac3"]
    assert written.converted == ("audio track 2 (pcm_s16le): to aac",)
    assert payloads(written.path, audio=0) == payloads(clip, audio=0)
    assert beep_time(written.path, track=1) == pytest.approx(beep_time(clip, track=1), abs=0.001)


@both_trips
@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mov_text"), ("a.mkv", "subrip")])
def test_subtitles_and_chapters_are_kept(tmp_path, trip, name, codec):
    subtitles = [(0.1, 0.3, "Grüezi"), (0.2, 0.4, "你好")] if codec == "subrip" else [(0.1, 0.2, "Grüezi")]
    clip = make_clip(
        tmp_path / name, subtitles=subtitles, subtitle_codec=codec, chapters=[(0, 0.2, "A"), (0.2, 0.48, "B")]
    )

    written = trip(clip)

    assert written.dropped == ()
    assert cues(written.path) == [(pytest.approx(start_s), text) for start_s, _, text in subtitles]
    with av.open(str(written.path)) as container:
        chapters = [(float(c["start"] * c["time_base"]), c["metadata"]["title"]) for c in container.chapters()]
    assert chapters == [(0, "A"), (0.2, "B")]


@both_trips
def test_tracks_are_interleaved(tmp_path, trip):
    clip = make_clip(tmp_path / "a.mp4", scene(60), rate=2, audio=["ac3"], codec_options={"bf": "0"})

    with av.open(str(trip(clip).path)) as container:
        order = sorted((p.pos, float(p.dts * p.time_base)) for p in container.demux() if p.size)
    assert np.diff([time_s for _, time_s in order]).min() > -1


@both_trips
def test_a_track_with_no_decoder_is_dropped_and_named(tmp_path, trip):
    clip = make_clip(tmp_path / "a.mov", audio=["pcm_s16le", "aac"])
    clip.write_bytes(clip.read_bytes().replace(b"sowt", b"apac"))

    written = trip(clip)

    assert codecs_of(written.path) == ["h264", "aac"]
    assert len(written.dropped) == 1
    assert written.dropped[0].startswith("audio track 1") and written.dropped[0].endswith("cannot be decoded")


@both_trips
def test_the_main_picture_is_chosen_over_a_preview_and_a_larger_still(tmp_path, trip):
    still = make_clip(tmp_path / "still.mp4", scene(1, (320, 240)))
    preview, main = (make_clip(tmp_path / f"{width}.mp4", scene(size=(width, 64))) for width in (32, 96))

    written = trip(merged(tmp_path / "a.mkv", still, preview, main))

    assert [frame.width for frame in read_frames(written.path)] == [96] * 12
    assert written.dropped == tuple(f"video track {index} (h264): not the main picture" for index in (0, 1))


@both_trips
def test_cover_art_is_dropped_and_named(tmp_path, trip):
    cover = make_clip(tmp_path / "cover.mov", scene(1, (320, 240)), codec="png", pixel_format="rgb24")
    clip = merged(
        tmp_path / "a.mp4", cover, make_clip(tmp_path / "b.mp4"), disposition=av.stream.Disposition.attached_pic
    )

    assert trip(clip).dropped == ("video track 1 (png): cover art or a thumbnail",)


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
