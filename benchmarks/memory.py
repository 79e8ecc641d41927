"""Peak memory of a Ray worker over videos of each kind, beside its estimate, and of a mixed corpus under a cap."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
import tyro

from benchmarks.contenders import print_table
from benchmarks.loopback import confine_to_this_machine

_FFMPEG = ["ffmpeg", "-nostdin", "-v", "error", "-y"]
_LOOP_FRAMES = 30


@dataclass(frozen=True)
class Case:
    height: int
    seconds: float
    fps: int = 30
    ten_bit: bool = False
    padded_to_gb: float | None = None
    threads: int = 1
    encoding: dict[str, Any] = field(default_factory=dict)
    render: str = "always"
    evaluate: bool = False


_4K = Case(2160, 4)
CASES = {
    "360p": Case(360, 20),
    "1080p": Case(1080, 10),
    "1080p-8-threads": Case(1080, 10, threads=8),
    "1080p-slower": Case(1080, 6, encoding={"encoder_preset": "slower"}),
    "1080p-10-bit": Case(1080, 6, ten_bit=True),
    "1080p-30-minutes": Case(1080, 1800, encoding={"encoder_preset": "ultrafast"}),
    "4K": _4K,
    "4K-8-threads": replace(_4K, threads=8),
    "4K-evaluate": replace(_4K, evaluate=True),
    "4K60-10-bit": Case(2160, 2, fps=60, ten_bit=True),
    "4K60-10-bit-8-threads": Case(2160, 2, fps=60, ten_bit=True, threads=8),
    "8K": Case(4320, 3),
    "7-GB": Case(720, 40, padded_to_gb=7),
    "7-GB-copied": Case(720, 40, padded_to_gb=7, render="never"),
}
_MIXED = [Case(360, 10)] * 4 + [Case(1080, 5)] * 3 + [_4K] * 2 + [Case(4320, 2)]


def workers(clip: Path, /, cases: tuple[str, ...] = tuple(CASES), inputs: Path | None = None) -> None:
    """Each video alone on one worker: its peak resident memory, in all and until a tenth of the time had passed.

    Args:
        clip: A shaky clip. Its start plays back and forth, so that the videos have no cuts.
        cases: Which to run. All of them take about an hour of one core.
        inputs: A folder in which to keep the videos for another time.
    """
    with tempfile.TemporaryDirectory() as scratch:
        confine_to_this_machine(Path(scratch))
        rows = ([name, *_measure(CASES[name], _video(clip, CASES[name], inputs or Path(scratch)))] for name in cases)
        print_table(["video", "frames", "first tenth, GB", "peak, GB", "estimate, GB"], rows)


def corpus(clip: Path, /, cap_gb: float = 9, cores: int = 4, inputs: Path | None = None) -> None:
    """Ten videos from 360p to 8K in one run, and the most memory that all its processes held together.

    Args:
        clip: As for `workers`.
        cap_gb: The free memory that the run is told of, as a cgroup's limit would tell it.
        cores: Likewise, and so the most workers.
        inputs: As for `workers`.
    """
    with tempfile.TemporaryDirectory() as scratch:
        confine_to_this_machine(Path(scratch))
        import steadyreel
        from steadyreel.runtime import cluster

        uploads, us = Path(scratch, "uploads"), psutil.Process()
        uploads.mkdir()
        for number, case in enumerate(_MIXED):
            os.link(_video(clip, case, inputs or Path(scratch)), uploads / f"{number}.mp4")
        with (
            mock.patch.object(cluster, "free_memory_bytes", lambda: int(cap_gb * 1e9) - us.memory_full_info().pss),
            mock.patch.object(cluster, "usable_cores", lambda: cores),
        ):
            summary, samples = _sampled(
                lambda: steadyreel.stabilize(uploads, Path(scratch, "out"), render="always", quiet=True),
                lambda: sum(_of_each_process(lambda process: process.memory_full_info().pss)),
            )
    row = [cap_gb, cores, dict(summary.counts), summary.retries, max(samples) / 1e9]
    print_table(["cap, GB", "cores", "videos", "retries", "peak of all processes, GB"], [row])


def _measure(case: Case, video: Path) -> list[float]:
    from steadyreel.corpus.settings import CorpusSettings
    from steadyreel.media.settings import EncodeSettings
    from steadyreel.media.source import open_source
    from steadyreel.runtime.cluster import ray_cluster
    from steadyreel.stages.evaluate.run import evaluate
    from steadyreel.stages.evaluate.settings import EvaluateSettings
    from steadyreel.stages.stabilize.memory import peak_bytes, scoring_bytes
    from steadyreel.stages.stabilize.run import stabilize
    from steadyreel.stages.stabilize.settings import StabilizeSettings

    settings = StabilizeSettings(render=case.render, encoding=EncodeSettings(**case.encoding))
    one_worker, info = CorpusSettings(threads=case.threads, attempts=1, quiet=True), open_source(video).info

    def run() -> Any:
        with tempfile.TemporaryDirectory() as output, ray_cluster(num_cpus=case.threads):
            if case.evaluate:
                return evaluate(video.parent, output, EvaluateSettings(originals=str(video.parent)), one_worker)
            return stabilize(video.parent, output, settings, one_worker)

    summary, samples = _sampled(run, lambda: max(_of_each_process(_peak_if_worker), default=0))
    if summary.status != "ok" or not summary.frames:
        raise SystemExit(str(summary))
    estimate = scoring_bytes([info] * 2, case.threads) if case.evaluate else peak_bytes(info, settings, case.threads)
    return [summary.frames, max(samples[: len(samples) // 10 + 1]) / 1e9, max(samples) / 1e9, estimate / 1e9]


def _sampled(run: Callable[[], Any], sample: Callable[[], int]) -> tuple[Any, list[int]]:
    samples: list[int] = []
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run)
        while not wait([running], timeout=0.3).done:
            samples.append(sample())
    return running.result(), samples


def _of_each_process(measure: Callable[[psutil.Process], int]) -> Iterator[int]:
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.Error, OSError):  # it has ended
            yield measure(process)


def _peak_if_worker(process: psutil.Process) -> int:
    """Linux keeps the high-water mark, so no peak slips between two samples."""
    _, _, after = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")
    return 1024 * int(after.split()[0]) if after and process.name().startswith("ray::PoolActor") else 0


def _video(clip: Path, case: Case, inputs: Path) -> Path:
    """Alone in a folder. Only one loop is encoded, which is then repeated."""
    path = inputs / f"{case.height}p{case.fps}-{case.ten_bit}-{case.seconds}-{case.padded_to_gb}" / "video.mp4"
    if path.exists():
        return path
    path.parent.mkdir(parents=True)
    there_and_back = f"trim=end_frame={_LOOP_FRAMES // 2},split[a][b];[b]reverse[c];[a][c]concat,setpts=N/{case.fps}/TB"
    sized = f"scale={case.height * 8 // 9 * 2}:{case.height},setsar=1,format=yuv420p{'10le' * case.ten_bit}"
    encoder = ["-c:v", "libx265", "-x265-params", "log-level=error"] if case.ten_bit else ["-c:v", "libx264"]
    if case.padded_to_gb:
        rate = str(round(8e9 * case.padded_to_gb / case.seconds))
        encoder += ["-b:v", rate, "-maxrate", rate, "-bufsize", str(int(rate) // 10), "-x264-params", "filler=1"]
    with tempfile.NamedTemporaryFile(suffix=".mp4") as loop:
        filters = ["-vf", f"{there_and_back},{sized}", "-r", str(case.fps), "-an"]
        subprocess.run([*_FFMPEG, "-i", clip, *filters, *encoder, "-preset", "veryfast", loop.name], check=True)
        looped = ["-stream_loop", "-1", "-i", loop.name, "-f", "lavfi", "-i", "sine"]
        subprocess.run([*_FFMPEG, *looped, "-t", str(case.seconds), "-c:v", "copy", path], check=True)
    return path


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"workers": workers, "corpus": corpus})
