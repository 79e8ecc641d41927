"""Trains every row of Xu et al.'s Tables 1 to 3, and scores each as they did.

    python -m benchmarks.paper_ablations SHARDS VIDEOS RUNS

Every video is rendered with the network's own transforms: no path step, and one crop for the whole video, the largest
that shows no border. The same command again carries on where it stopped.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import cv2
import numpy as np
import pyarrow.parquet as pq
import tyro
from scipy.optimize import linprog
from tyro.conf import Positional

from benchmarks.contenders import print_table
from steadyreel.core.crop import Framing
from steadyreel.core.mesh import Floats, warps_of
from steadyreel.core.thumbnail import square
from steadyreel.core.warp import warped
from steadyreel.corpus.listing import find_videos
from steadyreel.corpus.settings import CorpusSettings
from steadyreel.media.frame import Frame
from steadyreel.media.source import open_source
from steadyreel.media.writer import write_video
from steadyreel.model.contract import Generator
from steadyreel.model.paper.settings import TRANSFORMERS, PaperSettings, PaperTraining
from steadyreel.model.training.settings import LoopSettings, TrainingPlan
from steadyreel.model.weights import load_generator
from steadyreel.runtime.gpu import local_device
from steadyreel.stages.evaluate.run import evaluate
from steadyreel.stages.evaluate.settings import EvaluateSettings
from steadyreel.stages.stabilize.profile import Weights
from steadyreel.stages.train.run import train
from steadyreel.stages.train.settings import WorkerSettings

# Each row's changes to the network and to its training. The paper does not say how many "less" and "more" frames are.
Changes = tuple[dict[str, Any], dict[str, Any]]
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
_PUBLISHED_RATE = {"learning_rate": PaperTraining.learning_rate, "transformer_rate_share": 1.0}
# What the weights that ship gain from each way in which they depart from the paper.
DEPARTURES: dict[str, Changes] = {
    "true-history": ({}, {"own_history": False}),
    "published-rate": ({}, _PUBLISHED_RATE),
    "first-phase-alone": ({}, {"steps": 0}),
    "not-from-compact": ({}, {"start_from": None}),
    "no-first-phase": ({}, {"supervised_steps": 0, **_PUBLISHED_RATE}),
}
_SCORES = {"cropping": np.mean, "distortion": np.mean, "stability": np.mean, "shake left": geometric_mean}
_COLUMNS = ["cropping", "distortion", "stability", "shake_after", "shake_before"]
_SMALLEST_CROP = 0.1
_SUPERVISED_BATCH, _SUPERVISED_RATE = 4, 2e-3


@dataclass(frozen=True)
class Ablations:
    shards: Positional[str]
    videos: Positional[Path]
    """A folder of shaky videos, such as NUS's. Its authors' own results, *stb.avi, are passed over."""
    runs: Positional[Path]
    """Each row's run, rendered videos and scores go in a folder here."""
    rows: tuple[str, ...] = ()
    """Only these rows, by the names in the tables. By default all, with the departures if there is a first phase."""
    network: PaperSettings = field(default_factory=PaperSettings)
    training: PaperTraining = field(default_factory=PaperTraining)
    loop: LoopSettings = field(default_factory=LoopSettings)
    cluster: WorkerSettings = field(default_factory=WorkerSettings)
    supervised_steps: int = 0
    """Steps of a first phase on true motion. Rows that differ only after it share it."""
    seeds: int = 1
    """How often the whole system is trained, each time with the next seed."""

    def print_tables(self) -> None:
        whole = {f"whole-{seed}": seed for seed in range(self.loop.seed, self.loop.seed + self.seeds)}
        tables = TABLES | ({"Departures": DEPARTURES} if self.supervised_steps else {})
        every_row = {name: changes for table in tables.values() for name, changes in table.items()}
        if unknown := set(self.rows) - {"whole", *every_row}:
            raise SystemExit(f"there is no row {', '.join(unknown)}: choose from whole, {', '.join(every_row)}")
        wanted = self.rows or ("whole", *every_row)
        scored = {name: self._scored(name, ({}, {}), seed) for name, seed in whole.items() if "whole" in wanted}
        scored |= {name: self._scored(name, every_row[name], self.loop.seed) for name in wanted if name != "whole"}
        for title, table in tables.items():
            rows = ([name, *scored[name]] for name in (*table, *whole) if name in scored)
            print_table([title, *_SCORES, "videos scored"], rows)

    def _scored(self, name: str, changes: Changes, seed: int) -> list[object]:
        weights = self._trained(name, changes, replace(self.loop, seed=seed))
        # Named after the weights, so that the same command again renders only what has been trained further.
        folder = self.runs / name / Weights.find(weights).hash
        generator = load_generator(weights, local_device(self.cluster.device))
        for item in find_videos(str(self.videos), str(self.runs), CorpusSettings()).items:
            rendered = folder / "videos" / f"{item.name}.mp4"
            if item.source and not Path(item.name).stem.endswith("stb") and not rendered.exists():
                render_as_published(generator, Path(item.source.url), rendered)
        settings, quietly = EvaluateSettings(originals=str(self.videos)), CorpusSettings(in_process=True, quiet=True)
        evaluate(str(folder / "videos"), str(folder / "scores"), settings, quietly)
        rows = pq.read_table(folder / "scores/metrics", columns=_COLUMNS)
        *scores, after, before = (column.to_numpy() for column in rows.drop_null().columns)
        pairs = zip(_SCORES.values(), (*scores, after / before), strict=True)
        return [*(float(mean(each)) if len(each) else "none" for mean, each in pairs), f"{len(after)} of {len(rows)}"]

    def _trained(self, name: str, changes: Changes, loop: LoopSettings) -> str:
        """The row's weights file."""
        network = replace(self.network, **changes[0])
        training = asdict(self.training) | {"supervised_steps": self.supervised_steps} | changes[1]

        def weights_after(run: str, phase: PaperTraining) -> str:
            return train(
                self.shards, str(self.runs / run), TrainingPlan("paper", network, phase, loop), self.cluster
            ).url

        if steps := training.pop("supervised_steps"):
            start = training["start_from"]
            phase = PaperTraining(
                steps, _SUPERVISED_BATCH, supervised=True, start_from=start, learning_rate=_SUPERVISED_RATE
            )
            has_its_own = changes[0] or start != self.training.start_from
            training["start_from"] = weights_after(
                f"first-phases/{name if has_its_own else f'whole-{loop.seed}'}", phase
            )
        return weights_after(name, PaperTraining(**training)) if training["steps"] else training["start_from"]


def render_as_published(generator: Generator, video: Path, destination: Path) -> None:
    source = open_source(video)
    estimator: Any = generator.start_video(Framing(source.info.aspect))

    def seen(frame: Frame) -> np.ndarray:
        return square(frame.rgb() if generator.sees_colour else cv2.cvtColor(frame.rgb(), cv2.COLOR_RGB2GRAY))

    frames, parts = source.frames(), []
    while portion := [(seen(frame), frame.time_s) for frame in islice(frames, 60)]:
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
