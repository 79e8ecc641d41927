"""The same frames at the same times, in sync with the sound."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from steadyreel.media.reading.timing import TimestampRepairer
from steadyreel.media.source import open_source
from tests.clips import beep_time, frame_times, make_clip, read_frames, scene
from tests.media.trips import both_trips, copied, flash_at, flash_time, planes_of, remuxed, rendered

UNEVEN_S = [0, 0.5, 0.52, 0.54, 0.7, 0.733, 1.2, 1.21, 1.3, 1.9, 2.0, 2.04]


def with_edits(clip, edits):
    """Give the picture an edit list of (seconds, first frame), by rewriting the header at the end of the file."""
    data = bytearray(clip.read_bytes())
    at = data.rindex(b"elst") - 4
    first_tick = struct.unpack_from(">i", data, at + 20)[0]
    rows = [(round(length_s * 1000), -1 if frame is None else first_tick + frame * 640) for length_s, frame in edits]
    box = struct.pack(">I4sII", 16 + 12 * len(rows), b"elst", 0, len(rows))
    data[at : at + 28] = box + b"".join(struct.pack(">IiI", *row, 1 << 16) for row in rows)
    for parent in (b"moov", b"trak", b"edts"):
        size_at = data.rindex(parent) - 4
        struct.pack_into(">I", data, size_at, struct.unpack_from(">I", data, size_at)[0] + 12 * (len(rows) - 1))
    clip.write_bytes(data)
    return clip


@both_trips
@pytest.mark.parametrize(
    ("name", "audio"),
    [("a.mp4", "aac"), ("a.mkv", "libopus"), ("a.mov", "pcm_alaw"), ("a.mov", "pcm_s16le"), ("a.ts", "ac3")],
)
def test_a_flash_and_a_beep_stay_together_at_a_variable_rate(tmp_path, trip, name, audio):
    clip = make_clip(tmp_path / name, flash_at(9), times_s=UNEVEN_S, audio=[audio], beep_s=1.9)

    output = trip(clip).path

    times_s = np.array(frame_times(output))
    assert times_s - times_s[0] == pytest.approx(UNEVEN_S, abs=0.001)
    assert beep_time(output) - flash_time(output) == pytest.approx(beep_time(clip) - flash_time(clip), abs=0.001)
    assert beep_time(output) == pytest.approx(flash_time(output), abs=0.01)


@both_trips
@pytest.mark.parametrize(("picture_start_s", "audio_start_s"), [(0.3, 0), (0, 0.3), (500, 500.1)])
def test_a_stream_that_starts_late_stays_in_sync(tmp_path, trip, picture_start_s, audio_start_s):
    times_s = picture_start_s + np.arange(12) / 25
    options = {"times_s": times_s, "audio": ["aac"], "audio_start_s": audio_start_s, "beep_s": times_s[9]}
    output = trip(make_clip(tmp_path / "a.mkv", flash_at(9), **options)).path

    assert beep_time(output) == pytest.approx(flash_time(output), abs=0.002)
    assert frame_times(output)[0] < 0.5


@both_trips
@pytest.mark.parametrize("pause_s", [0.3, 5])
def test_a_late_picture_whose_frames_are_reordered_across_a_pause_stays_in_sync(tmp_path, trip, pause_s):
    times_s = 0.08 + np.arange(12) / 25 + pause_s * (np.arange(12) > 5)
    options = {"times_s": times_s, "audio": ["aac"], "codec_options": {"x264-params": "b-adapt=0"}}
    clip = make_clip(tmp_path / "a.mp4", **options)

    assert frame_times(trip(clip).path) == pytest.approx(times_s, abs=0.001)


@both_trips
def test_the_duration_of_a_variable_rate_clip_is_kept(tmp_path, trip):
    clip = make_clip(tmp_path / "a.mp4", times_s=[*UNEVEN_S[:-1], 5], codec_options={"bf": "0"})

    with av.open(str(trip(clip).path)) as container:
        stream = container.streams.video[0]
        assert (stream.duration * stream.time_base, container.duration / 1e6) == pytest.approx((5.04, 5.04), abs=0.001)


@both_trips
@pytest.mark.parametrize(
    ("edits", "count"),
    [([(0.6, 5)], 15), ([(0.4, 0)], 10), ([(0.44, 3)], 11), ([(0.5, None), (0.4, 3)], 10), ([(0.2, 2), (0.2, 13)], 10)],
    ids=["head", "tail", "both", "late", "cut"],
)
def test_frames_that_an_edit_list_hides_stay_hidden(tmp_path, trip, edits, count):
    pictures = scene(20, pan=2)
    clip = with_edits(make_clip(tmp_path / "a.mp4", pictures, codec_options={"x264-params": "b-adapt=0"}), edits)

    written = trip(clip)

    output = written.path
    assert len(frame_times(clip)) == count
    assert (written.encoder is None) == (trip is copied and edits[0] != (0.2, 2))
    assert frame_times(output) == pytest.approx(frame_times(clip), abs=0.001)
    for before, after in zip(read_frames(clip), read_frames(output), strict=True):
        assert np.abs(planes_of(before)[0].astype(int) - planes_of(after)[0]).mean() < 4


@both_trips
@pytest.mark.parametrize("edits", [[(0.37, 0)], [(0.41, 3)], [(0.5, None), (0.375, 3)]], ids=["tail", "both", "late"])
def test_an_edit_list_that_ends_inside_a_frame_keeps_its_length(tmp_path, trip, edits):
    clip = with_edits(make_clip(tmp_path / "a.mp4", scene(20, pan=2)), edits)

    output = trip(clip).path

    data = output.read_bytes()
    at = data.index(b"elst") + 8
    lengths = [struct.unpack_from(">I", data, at + 4 + 12 * row)[0] for row in range(int.from_bytes(data[at : at + 4]))]
    assert sum(lengths) / 90_000 == pytest.approx(sum(length_s for length_s, _ in edits), abs=0.001)
    assert frame_times(output) == pytest.approx(frame_times(clip), abs=0.001)


@both_trips
def test_equal_timestamps_are_parted_and_counted(tmp_path, trip):
    def in_threes(number, packet):
        packet.pts = packet.dts = number // 3 * 120
        return packet

    clip = remuxed(make_clip(tmp_path / "a.mkv", codec_options={"bf": "0"}), tmp_path / "b.mkv", in_threes)
    source = open_source(clip)

    assert len(list(source.frames())) == 12
    assert source.findings.repaired_timestamps == 8
    times_s = frame_times(trip(clip).path)
    assert times_s == pytest.approx(frame_times(clip), abs=0.001)
    assert (np.diff(times_s) > 0).all()


@both_trips
@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_an_avi_with_reordered_frames_plays_evenly(tmp_path, trip, codec):
    clip = make_clip(tmp_path / "a.avi", scene(14, pan=1), codec=codec, codec_options={"bf": "2"})
    source = open_source(clip)

    assert np.diff([frame.time_s for frame in source.frames(threads=2)]) == pytest.approx([0.04] * 13)
    assert source.findings.repaired_timestamps == 0
    assert np.diff(frame_times(trip(clip).path)) == pytest.approx([0.04] * 13)


def test_a_false_rate_and_duration_are_not_believed(tmp_path):
    clip = make_clip(tmp_path / "a.mkv", rate=1000, times_s=np.arange(12) / 25)
    data = bytearray(clip.read_bytes())
    struct.pack_into(">d", data, data.index(b"\x44\x89\x88") + 3, 100 * 3600e3)
    clip.write_bytes(data)

    info = open_source(clip).info

    assert (info.frame_rate, info.duration_s) == (25, pytest.approx(0.44, abs=0.05))
    assert frame_times(rendered(clip).path) == frame_times(copied(clip).path) == pytest.approx(np.arange(12) / 25)


def repaired(stamps):
    repairer = TimestampRepairer(Fraction(1, 10_000), interval_s=0.04)
    return [repairer.time(*pair) for pair in zip(stamps, [*stamps[1:], None], strict=True)], repairer.repairs


@pytest.mark.parametrize(
    ("stamps", "times", "repairs"),
    [
        ([0, 400, 90_000, 90_400], [0, 400, 90_000, 90_400], 0),
        ([None, None, None], [0, 400, 800], 0),
        ([0, 400, 400, 400, 1200], [0, 400, 401, 402, 1200], 2),
        ([0, 400, 999_999, 1200], [0, 400, 800, 1200], 1),
        ([50_000, 50_400, 7, 51_200], [50_000, 50_400, 50_800, 51_200], 1),
        ([50_000, 50_400, 0, 400, 900], [50_000, 50_400, 50_800, 51_200, 51_700], 1),
        ([0] * 11, [*range(9), 408, 808], 10),
    ],
    ids=["pause", "missing", "equal", "stray ahead", "stray behind", "restart", "stuck"],
)
def test_only_broken_timestamps_change(stamps, times, repairs):
    assert repaired(stamps) == (times, repairs)


@pytest.mark.parametrize("seed", range(20))
def test_repaired_times_always_rise(seed):
    random = np.random.default_rng(seed)
    stamps = np.cumsum(random.choice([0, 0, 1, 400, 400, -400, 30_000, -30_000], 200)).tolist()

    assert (np.diff(repaired(stamps)[0]) > 0).all()
