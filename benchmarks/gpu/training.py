"""Training steps a second at each recipe's defaults, with the loader and the logging."""

import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from safetensors.torch import save_file

from benchmarks.contenders import print_table
from steadyreel.model.training.loop import Trainer
from steadyreel.model.training.settings import LoopSettings, TrainingPlan
from tests.pairs import pair_table, shards_of, tiny_plan

_VGG19_BLOCKS = ((64, 2), (128, 2), (256, 4), (512, 4), (512, 4))  # channels and convolutions
_TIMED_S = 10


def compact(device: str, is_tiny: bool) -> None:
    _time(TrainingPlan.default("compact"), device, is_tiny)


def paper(device: str, is_tiny: bool) -> None:
    plan = tiny_plan(steps=100) if is_tiny else TrainingPlan.default("paper")
    with TemporaryDirectory() as folder:
        training = replace(plan.training, perceptual_network=_random_vgg19(Path(folder) / "vgg19.safetensors"))
        _time(replace(plan, training=training), device, is_tiny)


def _time(plan: TrainingPlan, device: str, is_tiny: bool) -> None:
    plan = replace(plan, loop=LoopSettings(log_every=1 if is_tiny else 10, validate_every=plan.steps))
    with TemporaryDirectory() as folder:
        shards = shards_of(Path(folder), [pair_table(str(seed), 64, seed) for seed in range(2 if is_tiny else 16)])
        with closing(Trainer(plan, shards, Path(folder) / "run", device).run()) as run:
            first, began = next(run), time.perf_counter()  # the first steps choose kernels and fill the loader
            last = next(each for each in run if is_tiny or time.perf_counter() - began > _TIMED_S)
            rate = (last.step - first.step) / (time.perf_counter() - began)
    losses = ", ".join(f"{name} {value:.3g}" for name, value in last.losses.items())
    print_table([f"training on {device}", "steps a second", "last losses"], [[f"`{plan.recipe}`", rate, losses]])


def _random_vgg19(path: Path) -> str:
    """It costs what the trained one does, and needs no download."""
    tensors, number, inputs = {}, 0, 3
    for channels, convolutions in _VGG19_BLOCKS:
        for _ in range(convolutions):
            tensors[f"features.{number}.weight"] = torch.nn.init.kaiming_normal_(torch.empty(channels, inputs, 3, 3))
            tensors[f"features.{number}.bias"] = torch.zeros(channels)
            number, inputs = number + 2, channels
        number += 1  # the pooling layer
    save_file(tensors, path)
    return str(path)
