"""Xu et al.'s adversarial training. It needs video pairs only, and no true transforms."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from steadyreel.core.crop import Framing
from steadyreel.model.data.batch import Batch, Needs, Pick
from steadyreel.model.paper.aligning.room import Room
from steadyreel.model.paper.discriminator import Discriminator
from steadyreel.model.paper.generator import Generated
from steadyreel.model.paper.layers import grey, signed
from steadyreel.model.paper.perceptual import PerceptualLoss
from steadyreel.model.paper.settings import PaperSettings, PaperTraining
from steadyreel.model.paper.start import starting_generator
from steadyreel.model.paper.transformer import warp
from steadyreel.model.training.optimizer import ScheduledOptimizer, mixed_precision
from steadyreel.model.training.recipe import Recipe, StepOutput

ADJACENT_FRAMES = 5
_BETAS = (0.5, 0.999)


class PaperRecipe(Recipe):
    def __init__(self, settings: PaperSettings, training: PaperTraining) -> None:
        super().__init__()
        self._training = training
        self._weights = {
            "l1": training.l1_weight,
            "perceptual": training.perceptual_weight,
            "d1": training.d1_weight,
            "d2": training.d2_weight,
        }
        self.perceptual = None
        if training.perceptual_weight:
            self.perceptual = PerceptualLoss(
                training.perceptual_network, training.perceptual_blocks, training.perceptual_side
            )
        self.generator = starting_generator(settings, training.start_from)
        conditions = {"d1": settings.history_length, "d2": ADJACENT_FRAMES}
        self.discriminators = {
            name: Discriminator(channels, width=settings.width)
            for name, channels in conditions.items()
            if self._weights[name]
        }
        for name, discriminator in self.discriminators.items():
            self.add_module(name, discriminator)
        networks = {"generator": self.generator, **self.discriminators}
        self.optimizers = {name: self._optimizer(network) for name, network in networks.items()}
        run = tuple(range(training.run_length))
        picks = {
            "unstable": Pick("unstable", run, colour=True),
            "stable": Pick("stable", run, colour=True),
            "history": Pick("stable", run, settings.history_ages_s),
            "before": Pick("stable", tuple(range(-1, -1 - ADJACENT_FRAMES, -1))),
        }
        self.needs = Needs(training.batch_size, picks)

    def learn(self, batch: Batch, step: int) -> Iterator[StepOutput]:
        """One step for each frame of the runs, in order, so that what was just generated is at hand."""
        unstable, stable, spaced = (batch.frames[name] for name in ("unstable", "stable", "history"))
        runs, length = unstable.numbers.shape
        histories = signed(spaced.pixels[:, :, 0])
        adjacent = signed(batch.frames["before"].pixels[:, :, 0])
        room = Room.of([Framing(aspect) for aspect in batch.aspect.tolist()], adjacent.device)
        for place in range(length):
            frame, true = signed(unstable.pixels[:, place]), signed(stable.pixels[:, place])
            conditions = {"d1": histories.unflatten(1, (length, -1))[:, place], "d2": adjacent}
            generated, losses = self._step(frame, true, conditions, room)
            newest = grey(generated.frame.detach())
            adjacent = torch.cat([newest, adjacent[:, :-1]], dim=1)
            if self._training.own_history:
                is_this_frame = spaced.numbers == unstable.numbers[:, place, None]
                histories = torch.where(is_this_frame.view(runs, -1, 1, 1), newest, histories)
            yield StepOutput(losses, partial(_strip, frame, generated, true))

    def _step(
        self, frame: Tensor, true: Tensor, conditions: dict[str, Tensor], room: Room
    ) -> tuple[Generated, dict[str, Tensor]]:
        with mixed_precision(frame.device):
            generated = self.generator(frame, conditions["d1"], room)
            losses = {"l1": nn.functional.l1_loss(generated.frame, true)}
            if self.perceptual is not None:
                losses["perceptual"] = self.perceptual(generated.frame, true)
            for name, discriminator in self.discriminators.items():
                losses[name] = discriminator.generator_loss(conditions[name], generated.frame)
        total = torch.stack([self._weights[name] * loss for name, loss in losses.items()]).sum()
        self.optimizers["generator"].step(total)
        for name, discriminator in self.discriminators.items():
            with mixed_precision(frame.device):
                losses[f"{name}_own"] = discriminator.own_loss(conditions[name], true, generated.frame)
            self.optimizers[name].step(losses[f"{name}_own"])
        return generated, {name: loss.detach() for name, loss in losses.items()}

    def _optimizer(self, network: nn.Module) -> ScheduledOptimizer:
        steps = self._training.steps
        optimizer = torch.optim.Adam(self._groups(network), self._training.learning_rate, _BETAS, fused=True)
        return ScheduledOptimizer(optimizer, schedule=lambda updates: min(1.0, 2 * (1 - updates / steps)))

    def _groups(self, network: nn.Module) -> list[dict]:
        share = self._training.transformer_rate_share
        if network is not self.generator or share == 1:
            return [{"params": list(network.parameters())}]
        named = dict(network.named_parameters())
        slow = [named.pop(name) for name in list(named) if name.startswith(("localisers.", "steering."))]
        return [{"params": list(named.values())}, {"params": slow, "lr": share * self._training.learning_rate}]


def _strip(frame: Tensor, generated: Generated, true: Tensor) -> Tensor:
    """The first run's input, generated, warped and true frames."""
    return (torch.stack([frame[0], generated.frame[0], warp(frame + 1, generated.transform)[0] - 1, true[0]]) + 1) / 2
