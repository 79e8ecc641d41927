"""Runs steadyreel, vid.stab and a plain transcode over the same videos, with the same encoder settings."""

import json
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

STEADYREEL = str(Path(sys.executable).with_name("steadyreel"))
_FFMPEG = ["ffmpeg", "-nostdin", "-v", "error", "-y", "-noautorotate"]
_SAME_FRAMES = ["-an", "-vsync", "passthrough"]
X264 = ["-c:v", "libx264", "-preset", "veryfast", "-crf", "20"]
X265 = ["-c:v", "libx265", "-preset", "veryfast", "-crf", "20", "-x265-params", "log-level=error"]


def videos_in(place: Path) -> list[Path]:
    return sorted(place.resolve().iterdir()) if place.is_dir() else [place.resolve()]


def output_of(video: Path, folder: Path) -> Path:
    """Every contender lays out its results as steadyreel does."""
    return folder.resolve() / "videos" / f"{video.name}.mp4"


def run_steadyreel(place: Path, folder: Path, flags: Sequence[str] = ()) -> None:
    subprocess.run([STEADYREEL, "stabilize", place, folder, "--redo", "--quiet", *flags], check=True)


def run_vidstab(place: Path, folder: Path) -> None:
    (folder / "videos").mkdir(parents=True, exist_ok=True)
    for video in videos_in(place):
        detect = ["-an", "-vf", "format=yuv420p,vidstabdetect=result=motion.trf", "-f", "null", "-"]
        transform = ["-vf", "format=yuv420p,vidstabtransform=input=motion.trf", *_SAME_FRAMES, *X264]
        for arguments in (detect, [*transform, output_of(video, folder)]):
            subprocess.run([*_FFMPEG, "-i", video, *arguments], check=True, cwd=folder)


def run_transcode(place: Path, folder: Path, encoder: Sequence[str] = X264) -> None:
    (folder / "videos").mkdir(parents=True, exist_ok=True)
    for video in videos_in(place):
        subprocess.run([*_FFMPEG, "-i", video, *_SAME_FRAMES, *encoder, output_of(video, folder)], check=True)


def run_decode(place: Path) -> None:
    for video in videos_in(place):
        subprocess.run([*_FFMPEG, "-i", video, "-an", "-f", "null", "-"], check=True)


def seconds_of(run: Callable[[], object]) -> float:
    began = time.perf_counter()
    run()
    return time.perf_counter() - began


def run_contender(name: str, place: Path, folder: Path) -> None:
    """`name` is `vid.stab`, or a method and any further flags of steadyreel's."""
    if name == "vid.stab":
        run_vidstab(place, folder)
    else:
        run_steadyreel(place, folder, ["--method", *name.split()])


def scored_by(scorer: str, *files: Path) -> dict:
    """The line of JSON that another program prints about the files."""
    return json.loads(subprocess.run([*shlex.split(scorer), *files], check=True, stdout=subprocess.PIPE).stdout)


def print_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for cells in (head, ["---"] * len(head)):
        print(f"| {' | '.join(cells)} |")
    for row in rows:
        print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True)
    print()
