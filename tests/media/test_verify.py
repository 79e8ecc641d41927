"""An output that differs from its source is caught, and none balloons."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from steadyreel.media.info import VideoInfo
from steadyreel.media.render import render
from steadyreel.media.settings import EncodeSettings
from steadyreel.media.source import open_source
from steadyreel.media.verify import VerificationError, verify
from steadyreel.media.writing.encoder import bit_rate_cap
from tests.clips import make_clip, scene
from tests.media.trips import rendered

TIMES_S = np.arange(25) / 25


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"pictures": scene(24)}, "24 frames, and the source 25"),
        ({"times_s": [*TIMES_S[:-1], 0.963]}, "frame 24 of the output is 3.0 ms"),
        ({"audio": []}, "0 audio tracks, and should have 1"),
        ({"audio_start_s": 0.5}, "audio track 1"),
    ],
)
def test_a_wrong_output_is_caught(tmp_path, options, fault):
    good = {"pictures": scene(25), "audio": ["aac"]}
    clip = make_clip(tmp_path / "a.mp4", **good)
    wrong = replace(rendered(clip), path=make_clip(tmp_path / "wrong.mp4", **(good | options)))

    with pytest.raises(VerificationError, match=fault):
        verify(open_source(clip), wrong, TIMES_S)


def test_an_output_that_lost_its_end_is_a_failure_and_not_a_bad_source(tmp_path):
    clip = make_clip(tmp_path / "a.mp4", scene(25))
    written = rendered(clip)
    written.path.write_bytes(written.path.read_bytes()[:-10])

    with pytest.raises(VerificationError, match="cannot be read back"):
        verify(open_source(clip), written, TIMES_S)


def test_the_cap_holds_where_the_crf_alone_would_balloon(tmp_path):
    source = open_source(make_clip(tmp_path / "a.mp4", scene(100, (160, 96), shake=2)))
    random = np.random.default_rng(0)

    def size_of_noise(max_growth):
        with render(source, tmp_path / "b.mp4", EncodeSettings(max_growth=max_growth)) as renderer:
            for blank in map(renderer.blank, source.frames()):
                for plane in blank.planes:
                    plane[:] = random.integers(80, 170, plane.shape)
                renderer.write(blank)
        return renderer.written.path.stat().st_size

    assert size_of_noise(2) < 3 * source.info.size_bytes < size_of_noise(np.inf)


def test_the_cap_allows_for_the_codec_and_for_starved_sources():
    hd = VideoInfo(1920, 1080, Fraction(30), bit_rate=10e6)

    assert bit_rate_cap(hd, "h264", 2) == 20e6
    assert bit_rate_cap(replace(hd, codec="hevc"), "hevc", 2) == 20e6
    assert bit_rate_cap(replace(hd, codec="hevc"), "h264", 2) > 30e6
    assert bit_rate_cap(replace(hd, bit_rate=1e5), "h264", 2) > 2e6
