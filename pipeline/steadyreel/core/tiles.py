"""Cuts a mesh into tiles that are each affine to within a small fraction of a pixel.

An affine warp needs no table of coordinates, and takes half as long. A mesh's cell differs from one only by its
twist, and a strip that is a k-th of the cell has a k-th of that.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadyreel.core.mesh import MESH_SIDE, Floats

_CORNER_ERROR_PX = 1 / 16  # a tile's worst, before its edges are rounded to whole pixels
_CELLS = MESH_SIDE - 1


class Tiles(NamedTuple):
    boxes: NDArray[np.integer]  # (n, 4): left, top, right and bottom in the output
    transforms: Floats  # (n, 2, 3): from a tile's own pixels to the source's


def tiles_of(mesh_px: Floats, width: int, height: int, offset_px: tuple[float, float]) -> Tiles:
    """The mesh (9, 9, 2) is in pixels of the source. The output's samples sit `offset_px` from its pixels' centres."""
    across, down = np.diff(mesh_px, axis=1), np.diff(mesh_px, axis=0)
    twists = np.diff(across, axis=0)
    errors_px = np.linalg.norm(twists, axis=2).ravel() / 4
    strips = np.ceil(errors_px / _CORNER_ERROR_PX).clip(1, height // _CELLS).astype(int)
    cells = np.repeat(np.arange(len(strips)), strips)
    row, column = divmod(cells, _CELLS)
    strip = np.arange(len(cells)) - (np.cumsum(strips) - strips)[cells]
    cell_size = np.array([width, height]) / _CELLS
    starts = np.round(np.column_stack([column, row + strip / strips[cells]]) * cell_size - offset_px)
    ends = np.round(np.column_stack([column + 1, row + (strip + 1) / strips[cells]]) * cell_size - offset_px)

    # Each tile takes the mesh's value and slopes at its middle.
    u, v = (((starts + ends) / 2 + offset_px) / cell_size - np.column_stack([column, row])).T[..., None]
    across, down, twists = across[row, column], down[row, column], twists[row, column]
    middles = mesh_px[row, column] + across * u + (down + twists * u) * v
    slopes = np.stack([across + twists * v, down + twists * u], axis=2) / cell_size
    origins = middles[..., None] - slopes @ ((ends - starts - 1) / 2)[..., None]
    return Tiles(np.hstack([starts, ends]).astype(int), np.concatenate([slopes, origins], axis=2))
