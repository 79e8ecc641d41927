"""The motions that a transformer may choose among: the whole picture's modes, then soft local bumps."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from steadyreel.core.mesh import LATTICE, MESH_SIDE, half_sides, motion_modes
from steadyreel.model.compact.comparison import upsampler
from steadyreel.model.compact.evidence import CELLS

GLOBAL_MODES = 12
_BUMP_SIDE = 5
ALL_MODES = GLOBAL_MODES + 2 * _BUMP_SIDE**2


class Basis(NamedTuple):
    at_vertices: Tensor  # (n or 1, 2, 81, modes)
    at_cells: Tensor  # (n or 1, 2, 256, modes)

    @classmethod
    def of(cls, aspects: list[float], device: torch.device) -> Self:
        modes = torch.from_numpy(np.stack([_modes(aspect) for aspect in aspects])).to(device)
        spread = upsampler(CELLS, device)
        cells = spread @ modes @ spread.T
        return cls(*(each.flatten(3).permute(0, 2, 3, 1).contiguous() for each in (modes, cells)))

    def mesh(self, amounts: Tensor) -> Tensor:
        """The flow (n, 2, 9, 9) that amounts (n, modes) of the first modes add up to."""
        return (self.at_vertices[..., : amounts.shape[1]] @ amounts[:, None, :, None]).view(-1, 2, MESH_SIDE, MESH_SIDE)


@lru_cache(maxsize=64)
def _modes(aspect: float) -> np.ndarray:
    """(modes, 2, 9, 9), with the two shifts one pixel large."""
    whole = motion_modes(aspect) * half_sides(aspect).max()
    whole[:2] = np.eye(2)[:, None, None]
    centres = LATTICE[::2, ::2].reshape(-1, 1, 1, 2)
    bumps = np.exp(-((LATTICE - centres) ** 2).sum(axis=-1) / (2 * 0.3**2))
    local = bumps[:, None, :, :, None] * np.eye(2)[:, None, None]
    return np.concatenate([whole, local.reshape(-1, *LATTICE.shape)]).transpose(0, 3, 1, 2).astype(np.float32)


def pinned_by(structure: Tensor, at_cells: Tensor) -> Tensor:
    """As much of each mode (n, 2, 256, modes) as each cell's structure (n, 3, 16, 16) would notice."""
    xx, xy, yy = structure.flatten(2)[..., None].unbind(1)
    return torch.stack([xx * at_cells[:, 0] + xy * at_cells[:, 1], xy * at_cells[:, 0] + yy * at_cells[:, 1]], dim=1)
