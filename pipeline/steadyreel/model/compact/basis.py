"""The motions that a transformer may choose among: the whole picture's modes, then soft local bumps.

Each mode moves x and y by a sum of a few *shapes*, which are the same at every aspect. Least squares over the cells
therefore needs only the shapes' products, and those are worked out once.
"""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from steadyreel.core.mesh import LATTICE, MESH_SIDE, bilinear_weights, half_sides, motion_modes, pixel_centres
from steadyreel.model.compact.evidence import CELLS

GLOBAL_MODES = 12
_BUMP_SIDE = 5
ALL_MODES = GLOBAL_MODES + 2 * _BUMP_SIDE**2


class Basis(NamedTuple):
    """Coefficients are (n, modes), of the first modes. Vectors are (n, 2, 256), one for each cell."""

    mixes: Tensor  # (n or 1, shapes * xy, modes)

    @classmethod
    def of(cls, aspects: list[float], device: torch.device) -> Self:
        return cls(torch.from_numpy(np.stack([_mixes(aspect) for aspect in aspects])).to(device))

    def mesh(self, coefficients: Tensor) -> Tensor:
        """The flow (n, 2, 9, 9) that the coefficients add up to."""
        mixes, shapes = self._first(coefficients.shape[1])
        return (_per_axis(mixes, coefficients) @ shapes.at_vertices).unflatten(2, (MESH_SIDE, MESH_SIDE))

    def weighted_offset(self, structure: Tensor, coefficients: Tensor) -> Tensor:
        """Each cell's structure tensor (n, 2, 2, 256) times the offset that the coefficients give it."""
        mixes, shapes = self._first(coefficients.shape[1])
        return (structure * (_per_axis(mixes, coefficients) @ shapes.at_cells)[:, None]).sum(dim=2)

    def fit(
        self, structure: Tensor, weighted_offset: Tensor, weight: Tensor, stiffness: Tensor, bias: Tensor | int = 0
    ) -> Tensor:
        """The coefficients that best explain `weighted_offset`, by least squares with cell weights (n, 1, 256).

        `stiffness` (n or 1, modes) is added to the normal matrix's diagonal, and `bias` (n, modes) to the gradient.
        """
        mixes, shapes = self._first(stiffness.shape[1])
        by_shape = ((structure * weight[:, None]) @ shapes.products).unflatten(3, (len(shapes.at_cells), -1))
        normal = mixes.mT @ by_shape.permute(0, 3, 1, 4, 2).flatten(3).flatten(1, 2) @ mixes
        gradient = (((weighted_offset * weight) @ shapes.at_cells.T).mT.flatten(1)[:, None] @ mixes)[:, 0] + bias
        return torch.linalg.solve_ex(normal + torch.diag_embed(stiffness), gradient[..., None]).result[..., 0]

    def _first(self, modes: int) -> tuple[Tensor, "_Shapes"]:
        rows = max(modes, GLOBAL_MODES)
        return self.mixes[:, :rows, :modes], _shapes(rows // 2, self.mixes.device)


class _Shapes(NamedTuple):
    at_vertices: Tensor  # (shapes, 81)
    at_cells: Tensor  # (shapes, 256)
    products: Tensor  # (256, shapes * shapes)


def _per_axis(mixes: Tensor, coefficients: Tensor) -> Tensor:
    """How much of each shape (n, 2, shapes) moves x and y."""
    return (coefficients[:, None] @ mixes.mT).view(len(coefficients), -1, 2).mT


def _shape_meshes() -> np.ndarray:
    """(31, 9, 9): the six terms of a quadratic, then the bumps."""
    x, y = np.moveaxis(LATTICE, -1, 0)
    centres = LATTICE[::2, ::2].reshape(-1, 1, 1, 2)
    bumps = np.exp(-((LATTICE - centres) ** 2).sum(axis=-1) / (2 * 0.3**2))
    return np.array([np.ones_like(x), x, y, x * x, x * y, y * y, *bumps])


@lru_cache
def _shapes(count: int, device: torch.device) -> _Shapes:
    meshes, spread = _shape_meshes()[:count], bilinear_weights(pixel_centres(CELLS))
    at_cells = (spread @ meshes @ spread.T).reshape(count, -1)
    products = (at_cells.T[:, :, None] * at_cells.T[:, None]).reshape(CELLS**2, -1)
    parts = meshes.reshape(count, -1), at_cells, products
    with torch.inference_mode(False):
        # Far from a bump its products are denormal, and a CPU takes many times as long over those.
        return _Shapes(*(torch.from_numpy(part.round(9)).float().contiguous().to(device) for part in parts))


@lru_cache(maxsize=64)
def _mixes(aspect: float) -> np.ndarray:
    """Each mode as a sum of shapes, (shapes * xy, modes). A coefficient of 1 on a shift mode is one pixel."""
    whole = motion_modes(aspect) * half_sides(aspect).max()
    whole[:2] = np.eye(2)[:, None, None]
    terms = _shape_meshes()[: GLOBAL_MODES // 2].reshape(GLOBAL_MODES // 2, -1)
    mixes = np.eye(ALL_MODES, dtype=np.float32)
    in_terms = np.linalg.pinv(terms.T) @ whole.reshape(GLOBAL_MODES, -1, 2)
    mixes[:GLOBAL_MODES, :GLOBAL_MODES] = in_terms.reshape(GLOBAL_MODES, -1).T.round(9)
    return mixes
