"""Times `steadyreel stabilize` with one worker on one core, and with more workers on as many cores."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import tyro

from benchmarks.loopback import confine_to_this_machine
from tests.clips import shaky_clip


def main(
    videos: int = 16, frames: int = 450, size: tuple[int, int] = (1280, 720), workers: int = 2, repeats: int = 3
) -> None:
    """Prints the median whole-process time of alternating runs, start-up included. Linux only.

    Args:
        videos: How many copies of a rendered shaky clip make the corpus.
        frames: The clip's length.
        size: Its width and height.
        workers: The number to compare with one.
        repeats: How often to time each.
    """
    cores = sorted(os.sched_getaffinity(0))
    if workers > len(cores):
        sys.exit(f"{workers} workers need {workers} cores, and there are {len(cores)}")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        confine_to_this_machine(folder)
        (folder / "uploads").mkdir()
        shaky_clip(folder / "clip.mp4", frames, size, shake=size[0] / 200)
        for number in range(videos):
            shutil.copy(folder / "clip.mp4", folder / f"uploads/{number}.mp4")
        runs = [[_seconds(folder, cores[:count]) for count in (1, workers)] for _ in range(repeats)]
    one, many = map(statistics.median, zip(*runs, strict=True))
    print("| Workers and cores | Seconds | Frames a second | Speed-up |\n|---:|---:|---:|---:|")
    for count, seconds in ((1, one), (workers, many)):
        print(f"| {count} | {seconds:.1f} | {videos * frames / seconds:.0f} | {one / seconds:.2f} |")


def _seconds(folder: Path, cores: list[int]) -> float:
    shutil.rmtree(folder / "out", ignore_errors=True)
    flags = ["--workers", str(len(cores)), "--threads", "1", "--render", "always", "--quiet"]
    command = [sys.executable, "-m", "steadyreel", "stabilize", folder / "uploads", folder / "out", *flags]
    began = time.perf_counter()
    subprocess.run(command, check=True, preexec_fn=lambda: os.sched_setaffinity(0, cores))
    return time.perf_counter() - began


if __name__ == "__main__":
    tyro.cli(main)
