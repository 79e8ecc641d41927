"""NVENC and NVDEC are used only where a trial of them succeeds."""

from dataclasses import replace
from fractions import Fraction

import pytest

from steadyreel.media import hardware
from steadyreel.media.info import BT709, VideoInfo
from steadyreel.media.settings import EncodeSettings
from steadyreel.media.source import open_source
from tests.clips import make_clip, scene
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

    assert hardware.nvenc("h264", LONG_HD, EncodeSettings())[0] == "h264_nvenc"
    assert hardware.nvdec(LONG_HD, EncodeSettings()) is not None
    assert (hardware.nvenc("h264", LONG_HD, off), hardware.nvdec(LONG_HD, off)) == (None, None)


def test_hdr10_is_left_to_the_encoder_that_can_write_its_metadata(trials_succeed):
    hdr10 = replace(LONG_HD, pixel_format="yuv420p10le", colour=replace(BT709, light_level="1000,400"))

    assert hardware.nvenc("hevc", hdr10, EncodeSettings()) is None


def test_a_decoder_that_fails_on_the_device_falls_to_the_cpu(tmp_path, trials_succeed, monkeypatch):
    monkeypatch.setattr(hardware, "_NVDEC_LEAST_PIXELS", 0)

    assert len(list(open_source(make_clip(tmp_path / "a.mp4")).frames())) == 12


def test_nvenc_renders(tmp_path):
    if hardware.nvenc("h264", LONG_HD, EncodeSettings()) is None:
        pytest.skip("needs NVENC")

    assert rendered(make_clip(tmp_path / "a.mp4", scene(size=(320, 240)))).encoder == "h264_nvenc"
