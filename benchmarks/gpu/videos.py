"""Whole 1080p videos with the GPU and without, start-up included: one video, and one for each core."""

import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from benchmarks.contenders import print_table

_MOST_VIDEOS = 16


def whole_videos(device: str, is_tiny: bool) -> str | None:
    if missing := [name for name in ("av", "clarabel") if not find_spec(name)]:
        return f"it needs {' and '.join(missing)}"
    import cv2

    from benchmarks.gpu.streams import shaky_pictures
    from steadyreel.media.writer import write_video
    from steadyreel.runtime.sizing import usable_cores

    with TemporaryDirectory() as name:
        uploads = Path(name) / "uploads"
        uploads.mkdir()
        size, frames = ((320, 180), 20) if is_tiny else ((1920, 1080), 300)
        write_video(uploads / "0.mp4", (cv2.resize(each, size) for each in shaky_pictures(frames)), threads=0)
        for number in range(1, min(usable_cores(), _MOST_VIDEOS)):
            (uploads / f"{number}.mp4").hardlink_to(uploads / "0.mp4")
        cases = [(place, choice) for place in (uploads, uploads / "0.mp4") for choice in ("auto", "cpu")]
        rows = (
            _timed(place, Path(name) / str(number), choice)
            for number, (place, choice) in enumerate(cases)
            if device == "cuda" or choice == "cpu"
        )
        print_table(["`--device`", "videos", "frames a second", "seconds a video", "encoders", "warnings"], rows)
    return None


def _timed(place: Path, output: Path, choice: str) -> list[object]:
    import pyarrow.parquet as pq

    import steadyreel

    began = time.perf_counter()
    with mock.patch("steadyreel.stages.stabilize.run._GPU_REPAID_BYTES", 0):  # `auto` would pass over so short a run
        summary = steadyreel.stabilize(place, output, device=choice, render="always", quiet=True)
    rate = round(summary.frames / (time.perf_counter() - began))
    if summary.status != "ok":
        raise SystemExit(str(summary))
    by_device = pq.read_table(output / "metrics").group_by("device").aggregate([("total_s", "mean"), ([], "count_all")])
    devices = ", ".join("{total_s_mean:.1f} for {count_all} on {device}".format(**row) for row in by_device.to_pylist())
    signed = {b"x264 - core" in video.read_bytes() for video in (output / "videos").iterdir()}
    encoders = ", ".join("x264" if is_signed else "NVENC" for is_signed in signed)
    return [choice, summary.counts.total(), rate, devices, encoders, "; ".join(summary.warnings)]
