"""Does the paper's network learn from the paper's losses alone? It takes `train`'s flags, and one CPU thread or a GPU.

    python -m benchmarks.paper_learning SHARDS RUN --time-limit-s 420 --validate-every 2000

SHARDS must have true transforms, which only the scoring sees. A row is printed as each is measured.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import torch
import tyro
from tyro.conf import OmitArgPrefixes, Positional

from benchmarks.contenders import print_table
from steadyreel.core.mesh import half_sides, warps_of
from steadyreel.core.units import HALF_DIAGONAL_PX
from steadyreel.model.data.batch import Pick
from steadyreel.model.data.shards import Shards
from steadyreel.model.data.stream import picked
from steadyreel.model.paper.generator import PaperGenerator
from steadyreel.model.paper.layers import signed
from steadyreel.model.paper.settings import PaperSettings, PaperTraining
from steadyreel.model.training.loop import Trainer
from steadyreel.model.training.settings import LoopSettings, TrainingPlan
from steadyreel.model.training.validation import score_video
from steadyreel.runtime.gpu import DeviceChoice, local_device

_STEADY = 1.0  # a video with less shake than this has none to take out, and is left out of "Shake left"


def main(
    shards: Positional[Path],
    run: Positional[Path],
    network: PaperSettings,
    training: PaperTraining,
    loop: LoopSettings,
    device: DeviceChoice = "auto",
    videos: int = 16,
) -> None:
    """Scores `videos` held-out videos before training, at each validation and at the time limit."""
    torch.set_num_threads(1)
    data = Shards.in_folder(shards)
    plan = TrainingPlan("paper", network, training, replace(loop, validation_frames=1))  # the rows stand in for it
    trainer = Trainer(plan, data, run, local_device(device))
    generator = trainer.recipe.generator
    held_out = list(dict.fromkeys(segment.video for segment in data.validation))[:videos]

    def rows() -> Iterator[list[object]]:
        yield [trainer.position.steps, "0.0", *_scored(generator, data, held_out)]
        training_s, began_s = 0.0, time.monotonic()
        for progress in trainer.run():
            if progress.validation or progress.out_of_time:
                training_s += time.monotonic() - began_s
                yield [progress.step, f"{training_s / 60:.1f}", *_scored(generator, data, held_out)]
                began_s = time.monotonic()

    print_table(
        ["Step", "Minutes", "Transform error, px: mean", "median", "Shake left", "Videos made steadier"], rows()
    )


def _scored(generator: PaperGenerator, shards: Shards, videos: list[str]) -> list[str]:
    errors = transform_errors_px(generator, shards, videos)
    scores = [score_video(generator, shards.pieces(shards.validation, video)) for video in videos]
    left = [score["shake_after"] / score["shake_before"] for score in scores if score["shake_before"] > _STEADY]
    figures = (f"{figure:.2f}" for figure in (errors.mean(), np.median(errors), geometric_mean(left)))
    return [*figures, f"{sum(share < 1 for share in left)} of {len(left)}"]


@torch.no_grad()
def transform_errors_px(generator: PaperGenerator, shards: Shards, videos: list[str]) -> np.ndarray:
    """For every fourth frame, given its true history: how far the transform is off, on a 1000-pixel diagonal."""
    errors = []
    for segment in (segment for segment in shards.validation if segment.video in videos):
        table = shards.read(segment)
        runs = [(table, row) for row in range(segment.lead_in, len(table), 4)]
        frames = picked(runs, Pick("unstable", (0,), colour=True))
        history = picked(runs, Pick("stable", (0,), generator.settings.history_ages_s))
        seen = (signed(pixels.to(generator.device)) for pixels in (frames.pixels[:, 0], history.pixels[:, :, 0]))
        found = generator(*seen).transform.cpu()
        miss = warps_of(found.numpy()) - warps_of(frames.transforms[:, 0].numpy())
        errors.append(
            np.linalg.norm(miss * half_sides(table["aspect"][0].as_py()) * HALF_DIAGONAL_PX, axis=-1).mean(axis=(1, 2))
        )
    return np.concatenate(errors)


if __name__ == "__main__":
    tyro.cli(main, config=[OmitArgPrefixes])
