"""The loop without pictures: simulated cameras, and localisers that err at random. The steering learns here."""

import numpy as np
import torch
from torch import Tensor

from steadyreel.core.crop import Framing
from steadyreel.core.path.residual_shake import POSE_LEVERS
from steadyreel.core.synthetic.chance import log_uniform, sometimes
from steadyreel.core.units import HALF_DIAGONAL_PX, TICKS_PER_S
from steadyreel.model.compact.steering_loss import camera_path
from steadyreel.model.paper.aligning.room import AXES, Room, sizes_of
from steadyreel.model.paper.aligning.steering import Steering
from steadyreel.model.paper.settings import HISTORY_GAP_TICKS, NEWEST_HISTORY_TICKS

_PATHS, _FRAMES = 32, 24 * HISTORY_GAP_TICKS
_FRAMING = Framing(16 / 9)
_LEVERS = np.r_[POSE_LEVERS, 0.3, 0.3]
_DOUBT_PER_JITTER = (
    2.0  # the error that the localisers expect on their square, for each pixel of jitter on the diagonal
)


def loop_loss(steering: Steering, history_length: int, rng: np.random.Generator, device: torch.device) -> Tensor:
    """The log of the share of the shake that is left, when the steering runs on its own history."""
    cameras, errors, doubts = (
        torch.tensor(np.stack(each, axis=1), dtype=torch.float32, device=device)
        for each in zip(*(_simulated(rng) for _ in range(_PATHS)), strict=True)
    )
    views = steered(steering, history_length, cameras, errors, doubts)
    to_px = cameras.new_tensor(sizes_of(_FRAMING) * _LEVERS * HALF_DIAGONAL_PX)
    before, after = (((path.diff(2, dim=0) * to_px).square().sum(dim=2) + 1e-4).sqrt() for path in (cameras, views))
    return (after.mean(dim=0) / before.mean(dim=0)).log().mean()


def steered(steering: Steering, history_length: int, cameras: Tensor, errors: Tensor, doubts: Tensor) -> Tensor:
    """The steady frames' poses for cameras (frames, paths, 6), with `errors` (frames, paths, 6, 2) in the two offsets
    that each frame measures and `doubts` (frames, paths)."""
    room, batch = Room.of([_FRAMING], cameras.device), HISTORY_GAP_TICKS
    views = cameras[:1].expand(NEWEST_HISTORY_TICKS + batch, -1, -1)
    gaps = [torch.zeros_like(cameras[:batch])] * (history_length - 1)
    for camera, error, doubt in zip(*(each.split(batch) for each in (cameras, errors, doubts)), strict=True):
        older, newest = views[-NEWEST_HISTORY_TICKS - batch :][: 2 * batch].split(batch)
        gaps = [newest - older + error[..., 1], *gaps][: len(gaps)]
        offsets = torch.stack([camera - newest + error[..., 0], *gaps], dim=-1)
        views = torch.cat([views, camera - steering(offsets, doubt, room)])
    return views[-len(cameras) :]


def _simulated(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One camera's poses, the errors of measuring them, and the doubt that the localisers would report."""
    poses = camera_path(rng, _FRAMES, TICKS_PER_S)
    skew, squash = sometimes(rng, 0.6, 0.1, 0.5) * np.gradient(poses[:, :2], axis=0).T  # by a rolling shutter
    poses = np.c_[poses, -squash, skew] + np.c_[np.zeros((_FRAMES, 2)), -skew, squash, np.zeros((_FRAMES, 2))]
    spells = np.sin(2 * np.pi * (rng.uniform(0.1, 1) * np.arange(_FRAMES) / TICKS_PER_S + rng.random()))
    shake_px = np.abs(np.diff(poses[:, :2], 2, axis=0)).mean() * HALF_DIAGONAL_PX
    jitter_px = np.sqrt(shake_px / 3) * log_uniform(rng, 0.04, 2) * np.exp(0.5 * spells + rng.normal(0, 0.3, _FRAMES))
    errors = rng.standard_normal((_FRAMES, AXES, 2)) * jitter_px[:, None, None] / HALF_DIAGONAL_PX
    doubts = np.log(jitter_px * _DOUBT_PER_JITTER) + rng.normal(0, 0.4) + rng.normal(0, 0.2, _FRAMES)
    sizes = sizes_of(_FRAMING)
    return poses / sizes, errors / sizes[:, None], doubts
