"""What the compact generator is trained against."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from steadyreel.core.synthetic.camera import intended_path, random_carrier, shake
from steadyreel.core.synthetic.chance import log_uniform
from steadyreel.model.compact.aligner import Alignment
from steadyreel.model.compact.comparison import upsampler
from steadyreel.model.compact.evidence import CELLS
from steadyreel.model.compact.steering import Steering

_ROUGH_PASS_WEIGHT = 0.25
_FLIGHTS, _FLIGHT_FRAMES = 48, 120
_PURSUIT_LIMIT = 0.13  # 2D-VE's limit on acceleration, in rooms a tick squared at the default crop


def alignment_losses(alignment: Alignment, true_flow_px: Tensor) -> dict[str, Tensor]:
    """`true_flow_px` (n, 2, 9, 9) is for the first n pairs; any others join frames of different videos."""
    count = len(true_flow_px)
    spread = upsampler(CELLS, true_flow_px.device)
    true_at_cells = spread @ true_flow_px @ spread.T
    errors_px, agreements = [], []
    for belief in alignment.beliefs:
        assert belief.cell_flow is not None and belief.agreement is not None
        miss_px = spread @ belief.flow[:count] @ spread.T - true_at_cells
        # An error that a whole region shares shows as shake, so it counts a second time.
        shared_px = functional.avg_pool2d(miss_px, CELLS // 2)
        errors_px.append((_length(miss_px).mean(dim=(1, 2)) + _length(shared_px).mean(dim=(1, 2))) / 2)
        cell_error_px = _length(belief.cell_flow[:count] - true_at_cells)
        agrees = 1 / (1 + (cell_error_px / (0.25 + errors_px[-1].detach().median())) ** 2)
        agreements.append(functional.binary_cross_entropy_with_logits(belief.agreement[:count], agrees))
    # The root keeps hopeless pairs from drowning out the last tenth of a pixel on good ones.
    costs = (torch.stack(errors_px) + 0.01).sqrt().mean(dim=1)
    same_shot = (torch.arange(len(alignment.same_shot), device=true_flow_px.device) < count).float()
    return {
        "flow": costs[-1] + _ROUGH_PASS_WEIGHT * costs[:-1].sum(),
        "cells": 0.3 * torch.stack(agreements).mean(),
        "doubt": 0.03 * functional.smooth_l1_loss(alignment.log_error_px[:count], errors_px[-1].detach().log()),
        "cuts": 0.1 * functional.binary_cross_entropy_with_logits(alignment.same_shot, same_shot),
    }


def steering_loss(steering: Steering, rng: np.random.Generator, device: torch.device) -> Tensor:
    """Flies simulated camera paths, and charges for acceleration, for outrunning the eye and for nearing the edge."""
    steps, ticks = (torch.from_numpy(each).float().to(device) for each in _flights(rng))
    offset = velocity = torch.zeros_like(ticks)
    state, accelerations, overshoots = None, [], []
    for step in steps:
        held = offset + step
        chosen, state = steering(held, step / ticks, velocity, ticks, state)
        wanted = held - chosen * ticks
        offset = wanted.clamp(-1, 1)
        velocity, before = (held - offset) / ticks, velocity
        accelerations.append((velocity - before) / ticks)
        overshoots.append(functional.relu(wanted.abs() - 0.85))
    acceleration = (torch.stack(accelerations).square() + 1e-8).sqrt()
    cost = acceleration + functional.relu(acceleration - _PURSUIT_LIMIT) + 0.03 * torch.stack(overshoots)
    return (cost.mean(dim=0) + 1e-3).log().mean()


def _flights(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Camera steps (frames, flights) along single axes, in rooms, and each flight's ticks a frame."""
    paths, ticks = [], []
    for _ in range(_FLIGHTS):
        fps = rng.choice([12, 24, 25, 30, 30, 30, 50, 60])
        jolts = shake(rng, _FLIGHT_FRAMES, fps, random_carrier(rng), log_uniform(rng, 0.004, 0.06))
        wander = shake(rng, _FLIGHT_FRAMES, 5 * fps, "hand", log_uniform(rng, 0.004, 0.06))
        room = np.array([0.094, 0.053, 0.03, 0.015]) * log_uniform(rng, 0.6, 1.8)
        paths.append((intended_path(rng, _FLIGHT_FRAMES, fps) + jolts + wander) / room)
        ticks += [30 / fps] * 4
    return np.diff(np.concatenate(paths, axis=1), axis=0), np.array(ticks)


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(dim=1) + 1e-6).sqrt()
