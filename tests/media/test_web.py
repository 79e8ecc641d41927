"""Outputs for browsers, and of a limited size."""

from fractions import Fraction

import av
import numpy as np
import pytest

from steadyreel.errors import UsageError
from steadyreel.media.columns import output_columns
from steadyreel.media.settings import EncodeSettings
from tests.clips import codecs_of, make_clip, read_frames, scene
from tests.media.test_picture import BT709, HLG, PQ, TAGS, bar_values, bars, bars_clip, shape
from tests.media.trips import both_trips, copied, payloads


def flat_clip(path, yuv, tags):
    frame = av.VideoFrame(64, 64, "yuv420p10le")
    for plane, value in zip(frame.planes, yuv, strict=True):
        np.frombuffer(plane, np.uint16)[:] = value
    settings = dict(zip(TAGS, tags, strict=True))
    return make_clip(path, [frame], codec="ffv1", pixel_format="yuv420p10le", picture_settings=settings)


def shown(tmp_path, yuv, tags):
    frame = read_frames(copied(flat_clip(tmp_path / "a.mkv", yuv, tags), web=True, crf=1).path)[0]
    assert (frame.format.name, tuple(getattr(frame, name) for name in TAGS)) == ("yuv420p", BT709)
    return frame.to_ndarray(format="rgb24")[32, 32].astype(int)


@pytest.mark.parametrize(
    ("name", "options", "why", "sound_is_copied"),
    [
        ("a.mkv", {"audio": ["aac"]}, None, True),
        ("a.mkv", {"audio": ["ac3"]}, None, False),
        ("a.mp4", {"audio": ["aac"], "codec": "libx265"}, "it is hevc", True),
        ("a.mp4", {"audio": ["aac"], "pixel_format": "yuv444p"}, "8-bit 4:2:0", True),
        ("a.mp4", {"audio": ["aac"], "pixel_format": "yuv420p10le"}, "8-bit 4:2:0", True),
        ("a.mp4", {"audio": ["aac"], "codec_options": {"crf": "0"}}, "profile", True),
        ("a.mp4", {"audio": ["aac"], "codec_options": {"x264-params": "tff=1"}}, "interlaced", True),
        ("a.mov", {"audio": ["pcm_s16le"], "codec": "qtrle", "pixel_format": "argb"}, "it is qtrle", False),
    ],
)
def test_each_stream_is_copied_if_it_conforms_and_encoded_if_not(tmp_path, name, options, why, sound_is_copied):
    clip = make_clip(tmp_path / name, **options)

    written = copied(clip, web=True)

    data, frame = written.path.read_bytes(), read_frames(written.path)[0]
    assert (written.path.suffix, codecs_of(written.path)) == (".mp4", ["h264", "aac"])
    assert (frame.format.name, frame.interlaced_frame) == ("yuv420p", False)
    assert data.index(b"moov") < data.index(b"mdat")
    assert why in written.why_encoded if why else payloads(written.path, video=0) == payloads(clip, video=0)
    assert (payloads(written.path, audio=0) == payloads(clip, audio=0)) == sound_is_copied


@both_trips
def test_deep_sdr_keeps_its_colours_at_8_bits(tmp_path, trip):
    frame = read_frames(trip(bars_clip(tmp_path / "a.mkv", "yuv420p10le", BT709), web=True).path)[-1]

    assert np.abs(bar_values(frame) - bars("yuv420p10le", BT709)[1] / 4).max() <= 1.5


@pytest.mark.parametrize(("tags", "signals"), [(HLG, (0, 0.38, 0.75, 0.9, 1)), (PQ, (0, 0.38, 0.58, 0.69, 0.752))])
def test_hdr_greys_land_where_sdr_has_them(tmp_path, tags, signals):
    """Black, BT.2408's 18% grey and reference white, a highlight, and 1000 nits."""
    colours = np.array([shown(tmp_path, (64 + round(876 * signal), 512, 512), tags) for signal in signals])

    assert np.ptp(colours, axis=1).max() <= 1
    black, grey, white, highlight, peak = colours[:, 1] / 255
    assert (black, grey, peak) == pytest.approx((0, 0.42, 1), abs=0.025)
    assert 0.75 < white < highlight - 0.08 < peak - 0.1


@pytest.mark.parametrize("channel", range(3))
def test_bt709s_primaries_in_pq_come_out_nearly_pure(tmp_path, channel):
    """At about reference white. Left in BT.2020, they would look washed out."""
    light = np.eye(3)[channel] @ np.array(
        [[0.6274, 0.0691, 0.0164], [0.3293, 0.9195, 0.0880], [0.0433, 0.0114, 0.8956]]
    )
    power = (light * 203 / 10_000) ** 0.1593017578125
    red, green, blue = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    luma = 0.2627 * red + 0.678 * green + 0.0593 * blue
    yuv = np.round([64 + 876 * luma, 512 + 896 * (blue - luma) / 1.8814, 512 + 896 * (red - luma) / 1.4746])

    colour = shown(tmp_path, yuv, PQ)

    assert colour[channel] == pytest.approx(200, abs=12)
    assert np.delete(colour, channel).max() < 60


@both_trips
@pytest.mark.parametrize(
    ("size", "options", "stored", "as_shown"),
    [
        ((192, 128), {}, (96, 64), (96, 64)),
        ((128, 192), {}, (64, 96), (64, 96)),
        ((192, 128), {"rotation": 90}, (96, 64), (64, 96)),
        ((144, 128), {"picture_settings": {"sample_aspect_ratio": Fraction(4, 3)}}, (96, 64), (96, 64)),
        ((96, 80), {"picture_settings": {"sample_aspect_ratio": Fraction(2)}}, (96, 64), (154, 64)),
        ((72, 48), {}, (72, 48), (72, 48)),
    ],
)
def test_the_shorter_side_is_limited_and_nothing_is_enlarged(tmp_path, trip, size, options, stored, as_shown):
    clip = make_clip(tmp_path / "a.mp4", scene(3, size), **options)

    written = trip(clip, max_height=64)

    frame, columns = read_frames(written.path)[0], output_columns(written)
    assert (frame.width, frame.height) == stored
    assert (columns["output_width"], columns["output_height"]) == as_shown
    assert shape(written.path) == pytest.approx(shape(clip), rel=0.01)
    assert (written.encoder is None) == (trip is copied and size == stored)


@pytest.mark.parametrize("choice", [{"codec": "hevc"}, {"chroma": "source"}, {"crf": 0}, {"max_height": 0}])
def test_a_setting_that_browsers_cannot_play_is_refused(choice):
    with pytest.raises(UsageError, match=next(iter(choice))):
        EncodeSettings(web=True, **choice)
