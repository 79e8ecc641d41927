"""Trains the steering on simulated camera paths, which are far longer than a batch's runs."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from steadyreel.core.crop import Framing
from steadyreel.core.path.online import room_of
from steadyreel.core.path.residual_shake import POSE_LEVERS
from steadyreel.core.synthetic.camera import intended_path, random_carrier, shake
from steadyreel.core.synthetic.chance import log_uniform
from steadyreel.core.units import HALF_DIAGONAL_PX, TICKS_PER_S
from steadyreel.model.compact.steering import Steering

_PATHS, _FRAMES = 32, 100
_RATES = (12, 24, 25, 30, 30, 30, 50, 60)
_ROOM = room_of(Framing(16 / 9))
_PURSUIT_LIMIT_PX = 4.9  # the acceleration at which 2D-VE's viewer loses the picture


def steering_loss(steering: Steering, rng: np.random.Generator, device: torch.device) -> Tensor:
    """Penalises acceleration, more so above the eye's pursuit limit, and any overshoot of the crop margin."""
    steps, ticks, to_px, room = (
        torch.tensor(each, dtype=torch.float32, device=device)
        for each in (*_camera_steps(rng), _ROOM * POSE_LEVERS * HALF_DIAGONAL_PX, _ROOM)
    )
    offset = velocity = torch.zeros_like(steps[0])
    state, velocities, overshoots = None, [], []
    for step in steps:
        held = offset + step
        chosen, state = steering(held, step / ticks, velocity, ticks, state)
        wanted = held - chosen * ticks
        offset = _confined(wanted, room)
        velocity = (held - offset) / ticks
        velocities.append(velocity)
        overshoots.append(wanted - offset)

    def size_px(poses: Tensor) -> Tensor:
        return ((poses * to_px).square().sum(dim=2) + 1e-4).sqrt()

    shaken, left = (size_px(each.diff(dim=0) / ticks) for each in (steps / ticks, torch.stack(velocities)))
    usual = shaken.mean(dim=0)
    cost = (left + 0.1 * left.square() / usual + 0.5 * functional.relu(left - _PURSUIT_LIMIT_PX)).mean(dim=0)
    cost = cost + 0.3 * size_px(torch.stack(overshoots)).mean(dim=0)
    return (cost / usual + 0.15).log().mean()


def _confined(poses: Tensor, room: Tensor) -> Tensor:
    """`core.crop.confine`, to first order: roll and zoom use up some of the room for shifts."""
    turn = poses[:, 2:].clamp(-1, 1)
    used = turn[:, :1].abs() * room[2] * room[:2].flip(0) + turn[:, 1:] * room[3] * room[:2]
    limit = 1 - used / room[:2] / (1 - Framing.min_crop - room[3])
    return torch.cat([poses[:, :2].clamp(-limit, limit), turn], dim=1)


def _camera_steps(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The camera's steps (frames, paths, 4) as shares of the crop margin, and each path's ticks a frame (paths, 1)."""
    rates = rng.choice(_RATES, _PATHS)
    paths = [camera_path(rng, _FRAMES, fps) for fps in rates]
    return np.diff(np.stack(paths, axis=1), axis=0) / _ROOM, TICKS_PER_S / rates[:, None]


def camera_path(rng: np.random.Generator, frames: int, fps: float) -> np.ndarray:
    """The poses (frames, 4) of a camera that pans, wanders and shakes."""
    jolts = shake(rng, frames, fps, random_carrier(rng), log_uniform(rng, 0.004, 0.05))
    wander = shake(rng, frames, 4 * fps, "hand", log_uniform(rng, 0.01, 0.1))
    return intended_path(rng, frames, fps) + jolts + wander
