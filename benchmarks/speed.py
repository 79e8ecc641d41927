"""Whole-process time of `steadyreel stabilize`, beside two-pass vid.stab and a plain FFmpeg transcode."""

import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import tyro

from benchmarks.contenders import (
    X264,
    X265,
    print_table,
    run_steadyreel,
    run_transcode,
    run_vidstab,
    seconds_of,
    videos_in,
)

_CONTENDERS = ("crop", "fill", "transcode", "vid.stab")
_HLG = "zscale=min=709:pin=709:tin=709:m=2020_ncl:p=2020:t=arib-std-b67,format=yuv420p10le"


@dataclass(frozen=True)
class Work:
    height: int
    clips: int = 6
    seconds: int = 15
    fps: int = 30
    hlg: bool = False
    steady: bool = False
    contenders: tuple[str, ...] = _CONTENDERS

    @property
    def encoder(self) -> list[str]:
        return X265 if self.hlg else X264


_WORKS = {
    "1080p": Work(1080),
    "720p": Work(720),
    "360p": Work(360),
    "one-file": Work(1080, clips=1),
    "4k": Work(2160, clips=2, seconds=4, contenders=("crop", "transcode", "vid.stab")),
    "1080p60": Work(1080, clips=2, fps=60, contenders=("crop", "transcode")),
    "hlg": Work(1080, clips=2, seconds=10, hlg=True, contenders=("crop", "transcode")),
    "steady": Work(1080, steady=True, contenders=("fill", "transcode")),
    "long": Work(360, seconds=60, contenders=("crop",)),
    "short": Work(360, clips=500, seconds=2, contenders=("crop",)),
}


def main(shaky: Path, steady: Path, work: Path, /, only: tuple[str, ...] = tuple(_WORKS), rounds: int = 3) -> None:
    """Scales clips to each size, with grain, and prints the median seconds of alternating runs.

    Args:
        shaky: A folder of shaky clips.
        steady: A folder of clips that are steady enough to be copied.
        work: Where the scaled clips are kept, and the results go.
        only: Which kinds of work to time.
        rounds: How often each contender runs.
    """
    folders = {name: _scaled(steady if _WORKS[name].steady else shaky, _WORKS[name], work / name) for name in only}

    def rows() -> Iterator[list[object]]:
        for name in only if rounds else ():
            job = _WORKS[name]
            runs = [partial(_run, each, job, folders[name], work / f"out-{each}") for each in job.contenders]
            times_s = [[seconds_of(run) for run in runs] for _ in range(rounds)]
            seconds = dict(zip(job.contenders, map(median, zip(*times_s, strict=True)), strict=True))
            ours_s = seconds[job.contenders[0]]
            yield [
                name,
                job.clips * job.seconds * job.fps,
                *(f"{seconds[each]:.1f}" if each in seconds else "" for each in _CONTENDERS),
                f"{ours_s / seconds['transcode']:.2f}" if "transcode" in seconds else "",
                f"{seconds['vid.stab'] / ours_s:.2f}" if "vid.stab" in seconds else "",
            ]

    print_table(["work", "frames", *_CONTENDERS, "times the transcode's time", "times vid.stab's speed"], rows())


def _run(contender: str, job: Work, clips: Path, results: Path) -> None:
    place, results = videos_in(clips)[0] if job.clips == 1 else clips, results / clips.name
    if contender == "transcode":
        run_transcode(place, results, job.encoder)
    elif contender == "vid.stab":
        run_vidstab(place, results)
    else:
        run_steadyreel(place, results, ["--edges", contender, "--render", "auto" if job.steady else "always"])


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
        filters = [
            f"split[a][b];[b]reverse[c];[a][c]concat,loop=-1:2000,setpts=N/{job.fps}/TB",
            f"scale={job.height * 16 // 9}:{job.height}:flags=lanczos,setsar=1,format=yuv420p,noise=alls=4:allf=t",
            *[_HLG] * job.hlg,
        ]
        output = ["-vf", ",".join(filters), "-r", str(job.fps), "-frames:v", str(job.seconds * job.fps), *job.encoder]
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", source, "-an", *output, clip], check=True)
    return folder


if __name__ == "__main__":
    tyro.cli(main)
