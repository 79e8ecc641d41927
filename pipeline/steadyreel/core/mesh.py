"""The coordinates that the whole project shares, and meshes in them.

Unit coordinates run from -1 at a frame's left or top edge to 1 at its right or bottom edge, whatever its size,
as in torch's `grid_sample` with `align_corners=False`. Points are (x, y).

A mesh holds one vector for each vertex of LATTICE, and is bilinear in between. A *warp* is a mesh that gives, for
each vertex of the output, the point of the source shown there: LATTICE itself changes nothing, and 0.9 * LATTICE
keeps the middle nine tenths. A *transform* is a 3x3 matrix with the same meaning.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Pixels = NDArray[np.uint8]
Region = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the width and height

MESH_SIDE = 9
_TICKS = np.linspace(-1, 1, MESH_SIDE)
LATTICE: Floats = np.stack(np.meshgrid(_TICKS, _TICKS), axis=-1)  # (row, column, xy)


def warps_of(transforms: Floats) -> Floats:
    """The warps (..., 9, 9, 2) that transforms (..., 3, 3) describe."""
    vertices = np.concatenate([LATTICE, np.ones_like(LATTICE[..., :1])], axis=-1)
    moved = np.einsum("...ij,rcj->...rci", transforms, vertices)
    return moved[..., :2] / moved[..., 2:]


def sample(meshes: Floats, points: Floats) -> Floats:
    """Each of the meshes (n, rows, columns, k) at its own points (n, ..., 2), continued linearly outside the frame."""
    count, rows, columns, depth = meshes.shape
    flat = points.reshape(count, -1, 2)
    x, y = (flat[..., 0] + 1.0) * ((columns - 1) / 2), (flat[..., 1] + 1.0) * ((rows - 1) / 2)
    left, top = np.floor(x), np.floor(y)  # in steps: mypy takes ten seconds over these calls when they are nested
    left, top = np.maximum(left, 0), np.maximum(top, 0)
    left, top = np.minimum(left, columns - 2), np.minimum(top, rows - 2)
    across, down = (x - left)[..., None], (y - top)[..., None]
    first = (top * columns + left).astype(np.intp) + np.arange(count)[:, None] * (rows * columns)
    a, b, c, d = (meshes.reshape(-1, depth).take(first + step, axis=0) for step in (0, 1, columns, columns + 1))
    top, bottom = a + (b - a) * across, c + (d - c) * across
    return (top + (bottom - top) * down).reshape(*points.shape[:-1], depth)


def sample_all(meshes: Floats, points: Floats) -> Floats:
    """All of the meshes (n, 9, 9, k) at the same points (..., 2), which is quicker than each at its own."""
    stacked = np.moveaxis(meshes, 0, 2).reshape(1, MESH_SIDE, MESH_SIDE, -1)
    return np.moveaxis(sample(stacked, points[None]).reshape(*points.shape[:-1], len(meshes), -1), -2, 0)


def unwarp(warps: Floats, points: Floats, rounds: int = 6) -> Floats:
    """Where the source's points (n, ..., 2) appear in the outputs of warps (n, 9, 9, 2) that are close to affine."""
    flat = points.reshape(len(warps), -1, 2)
    vertices = LATTICE.reshape(-1, 2)
    slope = np.linalg.inv(np.linalg.pinv(vertices) @ warps.reshape(len(warps), -1, 2))
    found = (flat - warps.mean(axis=(1, 2))[:, None]) @ slope
    for _ in range(rounds):
        found += (flat - sample(warps, found)) @ slope
    return found.reshape(points.shape)


def half_sides(aspect: float) -> Floats:
    """What turns unit coordinates into square ones: half a frame's width and height, in half diagonals."""
    return np.array([aspect, 1.0]) / np.hypot(aspect, 1.0)


def bilinear_weights(positions: Floats) -> Floats:
    """The matrix (positions, 9) that interpolates one side of a mesh at the given unit coordinates."""
    ticks = (positions + 1) * ((MESH_SIDE - 1) / 2)
    before = np.clip(np.floor(ticks), 0, MESH_SIDE - 2).astype(np.intp)
    share = (ticks - before)[:, None]
    return (np.eye(MESH_SIDE)[before] * (1 - share) + np.eye(MESH_SIDE)[before + 1] * share).astype(np.float32)


def pixel_centres(count: int) -> Floats:
    return (np.arange(count) + 0.5) * (2 / count) - 1


def motion_modes(aspect: float) -> Floats:
    """Ways in which a whole picture moves (12, 9, 9, 2), the most rigid first, each about a half diagonal large.

    The first 4 span shifts, roll and zoom; 6 span affine motion; 8 add perspective; 12 span all quadratic motion,
    which includes a rolling shutter's.
    """
    x, y = np.moveaxis(LATTICE * half_sides(aspect), -1, 0)
    one, zero = np.ones_like(x), np.zeros_like(x)
    rigid = [(one, zero), (zero, one), (-y, x), (x, y)]
    projective = [(x, -y), (y, x), (x * x, x * y), (x * y, y * y)]
    bent = [(y * y, zero), (zero, x * x), (x * x, -x * y), (-x * y, y * y)]
    return np.moveaxis(np.array(rigid + projective + bent), 1, -1) / half_sides(aspect)


def mode_fitter(aspect: float, count: int) -> Floats:
    """The matrix (count, 162) that takes a flattened mesh to its least-squares share of the first motion modes."""
    to_square = np.broadcast_to(half_sides(aspect), LATTICE.shape).ravel()
    return np.linalg.pinv((motion_modes(aspect)[:count].reshape(count, -1) * to_square).T) * to_square
