"""The camera's motion from the tracker's steps: a robust fit with perspective, plus what neighbours add to it."""

from collections.abc import Sequence

import numpy as np

from steadyreel.core.mesh import LATTICE
from steadyreel.core.motion import Motion
from steadyreel.core.tracking.consensus import (
    Complexes,
    agree,
    moves_of,
    of_scenery,
    quantile,
    smoothed,
    support,
    to_pixels,
    to_units,
    trust,
)
from steadyreel.core.tracking.tracker import Tracks
from steadyreel.core.units import HALF_DIAGONAL_PX

_STIFFNESS = np.diag([1e-6, 1e-6, 0.02, 0.05])  # of shift, twist, shear and perspective, in points' worth
_REACH = 90.0
_MESH_PRIOR = 1.5


def motion_of(steps: Sequence[Tracks], aspect: float) -> Motion:
    """Each step is fitted by itself, so the result does not depend on how steps are batched."""
    places, moves = moves_of(steps, aspect)
    still = np.array([step.still for step in steps])
    moves = of_scenery(moves, moves, still)
    lattice = to_pixels(LATTICE, aspect)
    consensus = agree(places, moves)
    left = np.nan_to_num(moves - consensus.at(places))
    terms, misses, scatter = _terms(places), consensus.misses, consensus.scatter
    for _ in range(3):
        weighted = (terms.conj() * trust(misses, 3 * scatter)[..., None]).swapaxes(1, 2)
        # Only the real part of the normal equations is kept, since all eight coefficients are real.
        fit = np.linalg.solve(
            (weighted @ terms).real + np.kron(_STIFFNESS, np.eye(2)), (weighted @ left[..., None]).real
        )
        residuals = np.where(np.isfinite(moves), left - (terms @ fit)[..., 0], np.nan)
        misses = np.abs(residuals)
        scatter = 1.6 * quantile(misses, 0.25) + 0.03

    vertices = lattice.ravel()
    flow = (consensus.at(vertices) + (_terms(vertices) @ fit)[..., 0]).reshape(-1, *lattice.shape)
    flow += smoothed(places, residuals, trust(misses, 5 * scatter), lattice, _REACH, _MESH_PRIOR)
    confidence = support(moves)
    flow[confidence == 0] = 0
    return Motion(to_units(flow, aspect), np.maximum(confidence, still), np.array([step.cut for step in steps]))


def _terms(places: Complexes) -> Complexes:
    """(..., 8): the moves that make up a small homography."""
    z = places / HALF_DIAGONAL_PX
    one = np.ones_like(z)
    return np.stack([one, 1j * one, z, 1j * z, z.conj(), 1j * z.conj(), z * z.real, z * z.imag], axis=-1)
