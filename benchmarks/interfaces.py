"""Frames a second of `Stabilizer`, `evaluate`, `extract` and `shard`, beside FFmpeg's decoding alone."""

import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import tyro

import steadyreel
from benchmarks.contenders import STEADYREEL, print_table, run_decode, seconds_of, videos_in
from steadyreel.media.source import open_source


def main(folders: list[Path], /, rounds: int = 3) -> None:
    """Prints medians. Commands are timed as whole processes, with Ray's start.

    Args:
        folders: Each holds clips of one size, such as those that benchmarks.speed keeps.
        rounds: How often each runs.
    """
    rates = [[_rates(folder) for _ in range(rounds)] for folder in folders]
    rows = [[name, *(round(median(run[name] for run in runs)) for runs in rates)] for name in rates[0][0]]
    print_table(["frames a second", *(folder.name for folder in folders)], rows)


def _rates(folder: Path) -> dict[str, float]:
    videos = videos_in(folder)
    frames = sum(open_source(video).info.frame_count for video in videos)
    with TemporaryDirectory() as scratch:
        pairs, extracted = Path(scratch, "pairs"), Path(scratch, "frames")
        for side in ("stable", "unstable"):
            (pairs / side).mkdir(parents=True)
            for video in videos:
                (pairs / side / video.name).symlink_to(video)
        return {
            "FFmpeg, decoding alone": frames / seconds_of(partial(run_decode, folder)),
            "`evaluate`": frames / seconds_of(_command("evaluate", folder, Path(scratch, "scores"))),
            "`extract`, both sides counted": 2 * frames / seconds_of(_command("extract", pairs, extracted)),
            "`shard`, likewise": 2 * frames / seconds_of(_command("shard", extracted, Path(scratch, "shards"))),
            **{f"`Stabilizer`, {method}": _live_rate(videos[0], method) for method in ("generator", "tracker")},
        }


def _command(*arguments: str | Path) -> Callable[[], object]:
    return partial(subprocess.run, [STEADYREEL, *arguments], check=True, stdout=subprocess.DEVNULL)


def _live_rate(video: Path, method: str) -> float:
    """Of the calls alone, on RGB frames."""
    stabilizer, times_s = steadyreel.Stabilizer(method=method), []
    for frame in open_source(video).frames():
        picture, began = frame.rgb(), time.perf_counter()
        stabilizer(picture)
        times_s.append(time.perf_counter() - began)
    return len(times_s) / sum(times_s)


if __name__ == "__main__":
    tyro.cli(main)
