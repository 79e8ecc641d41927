"""Does the paper's network learn from the paper's losses alone? Trains a narrow one on one CPU thread.

    python -m benchmarks.paper_learning SHARDS RUN --localiser measuring --steps 4000

SHARDS must have true transforms, which only the scoring sees. A row is printed as each is measured.
"""

import time
from pathlib import Path
from typing import Literal

import numpy as np
import torch
import tyro
from tyro.conf import Positional

from steadyreel.core.mesh import half_sides, warps_of
from steadyreel.core.path.residual_shake import HALF_DIAGONAL_PX
from steadyreel.model.data.batch import Pick
from steadyreel.model.data.shards import Shards
from steadyreel.model.data.stream import picked
from steadyreel.model.paper.generator import PaperGenerator
from steadyreel.model.paper.layers import signed
from steadyreel.model.paper.settings import PaperSettings, PaperTraining
from steadyreel.model.training.loop import Trainer
from steadyreel.model.training.settings import LoopSettings, TrainingPlan
from steadyreel.model.training.validation import score_video

_STEADY = 1.0  # a video with less shake than this has none to take out, and is left out of "Shake left"


def main(
    shards: Positional[Path],
    run: Positional[Path],
    localiser: Literal["regressing", "measuring"] = "measuring",
    steps: int = 4000,
    width: int = 8,
    rows: int = 4,
    videos: int = 16,
    run_length: int = 4,
    own_history: bool = False,
    perceptual_network: str = "vgg16",
) -> None:
    """Scores `videos` held-out videos `rows` times, and once before training."""
    torch.set_num_threads(1)
    training = PaperTraining(
        steps,
        run_length=run_length,
        own_history=own_history,
        perceptual_network=perceptual_network,
        perceptual_blocks=3,
        perceptual_side=64,
    )
    loop = LoopSettings(validate_every=max(1, steps // rows), validation_frames=1)
    data = Shards.in_folder(shards)
    trainer = Trainer(TrainingPlan("paper", PaperSettings(width, localiser), training, loop), data, run)
    generator = trainer.recipe.generator
    held_out = list(dict.fromkeys(segment.video for segment in data.validation))[:videos]
    print("| Step | CPU minutes | Transform error, px: mean | median | Shake left | Videos made steadier |")
    print("|---|---|---|---|---|---|")
    scoring_s = 0.0

    def print_row() -> None:
        nonlocal scoring_s
        started_s = time.process_time()
        errors = transform_errors_px(generator, data, held_out)
        scores = [score_video(generator, data.pieces(data.validation, video)) for video in held_out]
        left = np.array(
            [score["shake_after"] / score["shake_before"] for score in scores if score["shake_before"] > _STEADY]
        )
        print(
            f"| {trainer.position.steps} | {(started_s - scoring_s) / 60:.1f} | {errors.mean():.2f} "
            f"| {np.median(errors):.2f} | {np.exp(np.log(left).mean()):.2f} | {(left < 1).sum()} of {len(left)} |",
            flush=True,
        )
        scoring_s += time.process_time() - started_s

    print_row()
    for progress in trainer.run():
        if progress.validation:
            print_row()


@torch.no_grad()
def transform_errors_px(generator: PaperGenerator, shards: Shards, videos: list[str]) -> np.ndarray:
    """For every fourth frame, given its true history: how far the transform is off, on a 1000-pixel diagonal."""
    errors = []
    for segment in (segment for segment in shards.validation if segment.video in videos):
        table = shards.read(segment)
        runs = [(table, row) for row in range(segment.lead_in, len(table), 4)]
        frames = picked(runs, Pick("unstable", (0,), colour=True))
        history = picked(runs, Pick("stable", (0,), generator.settings.history_ages_s))
        found = generator(signed(frames.pixels[:, 0]), signed(history.pixels[:, :, 0])).transform
        miss = warps_of(found.numpy()) - warps_of(frames.transforms[:, 0].numpy())
        errors.append(
            np.linalg.norm(miss * half_sides(table["aspect"][0].as_py()) * HALF_DIAGONAL_PX, axis=-1).mean(axis=(1, 2))
        )
    return np.concatenate(errors)


if __name__ == "__main__":
    tyro.cli(main)
