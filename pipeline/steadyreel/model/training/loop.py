"""The training loop, for any recipe. Under torch.distributed, each worker runs it and the first keeps the records."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import distributed

from steadyreel.errors import SteadyreelError
from steadyreel.model.catalog import new_recipe
from steadyreel.model.data.shards import Shards
from steadyreel.model.data.stream import BatchStream, WorkerRank
from steadyreel.model.training.checkpoint import Position, identity_of, restore_checkpoint, save_checkpoint
from steadyreel.model.training.recipe import Recipe, StepOutput
from steadyreel.model.training.settings import TrainingPlan
from steadyreel.model.training.tensorboard_log import TensorBoardLog
from steadyreel.model.training.validation import validate
from steadyreel.model.weights import save_generator

CHECKPOINT_NAME = "checkpoint.safetensors"
WEIGHTS_NAME = "generator.safetensors"
LOGS_NAME = "tensorboard"


@dataclass(frozen=True)
class TrainingProgress:
    step: int
    losses: Mapping[str, float]
    validation: Mapping[str, float] = field(default_factory=dict)  # empty between validations
    out_of_time: bool = False


class Trainer:
    """Trains into a local folder, and carries on from the checkpoint there if it finds one."""

    def __init__(self, plan: TrainingPlan, shards: Shards, folder: Path, device: str | torch.device = "cpu") -> None:
        self._plan, self._shards, self._folder, self._device = plan, shards, folder, torch.device(device)
        self._began_s, self._worker = time.monotonic(), WorkerRank()
        if distributed.is_initialized():
            self._worker = WorkerRank(distributed.get_rank(), distributed.get_world_size())
        torch.manual_seed(plan.loop.seed)  # the same on every worker, so all start from the same weights
        self.recipe: Recipe = new_recipe(plan.recipe, plan.network, plan.training).to(self._device)
        for optimizer in self.recipe.optimizers.values():
            optimizer.prepare(self._device)
        self.stream = BatchStream(shards, self.recipe.needs, plan.loop.seed, self._worker)
        self._identity = identity_of(plan, shards.fingerprint)
        self.position = Position()
        if (folder / CHECKPOINT_NAME).exists():
            self.position = restore_checkpoint(folder / CHECKPOINT_NAME, self.recipe, self._identity)

    def run(self, after_saving: Callable[[], None] = lambda: None) -> Iterator[TrainingProgress]:
        """Trains to the end, or to the time limit. Only the first worker yields, whenever it logs."""
        if self._worker.rank > 0:
            for _ in self._steps(between_batches=lambda: None):
                pass
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        saved_s = time.monotonic()

        def save(when_due: bool = True) -> None:
            nonlocal saved_s
            if not when_due or time.monotonic() - saved_s >= self._plan.loop.checkpoint_every_s:
                self._stop_if_diverged()
                save_checkpoint(self._folder / CHECKPOINT_NAME, self.recipe, self.position, self._identity)
                save_generator(self.recipe.generator, self._folder / WEIGHTS_NAME)
                log.flush()
                after_saving()
                saved_s = time.monotonic()

        with closing(TensorBoardLog(self._folder / LOGS_NAME, self.position.steps)) as log:
            for output in self._steps(between_batches=save):
                if progress := self._record(log, output):
                    yield progress
            save(when_due=False)
        if self.position.steps < self._plan.steps:
            yield TrainingProgress(self.position.steps, {}, out_of_time=True)

    def _steps(self, between_batches: Callable[[], None]) -> Iterator[StepOutput]:
        position, steps = self.position, self._plan.steps
        with closing(self.stream.batches(position.batches)) as batches:
            while position.steps < steps:
                seeds = np.random.SeedSequence([self._plan.loop.seed, self._worker.rank, position.batches])
                torch.manual_seed(int(seeds.generate_state(1)[0]))
                position.batches += 1
                for output in self.recipe.learn(next(batches).to(self._device), position.steps):
                    position.steps += 1
                    yield output
                    if position.steps == steps:
                        return
                if self._is_out_of_time():
                    return
                between_batches()

    def _is_out_of_time(self) -> bool:
        """By the first worker's clock, so that all stop after the same batch."""
        if (limit_s := self._plan.loop.time_limit_s) is None:
            return False
        is_late = torch.tensor(float(time.monotonic() - self._began_s >= limit_s), device=self._device)
        if distributed.is_initialized():
            distributed.broadcast(is_late, 0)
        return bool(is_late)

    def _record(self, log: TensorBoardLog, output: StepOutput) -> TrainingProgress | None:
        plan, step = self._plan, self.position.steps
        log.note(output)
        validating = step == plan.steps or step % plan.validate_every == 0
        if not validating and step % plan.loop.log_every:
            return None
        losses = log.write_losses(step, {name: optimizer.rate for name, optimizer in self.recipe.optimizers.items()})
        if not validating:
            return TrainingProgress(step, losses)
        self._stop_if_diverged()
        log.write_strip(output, step)
        scores = validate(self.recipe.generator, self._shards, min(plan.loop.validation_frames, plan.steps))
        log.write("validation", scores, step)
        return TrainingProgress(step, losses, scores)

    def _stop_if_diverged(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.recipe.parameters()):
            raise SteadyreelError(
                f"training diverged by step {self.position.steps}: try a lower --learning-rate. "
                "The last checkpoint and weights are from before that"
            )
