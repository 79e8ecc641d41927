"""Whole-process time of `steadyreel stabilize`, beside two-pass vid.stab and a plain FFmpeg transcode."""

import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import tyro

from benchmarks.contenders import print_table, run_steadyreel, run_transcode, run_vidstab, seconds_of, videos_in

_FPS = 30


@dataclass(frozen=True)
class Work:
    height: int
    clips: int = 6
    seconds: int = 15
    steady: bool = False
    with_vidstab: bool = True


_WORKS = {
    "1080p": Work(1080),
    "4k": Work(2160),
    "720p": Work(720),
    "360p": Work(360),
    "one-file": Work(1080, clips=1),
    "steady": Work(1080, steady=True, with_vidstab=False),
    "long": Work(360, clips=6, seconds=60, with_vidstab=False),
    "short": Work(360, clips=500, seconds=2, with_vidstab=False),
}


def main(shaky: Path, steady: Path, work: Path, /, only: tuple[str, ...] = tuple(_WORKS), rounds: int = 3) -> None:
    """Scales clips to each size, with grain, and prints the median of alternating runs.

    Args:
        shaky: A folder of shaky clips.
        steady: A folder of steady ones.
        work: Where the scaled clips are kept, and the results go.
        only: Which kinds of work to time.
        rounds: How often each contender runs.
    """

    def rows() -> Iterator[list[object]]:
        for name in only:
            job = _WORKS[name]
            folder = _scaled(steady if job.steady else shaky, job, work / name)
            place = videos_in(folder)[0] if job.clips == 1 else folder
            flags = [] if job.steady else ["--render", "always"]
            runs = [partial(run_steadyreel, flags=flags), run_transcode, *[run_vidstab] * job.with_vidstab]
            times_s = [
                [seconds_of(partial(run, place, work / f"out-{name}-{i}")) for i, run in enumerate(runs)]
                for _ in range(rounds)
            ]
            ours_s, transcode_s, *vidstab_s = map(median, zip(*times_s, strict=True))
            frames = job.clips * job.seconds * _FPS
            peer = (
                [f"{vidstab_s[0]:.1f}", f"{frames / vidstab_s[0]:.0f}", f"{vidstab_s[0] / ours_s:.2f}"]
                if vidstab_s
                else [""] * 3
            )
            yield [
                name,
                f"{ours_s:.1f}",
                f"{frames / ours_s:.0f}",
                f"{transcode_s:.1f}",
                f"{ours_s / transcode_s:.2f}",
                *peer,
            ]

    head = ["work", "seconds", "fps", "transcode, s", "times its time", "vid.stab, s", "its fps", "times its speed"]
    print_table(head, rows())


def _scaled(footage: Path, job: Work, folder: Path) -> Path:
    """Clips of one size and length. One that is too short plays back and forth."""
    folder.mkdir(parents=True, exist_ok=True)
    sources = videos_in(footage)
    for number, source in enumerate(islice(cycle(sources), job.clips)):
        clip, twin = folder / f"{number:03}.mp4", folder / f"{number % len(sources):03}.mp4"
        if clip.exists():
            continue
        if clip != twin:
            clip.hardlink_to(twin)
            continue
        looped = "split[a][b];[b]reverse[c];[a][c]concat,loop=-1:2000,setpts=N/30/TB"
        sized = f"scale={job.height * 16 // 9}:{job.height}:flags=lanczos,setsar=1,format=yuv420p,noise=alls=4:allf=t"
        encoder = ["-r", str(_FPS), "-frames:v", str(job.seconds * _FPS), "-an", "-preset", "veryfast", "-crf", "20"]
        subprocess.run(
            ["ffmpeg", "-nostdin", "-v", "error", "-i", source, "-vf", f"{looped},{sized}", *encoder, clip], check=True
        )
    return folder


if __name__ == "__main__":
    tyro.cli(main)
