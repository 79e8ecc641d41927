"""Peak memory of one worker, for a short and a long video made by repeating a shaky clip."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import tyro

from benchmarks.contenders import STEADYREEL, print_table

_FFMPEG = ["ffmpeg", "-nostdin", "-v", "error", "-y"]
_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


def main(clip: Path, /, height: int = 1080, minutes: tuple[float, ...] = (3, 30), ten_bit: bool = False) -> None:
    """Stabilizes each video alone, with `--render always`, and prints the process's peak resident memory.

    Args:
        clip: A shaky clip. Its first five seconds play back and forth, so that the video has no cuts.
        height: Of the 16:9 frames, at 30 a second.
        minutes: The lengths to compare.
        ten_bit: Use 10-bit frames, which are encoded as HEVC.
    """
    with tempfile.TemporaryDirectory() as scratch:
        loop = _loop(clip, height, ten_bit, Path(scratch) / "loop.mp4")
        peaks_gb = [_peak_bytes(_repeated(loop, length), Path(scratch) / "out") / 1e9 for length in minutes]
    rows = [[f"{height}p", f"{length:g}", gb, gb / peaks_gb[0]] for length, gb in zip(minutes, peaks_gb, strict=True)]
    print_table(["size", "minutes", "peak, GB", "times the first"], rows)


def _loop(clip: Path, height: int, ten_bit: bool, path: Path) -> Path:
    there_and_back = "trim=end_frame=150,split[a][b];[b]reverse[c];[a][c]concat,setpts=N/30/TB"
    sized = f"scale={height * 8 // 9 * 2}:{height},setsar=1,format={'yuv420p10le' if ten_bit else 'yuv420p'}"
    encoder = ["-r", "30", "-an", "-c:v", "libx264", "-preset", "veryfast"]
    subprocess.run([*_FFMPEG, "-i", clip, "-vf", f"{there_and_back},{sized}", *encoder, path], check=True)
    return path


def _repeated(loop: Path, minutes: float) -> Path:
    path = loop.with_name(f"{minutes:g}.mp4")
    inputs = ["-stream_loop", "-1", "-i", str(loop), "-f", "lavfi", "-i", "sine"]
    subprocess.run([*_FFMPEG, *inputs, "-t", str(60 * minutes), "-c:v", "copy", path], check=True)
    return path


def _peak_bytes(video: Path, output: Path) -> int:
    """A single file is handled in the command's own process, as a worker handles it."""
    process = subprocess.Popen([STEADYREEL, "stabilize", video, output, "--render", "always", "--quiet"])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"steadyreel failed on {video.name}")
    return usage.ru_maxrss * _RSS_UNIT_BYTES


if __name__ == "__main__":
    tyro.cli(main)
