"""How fast each recipe trains and measures a video, and whether the loader keeps ahead. Needs neither Ray nor PyAV.

python -m benchmarks.training_speed SHARDS --device cuda --steps 200
"""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import torch
import tyro
from tyro.conf import Positional

from steadyreel.core.crop import Framing
from steadyreel.model.catalog import RECIPE_NAMES, RecipeName
from steadyreel.model.data.frames import decoded
from steadyreel.model.data.shards import Shards
from steadyreel.model.data.stream import BatchStream
from steadyreel.model.training.loop import Trainer
from steadyreel.model.training.recipe import Recipe
from steadyreel.model.training.settings import TrainingPlan

_WARM_UP_BATCHES = 32  # until each of the stream's lanes holds a segment


def main(
    shards: Positional[Path],
    recipes: tuple[RecipeName, ...] = RECIPE_NAMES,
    device: str = "cpu",
    threads: int = 1,
    steps: int = 16,
    perceptual_network: str = "vgg19",
    cpu_time: bool = False,
) -> None:
    """Times at least `steps` steps of each recipe at its defaults. `cpu_time` counts CPU seconds instead."""
    torch.set_num_threads(threads)
    cv2.setNumThreads(1)

    def seconds() -> float:
        if device != "cpu":
            torch.cuda.synchronize()
        return time.process_time() if cpu_time else time.perf_counter()

    data = Shards.in_folder(shards)
    print("| Recipe | Training, steps a second | Loader alone, steps a second | Measuring, frames a second |")
    print("|---|---|---|---|")
    for name in recipes:
        plan = TrainingPlan.default(name)
        if name == "paper":
            plan = replace(plan, training=replace(plan.training, perceptual_network=perceptual_network))
        with TemporaryDirectory() as unused:
            recipe = Trainer(plan, data, Path(unused), device).recipe
        training, loading = _step_rates(recipe, data, torch.device(device), steps, seconds)
        print(f"| {name} | {training:.3g} | {loading:.0f} | {_frame_rate(recipe, data, seconds):.0f} |", flush=True)


def _step_rates(
    recipe: Recipe, data: Shards, device: torch.device, steps: int, seconds: Callable[[], float]
) -> tuple[float, float]:
    stream = BatchStream(data, recipe.needs, seed=0)
    batch = stream.batch(0).to(device)
    next(recipe.learn(batch, 0))
    began, done, batches = seconds(), 0, 0
    while done < steps:
        done, batches = done + sum(1 for _ in recipe.learn(batch, done)), batches + 1
    training = done / (seconds() - began)
    for number in range(3 * _WARM_UP_BATCHES):
        if number == _WARM_UP_BATCHES:
            began = seconds()
        stream.batch(number)
    return training, 2 * _WARM_UP_BATCHES * done / batches / (seconds() - began)


def _frame_rate(recipe: Recipe, data: Shards, seconds: Callable[[], float]) -> float:
    generator, table = recipe.generator.eval(), data.read(max(data.training, key=lambda segment: segment.frames))
    squares = np.stack([decoded(table, "unstable", row, generator.sees_colour) for row in range(len(table))])
    times_s = np.array(table["time_s"])
    generator.start_video(Framing(16 / 9)).measure(squares[:16], times_s[:16])
    estimator, began = generator.start_video(Framing(16 / 9)), seconds()
    for start in range(0, len(squares), 28):
        estimator.measure(squares[start : start + 28], times_s[start : start + 28])
    return len(squares) / (seconds() - began)


if __name__ == "__main__":
    tyro.cli(main)
