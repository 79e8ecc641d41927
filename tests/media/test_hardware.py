"""NVENC and NVDEC: the trials, the falls to the CPU, and the real ones where there are any."""

from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest

from steadyreel.media import hardware
from steadyreel.media.info import BT709, VideoInfo
from steadyreel.media.settings import EncodeSettings
from steadyreel.media.source import open_source
from tests.clips import make_clip, scene
from tests.gpus import pretend_nvdec, pretend_nvenc
from tests.media.trips import rendered

LONG_HD = VideoInfo(1920, 1080, Fraction(30), frame_count=900)


@pytest.fixture
def trials_succeed(monkeypatch):
    monkeypatch.setattr(hardware, "_encodes", lambda *_: True)
    monkeypatch.setattr(hardware, "_decodes", lambda: True)


def test_the_trial_tells_an_encoder_that_works_from_one_that_is_only_listed():
    assert hardware._encodes("libx264", "yuv420p", 64, 64)
    assert not hardware._encodes("libx264", "yuv420p", 63, 63)
    assert not hardware._encodes("h264_nvenc", "yuv420p", 2, 2)


def test_working_hardware_is_chosen_unless_it_is_turned_off(trials_succeed):
    off = EncodeSettings(hardware_codecs="off")

    assert hardware.nvenc("h264", LONG_HD, EncodeSettings(), None)[0] == "h264_nvenc"
    assert hardware.nvdec(LONG_HD, EncodeSettings()) is not None
    assert hardware.nvdec(LONG_HD, EncodeSettings(web=True)) is None
    assert (hardware.nvenc("h264", LONG_HD, off, None), hardware.nvdec(LONG_HD, off)) == (None, None)


def test_hdr10_is_left_to_the_encoder_that_can_write_its_metadata(trials_succeed):
    hdr10 = replace(LONG_HD, pixel_format="yuv420p10le", colour=replace(BT709, light_level="1000,400"))

    assert hardware.nvenc("hevc", hdr10, EncodeSettings(), None) is None


def test_a_decoder_that_fails_on_the_device_falls_to_the_cpu(tmp_path, trials_succeed, monkeypatch):
    monkeypatch.setattr(hardware, "_NVDEC_LEAST_PIXELS", 0)

    assert len(list(open_source(make_clip(tmp_path / "a.mp4")).frames())) == 12


@pytest.mark.parametrize(("codec", "pixel_format", "cap"), [("h264", "yuv420p", None), ("hevc", "yuv420p10le", 10**6)])
def test_ffmpeg_knows_each_option_of_nvencs(trials_succeed, codec, pixel_format, cap):
    name, _, options = hardware.nvenc(codec, replace(LONG_HD, pixel_format=pixel_format), EncodeSettings(), cap)
    known = av.CodecContext.create(name, "w").supported_options

    assert options.keys() <= {option.name for option in (*known.generic, *known.private)}
    assert ("cq" in options) == (cap is None)  # the quality mode ignores the cap's buffer


def deep_or_plain_clip(path, pixel_format, size=(96, 64), **options):
    codec = "libx265" if "10" in pixel_format else "libx264"
    return make_clip(path, scene(size=size, shake=2), codec=codec, pixel_format=pixel_format, **options)


def decoded(path, hardware_codecs, threads=1):
    source = open_source(path, settings=EncodeSettings(hardware_codecs=hardware_codecs))
    frames = [(frame.time_s, [plane.tolist() for plane in frame.planes]) for frame in source.frames(threads)]
    return frames, source.findings


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv420p10le"])
@pytest.mark.parametrize(
    ("fail_at", "error", "threads"), [(None, None, 1), (5, MemoryError(), 1), (5, OSError("CUDA_ERROR_UNKNOWN"), 2)]
)
def test_nvdec_gives_the_cpus_frames_even_if_it_fails_half_way(
    tmp_path, monkeypatch, pixel_format, fail_at, error, threads
):
    clip = deep_or_plain_clip(tmp_path / "a.mp4", pixel_format, rotation=90)
    wanted = decoded(clip, "off")
    given = pretend_nvdec(monkeypatch, fail_at, error)

    assert decoded(clip, "auto", threads) == wanted
    assert len(given) == (fail_at or 12)


def test_nvenc_may_not_go_over_the_cap(tmp_path, monkeypatch):
    noise = list(np.random.default_rng(0).integers(0, 256, (75, 64, 96, 3), np.uint8))
    clip = make_clip(tmp_path / "a.mp4", noise)
    pretend_nvenc(monkeypatch)
    assert rendered(clip, max_growth=0.1).encoder == "libx264"  # within the cap, which binds

    pretend_nvenc(monkeypatch, **{"x264-params": "qp=10"})
    with pytest.raises(hardware.HardwareError, match="over the cap"):
        rendered(clip, max_growth=0.1)


def test_nvenc_may_refuse_a_session_after_its_trial(tmp_path, trials_succeed):
    with pytest.raises(hardware.HardwareError):
        rendered(make_clip(tmp_path / "a.mp4", scene(size=(16, 16))))  # which no card takes either


@pytest.mark.parametrize(("pixel_format", "encoder"), [("yuv420p", "h264_nvenc"), ("yuv420p10le", "hevc_nvenc")])
def test_nvenc_renders(tmp_path, pixel_format, encoder):
    if hardware.nvenc("h264", LONG_HD, EncodeSettings(), None) is None:
        pytest.skip("needs NVENC")

    assert rendered(deep_or_plain_clip(tmp_path / "a.mp4", pixel_format, (320, 240))).encoder == encoder


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv420p10le"])
def test_a_real_nvdec_gives_the_cpus_frames(tmp_path, monkeypatch, pixel_format):
    if not hardware._decodes():
        pytest.skip("needs NVDEC")
    monkeypatch.setattr(hardware, "_NVDEC_LEAST_PIXELS", 0)
    clip = deep_or_plain_clip(tmp_path / "a.mp4", pixel_format, (320, 240))

    assert decoded(clip, "auto") == decoded(clip, "off")
