"""Compares the scores, and the time that they take, with those of another scorer."""

import json
import resource
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq
import tyro
from scipy.stats import spearmanr

_COLUMNS = {"shake": "shake", "ve": "2D-VE", "wobble": "wobble"}
_FRAMING = {"crop": "cropping", "distortion": "distortion"}


def main(sources: Path, stabilized: Path, scorer: str, /) -> None:
    """Scores every source and every stabilized copy with `evaluate`, in one process, and with the scorer.

    Args:
        sources: A folder of shaky videos.
        stabilized: A folder of their stabilized copies, under the same names.
        scorer: A command. Given SOURCE or SOURCE STABILIZED, it prints one line of JSON about the last of them, with
            shake, ve and wobble, and for a pair also crop and distortion.
    """
    with TemporaryDirectory() as output:
        steadyreel = str(Path(sys.executable).with_name("steadyreel"))
        command = [steadyreel, "evaluate", str(stabilized), output, "--originals", str(sources), "--in-process"]
        _, our_wall_s, our_cpu_s = _timed(command)
        rows = [row for row in pq.read_table(Path(output, "metrics")).to_pylist() if row["original"]]

    pairs: dict[str, list[tuple[float | None, float]]] = {key: [] for key in _COLUMNS | _FRAMING}
    their_wall_s = their_cpu_s = 0.0
    for row in rows:
        for side, files in (("before", [row["original"]]), ("after", [row["original"], row["source"]])):
            printed, wall_s, cpu_s = _timed([*shlex.split(scorer), *files])
            theirs, their_wall_s, their_cpu_s = json.loads(printed), their_wall_s + wall_s, their_cpu_s + cpu_s
            for key in _COLUMNS:
                pairs[key].append((row[f"{key}_{side}"], theirs[key]))
        for key, column in _FRAMING.items():
            pairs[key].append((row[column], theirs[key]))

    print("| score | videos measured | rank correlation | mean difference |\n|---|---|---|---|")
    for key, name in (_COLUMNS | _FRAMING).items():
        measured = [(ours, theirs) for ours, theirs in pairs[key] if ours is not None]
        correlation = spearmanr(*zip(*measured, strict=True)).statistic
        difference = sum(abs(ours - theirs) for ours, theirs in measured) / len(measured)
        print(f"| {name} | {len(measured)} of {len(pairs[key])} | {correlation:.3f} | {difference:.3f} |")
    print("\n| seconds | `evaluate` | the other scorer | times as fast |\n|---|---|---|---|")
    for name, ours_s, theirs_s in (("wall", our_wall_s, their_wall_s), ("CPU", our_cpu_s, their_cpu_s)):
        print(f"| {name} | {ours_s:.1f} | {theirs_s:.1f} | {theirs_s / ours_s:.1f} |")


def _timed(command: list[str]) -> tuple[str, float, float]:
    """What a command prints, and its wall and CPU seconds."""
    started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return printed, time.perf_counter() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    tyro.cli(main)
