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
from steadyreel.model.catalog import class_of
from steadyreel.model.data.shards import Shards
from steadyreel.model.data.stream import BatchStream, Share
from steadyreel.model.recipe import Lesson, Recipe
from steadyreel.model.training.checkpoint import Position, identity_of, restore_checkpoint, save_checkpoint
from steadyreel.model.training.journal import Journal
from steadyreel.model.training.settings import TrainingPlan
from steadyreel.model.training.validation import validate
from steadyreel.model.weights import save_generator

CHECKPOINT_NAME = "checkpoint.safetensors"
WEIGHTS_NAME = "generator.safetensors"
LOGS_NAME = "tensorboard"


@dataclass(frozen=True)
class Progress:
    step: int
    losses: Mapping[str, float]
    validation: Mapping[str, float] = field(default_factory=dict)  # empty between validations


class Trainer:
    """Trains into a local folder, and carries on from the checkpoint there if it finds one."""

    def __init__(self, plan: TrainingPlan, shards: Shards, folder: Path, device: str | torch.device = "cpu") -> None:
        self._plan, self._shards, self._folder, self._device = plan, shards, folder, torch.device(device)
        self._share = Share()
        if distributed.is_initialized():
            self._share = Share(distributed.get_rank(), distributed.get_world_size())
        torch.manual_seed(plan.loop.seed)  # the same on every worker, so all start from the same weights
        self.recipe: Recipe = class_of(plan.recipe, "Recipe")(plan.network, plan.training).to(self._device)
        for learner in self.recipe.learners.values():
            learner.prepare(self._device)
        self.stream = BatchStream(shards, self.recipe.needs, plan.loop.seed, self._share)
        self._identity = identity_of(plan, shards.fingerprint)
        self.position = Position()
        if (folder / CHECKPOINT_NAME).exists():
            self.position = restore_checkpoint(folder / CHECKPOINT_NAME, self.recipe, self._identity)

    def run(self, after_saving: Callable[[], None] = lambda: None) -> Iterator[Progress]:
        """Trains to the end. Only the first worker yields, whenever it logs."""
        if self._share.rank > 0:
            for _ in self._lessons(between_batches=lambda: None):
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
                journal.flush()
                after_saving()
                saved_s = time.monotonic()

        with closing(Journal(self._folder / LOGS_NAME, self.position.steps)) as journal:
            for lesson in self._lessons(between_batches=save):
                if progress := self._record(journal, lesson):
                    yield progress
            save(when_due=False)

    def _lessons(self, between_batches: Callable[[], None]) -> Iterator[Lesson]:
        position, steps = self.position, self._plan.steps
        with closing(self.stream.batches(position.batches)) as batches:
            while position.steps < steps:
                seeds = np.random.SeedSequence([self._plan.loop.seed, self._share.rank, position.batches])
                torch.manual_seed(int(seeds.generate_state(1)[0]))
                position.batches += 1
                for lesson in self.recipe.learn(next(batches).to(self._device), position.steps):
                    position.steps += 1
                    yield lesson
                    if position.steps == steps:
                        return
                between_batches()

    def _record(self, journal: Journal, lesson: Lesson) -> Progress | None:
        plan, step = self._plan, self.position.steps
        journal.note(lesson)
        validating = step == plan.steps or step % plan.validate_every == 0
        if not validating and step % plan.loop.log_every:
            return None
        losses = journal.write_losses(step, {name: learner.rate for name, learner in self.recipe.learners.items()})
        if not validating:
            return Progress(step, losses)
        self._stop_if_diverged()
        journal.write_strip(lesson, step)
        scores = validate(self.recipe.generator, self._shards, min(plan.loop.validation_frames, plan.steps))
        journal.write("validation", scores, step)
        return Progress(step, losses, scores)

    def _stop_if_diverged(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.recipe.parameters()):
            raise SteadyreelError(
                f"training diverged by step {self.position.steps}: try a lower --learning-rate. "
                "The last checkpoint and weights are from before that"
            )
