"""Does a loop that feeds on its own frames drift or collapse? Scores a long video with no cut, minute by minute.

    python -m benchmarks.paper_drift CLIP WORK

The video is CLIP played forwards and backwards in turn, so a sound loop gives much the same row for every minute.
"""

from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import tyro

from benchmarks.contenders import print_table, run_steadyreel
from steadyreel.core.crop import crop_of
from steadyreel.media.source import open_source
from steadyreel.media.writer import write_video
from steadyreel.store.metrics_motion import read_motion


def main(clip: Path, work: Path, /, minutes: int = 5, weights: str = "paper") -> None:
    source, video, results = open_source(clip), work / "long.mp4", work / "results"
    pictures, rate = [frame.rgb() for frame in source.frames()], source.info.frame_rate
    work.mkdir(parents=True, exist_ok=True)
    write_video(video, islice(cycle(pictures + pictures[-2:0:-1]), round(60 * minutes * rate)), rate)
    run_steadyreel(video, results, ["--weights", weights, "--online", "--render", "always", "--save-motion"])
    row = pq.read_table(results / "metrics").sort_by("finished_at").to_pylist()[-1]
    before, after = (np.array(row[f"timeline_{when}"], float) for when in ("before", "after"))
    times_s, warps = read_motion(results / "motion" / f"{video.name}.parquet")

    def figures(minute: int) -> list[object]:
        seconds, shown = slice(60 * minute, 60 * minute + 60), warps[times_s // 60 == minute]
        left, crops = np.nanmean(after[seconds]) / np.nanmean(before[seconds]), crop_of(shown)
        return [minute + 1, *map(float, (left, crops.mean(), crops.min(), *shown.mean(axis=(0, 1, 2)) / 2))]

    head = ["Minute", "Shake left", "Crop", "Least crop", "Mean shift, widths", "Mean shift, heights"]
    print_table(head, map(figures, range(minutes)))
    print(f"{row['frames'] / (row['analysis_s'] + row['render_s']):.0f} frames a second, from decoding to the scores")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
