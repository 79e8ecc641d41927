"""Training of the compact generator on pairs with true motion."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from steadyreel.model.compact.aligner import Alignment
from steadyreel.model.compact.basis import Basis
from steadyreel.model.compact.comparison import PIXELS_PER_UNIT, upsampler
from steadyreel.model.compact.evidence import CELLS
from steadyreel.model.compact.generator import HISTORY_FRAMES, CompactGenerator
from steadyreel.model.compact.settings import CompactSettings, CompactTraining
from steadyreel.model.compact.steering_loss import steering_loss
from steadyreel.model.data.batch import Batch, Needs, Pick
from steadyreel.model.training.optimizer import ScheduledOptimizer
from steadyreel.model.training.recipe import Recipe, StepOutput

_STEPS_PER_STEERING_UPDATE = 8
_WARM_UP_UPDATES = 50
_ROUGH_PASS_WEIGHT = 0.25


class CompactRecipe(Recipe):
    generator: CompactGenerator

    def __init__(self, settings: CompactSettings, training: CompactTraining) -> None:
        super().__init__()
        self.generator = generator = CompactGenerator(settings)
        picks = {"run": Pick("unstable", (0, 1, 2)), "older": Pick("unstable", (1 - HISTORY_FRAMES,))}
        self.needs = Needs(training.batch_size, picks, truth=True)
        rate = training.learning_rate
        steering = [{"params": list(generator.steering.parameters()), "lr": rate * 3}]
        self.optimizers = {
            "generator": warmed_up_adam(measuring_groups(generator.aligner, rate), training.steps),
            "steering": warmed_up_adam(steering, math.ceil(training.steps / _STEPS_PER_STEERING_UPDATE)),
        }

    def learn(self, batch: Batch, step: int) -> Iterator[StepOutput]:
        pixels, true_flow_px, aspects = augmented(*runs_of(batch))
        losses = alignment_losses(self.align(pixels, aspects), true_flow_px.transpose(0, 1).flatten(0, 1))
        self.optimizers["generator"].step(torch.stack(list(losses.values())).sum())
        if step % _STEPS_PER_STEERING_UPDATE == 0:
            losses["steering"] = steering_loss(self.generator.steering, np.random.default_rng(step), pixels.device)
            self.optimizers["steering"].step(losses["steering"])
        yield StepOutput({name: loss.detach() for name, loss in losses.items()}, lambda: pixels[0] / 255)

    def align(self, pixels: Tensor, aspects: list[float]) -> Alignment:
        """Every run's first pair, then every run's second, then one pair whose frames are from different videos."""
        runs, aligner = len(pixels), self.generator.aligner
        features = aligner.encoder(pixels[:, 1:].transpose(0, 1).flatten(0, 1))
        with torch.no_grad():
            older = aligner.encoder(pixels[:, 0])
        return aligner(
            {side: maps[: 2 * runs + 1] for side, maps in features.items()},
            {side: torch.cat([maps[runs:], maps[1:2]]) for side, maps in features.items()},
            {side: torch.cat([maps, maps, maps[:1]]) for side, maps in older.items()},
            Basis.of([*aspects, *aspects, aspects[0]], pixels.device),
        )


def measuring_groups(aligner: nn.Module, rate: float) -> list[dict]:
    """The filters start near their final values, so they learn slowly. The log scales start far from theirs."""
    named = dict(aligner.named_parameters())
    filters, scales = ([named.pop(name) for name in list(named) if part in name] for part in ("encoder", ".log_"))
    return [
        {"params": filters, "lr": rate / 4},
        {"params": scales, "lr": rate * 4},
        {"params": list(named.values()), "lr": rate},
    ]


def warmed_up_adam(groups: list[dict], updates: int) -> ScheduledOptimizer:
    def schedule(done: int) -> float:
        return min((done + 1) / _WARM_UP_UPDATES, 1.0, 1.5 * (1 - done / updates))

    return ScheduledOptimizer(torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True), schedule, max_norm=1.0)


def runs_of(batch: Batch) -> tuple[Tensor, Tensor, list[float]]:
    """Pixels (runs, 4, 1, 256, 256), the older frame first; true flows (runs, 2, 2, 9, 9); aspects."""
    run = batch.frames["run"]
    pixels = torch.cat([batch.frames["older"].pixels, run.pixels], dim=1)
    return pixels, run.flow[:, 1:].permute(0, 1, 4, 2, 3) * PIXELS_PER_UNIT, batch.aspect.tolist()


def augmented(runs: Tensor, flows: Tensor, aspects: list[float]) -> tuple[Tensor, Tensor, list[float]]:
    """Runs are mirrored, turned and made negative at random, since phones store pictures every way up."""
    changed = []
    for pixels, flow, aspect in zip(runs, flows, aspects, strict=True):
        *mirrored, turned, negative = (torch.rand(4) < torch.tensor([0.5, 0.5, 0.3, 0.3])).tolist()
        for axis in np.flatnonzero(mirrored):
            pixels, flow = pixels.flip(-1 - axis), flow.flip(-1 - axis)
            flow[:, axis] *= -1
        if turned:
            pixels, flow, aspect = pixels.mT, flow.mT.flip(1), 1 / aspect
        changed.append((255 - pixels if negative else pixels, flow, aspect))
    all_pixels, all_flows, all_aspects = zip(*changed, strict=True)
    return torch.stack(all_pixels), torch.stack(all_flows), list(all_aspects)


def alignment_losses(alignment: Alignment, true_flow_px: Tensor) -> dict[str, Tensor]:
    """`true_flow_px` (n, 2, 9, 9) is for the first n pairs; any others join frames of different videos."""
    count = len(true_flow_px)
    spread = upsampler(CELLS, true_flow_px.device)
    true_at_cells = spread @ true_flow_px @ spread.T
    errors_px, agreements = [], []
    for estimate in alignment.estimates:
        residual_px = spread @ estimate.flow[:count] @ spread.T - true_at_cells
        # An error that a whole region shares shows as shake, so it counts a second time.
        shared_px = functional.avg_pool2d(residual_px, CELLS // 2)
        errors_px.append((_length(residual_px).mean(dim=(1, 2)) + _length(shared_px).mean(dim=(1, 2))) / 2)
        cell_error_px = _length(estimate.cell_flow[:count] - true_at_cells)
        agrees = 1 / (1 + (cell_error_px / (0.25 + errors_px[-1].detach().median())) ** 2)
        agreements.append(functional.binary_cross_entropy_with_logits(estimate.agreement[:count], agrees))
    # The square root keeps the large errors of unalignable pairs from outweighing the small ones of good pairs.
    costs = (torch.stack(errors_px) + 0.01).sqrt().mean(dim=1)
    same_shot = (torch.arange(len(alignment.same_shot), device=true_flow_px.device) < count).float()
    return {
        "flow": costs[-1] + _ROUGH_PASS_WEIGHT * costs[:-1].sum(),
        "cells": 0.3 * torch.stack(agreements).mean(),
        "doubt": 0.03 * functional.smooth_l1_loss(alignment.log_error_px[:count], errors_px[-1].detach().log()),
        "cuts": 0.1 * functional.binary_cross_entropy_with_logits(alignment.same_shot, same_shot),
    }


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(dim=1) + 1e-6).sqrt()
