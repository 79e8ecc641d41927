"""The camera's motion from the tracker's steps: a robust fit with perspective, plus what neighbours add to it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadyreel.core.mesh import LATTICE, Floats, sample
from steadyreel.core.motion import Motion
from steadyreel.core.tracking.consensus import (
    Complexes,
    agree,
    moves_of,
    of_scenery,
    scatter_of,
    smoothed,
    support,
    to_pixels,
    to_units,
    trust,
)
from steadyreel.core.tracking.tracker import Tracks
from steadyreel.core.units import HALF_DIAGONAL_PX

_STIFFNESS = np.repeat([1e-6, 1e-6, 0.02, 0.05], 2)  # of shift, twist, shear and perspective, in points' worth
_CORRECTION_STIFFNESS = np.full(8, 0.5)
_REACH = 90.0
_MESH_PRIOR = 1.5
_CORRECTION_KEPT, _MOST_CORRECTION = 0.85, 1.5  # each frame; over the scatter
_BY_CHANCE, _CERTAIN = 0.07, 0.16  # shares of the residuals that a local correction explains
_STRAY_SCATTERS, _LEAST_STRAY_PX = 5, 1.0


class FittedMotion(NamedTuple):
    motion: Motion
    stray_shares: Floats  # (frames,): of the points that were followed, those that went their own way


class MotionFitter:
    """Takes one video's steps in order. The result does not depend on how they are batched.

    Under parallax a fit leans to the near points in one frame and to the far ones in the next, which would show as
    shake. A point's own residual changes slowly, so what the residuals' changes share is the fit's error.
    """

    def __init__(self, aspect: float) -> None:
        self._aspect, self._lattice = aspect, to_pixels(LATTICE, aspect)
        self._last: tuple[Floats, Complexes] | None = None  # where the points ended, and their residuals
        self._correction = np.zeros_like(self._lattice)

    def fit(self, steps: Sequence[Tracks]) -> FittedMotion:
        places, moves, flow = _fitted(steps, self._aspect)
        residuals = moves - self._at(flow, places)
        starts, ends = np.array([(step.start[:, 0], step.end[:, 0]) for step in steps]).swapaxes(0, 1)
        last_ends, last_residuals = self._last or (np.full_like(ends[0], np.nan), residuals[0])
        self._last = ends[-1], residuals[-1]
        is_same_point = starts == np.vstack([last_ends, ends[:-1]])
        changes = np.where(is_same_point, residuals - np.vstack([last_residuals, residuals[:-1]]), np.nan)
        misses = np.abs(residuals)
        scatter = scatter_of(misses)
        for frame, error in enumerate(self._errors(places, changes, trust(misses, 8 * scatter))):
            has_parallax = not (steps[frame].cut or steps[frame].still)
            correction = (_CORRECTION_KEPT * self._correction + error) * has_parallax
            # A fit is no further off than its points scatter. Without the limit, one wild frame would spoil the next.
            self._correction = correction / max(1, np.abs(correction).mean() / (_MOST_CORRECTION * scatter[frame, 0]))
            flow[frame] += self._correction
        strays = (misses > np.maximum(_STRAY_SCATTERS * scatter, _LEAST_STRAY_PX)).sum(axis=1)
        return FittedMotion(_motion(steps, moves, flow, self._aspect), strays / (np.isfinite(misses).sum(axis=1) + 1))

    def _errors(self, places: Complexes, changes: Complexes, weights: Floats) -> Complexes:
        """The meshes that the changes share. The local part counts as far as it explains more than chance would."""
        whole, left = _homographies(places, changes, np.abs(changes), self._lattice, _CORRECTION_STIFFNESS, 2, weights)
        misses = np.abs(left)
        weights = weights * trust(misses, 5 * scatter_of(misses))
        local = smoothed(places, left, weights, self._lattice, _REACH, _MESH_PRIOR)
        before, after = (
            (weights * np.abs(np.nan_to_num(each)) ** 2).sum(axis=1) for each in (left, left - self._at(local, places))
        )
        return whole + local * np.interp(1 - after / (before + 1e-9), [_BY_CHANCE, _CERTAIN], [0, 1])[:, None, None]

    def _at(self, meshes: Complexes, places: Complexes) -> Complexes:
        parts = sample(np.stack([meshes.real, meshes.imag], axis=-1), to_units(places, self._aspect))
        return parts[..., 0] + 1j * parts[..., 1]


def motion_of(steps: Sequence[Tracks], aspect: float) -> Motion:
    """Each step fitted by itself, for steps that do not follow one another."""
    _, moves, flow = _fitted(steps, aspect)
    return _motion(steps, moves, flow, aspect)


def _fitted(steps: Sequence[Tracks], aspect: float) -> tuple[Complexes, Complexes, Complexes]:
    """The places of the scenery's points, their moves, and the meshes that fit those."""
    (places, moves), still = moves_of(steps, aspect), np.array([step.still for step in steps])
    moves, lattice = of_scenery(moves, moves, still), to_pixels(LATTICE, aspect)
    consensus = agree(places, moves)
    bent, left = _homographies(places, moves - consensus.at(places), consensus.misses, lattice, _STIFFNESS, 3)
    misses = np.abs(left)
    bent += smoothed(places, left, trust(misses, 5 * scatter_of(misses)), lattice, _REACH, _MESH_PRIOR)
    bent[still] = 0  # only a subject bends a still camera's picture
    return places, moves, consensus.at(lattice.ravel()).reshape(bent.shape) + bent


def _motion(steps: Sequence[Tracks], moves: Complexes, flow: Complexes, aspect: float) -> Motion:
    confidence, (still, cut) = support(moves), np.array([(step.still, step.cut) for step in steps]).T
    return Motion(to_units(flow * (confidence > 0)[:, None, None], aspect), np.maximum(confidence, still), cut)


def _homographies(
    places: Complexes,
    vectors: Complexes,
    misses: Floats,
    lattice: Complexes,
    stiffness: Floats,
    rounds: int,
    weights: Floats | float = 1.0,
) -> tuple[Complexes, Complexes]:
    """Small homographies fitted by reweighted least squares, as meshes; and what they leave of the vectors."""
    terms, known = _terms(places), np.nan_to_num(vectors)[..., None]
    for _ in range(rounds):
        weighted = (terms.conj() * (weights * trust(misses, 3 * scatter_of(misses)))[..., None]).swapaxes(1, 2)
        # Only the real part of the normal equations is kept, since all eight coefficients are real.
        fit = np.linalg.solve((weighted @ terms).real + np.diag(stiffness), (weighted @ known).real).astype(np.float32)
        left = vectors - (terms @ fit)[..., 0]
        misses = np.abs(left)
    return (_terms(lattice.ravel()) @ fit).reshape(-1, *lattice.shape), left


def _terms(places: Complexes) -> Complexes:
    """(..., 8): the moves that make up a small homography."""
    z = places / HALF_DIAGONAL_PX
    one = np.ones_like(z)
    return np.stack([one, 1j * one, z, 1j * z, z.conj(), 1j * z.conj(), z * z.real, z * z.imag], axis=-1)
