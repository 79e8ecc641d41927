"""The six ways in which an affine transform moves the view, each measured in the room that the crop leaves it.

A *pose* (..., 6) is x, y, roll, zoom, stretch and shear. A value of 1 uses up that axis's room.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from steadyreel.core.crop import Framing
from steadyreel.core.mesh import LATTICE, mode_fitter, motion_modes
from steadyreel.core.path.online import room_of
from steadyreel.model.compact.basis import Basis
from steadyreel.model.compact.comparison import PIXELS_PER_UNIT

AXES = 6


class Room(NamedTuple):
    """What the network needs to know of n videos' shapes and crops. n may be 1 for all frames of a batch."""

    mixes: Tensor  # the localisers' `Basis`
    fitter: Tensor  # (n, 162, 6): from a flattened flow (2, 9, 9), in pixels of the square, to the nearest pose
    moves: Tensor  # (n, 6, 2, 3): what each axis adds to the identity transform

    @classmethod
    def of(cls, framings: Sequence[Framing], device: torch.device) -> Self:
        parts = (torch.from_numpy(np.stack(each)).float() for each in zip(*map(_matrices, framings), strict=True))
        return cls(*Basis.of([each.aspect for each in framings], device), *(each.to(device) for each in parts))

    def repeated(self, times: int) -> Self:
        """For a batch that goes through the videos `times` times."""
        return self if len(self.mixes) == 1 else type(self)(*(torch.cat([each] * times) for each in self))

    def pose(self, flow_px: Tensor) -> Tensor:
        return (flow_px.flatten(1)[:, None] @ self.fitter)[:, 0]

    def transform(self, pose: Tensor) -> Tensor:
        change = (pose[..., None, None] * self.moves).sum(dim=1)
        return torch.eye(3, device=pose.device) + torch.nn.functional.pad(change, (0, 0, 0, 1))

    def confined(self, pose: Tensor) -> Tensor:
        """Gives way softly at the crop limit. The shifts get the room that the other axes leave."""
        turn = pose[..., 2:].tanh()
        change = (turn[..., None, None] * self.moves[:, 2:, :, :2]).sum(dim=-3)
        used = change.diagonal(dim1=-2, dim2=-1) + (change.flip(-1).diagonal(dim1=-2, dim2=-1).square() + 1e-14).sqrt()
        limit = (1 - used / self.moves[:, 0, :1, 2]).clamp(0.05, 1)
        return torch.cat([limit * (pose[..., :2] / limit).tanh(), turn], dim=-1)


def sizes_of(framing: Framing) -> np.ndarray:
    """Each axis's room (6,), in `motion_modes`' half diagonals. Stretch and shear get as much as zoom."""
    return room_of(framing)[[0, 1, 2, 3, 3, 3]]


def home_of(framing: Framing) -> np.ndarray:
    """The transform that crops the view when the pose is 0."""
    return np.diag([*[framing.min_crop + room_of(framing)[3]] * 2, 1])


@lru_cache(maxsize=64)
def _matrices(framing: Framing) -> tuple[np.ndarray, np.ndarray]:
    sizes = sizes_of(framing)
    fitter = mode_fitter(framing.aspect, AXES).reshape(AXES, -1, 2).transpose(2, 1, 0).reshape(-1, AXES)
    vertices = np.c_[LATTICE.reshape(-1, 2), np.ones(LATTICE.size // 2)]
    moves = np.linalg.pinv(vertices) @ motion_modes(framing.aspect)[:AXES].reshape(AXES, -1, 2)
    return fitter / sizes / PIXELS_PER_UNIT, moves.swapaxes(1, 2) * sizes[:, None, None]
