"""The same colours, orientation and shape."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from steadyreel.media.source import open_source
from tests.clips import make_clip, read_frames, scene
from tests.media.trips import both_trips, copied, planes_of, rendered, with_box

TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")
BT601, BT709, FULL_BT601, HLG, PQ = (1, 6, 6, 6), (1, 1, 1, 1), (2, 5, 5, 6), (1, 9, 9, 18), (1, 9, 9, 16)
# Y, U and V of each bar at 8 bits. The first and the last lie outside the limited range.
BARS = np.array([(250, 128, 128), (168, 44, 136), (145, 147, 44), (63, 193, 204), (28, 212, 120), (4, 128, 128)])
HDR10 = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50):max-cll=1000,400"


def bars(pixel_format, tags):
    """A frame of colour bars, 32 pixels wide each, and their values."""
    frame = av.VideoFrame(32 * len(BARS), 64, pixel_format)
    bits = frame.format.components[0].bits
    values = (BARS << (bits - 8)) + (3 if bits > 8 else 0)  # No 8-bit picture holds the deep ones.
    for plane, column in zip(frame.planes, values.T, strict=False):
        view = np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16).reshape(plane.height, -1)
        view[:, : plane.width] = np.repeat(column, plane.width // len(BARS))
    for name, value in zip(TAGS, tags, strict=True):
        setattr(frame, name, value)
    return frame, values


def bar_values(frame):
    """The mean Y, U and V over the middle half of each bar."""
    return np.array(
        [plane.reshape(len(plane), len(BARS), 4, -1)[:, :, 1:3].mean((0, 2, 3)) for plane in planes_of(frame)]
    ).T


def bars_clip(path, pixel_format, tags):
    frames = [bars(pixel_format, tags)[0] for _ in range(3)]
    settings = dict(zip(TAGS, tags, strict=True))
    return make_clip(path, frames, codec="ffv1", pixel_format=pixel_format, picture_settings=settings)


def side_data(path, name):
    return bytes(read_frames(path)[0].side_data[name])


def shape(path):
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        return Fraction(stream.codec_context.width, stream.codec_context.height) * (stream.sample_aspect_ratio or 1)


@pytest.mark.parametrize(
    ("pixel_format", "tags", "output_format"),
    [
        ("yuv420p", BT709, "yuv420p"),
        ("yuv420p", BT601, "yuv420p"),
        ("yuv420p", FULL_BT601, "yuvj420p"),
        ("yuv422p", FULL_BT601, "yuvj420p"),
        ("yuv444p", BT709, "yuv420p"),
        ("yuv420p10le", HLG, "yuv420p10le"),
        ("yuv420p10le", PQ, "yuv420p10le"),
        ("yuv422p10le", BT709, "yuv420p10le"),
        ("yuv444p10le", FULL_BT601, "yuv420p10le"),
        ("yuv444p12le", PQ, "yuv420p12le"),
    ],
)
def test_colour_bars_keep_their_values_depth_and_tags(tmp_path, pixel_format, tags, output_format):
    frame = read_frames(rendered(bars_clip(tmp_path / "a.mkv", pixel_format, tags)).path)[-1]

    assert frame.format.name == output_format
    assert tuple(getattr(frame, name) for name in TAGS) == tags
    assert np.abs(bar_values(frame) - bars(pixel_format, tags)[1]).max() <= (8 if "12" in pixel_format else 1)


@pytest.mark.parametrize("pixel_format", ["yuv422p", "yuv444p10le"])
def test_the_chroma_setting_keeps_the_sampling(tmp_path, pixel_format):
    output = rendered(bars_clip(tmp_path / "a.mkv", pixel_format, BT709), chroma="source").path

    assert read_frames(output)[0].format.name == pixel_format


@pytest.mark.parametrize(("pixel_format", "colour_range"), [("gray", 2), ("gray", 1), ("gray10le", 2)])
def test_grey_stays_grey(tmp_path, pixel_format, colour_range):
    tags = (colour_range, 2, 2, 2)
    frame = read_frames(rendered(bars_clip(tmp_path / "a.mkv", pixel_format, tags)).path)[-1]

    assert frame.color_range == colour_range
    assert np.abs(bar_values(frame)[:, 0] - bars(pixel_format, tags)[1][:, 0]).max() <= 1
    assert (bar_values(frame)[:, 1:] == (128 if pixel_format == "gray" else 512)).all()


@pytest.mark.parametrize(("codec", "pixel_format"), [("png", "rgb24"), ("libx264rgb", "rgb24"), ("mjpeg", "yuvj422p")])
def test_rgb_and_jpeg_sources_look_the_same(tmp_path, codec, pixel_format):
    orange = np.full((64, 96, 3), (230, 120, 30), np.uint8)
    clip = make_clip(tmp_path / "a.mov", [orange] * 3, codec=codec, pixel_format=pixel_format)

    assert np.abs(next(open_source(rendered(clip).path).frames()).rgb().astype(int) - orange).max() <= 3


@pytest.mark.parametrize("codec", ["hevc", "h264"])
def test_hdr10_metadata_is_kept(tmp_path, codec):
    options = {"codec_options": {"x265-params": f"log-level=none:{HDR10}"}, "pixel_format": "yuv420p10le"}
    clip = make_clip(tmp_path / "a.mp4", codec="libx265", picture_settings=dict(zip(TAGS, PQ, strict=True)), **options)

    output = rendered(clip, codec=codec).path

    for name in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
        assert side_data(output, name) == side_data(clip, name)


@both_trips
@pytest.mark.parametrize(("rotation", "mirrored"), [(90, False), (180, False), (270, True), (0, True)])
def test_the_orientation_is_kept(tmp_path, trip, rotation, mirrored):
    clip = make_clip(tmp_path / "a.mov", rotation=rotation, mirrored=mirrored)

    assert side_data(trip(clip).path, "DISPLAYMATRIX") == side_data(clip, "DISPLAYMATRIX")


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_upright_shows_a_picture_as_a_player_does(tmp_path, rotation, mirrored):
    info = open_source(make_clip(tmp_path / "a.mp4", rotation=rotation, mirrored=mirrored)).info
    picture = np.arange(6).reshape(2, 3)
    turned = np.rot90(picture, rotation // 90)

    assert (info.upright(picture) == (turned[:, ::-1] if mirrored else turned)).all()


@both_trips
@pytest.mark.parametrize(
    ("name", "codec", "size", "pixel_aspect"),
    [("a.mp4", "libx264", (96, 64), Fraction(4, 3)), ("a.webm", "libvpx-vp9", (97, 63), 1)],
)
def test_non_square_pixels_and_odd_sizes_keep_their_shape(tmp_path, trip, name, codec, size, pixel_aspect):
    settings = {"sample_aspect_ratio": Fraction(pixel_aspect)}
    clip = make_clip(tmp_path / name, scene(size=size), codec=codec, picture_settings=settings)

    assert shape(trip(clip).path) == pytest.approx(size[0] * pixel_aspect / size[1], rel=1e-4)


@both_trips
def test_a_pixel_shape_that_only_the_container_declares_is_kept(tmp_path, trip):
    clip = make_clip(tmp_path / "a.mp4", picture_settings={"sample_aspect_ratio": Fraction(1)})
    data = bytearray(clip.read_bytes())
    struct.pack_into(">II", data, data.rindex(b"pasp") + 4, 2, 1)
    clip.write_bytes(data)

    assert shape(trip(clip).path) == shape(clip) == 3


@pytest.mark.parametrize(("size", "pixel_format"), [((2, 2), "yuv420p"), ((1, 1), "yuv444p"), ((8, 6), "yuv420p10le")])
def test_a_tiny_picture_is_rendered(tmp_path, size, pixel_format):
    pictures = [np.full((size[1], size[0], 3), 99, np.uint8)] * 3
    clip = make_clip(tmp_path / "a.mkv", pictures, codec="ffv1", pixel_format=pixel_format)

    assert shape(rendered(clip).path) == shape(clip)


def test_a_size_change_is_scaled_to_the_first_size_and_never_stretched(tmp_path):
    sizes = [(96, 64), (192, 128), (64, 96)]
    white = [[np.full((height, width, 3), 255, np.uint8)] * 4 for width, height in sizes]
    clip = tmp_path / "a.h264"
    clip.write_bytes(b"".join(make_clip(tmp_path / "part.h264", pictures).read_bytes() for pictures in white))

    lit = [planes_of(frame)[0] > 128 for frame in read_frames(rendered(clip).path)]

    assert [(mask.shape, mask[32].sum()) for mask in lit] == [((64, 96), 96)] * 8 + [((64, 96), 42)] * 4
    assert [(frame.width, frame.height) for frame in read_frames(copied(clip).path)[::4]] == sizes


@pytest.mark.parametrize(("sizes", "tag"), [([(96, 64), (96, 64)], b"hvc1"), ([(96, 64), (192, 128)], b"hev1")])
def test_a_copy_of_hevc_survives_a_size_change(tmp_path, sizes, tag):
    clip = tmp_path / "a.hevc"
    parts = (make_clip(tmp_path / "part.hevc", scene(4, size), codec="libx265").read_bytes() for size in sizes)
    clip.write_bytes(b"".join(parts))

    output = copied(clip).path

    assert [(frame.width, frame.height) for frame in read_frames(output)] == [size for size in sizes for _ in range(4)]
    assert tag in output.read_bytes()


def test_interlaced_frames_lose_their_combing(tmp_path):
    fields = scene(24, pan=2)
    woven = [
        np.where(np.arange(64)[:, None, None] % 2, odd, even) for even, odd in zip(*[iter(fields)] * 2, strict=True)
    ]
    clip = make_clip(tmp_path / "a.mts", woven, muxer="mpegts", codec_options={"x264-params": "tff=1"})

    def combing(frames):
        return np.mean([np.abs(np.diff(planes_of(frame)[0].astype(int), 2, axis=0)).mean() for frame in frames])

    frames = read_frames(rendered(clip).path)
    assert len(frames) == 12
    assert not any(frame.interlaced_frame for frame in frames)
    assert combing(frames) < combing(read_frames(clip)) / 3


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.mov", {"codec": "qtrle", "pixel_format": "argb"}, "transparency"),
        ("a.webm", {"codec": "libvpx-vp9", "pixel_format": "yuva420p"}, "transparency"),
        ("a.mkv", {"picture_tags": {"stereo_mode": "left_right"}}, "stereoscopic"),
        ("a.mp4", {"codec_options": {"x264-params": "frame-packing=3"}}, "stereoscopic"),
    ],
)
def test_what_a_warp_would_ruin_is_named_and_survives_a_copy(tmp_path, name, options, cause):
    clip = make_clip(tmp_path / name, **options)

    assert cause in open_source(clip).info.unwarpable
    assert cause in open_source(copied(clip).path).info.unwarpable


def test_360_video_is_named_and_survives_a_copy(tmp_path):
    clip = make_clip(tmp_path / "a.mp4")
    xml = b"<GSpherical:Spherical>true<GSpherical:Stitched>true<GSpherical:StitchingSoftware>"
    xml += b"<GSpherical:ProjectionType>equirectangular"
    with_box(clip, b"mdia", (b"moov", b"trak"), b"uuid", bytes.fromhex("ffcc8263f8554a938814587a02521fdd") + xml)

    assert "360°" in open_source(clip).info.unwarpable
    assert "360°" in open_source(copied(clip).path).info.unwarpable
