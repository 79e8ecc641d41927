"""Frames a second of `stabilize` through each interface, and of the other stages, beside FFmpeg's decoding alone."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import tyro

import steadyreel
from benchmarks.contenders import STEADYREEL, print_table, run_decode, seconds_of, videos_in
from benchmarks.loopback import confine_to_this_machine, ray_head
from steadyreel.media.source import open_source

_ROWS = ("decode", "command", "python", "ray-job", "web", "evaluate", "extract", "shard", "live-crop", "live-fill")
_FLAGS = ["--edges", "crop", "--render", "always", "--quiet"]
_FROM_PYTHON = "import sys, steadyreel; steadyreel.stabilize(*sys.argv[1:], edges='crop', render='always', quiet=True)"


def main(folders: list[Path], /, only: tuple[str, ...] = _ROWS, rounds: int = 3) -> None:
    """Prints medians. All but `Stabilizer` are timed as whole processes, and a Ray job on a head that is running.

    Args:
        folders: Each holds clips of one size, such as those that benchmarks.speed keeps.
        only: Which rows to time. `shard` needs `extract`.
        rounds: How often each runs.
    """
    with TemporaryDirectory() as home:
        confine_to_this_machine(Path(home))
        rates = [[_rates(folder.resolve(), only) for _ in range(rounds)] for folder in folders]
    rows = [[name, *(f"{median(run[name] for run in runs):.1f}" for runs in rates)] for name in only]
    print_table(["frames a second", *(folder.name for folder in folders)], rows)


def _rates(folder: Path, only: tuple[str, ...]) -> dict[str, float]:
    videos = videos_in(folder)
    frames = sum(open_source(video).info.frame_count for video in videos)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        for side in ("stable", "unstable"):
            (scratch / "pairs" / side).mkdir(parents=True)
            for video in videos:
                (scratch / "pairs" / side / video.name).symlink_to(video)

        def rate(*command: str | Path) -> float:
            return frames / seconds_of(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL))

        def job_rate() -> float:
            with ray_head(os.cpu_count() or 1) as head:
                return rate(*head.job_command("stabilize", folder, scratch / "job", *_FLAGS))

        rows = {
            "decode": lambda: frames / seconds_of(partial(run_decode, folder)),
            "command": lambda: rate(STEADYREEL, "stabilize", folder, scratch / "command", *_FLAGS),
            "python": lambda: rate(sys.executable, "-c", _FROM_PYTHON, folder, scratch / "python"),
            "ray-job": job_rate,
            "web": lambda: rate(STEADYREEL, "stabilize", folder, scratch / "web", "--web", *_FLAGS),
            "evaluate": lambda: rate(STEADYREEL, "evaluate", folder, scratch / "scores"),
            "extract": lambda: 2 * rate(STEADYREEL, "extract", scratch / "pairs", scratch / "frames", "--follow-links"),
            "shard": lambda: 2 * rate(STEADYREEL, "shard", scratch / "frames", scratch / "shards"),
            "live-crop": lambda: _live_rate(videos[0], "crop"),
            "live-fill": lambda: _live_rate(videos[0], "fill"),
        }
        return {name: rows[name]() for name in only}


def _live_rate(video: Path, edges: str) -> float:
    """Of the calls alone, on RGB frames."""
    stabilizer, times_s = steadyreel.Stabilizer(edges=edges), []
    for frame in open_source(video).frames():
        picture, began = frame.rgb(), time.perf_counter()
        stabilizer(picture)
        times_s.append(time.perf_counter() - began)
    return len(times_s) / sum(times_s)


if __name__ == "__main__":
    tyro.cli(main)
