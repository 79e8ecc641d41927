"""Sound, subtitles and chapters are kept, and the rest is named."""

import av
import numpy as np
import pytest

from tests.clips import beep_time, codecs_of, make_clip, read_frames, scene
from tests.media.trips import both_trips, payloads, rendered


def cues(path):
    with av.open(str(path)) as container:
        packets = [packet for packet in container.demux(subtitles=0) if packet.size > 2]
        return [(float(packet.pts * packet.time_base), packet.decode()[0].dialogue.decode()) for packet in packets]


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
