"""Every frame and track of a source is accounted for, and only the file's own faults reject it."""

import errno
import io
import resource
import zlib
from pathlib import Path

import numpy as np
import pytest

from steadyreel.errors import ReasonCode, RejectedError
from steadyreel.media.columns import video_columns
from steadyreel.media.copy import copy_streams
from steadyreel.media.settings import EncodeSettings, Limits
from steadyreel.media.source import open_source
from steadyreel.media.verify import verify
from tests.clips import frame_times, make_clip, scene
from tests.media.trips import EVERY_CONTAINER, both_trips, copied, in_every_container, overwrite, rendered

FRAMES = 50


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder, pictures = tmp_path_factory.mktemp("clips"), scene(FRAMES, shake=3)
    made = {name: make_clip(folder / name, pictures, **options) for name, options in EVERY_CONTAINER.items()}
    return {name: path.read_bytes() for name, path in made.items()}


@pytest.fixture
def clip(clips, name, tmp_path):
    (tmp_path / name).write_bytes(clips[name])
    return tmp_path / name


def read(path, **options):
    source = open_source(path, **options)
    return source, video_columns(source, len(list(source.frames())))


def damaged(data, random):
    data, kind = bytearray(data), random.choice(["zeroed", "cut", "flipped"])
    if kind == "zeroed":
        count = int(len(data) * 10 ** random.uniform(-2.5, -0.3))
        start = random.integers(len(data) - count)
        data[start : start + count] = bytes(count)
    elif kind == "cut":
        del data[random.integers(len(data)) :]
    else:
        for at in random.integers(len(data), size=random.choice([1, 4, 16])):
            data[at] ^= random.integers(1, 256)
    return kind, data


@in_every_container
@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_file_is_rejected_with_a_cause_or_accounted_for(clip, seed):
    kind, data = damaged(clip.read_bytes(), np.random.default_rng([seed, zlib.crc32(clip.name.encode())]))
    clip.write_bytes(data)

    try:
        _, row = read(clip)
        written = (copied if seed % 2 else rendered)(clip)
    except RejectedError as error:
        assert error.code in (ReasonCode.DAMAGED, ReasonCode.CUT_SHORT, ReasonCode.NO_PICTURE), error
        return

    output, output_row = read(written.path)
    assert output_row["frames"] == row["frames"]
    assert row["frames"] == FRAMES or row["decode_errors"] > 0
    if kind != "cut" or clip.suffix not in (".ts", ".webm"):  # These declare no length.
        assert row["frames"] >= FRAMES - 12
        sounds_s = [track.end_s - track.start_s for track in output.others if track.kind == "audio"]
        assert max(sounds_s, default=0) > 1.5 or any("audio" in loss for loss in written.dropped)


@in_every_container
def test_a_whole_file_has_no_damage(clip):
    _, row = read(clip)

    assert (row["frames"], row["decode_errors"], row["repaired_timestamps"]) == (FRAMES, 0, 0)


@in_every_container
def test_a_hole_is_rejected_with_where_it_is(clip):
    size = clip.stat().st_size
    overwrite(clip, slice(size * 4 // 10, size * 7 // 10), 0)

    with pytest.raises(RejectedError, match=r"damaged.*(lost from|lost at|decoded at) [01]\.\d s"):
        read(clip)


def test_a_hole_in_a_raw_stream_is_rejected(tmp_path):
    clip = make_clip(tmp_path / "a.h264", scene(FRAMES, shake=3))
    overwrite(clip, slice(clip.stat().st_size // 2, clip.stat().st_size * 4 // 5), 0)

    with pytest.raises(RejectedError, match="picture is lost from"):
        read(clip)


@pytest.mark.parametrize("name", [name for name in EVERY_CONTAINER if name not in ("a.ts", "live.webm")])
def test_a_lost_end_is_rejected(clip):
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3 + 100])

    with pytest.raises(RejectedError, match="cut short") as rejection:
        read(clip)
    assert rejection.value.code == ReasonCode.CUT_SHORT


@pytest.mark.parametrize("name", ["a.ts", "live.webm"])
def test_a_stream_that_declares_no_length_and_stops_in_mid_packet_is_counted(clip):
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3 + 100])

    assert read(clip)[1]["decode_errors"] >= 1


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv", "a.avi", "a.flv", "a.wmv", "a.ogv"])
def test_what_a_camera_appends_to_a_whole_file_is_no_damage(clip):
    clip.write_bytes(clip.read_bytes() + np.random.default_rng(0).bytes(20_000))

    _, row = read(clip)

    assert (row["frames"], row["decode_errors"]) == (FRAMES, 0)


@both_trips
@in_every_container
def test_a_pause_is_no_hole(tmp_path, trip, name):
    times_s = np.array([*range(10), *range(110, 120)]) / 25
    clip = make_clip(tmp_path / name, scene(20, shake=1), times_s=times_s, **EVERY_CONTAINER[name])

    shown_s = np.array(frame_times(trip(clip).path))

    assert read(clip)[1]["decode_errors"] == 0
    assert (len(shown_s), np.diff(shown_s).max()) == (20, pytest.approx(4.04, abs=0.05))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
@pytest.mark.parametrize("share", [0, 0.3, 0.6, 0.9])
def test_a_disks_read_error_is_never_the_files_fault(clip, monkeypatch, share):
    reads, failing, real_open = [], [], Path.open

    class Flaky(io.FileIO):
        def read(self, count):
            reads.append(count)
            if len(reads) in failing:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(min(count, 2000))

    monkeypatch.setattr(
        Path, "open", lambda path, *a, **k: Flaky(path) if path == clip and k else real_open(path, *a, **k)
    )
    copied(clip)
    failing.append(1 + int(share * len(reads)))
    reads.clear()

    with pytest.raises(OSError, match="Input/output error"):
        copied(clip)


@both_trips
@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_a_full_disk_is_never_the_files_fault(clip, trip):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
            trip(clip)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert list(clip.parent.iterdir()) == [clip]


@pytest.mark.parametrize(
    ("content", "limits", "code"),
    [
        (b"", {}, ReasonCode.EMPTY),
        (b"Dear diary", {}, ReasonCode.NOT_VIDEO),
        (None, {"max_hours": 1e-4}, ReasonCode.OVER_LIMIT),
        (None, {"max_megapixels": 1e-3}, ReasonCode.OVER_LIMIT),
        (None, {"max_gigabytes": 1e-6}, ReasonCode.OVER_LIMIT),
    ],
)
@pytest.mark.parametrize("name", ["a.ts"])
def test_a_rejection_has_its_code(clip, content, limits, code):
    if content is not None:
        clip.write_bytes(content)

    with pytest.raises(RejectedError) as rejection:
        read(clip, limits=Limits(**limits))
    assert rejection.value.code == code


@pytest.mark.parametrize("name", ["a.mp4"])
def test_surveying_copying_and_verifying_report_progress(clip):
    calls, counts = [], []
    source = open_source(clip, progress=lambda: calls.append(0))
    counts.append(len(calls))
    times_s = [frame.time_s for frame in source.frames()]
    counts.append(len(calls))
    written = copy_streams(source, clip.with_name("copy"), EncodeSettings())
    counts.append(len(calls))
    verify(source, written, times_s)

    assert np.diff([0, *counts, len(calls)]).min() >= FRAMES
