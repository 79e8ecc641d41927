"""Any container goes in, under any name, and a playable file comes out."""

import av
import pytest

from steadyreel.errors import UsageError
from steadyreel.media.render import render
from steadyreel.media.settings import EncodeSettings, Limits
from steadyreel.media.source import open_source
from tests.clips import codecs_of, make_clip, read_frames, scene
from tests.media.trips import copied, planes_of, rendered

# name, muxer, picture codec, audio codecs, and the extension of an unchanged copy
CONTAINERS = [
    ("a.mp4", "mp4", "libx264", ["aac"], ".mp4"),
    ("A.MOV", "mov", "libx264", ["pcm_s16le"], ".mov"),
    ("a.mkv", "matroska", "libx264", ["flac"], ".mp4"),
    ("a.mkv", "matroska", "ffv1", ["aac"], ".mkv"),
    ("a.webm", "webm", "libvpx", ["libopus"], ".webm"),
    ("a.webm", "webm", "libvpx-vp9", ["libopus"], ".mp4"),
    ("a.avi", "avi", "mpeg4", ["pcm_s16le"], ".avi"),
    ("a.avi", "avi", "mpeg4", ["adpcm_ima_wav"], ".avi"),
    ("a.avi", "avi", "libx264", ["libmp3lame"], ".mp4"),
    ("a.MTS", "mpegts", "libx264", ["ac3"], ".mp4"),
    ("a.ts", "mpegts", "libx265", ["aac"], ".mp4"),
    ("a.ts", "mpegts", "mpeg2video", ["mp2"], ".mts"),
    ("a.mpg", "vob", "mpeg2video", ["mp2"], ".mkv"),
    ("a.3gp", "3gp", "mpeg4", ["aac"], ".mp4"),
    ("a.flv", "flv", "libx264", ["aac"], ".mp4"),
    ("a.flv", "flv", "flv", ["aac"], ".flv"),
    ("a.wmv", "asf", "wmv2", ["pcm_s16le"], ".wmv"),
    ("a.h264", "h264", "libx264", [], ".mp4"),
    ("raw.mp4", "h264", "libx264", [], ".mp4"),
    ("really_mkv.jpg", "matroska", "libx264", [], ".mp4"),
    ("http:no extension %d", "mp4", "libx264", [], ".mp4"),
]


@pytest.mark.parametrize(("name", "muxer", "codec", "audio", "extension"), CONTAINERS)
def test_a_container_is_rendered_to_mp4_and_copied_without_loss(tmp_path, name, muxer, codec, audio, extension):
    clip = make_clip(tmp_path / name, scene(shake=1), muxer=muxer, codec=codec, audio=audio)

    new, copy = rendered(clip).path, copied(clip).path

    assert codecs_of(new)[0] == "h264"
    assert new.read_bytes().index(b"moov") < new.read_bytes().index(b"mdat")
    assert len(read_frames(new)) == 12
    assert (copy.suffix, codecs_of(copy)) == (extension, codecs_of(clip))
    for before, after in zip(read_frames(clip), read_frames(copy), strict=True):
        assert (planes_of(before)[0] == planes_of(after)[0]).all()


@pytest.mark.parametrize(
    ("pixel_format", "choice", "codec", "tag"),
    [
        ("yuv420p10le", "auto", "hevc", "hvc1"),
        ("yuv420p10le", "h264", "h264", "avc1"),
        ("yuv420p", "hevc", "hevc", "hvc1"),
    ],
)
def test_the_codec_follows_the_depth_or_the_setting(tmp_path, pixel_format, choice, codec, tag):
    output = rendered(make_clip(tmp_path / "a.mp4", pixel_format=pixel_format), codec=choice).path

    with av.open(str(output)) as container:
        stream = container.streams.video[0]
        assert (stream.name, stream.codec_context.codec_tag, stream.codec_context.pix_fmt) == (codec, tag, pixel_format)


def test_a_lower_crf_gives_a_larger_file(tmp_path):
    clip = make_clip(tmp_path / "a.mp4", scene(shake=1))

    assert rendered(clip, crf=15).path.stat().st_size > 1.5 * rendered(clip, crf=35).path.stat().st_size


def test_an_error_while_rendering_leaves_no_file(tmp_path):
    source = open_source(make_clip(tmp_path / "a.mp4", audio=["aac"]))

    with pytest.raises(KeyboardInterrupt), render(source, tmp_path / "b.mp4", EncodeSettings()) as renderer:
        renderer.write(next(source.frames()))
        raise KeyboardInterrupt

    assert not (tmp_path / "b.mp4").exists()


@pytest.mark.parametrize(
    ("kind", "choice"),
    [(EncodeSettings, {"crf": 60}), (EncodeSettings, {"codec": "vp3"}), (Limits, {"max_hours": 0})],
)
def test_a_wrong_setting_is_named(kind, choice):
    with pytest.raises(UsageError, match=next(iter(choice))):
        kind(**choice)
