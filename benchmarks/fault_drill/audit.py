"""Compares what the drill left on S3 with the calm run."""

import io
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import av
import numpy as np

from benchmarks.fault_drill.saboteur import POISON
from steadyreel.store.metrics.sql import ask_metrics
from steadyreel.store.metrics_motion import read_motion
from steadyreel.store.places import Place


class Audit(NamedTuple):
    lost: int
    """Sources without an output, or without a `stabilized` row."""
    doubled: int
    """Outputs and rows in `videos` beyond one for each source."""
    partial: int
    """Videos that were ever put on S3 without all the frames of the calm run."""
    other_warps: int
    other_timestamps: int
    """Outputs whose frame count or times differ from the calm run's."""
    poison_status: str | None


def audit(names: list[str], calm: Path, output: Place, videos_put: list[tuple[str, bytes]]) -> Audit:
    outputs = {entry.name: Place(entry.url) for entry in (output / "videos").list()}
    videos = ask_metrics(output, lambda connection: connection.sql("SELECT source, status FROM videos").fetchall())
    rows = [(Place(url).name, status) for url, status in videos]
    statuses, calm_times = dict(rows), {path.name: _times(path.read_bytes()) for path in (calm / "videos").iterdir()}
    whole = [name for name in names if f"{name}.mp4" in outputs and statuses.get(name) == "stabilized"]

    def has_same_warps(name: str) -> bool:
        with TemporaryDirectory() as folder:
            found = read_motion((output / f"motion/{name}.parquet").fetch(Path(folder)))
        return all(map(np.array_equal, found, read_motion(calm / f"motion/{name}.parquet")))

    return Audit(
        lost=len(names) - len(whole),
        doubled=len(outputs.keys() - calm_times)
        + (Counter(name for name, _ in rows) - Counter([*names, POISON])).total(),
        partial=sum(_times(content) != calm_times.get(name) for name, content in videos_put),
        other_warps=sum(not has_same_warps(name) for name in whole),
        other_timestamps=sum(_times(outputs[f"{n}.mp4"].read_bytes()) != calm_times[f"{n}.mp4"] for n in whole),
        poison_status=statuses.get(POISON),
    )


def _times(content: bytes) -> list[float]:
    try:
        with av.open(io.BytesIO(content)) as container:
            return [frame.time for frame in container.decode(video=0)]
    except av.FFmpegError:
        return []
