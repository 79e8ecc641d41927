"""The `train` stage: chooses the workers, starts them and shows how they get on."""

import sys
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from datetime import timedelta
from functools import partial
from pathlib import Path

import torch

from steadyreel.errors import UsageError
from steadyreel.model.training.loop import WEIGHTS_NAME, TrainingProgress
from steadyreel.model.training.settings import TrainingPlan
from steadyreel.runtime.gpu import local_device
from steadyreel.stages.train.job import train_on_device
from steadyreel.stages.train.settings import WorkerSettings
from steadyreel.store.places import Place
from steadyreel.store.shards import open_shards

_LINE_EVERY_S = 10.0
_GPU_WORKER_THREADS = 4


def train(shards: str | Place, run: str | Place, plan: TrainingPlan, settings: WorkerSettings) -> Place:
    """Trains, or carries on from the checkpoint in `run`, and returns where the weights are."""
    shards, run = Place.of(shards), Place.of(run)
    if run.stat() is not None:
        raise UsageError(f"{run} is a file, and a run needs a folder")
    open_shards(shards)  # a wrong place is better known before Ray starts
    if run.is_local:
        Path(run.url).mkdir(parents=True, exist_ok=True)
    messages = (_in_process if settings.in_process else _on_ray)(plan, shards, run, settings)
    with closing(messages):  # so that Ctrl-C stops the workers at once
        for line in _lines(messages, plan.steps):
            if not settings.quiet:
                print(line, file=sys.stderr, flush=True)
    return run / WEIGHTS_NAME


def _in_process(
    plan: TrainingPlan, shards: Place, run: Place, settings: WorkerSettings
) -> Generator[TrainingProgress | str]:
    if settings.threads:
        torch.set_num_threads(settings.threads)
    yield from train_on_device(plan, shards, run, torch.device(local_device(settings.device)))


def _on_ray(
    plan: TrainingPlan, shards: Place, run: Place, settings: WorkerSettings
) -> Generator[TrainingProgress | str]:
    from steadyreel.runtime.cluster import ClusterView, ray_cluster
    from steadyreel.runtime.training import Group, run_on_group

    with ray_cluster(settings.ray_address) as is_private:
        nodes = [node for node in ClusterView(wants_gpus=settings.device != "cpu").nodes() if node.cores]
        gpus, cores = int(sum(node.gpus for node in nodes)), int(sum(node.cores for node in nodes))
        node_cores = int(min((node.cores for node in nodes), default=0))
        on_gpus = settings.device == "cuda" or (settings.device == "auto" and gpus > 0)
        workers = settings.workers or (max(1, gpus) if on_gpus else 1)
        share = min(cores // workers, _GPU_WORKER_THREADS if on_gpus else node_cores)
        group = Group(workers, settings.threads or max(1, share), on_gpus)
        wanted = f"{workers} worker(s) with {group.threads} core(s){' and a GPU' if on_gpus else ''} each"
        if workers * group.threads <= cores and not (on_gpus and workers > gpus):
            yield f"Training on {wanted}."
        elif is_private:
            raise UsageError(f"this machine has {cores} core(s) and {gpus} GPU(s), too few for {wanted}")
        else:
            yield f"The cluster has {cores} core(s) and {gpus} GPU(s): waiting for it to grow to {wanted}."
        yield from run_on_group(partial(train_on_device, plan, shards, run), group, settings.attempts)


def _lines(messages: Iterator[TrainingProgress | str], steps: int) -> Iterator[str]:
    first: tuple[int, float] | None = None
    shown_s = -_LINE_EVERY_S
    for message in messages:
        now_s = time.monotonic()
        if isinstance(message, str):
            first = None
            yield message
        elif message.out_of_time:
            yield f"Stopped at step {message.step} of {steps} by --time-limit-s. The same command again carries on."
            return
        elif message.validation or message.step == steps or now_s - shown_s >= _LINE_EVERY_S:
            first, shown_s = first or (message.step, now_s), now_s
            figures = [f"{name} {value:.4g}" for name, value in message.losses.items()]
            if first[0] < message.step < steps:
                left_s = (steps - message.step) * (now_s - first[1]) / (message.step - first[0])
                figures.append(f"{(steps - message.step) / left_s:.3g} steps a second")
                figures.append(f"{timedelta(seconds=round(left_s))} left")
            yield f"step {message.step}/{steps}: {', '.join(figures)}"
            if message.validation:
                yield "  held out: " + ", ".join(f"{name} {value:.4g}" for name, value in message.validation.items())
    if first is None:
        yield f"The run has had its {steps} steps already."
