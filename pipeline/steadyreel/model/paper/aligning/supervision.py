"""The first phase of training, on true motion: the localisers learn to measure, and the steering to steer."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import LATTICE, sample, warps_of
from steadyreel.model.compact.aligner import Alignment
from steadyreel.model.compact.basis import Basis
from steadyreel.model.compact.comparison import PIXELS_PER_UNIT
from steadyreel.model.compact.recipe import alignment_losses, augmented, measuring_groups, warmed_up_adam
from steadyreel.model.data.batch import Batch, Needs, Pick
from steadyreel.model.paper.aligning.generator import AligningGenerator
from steadyreel.model.paper.aligning.room import Room
from steadyreel.model.paper.aligning.simulation import loop_loss
from steadyreel.model.paper.layers import signed
from steadyreel.model.paper.settings import NEWEST_HISTORY_TICKS, PaperSettings, PaperTraining
from steadyreel.model.paper.start import starting_generator
from steadyreel.model.training.recipe import Recipe, StepOutput

_RUN = 4  # consecutive frames, whose errors show how much they jitter
_STEERING_RATE = 1e-2
_JITTER_WEIGHT = 3.0


class SupervisedRecipe(Recipe):
    generator: AligningGenerator

    def __init__(self, settings: PaperSettings, training: PaperTraining) -> None:
        super().__init__()
        self.generator = generator = starting_generator(settings, training.start_from)
        run = Pick("unstable", tuple(range(-NEWEST_HISTORY_TICKS, _RUN)))
        self.needs = Needs(training.batch_size, {"run": run}, truth=True)
        steering = [{"params": list(generator.steering.parameters()), "lr": _STEERING_RATE}]
        self.optimizers = {
            "generator": warmed_up_adam(measuring_groups(generator.localisers, training.learning_rate), training.steps),
            "steering": warmed_up_adam(steering, training.steps),
        }

    def learn(self, batch: Batch, step: int) -> Iterator[StepOutput]:
        run, generator = batch.frames["run"], self.generator
        steadying = run.flow.new_tensor(warps_of(run.transforms[:, :_RUN].cpu().numpy()) - LATTICE)
        meshes_px = torch.cat([steadying, run.flow], dim=1).permute(0, 1, 4, 2, 3) * PIXELS_PER_UNIT
        pixels, meshes_px, aspects = augmented(run.pixels, meshes_px, batch.aspect.tolist())
        frames, meshes_px = signed(pixels.transpose(0, 1)), meshes_px.transpose(0, 1)  # time first
        room = Room.of([Framing(aspect) for aspect in aspects], frames.device)
        history, transforms = self._history(frames[:_RUN], meshes_px[:_RUN], room.repeated(_RUN))
        alignment = self._aligned(history, frames[-_RUN:].flatten(0, 1), room)
        true_flow_px = torch.cat([_chained(transforms, meshes_px[_RUN:]), meshes_px[-_RUN + 1]])
        losses = alignment_losses(alignment, true_flow_px)
        losses["jitter"] = _JITTER_WEIGHT * _jitter(alignment, true_flow_px[: len(history)], room.repeated(_RUN))
        self.optimizers["generator"].step(torch.stack(list(losses.values())).sum())
        length = generator.settings.history_length
        losses["loop"] = loop_loss(generator.steering, length, np.random.default_rng(step), frames.device)
        self.optimizers["steering"].step(losses["loop"])
        strip = history[0], frames[-_RUN, 0]
        yield StepOutput({name: loss.detach() for name, loss in losses.items()}, lambda: (torch.stack(strip) + 1) / 2)

    @torch.no_grad()
    def _history(self, frames: Tensor, steadying_px: Tensor, room: Room) -> tuple[Tensor, Tensor]:
        """The frames as a generator that knew their true transforms would draw them, and its transforms."""
        frames, generator = frames.flatten(0, 1), self.generator
        transforms = room.transform(room.confined(room.pose(steadying_px.flatten(0, 1))))
        return generator.decoder(frames, generator.localisers.encoded(frames), transforms), transforms

    def _aligned(self, history: Tensor, incoming: Tensor, room: Room) -> Alignment:
        """Each frame with its history, each run's first two frames, and last a pair from different videos."""
        runs, count, localisers = len(room.mixes), len(history), self.generator.localisers
        with torch.no_grad():  # training the filters too would double the time of a step
            features = localisers.encoded(torch.cat([history, incoming]))
        earlier = {side: maps[: count + runs + 1] for side, maps in features.items()}
        later = [*range(count, 2 * count), *range(count + runs, count + 2 * runs), count + 1]
        mixes = room.repeated(_RUN + 2).mixes[: len(later)]
        return localisers(earlier, {side: maps[later] for side, maps in features.items()}, Basis(mixes))


def _chained(transforms: Tensor, flows_px: Tensor) -> Tensor:
    """The true flow from each steady frame to the frame seven on, along the flows (frames, runs, 2, 9, 9) between."""
    flows, points = flows_px.movedim(2, -1).cpu().numpy() / PIXELS_PER_UNIT, warps_of(transforms.cpu().numpy())
    for later in range(1, NEWEST_HISTORY_TICKS + 1):
        points += sample(np.concatenate(flows[later : later + _RUN]), points)
    return flows_px.new_tensor((points - LATTICE) * PIXELS_PER_UNIT).movedim(-1, 1)


def _jitter(alignment: Alignment, true_flow_px: Tensor, room: Room) -> Tensor:
    """How much the affine error accelerates over a run. An error that changes smoothly adds no shake."""
    error = room.pose(alignment.flow_px[: len(true_flow_px)] - true_flow_px)
    change_px = (error[..., None, None] * room.moves).sum(dim=1) * error.new_tensor([0.6, 0.6, 1]) * PIXELS_PER_UNIT
    accelerations_px = change_px.unflatten(0, (_RUN, -1)).diff(2, dim=0)
    return ((accelerations_px.square().sum(dim=(2, 3)) + 1e-6).sqrt() + 0.01).sqrt().mean()
