"""Trains every row of Xu et al.'s Tables 1 to 3, and scores each as they did.

    python -m benchmarks.paper_ablations SHARDS VIDEOS RUNS

Every video is rendered with the network's own transforms: no path step, no crop limit, and one crop for the whole
video, the largest that shows no border. The same command again carries on where training stopped.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch
import tyro
from scipy.optimize import linprog
from tyro.conf import Positional

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import Floats, warps_of
from steadyreel.core.thumbnail import square
from steadyreel.core.warp import warped
from steadyreel.corpus.listing import find_videos
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.media.source import open_source
from steadyreel.media.writer import write_video
from steadyreel.model.paper.generator import PaperGenerator
from steadyreel.model.paper.settings import TRANSFORMERS, PaperSettings, PaperTraining
from steadyreel.model.training.settings import LoopSettings, TrainingPlan
from steadyreel.model.weights import load_generator
from steadyreel.stages.evaluate.run import evaluate
from steadyreel.stages.evaluate.settings import EvaluateSettings
from steadyreel.stages.train.run import train
from steadyreel.stages.train.settings import WorkerSettings

# Each row's changes to the network and to its training. The paper does not say how many "less" and "more" frames are.
Changes = tuple[dict[str, Any], dict[str, Any]]
WHOLE: dict[str, Changes] = {"whole": ({}, {})}
TABLES: dict[str, dict[str, Changes]] = {
    "Table 1: losses": {
        "without-d1": ({}, {"d1_weight": 0.0}),
        "without-d2": ({}, {"d2_weight": 0.0}),
        "without-d1-d2": ({}, {"d1_weight": 0.0, "d2_weight": 0.0}),
        "without-vgg": ({}, {"perceptual_weight": 0.0}),
    },
    "Table 2: transformers": {
        f"without-stn{out}": ({"transformers": tuple(kept for kept in TRANSFORMERS if kept != out)}, {})
        for out in TRANSFORMERS
    },
    "Table 3: history": {f"{length}-frames": ({"history_length": length}, {}) for length in (3, 7)},
}
_SCORES = ("cropping", "distortion", "stability")
_SMALLEST_CROP = 0.1


@dataclass(frozen=True)
class Ablations:
    shards: Positional[str]
    videos: Positional[Path]
    """A folder of shaky videos, such as NUS's. Its authors' own results, *stb.avi, are passed over."""
    runs: Positional[Path]
    """Each row's run and rendered videos go in a folder here."""
    rows: tuple[str, ...] = ()
    """Only these rows, by the names in the tables. By default all twelve."""
    network: PaperSettings = field(default_factory=PaperSettings)
    training: PaperTraining = field(default_factory=PaperTraining)
    loop: LoopSettings = field(default_factory=LoopSettings)
    cluster: WorkerSettings = field(default_factory=WorkerSettings)

    def print_tables(self) -> None:
        every_row = WHOLE | {name: changes for table in TABLES.values() for name, changes in table.items()}
        scored = {name: self._row(name, every_row[name]) for name in self.rows or every_row}
        for title, table in TABLES.items():
            print(f"\n| {title} | {' | '.join(_SCORES)} | videos scored |\n|---|---|---|---|---|")
            for name in (name for name in table | WHOLE if name in scored):
                print(f"| {name} | {' | '.join(scored[name])} |")

    def _row(self, name: str, changes: Changes) -> list[str]:
        network, training = replace(self.network, **changes[0]), replace(self.training, **changes[1])
        weights = train(
            self.shards, str(self.runs / name), TrainingPlan("paper", network, training, self.loop), self.cluster
        )
        on_gpu = self.cluster.device != "cpu" and torch.cuda.is_available()
        generator, rendered = load_generator(weights.url, "cuda" if on_gpu else "cpu"), self.runs / name / "videos"
        assert isinstance(generator, PaperGenerator)
        for item in find_videos(str(self.videos), str(self.runs), CorpusSettings()).items:
            if item.source and not Path(item.name).stem.endswith("stb"):
                render_as_published(generator, Path(item.source.url), rendered / f"{item.name}.mp4")
        with TemporaryDirectory() as scores:
            quietly = CorpusSettings(in_process=True, quiet=True)
            evaluate(str(rendered), scores, EvaluateSettings(originals=str(self.videos)), quietly)
            rows = pq.read_table(Path(scores, "metrics"), columns=list(_SCORES))
        complete = rows.drop_null()
        means = [f"{pc.mean(complete[score]).as_py():.4f}" if len(complete) else "none" for score in _SCORES]
        return [*means, f"{len(complete)} of {len(rows)}"]


def render_as_published(generator: PaperGenerator, video: Path, destination: Path) -> None:
    source = open_source(video)
    estimator, frames, parts = generator.start_video(Framing(source.info.aspect)), source.frames(), []
    while portion := [(square(frame.rgb()), frame.time_s) for frame in islice(frames, 64)]:
        parts.append(estimator.transforms(*(np.array(column) for column in zip(*portion, strict=True))))
    transforms = np.concatenate(parts)
    warps = warps_of(transforms @ largest_common_crop(transforms))

    def pictures() -> Iterator[np.ndarray]:
        for frame, warp in zip(source.frames(), warps, strict=True):
            yield np.ascontiguousarray(source.info.upright(warped(frame.rgb(), warp)))

    destination.parent.mkdir(parents=True, exist_ok=True)
    write_video(destination, pictures(), rate=source.info.frame_rate)


def largest_common_crop(transforms: Floats) -> Floats:
    """The zoom and shift (3, 3) that keep the most of the warped frames and put no corner outside any source frame."""
    linear, shift = transforms[:, :2, :2].reshape(-1, 2), transforms[:, :2, 2].ravel()
    reach = np.abs(linear).sum(axis=1, keepdims=True)  # of the farthest corner, for each unit of the crop
    limits = np.block([[reach, linear], [reach, -linear]]), np.concatenate([1 - shift, 1 + shift])
    best = linprog([-1, 0, 0], *limits, bounds=[(_SMALLEST_CROP, 1), (-1, 1), (-1, 1)])
    crop, x, y = best.x if best.success else (_SMALLEST_CROP, 0, 0)  # the view drifted right off the frame
    return np.array([[crop, 0, x], [0, crop, y], [0, 0, 1]])


if __name__ == "__main__":
    tyro.cli(Ablations, description=__doc__, config=(tyro.conf.OmitArgPrefixes,)).print_tables()
